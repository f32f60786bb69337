import * as Config from "effect/Config"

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
