import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { protocols } from "../../layers/providers/protocols.js"
import * as Provider from "../../layers/providers/Provider.js"
import { suggestName } from "../../schema/internal/nearest.js"
import { SetupError } from "../../schema/ModelError.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import * as RequestGuard from "../../services/RequestGuard.js"
import { withKey } from "./apiKey.js"
import { Host } from "./host.js"
import type { ModelChoice } from "./apiKey.js"

type ModelLayer<R> = Layer.Layer<ModelAdapter, SetupError, R>

const transport = Layer.unwrapEffect(
  Effect.map(Host, ({ httpClient }) => Layer.provide(RequestGuard.httpClient, httpClient))
)

const protocolOf = ({ protocol }: ModelChoice) => {
  const spoken = [...protocols.values()].find(({ name }) => name === protocol)
  if (protocol === undefined || spoken !== undefined) return Either.right(spoken)
  const message = `--protocol ${protocol} is not known. ${suggestName(protocol, [...protocols.keys()])}`
  return Either.left(new SetupError({ message }))
}

/** With a protocol, `-m` is the provider's own name for the model, slashes and all. */
export const modelId = (choice: ModelChoice): Either.Either<string | undefined, SetupError> =>
  Either.map(protocolOf(choice), (spoken) =>
    spoken === undefined || choice.model === undefined ? choice.model : `${spoken.defaultVendor}/${choice.model}`
  )

/** A real model, reached as the command line says. */
export const connect = (
  choice: ModelChoice,
  makeModel: (options: Provider.Options) => ModelLayer<HttpClient>
): ModelLayer<Host> =>
  Layer.unwrapEffect(
    Effect.map(protocolOf(choice), (spoken) =>
      Layer.provide(
        withKey(choice, (apiKey) => makeModel({ protocol: spoken?.name, baseUrl: choice.baseUrl, apiKey })),
        transport
      )
    )
  )

export const namedModel = (choice: ModelChoice): ModelLayer<Host> =>
  Layer.unwrapEffect(
    Effect.map(modelId(choice), (id = "") => connect(choice, (options) => Provider.layer(id, options)))
  )
