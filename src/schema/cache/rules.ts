import { findModel, findOffering, resolveProfile } from "../catalog/lookup.js"
import type { Offering } from "../catalog/offering.js"
import type { Snapshot } from "../catalog/snapshot.js"
import { isObject, type Json, type JsonObject } from "../internal/json.js"
import { isPresent, objectOf, objectsOf } from "../internal/wire.js"
import { formatFields } from "./blocks.js"
import type { Outline, Section } from "./outline.js"

/** For each setting, by its path in the body, the section from which a change of it loses the cache. */
type Invalidation = Readonly<Record<string, Section>>

/** With the names that Claude's settings have on OpenAI's protocols. `images` and `citations` say that there are any. */
const CLAUDE: Invalidation = {
  speed: "system",
  citations: "system",
  "output_config.format": "system",
  response_format: "system",
  "text.format": "system",
  tool_choice: "messages",
  images: "messages",
  thinking: "messages",
  "output_config.effort": "messages",
  reasoning_effort: "messages",
  "reasoning.effort": "messages",
  "reasoning.max_tokens": "messages"
}

const OPENAI: Invalidation = {
  prompt_cache_key: "tools",
  service_tier: "tools",
  response_format: "tools",
  "text.format": "tools",
  reasoning_effort: "tools",
  "reasoning.effort": "tools",
  verbosity: "tools",
  "text.verbosity": "tools"
}

const PATHS = Object.keys({ ...CLAUDE, ...OPENAI }).map((path) => [path, path.split(".")] as const)

/** Stating a default is the same as leaving it out. */
const DEFAULTS: Readonly<Record<string, ReadonlyArray<string>>> = {
  speed: ["standard"],
  tool_choice: ["auto", '{"type":"auto"}'],
  service_tier: ["auto", "default"],
  response_format: ['{"type":"text"}'],
  "text.format": ['{"type":"text"}']
}

const formatSetting = (value: Json): string =>
  typeof value === "string" ? value : isObject(value) ? formatFields(value) : JSON.stringify(value)

const findToggles = (body: JsonObject): JsonObject => {
  const parts = objectsOf(body.messages)
    .flatMap(({ content }) => objectsOf(content))
    .flatMap((part) => [part, ...objectsOf(part.content)])
  return {
    images: parts.some(({ type }) => type === "image" || type === "image_url") || undefined,
    citations: parts.some(({ citations }) => objectOf(citations).enabled === true) || undefined
  }
}

/** The text of each setting that some cache depends on. */
export const readSettings = (body: JsonObject): Readonly<Record<string, string>> => {
  const source = { ...body, ...findToggles(body) }
  const settings: Record<string, string> = {}
  for (const [path, keys] of PATHS) {
    const value = keys.reduce<Json | undefined>((holder, key) => objectOf(holder)[key], source)
    if (!isPresent(value)) continue
    const text = formatSetting(value)
    if (!DEFAULTS[path]?.includes(text)) settings[path] = text
  }
  return settings
}

/** How the model that a request names caches it. */
export interface Rules {
  /**
   * - `marks`: Claude. Entries exist only where a request put a point, and each point looks back a short way.
   * - `breakpoints`: GPT-5.6 and later. The provider adds a point of its own, unless the mode is explicit.
   * - `automatic`: every prefix is kept, at no charge.
   */
  readonly scheme: "marks" | "breakpoints" | "automatic" | "none"
  /** A shorter prefix is not cached. */
  readonly minTokens: number
  readonly invalidation: Invalidation
  /** A run of tool calls, or of results, counts as one position when a point looks back. */
  readonly runsCountOnce: boolean
  /** The `instructions` field is read after the input, and never cached. */
  readonly instructionsLast: boolean
  /** The catalog's row, with the prices and limits. At a host that heddle does not know, it is the maker's. */
  readonly offering: Offering | undefined
}

const USUAL_MINIMUM = 1024

const schemeOf = (snapshot: Snapshot, outline: Outline, offering: Offering | undefined): Rules["scheme"] => {
  const { protocol, model, provider = "openai" } = outline
  if (offering?.promptCache === false) return "none"
  if (protocol === "anthropic" || /claude/i.test(offering?.model ?? model)) return "marks"
  if (resolveProfile(snapshot, { providerName: provider, modelName: model, protocol }).cacheBreakpoints)
    return "breakpoints"
  // Of a model that the catalog lacks, the marks that its caller sends are the best evidence.
  const isMarked = outline.automaticPoint !== undefined || outline.blocks.some(({ point }) => point)
  return offering === undefined && isMarked ? "marks" : "automatic"
}

export const rulesFor = (snapshot: Snapshot, outline: Outline): Rules => {
  const { protocol, provider, model } = outline
  const offering =
    (provider === undefined ? undefined : findOffering(snapshot, provider, model)) ?? findModel(snapshot, model)
  const scheme = schemeOf(snapshot, outline, offering)
  return {
    scheme,
    minTokens: offering?.minCacheTokens ?? USUAL_MINIMUM,
    invalidation: scheme === "marks" ? CLAUDE : OPENAI,
    // Known of the Claude API alone. A reseller may route to a cloud that counts every block.
    runsCountOnce: protocol === "anthropic" && (provider ?? "anthropic") === "anthropic",
    instructionsLast: offering?.instructionsAsInput === true,
    offering
  }
}

/** Whether the block has a place in the cached prefix. */
export const isInPrefix = ({ path }: { readonly path: string }, rules: Rules): boolean =>
  !(rules.instructionsLast && path.startsWith("instructions"))
