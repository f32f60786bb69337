import * as Options from "@effect/cli/Options"

/** An option that takes a value and may be left out. */
export const textOption = (name: string, value: string, description: string): Options.Options<string | undefined> =>
  Options.text(name).pipe(
    Options.withPseudoName(value),
    Options.withDescription(description),
    Options.withDefault(undefined)
  )

/** The model that a command line asks for. */
export interface ModelChoice {
  readonly model: string | undefined
  readonly protocol: string | undefined
  readonly baseUrl: string | undefined
  readonly apiKeyEnv: string | undefined
}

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
