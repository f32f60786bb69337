import * as Layer from "effect/Layer"
import * as OpenAiResponses from "../../layers/providers/openai-responses/OpenAiResponses.js"
import * as Simulator from "../../layers/testing/simulator/Simulator.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Host } from "./host.js"
import { note } from "./output.js"

// Its schema dialect keeps the most constraints, so the most made-up outputs pass --schema.
const MODEL = "gpt-5.6-terra"

export const offlineLayer: Layer.Layer<ModelAdapter, SetupError, Host> = OpenAiResponses.layer({ model: MODEL }).pipe(
  Layer.provide(Simulator.layer()),
  Layer.tap(() => note(`Offline: the reply and its figures are simulated, as ${MODEL}. Choose a real model with -m.`))
)
