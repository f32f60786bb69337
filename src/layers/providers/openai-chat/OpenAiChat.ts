import type { HttpClient } from "@effect/platform/HttpClient"
import type * as Layer from "effect/Layer"
import type { SetupError } from "../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { providerLayer } from "../shared/layer.js"
import type { VendorOptions } from "../shared/options.js"
import { openAiChat } from "./protocol.js"

export type { VendorOptions as Options }

/** A model behind Chat Completions: OpenAI by default, or OpenRouter, DeepSeek, Groq, Mistral, llama.cpp and the like. */
export const layer = (options: VendorOptions): Layer.Layer<ModelAdapter, SetupError, HttpClient> =>
  providerLayer(openAiChat, options)
