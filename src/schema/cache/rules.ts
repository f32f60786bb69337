import { claudeNameOf, familyOf } from "../catalog/bedrock.js"
import { findModel, findOffering, resolveProfile } from "../catalog/lookup.js"
import type { Offering, Snapshot } from "../catalog/offering.js"
import { sha256 } from "../internal/digest.js"
import { isObject, type Json, type JsonObject } from "../internal/json.js"
import { isPresent, objectOf, objectsOf } from "../internal/wire.js"
import { namesClaude } from "./address.js"
import { formatFields } from "./blocks.js"
import { type Block, hasPoints, type Outline, Section } from "./outline.js"

/** For each setting, by its path in the body, the section from which a change of it loses the cache. */
type Invalidation = Readonly<Record<string, Section>>

/** With the names that Claude's settings have on other protocols. `images` and `citations` say that there are any. */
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
  "reasoning.max_tokens": "messages",
  "outputConfig.textFormat": "system",
  "additionalModelRequestFields.output_config.format": "system",
  "toolConfig.toolChoice": "messages",
  "additionalModelRequestFields.thinking": "messages",
  "additionalModelRequestFields.output_config.effort": "messages"
}

const NOVA: Invalidation = { "toolConfig.toolChoice": "tools" }

/** A named cache holds the beginning of the prompt. */
const GEMINI: Invalidation = { cachedContent: "tools" }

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

const PATHS = Object.keys({ ...CLAUDE, ...OPENAI, ...GEMINI }).map((path) => [path, path.split(".")] as const)

/** Stating a default is the same as leaving it out. */
const DEFAULTS: Readonly<Record<string, ReadonlyArray<string>>> = {
  speed: ["standard"],
  tool_choice: ["auto", '{"type":"auto"}'],
  "toolConfig.toolChoice": ['{"auto":{}}'],
  service_tier: ["auto", "default"],
  response_format: ['{"type":"text"}'],
  "text.format": ['{"type":"text"}']
}

const formatSetting = (value: Json): string =>
  typeof value === "string" ? value : isObject(value) ? formatFields(value) : JSON.stringify(value)

