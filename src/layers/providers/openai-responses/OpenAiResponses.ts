import type { HttpClient } from "@effect/platform/HttpClient"
import type * as Layer from "effect/Layer"
import type { SetupError } from "../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { providerLayer } from "../shared/layer.js"
import type { VendorOptions } from "../shared/options.js"
import { openAiResponses } from "./protocol.js"

export type { VendorOptions as Options }

/** A model behind the Responses API: OpenAI by default, or xAI. It is the protocol to use for OpenAI's current models. */
export const layer = (options: VendorOptions): Layer.Layer<ModelAdapter, SetupError, HttpClient> =>
  providerLayer(openAiResponses, options)
