import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SetupError } from "../../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../../services/ModelAdapter.js"
import { UsageError } from "../../failure.js"
import { type Host, note } from "../../host.js"
import type { ModelChoice } from "./provider.js"

type ModelLayer = Layer.Layer<ModelAdapter, UsageError | SetupError, Host>

// Its schema dialect keeps the most constraints, so more of the simulator's outputs pass --schema.
const OFFLINE_MODEL = "gpt-5.6-terra"

const loadOffline = async (): Promise<ModelLayer> => {
  const [OpenAiResponses, Simulator] = await Promise.all([
    import("../../../../layers/providers/openai-responses/OpenAiResponses.js"),
    import("../../../../layers/testing/simulator/Simulator.js")
  ])
  return OpenAiResponses.layer({ model: OFFLINE_MODEL }).pipe(
    Layer.provide(Simulator.layer()),
    Layer.tap(() =>
      note(`Offline: the reply and its figures are simulated, as ${OFFLINE_MODEL}. Choose a real model with -m.`)
    )
  )
}

const load = async (choice: ModelChoice): Promise<ModelLayer> => {
  const { model, protocol, baseUrl, apiKeyEnv } = choice
  if (model !== undefined) return (await import("./provider.js")).namedModel(choice)
  const given = Object.entries({ "--protocol": protocol, "--base-url": baseUrl, "--api-key-env": apiKeyEnv })
  const [option] = given.find(([, value]) => value !== undefined) ?? []
  if (option === undefined) return loadOffline()
  return Layer.fail(new UsageError({ message: `${option} needs a model. Name it with -m.` }))
}

/** Loads only the code of the model that was chosen. */
export const modelLayer = (choice: ModelChoice): ModelLayer => Layer.unwrapEffect(Effect.promise(() => load(choice)))
