import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { SetupError } from "../../schema/ModelError.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import { UsageError } from "./failure.js"
import type { Host } from "./host.js"

/** The model that a command line asks for. */
export interface ModelChoice {
  readonly model: string | undefined
  readonly protocol: string | undefined
  readonly baseUrl: string | undefined
  readonly apiKeyEnv: string | undefined
}

type ModelLayer = Layer.Layer<ModelAdapter, UsageError | SetupError, Host>

/** An option that takes a value and may be left out. */
export const textOption = (name: string, value: string, description: string): Options.Options<string | undefined> =>
  Options.text(name).pipe(
    Options.withPseudoName(value),
    Options.withDescription(description),
    Options.withDefault(undefined)
  )

export const modelOptions: Options.Options<ModelChoice> = Options.all({
  model: textOption("model", "VENDOR/MODEL", "The model. Without it, the simulator answers, offline.").pipe(
    Options.withAlias("m")
  ),
  protocol: textOption("protocol", "NAME", "The wire format, such as openai-chat. -m is then the provider's own name."),
  baseUrl: textOption(
    "base-url",
    "URL",
    "Send the request here instead of to the vendor, with no key but that of --api-key-env."
  ),
  apiKeyEnv: textOption("api-key-env", "NAME", "The environment variable that holds the key.")
})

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
