import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Provider from "../../../../layers/providers/Provider.js"
import type { SetupError } from "../../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../../services/ModelAdapter.js"
import type { Values } from "../../command.js"
import { UsageError } from "../../failure.js"
import { type Host, note } from "../../host.js"
import { type ModelChoice, named } from "./provider.js"

/** The options by which a command is given a model. */
export const MODEL_OPTIONS = {
  model: {
    type: "string",
    short: "m",
    placeholder: "VENDOR/MODEL",
    description: "The model. Without it, the simulator answers, offline."
  },
  protocol: {
    type: "string",
    placeholder: "NAME",
    description: "The wire format, such as openai-chat. -m is then the provider's own name."
  },
  "base-url": {
    type: "string",
    placeholder: "URL",
    description: "Send the request here instead of to the vendor, with no key but that of --api-key-env."
  },
  "api-key-env": {
    type: "string",
    placeholder: "NAME",
    description: "The environment variable that holds the key."
  }
} as const

export const choiceOf = (options: Values<typeof MODEL_OPTIONS>): ModelChoice => ({
  model: options.model,
  protocol: options.protocol,
  baseUrl: options["base-url"],
  apiKeyEnv: options["api-key-env"]
})

// Its schema dialect keeps the most constraints, so more of the simulator's outputs pass --schema.
const OFFLINE_MODEL = "gpt-5.6-terra"

type MakeLayer<A> = (id: string, options: Provider.Options) => Layer.Layer<A, SetupError, HttpClient>

type Chosen<A> = Layer.Layer<A, UsageError | SetupError, Host>

const load = async <A>(choice: ModelChoice, makeLayer: MakeLayer<A>): Promise<Chosen<A>> => {
  const { model, protocol, baseUrl, apiKeyEnv } = choice
  if (model !== undefined) return named(choice, makeLayer)
  const given = Object.entries({ "--protocol": protocol, "--base-url": baseUrl, "--api-key-env": apiKeyEnv })
  const [option] = given.find(([, value]) => value !== undefined) ?? []
  if (option !== undefined) return Layer.fail(new UsageError({ message: `${option} needs a model. Name it with -m.` }))
  const Simulator = await import("../../../../layers/testing/simulator/Simulator.js")
  return makeLayer(`openai/${OFFLINE_MODEL}`, {}).pipe(
    Layer.provide(Simulator.layer()),
    Layer.tap(() =>
      note(`Offline: the reply and its figures are simulated, as ${OFFLINE_MODEL}. Choose a real model with -m.`)
    )
  )
}

/** The layer for the model that was chosen, or else for the simulator's. */
export const chosenLayer = <A>(choice: ModelChoice, makeLayer: MakeLayer<A>): Chosen<A> =>
  Layer.unwrapEffect(Effect.promise(() => load(choice, makeLayer)))

export const modelLayer = (choice: ModelChoice): Chosen<ModelAdapter> => chosenLayer(choice, Provider.layer)

export const auditLayer = (file: string | undefined): Layer.Layer<never, SetupError> =>
  file === undefined
    ? Layer.empty
    : Layer.unwrapEffect(
        Effect.promise(async () =>
          (await import("../../../../layers/stores/AuditRecorder.js")).layerFile(file, { policy: "redactedPayloads" })
        )
      )
