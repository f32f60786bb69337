import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SetupError } from "../../schema/ModelError.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import { UsageError } from "./failure.js"
import type { Host } from "./host.js"
import type { ModelChoice } from "./apiKey.js"

type ModelLayer = Layer.Layer<ModelAdapter, UsageError | SetupError, Host>

const load = async (choice: ModelChoice): Promise<ModelLayer> => {
  const { model, protocol, baseUrl, apiKeyEnv } = choice
  if (model !== undefined) return (await import("./provider.js")).namedModel(choice)
  const given = Object.entries({ "--protocol": protocol, "--base-url": baseUrl, "--api-key-env": apiKeyEnv })
  const [option] = given.find(([, value]) => value !== undefined) ?? []
  if (option === undefined) return (await import("./offline.js")).offlineLayer
  return Layer.fail(new UsageError({ message: `${option} needs a model. Name it with -m.` }))
}

/** Loads only the code of the model that was chosen. */
export const modelLayer = (choice: ModelChoice): ModelLayer => Layer.unwrapEffect(Effect.promise(() => load(choice)))
