// What the two analyses, of prompts and of usage alone, say of a request.
import * as Duration from "effect/Duration"
import { LIFETIMES } from "../../schema/cache/cache.js"
import type { Prefix, Rules } from "../../schema/cache/rules.js"
import type { Usage } from "../../schema/Usage.js"
import type { ParsedEntry } from "./entry.js"
import type { Cause, Finding } from "./report.js"

/** What misses have in common when one fix ends them all. */
export interface Root {
  /** Tells apart the root causes of one `Cause` and one owner. */
  readonly place: string
  readonly summary: string
}

/** A miss, put into words and not yet priced. */
export interface Explained extends Pick<Finding, "path" | "offset" | "before" | "after" | "message"> {
  readonly cause: Cause
  readonly lostTokens: number
  readonly root: Root
  /** Where the usual fix of its cause does not fit. */
  readonly mend?: string | undefined
  readonly earlier: Place | undefined
  /** Of an expired prefix. */
  readonly idleMillis?: number | undefined
}

/** A fix also changes the price of requests that missed nothing. Each conversation keeps track of that. */
export interface Debts {
  /** What cache points would have saved so far, in US dollars, that no miss has stated. Their writes make it negative. */
  marking: string
  /** The cause of its last miss for want of a point, and the debt that has been set against that cause. */
  unmarked?: { readonly cause: "noCachePoint" | "belowMinimum"; readonly debt: string }
  /** With cache points, its opening would have been written and not read. */
  isCold: boolean
  /** How much longer its prompt would be, had the history never been edited. */
  droppedTokens: number
}

export const noDebts = (): Debts => ({ marking: "0", isCold: true, droppedTokens: 0 })

/** A miss that only a later request shows to be one. */
export interface Revealed {
  readonly entry: ParsedEntry
  readonly usage: Usage
  readonly miss: Explained
}

export interface Diagnosis {
  /** As reported, or else as the cache model predicts it. */
  readonly usage: Usage
  /** One for each block. Empty where the log has only usage. */
  readonly prefixes: ReadonlyArray<Prefix>
  /** The previous request of its conversation. */
  readonly previous: ParsedEntry | undefined
  /** How many of its first tokens are probably those of `previous`. */
  readonly sharedTokens: number
  /** The tokens of `previous` that an edit of the history took away, less those that it put in their place. */
  readonly droppedTokens: number
  /** The root cause of the latest edit of its history. */
  readonly historyRoot?: Root | undefined
  /** Where the log has only usage: the lifetime that it shows. */
  readonly ttl?: string
  /** What `previous` left in the cache, or would have, had expired. */
  readonly isLate: boolean
  readonly misses: ReadonlyArray<Explained>
  /** Of earlier first turns on the same model. */
  readonly revealed?: ReadonlyArray<Revealed>
  /** Set if the misses may be none: they are dismissed when a later request goes on from one of these prefixes. */
  readonly clearedBy?: ReadonlyArray<string> | undefined
  /** Those of its conversation. */
  readonly debts: Debts
  /** Those of another conversation, which opens as this new one does. */
  readonly relatedDebts?: Debts | undefined
}

export interface Diagnoser {
  /** Takes requests in the order in which they were sent. */
  readonly diagnose: (entry: ParsedEntry, rules: Rules) => Diagnosis
  /** Takes a request that only keeps the cache warm, and gives its usage. */
  readonly renew: (entry: ParsedEntry, rules: Rules) => Usage
}

export type Place = Pick<ParsedEntry, "file" | "line">

/** As a message about the request at `from` names it. */
export const formatPlace = ({ file, line }: Place, from?: Place): string =>
  file === undefined || file === from?.file ? `line ${line}` : `line ${line} of ${file}`

/** The lifetime of an entry whose request names none. */
export const usualTtl = ({ scheme }: Rules): string => LIFETIMES[scheme === "breakpoints" ? scheme : "marks"].usual

export const formatIdle = (idleMillis: number, ttl: string): string =>
  `lay unused for ${Duration.format(Duration.seconds(Math.round(idleMillis / 1000)))}, and its lifetime is ${ttl}.`

export const expiryRoot = (ttl: string): Root => ({
  place: ttl,
  summary: `Pauses outlast the cache's lifetime of ${ttl}.`
})

/** Of the causes that have one root for each owner. */
export const ROOTS = {
  modelChanged: { place: "", summary: "The model changes." },
  belowMinimum: { place: "", summary: "The marked prefix is too short to be cached." },
  noCachePoint: { place: "", summary: "A part that repeats has no cache point." },
  lookBackExceeded: { place: "", summary: "The next cache point is too far from the last one." },
  unexplained: { place: "", summary: "The provider misses where the log shows no reason." }
} as const satisfies Partial<Record<Cause, Root>>

export const FIXES: Record<Cause, string> = {
  modelChanged: "Keep a conversation on one model at one provider. Each has a cache of its own.",
  toolsChanged: "Send the same tools, in the same order and spelling, every time. Narrow them with the tool choice.",
  systemChanged: "Keep the system prompt fixed. Put times, names and other changing text in the newest user message.",
  messagesChanged: "Add to the history and leave earlier turns alone. If it must be shortened, do so rarely.",
  settingsChanged: "Keep this setting the same for the whole conversation.",
  cacheKeyChanged:
    "Send the same prompt_cache_key with all requests that share a prefix. In heddle, set promptCacheKey.",
  expired: "Give the point a longer lifetime where the provider has one, or have the cache autopilot keep it warm.",
  belowMinimum: "Put the point after more of the prompt, or lengthen the part that repeats to the model's minimum.",
  noCachePoint: "Put a cache point after the part that repeats. In heddle, the cache autopilot does so.",
  lookBackExceeded: 'Keep a point where the previous request ended. In heddle, cache: "auto" does so.',
  unexplained:
    "Let the first reply start before sending requests that share its prefix, and send them with one account."
}

/** What a request left in the cache, by its usage. Unknown where the provider summed the counts of several calls. */
export const keptByUsage = (usage: Usage): number | undefined =>
  usage.providerToolCalls !== undefined || (usage.iterations?.length ?? 0) > 1
    ? undefined
    : usage.cacheReadTokens + usage.cacheWriteTokens

const CHARS_BEFORE = 24
const CHARS_AFTER = 36

export const excerpt = (text: string, offset = 0): string => {
  const [start, end] = [Math.max(0, offset - CHARS_BEFORE), offset + CHARS_AFTER]
  // Copied character by character: a slice would keep the whole prompt in memory, and may split a surrogate pair.
  const shown = [...text.slice(start, end)].filter((character) => !/\p{Surrogate}/u.test(character)).join("")
  return `${start > 0 ? "…" : ""}${shown}${end < text.length ? "…" : ""}`
}

export const describeModelChange = (
  earlier: ParsedEntry,
  entry: ParsedEntry
): Pick<Explained, "path" | "before" | "after" | "message" | "root"> => {
  const [before, after] = [earlier, entry].map(({ outline: { provider, model } }) =>
    excerpt(provider === undefined ? model : `${provider}/${model}`)
  )
  const message = `The model is not that of ${formatPlace(earlier, entry)}.`
  return { path: "model", before, after, message, root: ROOTS.modelChanged }
}
