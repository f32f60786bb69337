// A Bedrock id names its maker and its model, so much is known even of one that the catalog lacks.
import type { Capabilities } from "../ModelProfile.js"

type Family = NonNullable<Capabilities["bedrockFamily"]>

const FAMILIES: ReadonlyArray<readonly [prefix: string, Family]> = [
  ["anthropic.", "claude"],
  ["amazon.nova", "nova"],
  ["openai.gpt-oss", "gpt-oss"],
  ["openai.", "gpt"],
  ["qwen.", "qwen"],
  ["meta.", "llama"],
  ["mistral.", "mistral"]
]

/** The id inside the ARN of a model or an inference profile. Any other name comes back as it is. */
export const withoutArn = (name: string): string => name.replace(/^arn:[^/]*\//, "")

const GEOGRAPHY = /^([a-z-]+)\.(?=[a-z]+\.[a-z])/

/** `maker.model`, without the region in front and the version behind. */
const bareId = (name: string): string =>
  withoutArn(name)
    .replace(GEOGRAPHY, "")
    .replace(/-v\d+(:\w+)*$/, "")

/** Absent for an id that names no model, as that of an application inference profile. */
export const familyOf = (name: string): Family | undefined => {
  const id = bareId(name)
  return FAMILIES.find(([prefix]) => id.startsWith(prefix))?.[1] ?? (/^[a-z]+\./.test(id) ? "other" : undefined)
}

/** What Anthropic itself calls a Claude model on Bedrock. */
export const claudeNameOf = (name: string): string | undefined => /^anthropic\.(.+)/.exec(bareId(name))?.[1]

/** Other models cache without markers, or not at all, and refuse them. */
const TAKES_CACHE_POINTS = /^(anthropic\.|amazon\.nova|openai\.gpt-(5\.[6-9]|[6-9]))/

export const bedrockCapabilities = (name: string): Capabilities => {
  const bedrockFamily = familyOf(name)
  return bedrockFamily === undefined ? {} : { bedrockFamily, cachePointBlocks: TAKES_CACHE_POINTS.test(bareId(name)) }
}

/** The geography of a cross-region inference profile, such as `us` or `global`. A plain model id has none. */
export const geographyOf = (name: string): string | undefined => GEOGRAPHY.exec(withoutArn(name))?.[1]

/** Whether an account in `region` can call the profiles of `geography`. */
export const reachesGeography = (region: string, geography: string): boolean =>
  geography === "global" || geography === (/^us-gov|^[a-z]+/.exec(region)?.[0] ?? "").replace(/^ap$/, "apac")