const findToggles = (body: JsonObject): JsonObject => {
  const parts = objectsOf(body.messages)
    .flatMap(({ content }) => objectsOf(content))
    .flatMap((part) => [part, ...objectsOf(part.content ?? objectOf(part.toolResult).content)])
  return {
    images:
      parts.some(({ type, image }) =>
        type === undefined ? isPresent(image) : type === "image" || type === "image_url"
      ) || undefined,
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
   * - `marks`: Claude and Nova. Entries exist only where a request put a point, and each point looks back a short way.
   * - `breakpoints`: GPT-5.6 and later. The provider adds a point of its own, unless the mode is explicit.
   * - `automatic`: every prefix is kept, at no charge.
   */
  readonly scheme: "marks" | "breakpoints" | "automatic" | "none"
  /** A shorter prefix is not cached. */
  readonly minTokens: number
  /** A shorter prefix is written and charged for all the same, though it is never read. */
  readonly writesBelowMinimum: boolean
  readonly invalidation: Invalidation
  /** A run of tool calls, or of results, counts as one position when a point looks back. */
  readonly runsCountOnce: boolean
  /** The `instructions` field is read after the input, and never cached. */
  readonly instructionsLast: boolean
  /** The catalog's row, with the prices and limits. At a host that heddle does not know, it is the maker's. */
  readonly offering: Offering | undefined
}

export const USUAL_MINIMUM = 1024
const GEMINI_MINIMUM = 4096

const takesBreakpoints = (snapshot: Snapshot, outline: Outline, offering: Offering | undefined): boolean => {
  const { protocol, model, provider = "openai" } = outline
  // A host that takes no markers still places the model's own breakpoint, and charges for it.
  if (offering?.cacheBreakpoints === undefined && offering && findModel(snapshot, offering.model)?.cacheBreakpoints)
    return true
  return resolveProfile(snapshot, { providerName: provider, modelName: model, protocol }).cacheBreakpoints === true
}

const schemeOf = (snapshot: Snapshot, outline: Outline, offering: Offering | undefined): Rules["scheme"] => {
  const { protocol, nativeProtocol, model } = outline
  if (offering?.promptCache === false) return "none"
  const isMessages = protocol === "anthropic" && nativeProtocol === undefined
  if (isMessages || namesClaude(offering?.model ?? model) || familyOf(model) === "nova") return "marks"
  if (takesBreakpoints(snapshot, outline, offering)) return "breakpoints"
  // Of a model that the catalog lacks, the marks that its caller sends are the best evidence.
  if (offering === undefined && hasPoints(outline)) return "marks"
  return nativeProtocol === "bedrock" && offering?.promptCache !== true ? "none" : "automatic"
}

const invalidationOf = ({ nativeProtocol, model }: Outline, scheme: Rules["scheme"]): Invalidation => {
  if (nativeProtocol === "gemini") return GEMINI
  if (scheme !== "marks") return OPENAI
  return familyOf(model) === "nova" ? NOVA : CLAUDE
}

export const rulesFor = (snapshot: Snapshot, outline: Outline): Rules => {
  const { protocol, nativeProtocol, provider, model } = outline
  const offering =
    (provider === undefined ? undefined : findOffering(snapshot, provider, model)) ??
    findModel(snapshot, model) ??
    findModel(snapshot, claudeNameOf(model) ?? "")
  const scheme = schemeOf(snapshot, outline, offering)
  return {
    scheme,
    minTokens: offering?.minCacheTokens ?? (/gemini/i.test(model) ? GEMINI_MINIMUM : USUAL_MINIMUM),
    // Not documented, but so in every recorded reply of GPT-5.6 at Bedrock.
    writesBelowMinimum: scheme === "breakpoints" && provider === "bedrock",
    invalidation: invalidationOf(outline, scheme),
    // Known of the Claude API alone. A reseller may route to a cloud that counts every block.
    runsCountOnce:
      protocol === "anthropic" && nativeProtocol === undefined && (provider ?? "anthropic") === "anthropic",
    instructionsLast: offering?.instructionsAsInput === true,
    offering
  }
}

/** Whether the block has a place in the cached prefix. */
const isInPrefix = ({ path }: { readonly path: string }, rules: Rules): boolean =>
  !(rules.instructionsLast && path.startsWith("instructions"))

/** The prompt up to the end of one block. */
export interface Prefix {
  /** Equal for two requests exactly when the provider could serve this much of one from the cache of the other. */
  readonly key: string
  readonly tokens: number
}

const rank = (section: Section): number => Section.literals.indexOf(section)

/** The paths of the settings on which the cache of a section depends. */
const settingsBehind = (section: Section, { invalidation }: Rules): ReadonlyArray<string> =>
  Object.keys(invalidation).filter((path) => rank(invalidation[path]!) <= rank(section))

/** One for each block. Each key is made from the one before it, so the work is linear. */
export const prefixesOf = (outline: Outline, rules: Rules): ReadonlyArray<Prefix> => {
  let prefix: Prefix = { key: JSON.stringify([outline.provider, outline.model]), tokens: 0 }
  let section: Section | undefined
  return outline.blocks.map((block) => {
    if (!isInPrefix(block, rules)) return prefix
    const settings =
      block.section === section ? [] : settingsBehind(block.section, rules).map((path) => outline.settings[path])
    section = block.section
    return (prefix = { key: sha256(prefix.key + settings.join() + block.digest), tokens: prefix.tokens + block.tokens })
  })
}

/** The first thing, in the provider's order, that keeps a request from continuing an earlier one. */
export interface Difference {
  readonly cause: "modelChanged" | "cacheKeyChanged" | "settingsChanged" | `${Section}Changed`
  /** Of the setting, or of the block: in the later request, unless the block is gone from it. */
  readonly path: string
  /** Of the blocks that come before it. */
  readonly sharedTokens: number
  /** Where a block differs, its index in each outline. One is absent if the block was added or removed. */
  readonly before?: number | undefined
  readonly after?: number | undefined
}

const cachedBlocks = ({ blocks }: Outline, rules: Rules): ReadonlyArray<{ block: Block; index: number }> =>
  blocks.flatMap((block, index) => (isInPrefix(block, rules) ? [{ block, index }] : []))

/** Gives `undefined` if one request is the beginning of the other. Moving a cache point is no difference. */
export const firstDifference = (before: Outline, after: Outline, rules: Rules): Difference | undefined => {
  if (before.model !== after.model || before.provider !== after.provider)
    return { cause: "modelChanged", path: "model", sharedTokens: 0 }

  const olds = cachedBlocks(before, rules)
  let sharedTokens = 0
  let section: Section | undefined
  for (const [at, next] of cachedBlocks(after, rules).entries()) {
    const old = olds[at]
    if (old === undefined) break
    // Where one request has moved on to the next section, the block that the other still has is the difference.
    const order = rank(old.block.section) - rank(next.block.section)
    const block = order < 0 ? old.block : next.block
    if (block.section !== section) {
      section = block.section
      const path = settingsBehind(section, rules).find((path) => before.settings[path] !== after.settings[path])
      if (path)
        return { cause: path === "prompt_cache_key" ? "cacheKeyChanged" : "settingsChanged", path, sharedTokens }
    }
    if (old.block.digest !== next.block.digest) {
      return {
        cause: `${block.section}Changed`,
        path: block.path,
        sharedTokens,
        before: order > 0 ? undefined : old.index,
        after: order < 0 ? undefined : next.index
      }
    }
    sharedTokens += block.tokens
  }
  return undefined
}

/** In UTF-16 units from 0, and never inside a character. `undefined` if the texts are equal. */
export const firstOffset = (before: string, after: string): number | undefined => {
  if (before === after) return undefined
  let offset = 0
  while (before.charCodeAt(offset) === after.charCodeAt(offset)) offset++
  return offset > 0 && /[\ud800-\udbff]/.test(before[offset - 1]!) ? offset - 1 : offset
}
