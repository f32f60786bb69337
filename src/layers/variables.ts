import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { SetupError } from "../schema/ModelError.js"

/** An environment variable without the space around it. One that is not set is empty. */
export const variable = (name: string): Config.Config<string> =>
  Config.string(name).pipe(
    Config.withDefault(""),
    Config.map((value) => value.trim())
  )

export const awsRegion: Config.Config<string | undefined> = Config.zipWith(
  variable("AWS_REGION"),
  variable("AWS_DEFAULT_REGION"),
  (region, fallback) => region || fallback || undefined
)

/** `what` names the variables that `config` reads. */
export const readConfig = <A>(config: Config.Config<A>, what: string): Effect.Effect<A, SetupError> =>
  Effect.mapError(config, () => new SetupError({ message: `${what} could not be read from the ConfigProvider.` }))
