import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { variable } from "../../layers/variables.js"
import { SetupError } from "../../schema/ModelError.js"

/** The model that a command line asks for. */
export interface ModelChoice {
  readonly model: string | undefined
  readonly protocol: string | undefined
  readonly baseUrl: string | undefined
  readonly apiKeyEnv: string | undefined
}

/** They sign together, so to name one is to name all. None is a key to be sent as it is. */
const AWS_CREDENTIALS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]

/** These say where a request goes, and hold no secret. */
const PLACES = ["AWS_REGION", "AWS_DEFAULT_REGION", "AZURE_OPENAI_ENDPOINT"]

const read = (name: string): Effect.Effect<string> => Effect.orDie(variable(name))

/** The shell may have put the key itself in place of the name. */
const notSet = (name: string): SetupError =>
  new SetupError({
    message: /^[A-Z][A-Z\d_]*$/.test(name)
      ? `--api-key-env names ${name}, which is not set.`
      : "--api-key-env names no variable that is set. Give the variable's name, without a $, and not the key."
  })

const inTermsOf =
  ({ apiKeyEnv }: ModelChoice) =>
  ({ message }: SetupError): SetupError =>
    new SetupError({
      message:
        apiKeyEnv === undefined && /^(\w+ is not set|Bedrock needs credentials)/.test(message)
          ? "--base-url gets a key only if you name its variable. Add --api-key-env NAME."
          : message.replace(/^apiKey/, apiKeyEnv ?? "")
    })

/** Builds a model with the key that the command line allows. With either option, it sees no other credential. */
export const withKey = <A, R>(
  choice: ModelChoice,
  makeModel: (apiKey: Redacted.Redacted | undefined) => Layer.Layer<A, SetupError, R>
): Layer.Layer<A, SetupError, R> => {
  const { baseUrl, apiKeyEnv } = choice
  if (baseUrl === undefined && apiKeyEnv === undefined) return makeModel(undefined)
  return Layer.scopedContext(
    Effect.gen(function* () {
      const key = apiKeyEnv === undefined ? undefined : yield* read(apiKeyEnv)
      if (key === "") return yield* notSet(apiKeyEnv ?? "")
      const signs = AWS_CREDENTIALS.includes(apiKeyEnv ?? "")
      const visible = yield* Effect.forEach([...PLACES, ...(signs ? AWS_CREDENTIALS : [])], (name) =>
        Effect.map(read(name), (value) => [name, value] as const)
      )
      return yield* Layer.build(makeModel(key === undefined || signs ? undefined : Redacted.make(key))).pipe(
        Effect.withConfigProvider(ConfigProvider.fromMap(new Map(visible))),
        Effect.mapError(inTermsOf(choice))
      )
    })
  )
}
