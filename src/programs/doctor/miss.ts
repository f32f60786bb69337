import * as Duration from "effect/Duration"
import { LOOK_BACK, type Missed, type Outcome, pointsOf, STEP, ttlMillis } from "../../schema/cache/cache.js"
import { type Difference, firstDifference, firstOffset, type Rules } from "../../schema/cache/rules.js"
import type { ParsedEntry } from "./entry.js"
import type { Cause, Finding } from "./report.js"
import { continues, type PastRequest, type Relation, type RequestIndex } from "./requestIndex.js"

/** A request, with all that is known of its place in the log. */
export interface AnalyzedRequest {
  readonly entry: ParsedEntry
  readonly rules: Rules
  readonly outcome: Outcome
  readonly relation: Relation | undefined
  /** From the request that it is related to. */
  readonly difference: Difference | undefined
}

export interface Miss {
  readonly cause: Cause
  readonly lostTokens: number
  /** Set for the causes that are changes. */
  readonly difference?: Difference
  readonly missed?: Missed
  /** For the others: the last block of what could have been read. */
  readonly block?: number
}

/** A guess at the cause, and the estimated tokens that it keeps from being read. */
interface Candidate extends Omit<Miss, "lostTokens"> {
  readonly wanted: number
  /** A smaller loss is not reported. */
  readonly least?: number
}

/** How far a count that was scaled from an estimate may be off. */
const SLACK = 0.15
const MIN_SLACK_TOKENS = 128

/** Two conversations may have this much in common by chance. */
const CHANCE_TOKENS = 64

const BY_OBSTACLE: Record<Missed["reason"], Cause> = {
  expired: "expired",
  lookBackExceeded: "lookBackExceeded",
  unmarked: "noCachePoint",
  pending: "unexplained"
}

const keptTokens = ({ outline, keptBlocks }: PastRequest): number =>
  outline.blocks.slice(0, keptBlocks).reduce((sum, { tokens }) => sum + tokens, 0)

/** Where the provider charges for writes, its counts tell what a request really left in the cache. */
const reallyKept = ({ usage }: PastRequest, { scheme }: Rules): number | undefined =>
  usage && scheme !== "automatic" ? usage.cacheReadTokens + usage.cacheWriteTokens : undefined

const whyUnkept = (earlier: PastRequest, rules: Rules): PastRequest["unkept"] => {
  const kept = reallyKept(earlier, rules)
  if (kept === undefined) return earlier.unkept
  if (kept > 0) return undefined
  return earlier.unkept ?? (earlier.usage!.inputTokens < 2 * rules.minTokens ? "belowMinimum" : undefined)
}

const hasPoints = ({ outline }: PastRequest): boolean =>
  outline.automaticPoint !== undefined || outline.blocks.some(({ point }) => point)

/** A new conversation often has a key of its own, which would hide an edit of the prompt. */
const differenceFrom = (
  relation: Relation,
  { entry: { outline }, rules, difference: first }: AnalyzedRequest
): Difference | undefined => {
  const before = relation.earlier.outline
  if (first?.cause !== "cacheKeyChanged" || continues(relation)) return first
  const edit = firstDifference(before, { ...outline, settings: before.settings }, rules)
  return edit?.cause === "toolsChanged" || edit?.cause === "systemChanged" ? edit : first
}

/** The possible causes, most likely first. */
function* candidates(request: AnalyzedRequest): Generator<Candidate> {
  const { entry, rules, outcome, relation } = request
  // Without usage, a write that was still pending is only two lines out of order.
  const missed = outcome.missed?.reason === "pending" && entry.usage === undefined ? undefined : outcome.missed
  const obstacle = missed && { cause: BY_OBSTACLE[missed.reason], missed, block: missed.block, wanted: missed.tokens }
  if (relation === undefined) {
    if (obstacle) yield obstacle
    return
  }

  const { earlier, overlap } = relation
  const difference = differenceFrom(relation, request)
  const unkept = whyUnkept(earlier, rules)
  const shared = difference?.sharedTokens ?? Infinity
  if (difference !== undefined && unkept === undefined) {
    const isSameWork = relation.kind !== "likeness" && difference.cause !== "messagesChanged"
    const wanted = isSameWork ? Math.min(keptTokens(earlier), outcome.inputTokens) : overlap.keptTokens
    // A difference after all that the two have in common is only another question.
    const isLoss = wanted - shared > (continues(relation) || isSameWork ? 0 : CHANCE_TOKENS)
    // Where the cache has matched into the block that differs, what is left may be only that question.
    const least = outcome.readTokens > shared && !continues(relation) ? STEP + CHANCE_TOKENS : 1
    if (isLoss) yield { cause: difference.cause, difference, wanted, least }
  }
  if (obstacle) yield obstacle

  const repeated = { block: overlap.last, wanted: unkept ? overlap.tokens : Math.min(shared, overlap.tokens) }
  if (unkept === "belowMinimum") {
    // A short prompt is fine, but a cache point on one has no effect.
    const read = entry.usage?.cacheReadTokens ?? outcome.readTokens
    if (hasPoints(earlier) && read === 0) yield { cause: unkept, ...repeated }
    return
  }
  const endedThere = difference === undefined && earlier.keptBlocks > overlap.last
  if (rules.scheme !== "automatic" && !endedThere && repeated.wanted - outcome.readTokens >= rules.minTokens) {
    yield { cause: "noCachePoint", ...repeated, least: rules.minTokens }
  }
  if (entry.usage !== undefined && rules.offering?.promptCache === true && outcome.readTokens > 0) {
    const isTimed = entry.at !== undefined && earlier.at !== undefined
    yield { cause: isTimed ? "unexplained" : "expired", block: outcome.readBlocks - 1, wanted: outcome.readTokens }
  }
}

/** Reported usage gives the tokens that were read, and scales the estimate of those that could have been. */
const lostTokensOf = (
  { wanted, difference }: Candidate,
  { entry: { usage }, outcome, rules, relation }: AnalyzedRequest
): number => {
  if (usage === undefined) return wanted - outcome.readTokens
  const counted = relation && wanted === keptTokens(relation.earlier) && reallyKept(relation.earlier, rules)
  const readable = Math.min(
    counted || Math.round((wanted * usage.inputTokens) / outcome.inputTokens),
    usage.inputTokens
  )
  const lost = readable - usage.cacheReadTokens
  const isExact = usage.cacheReadTokens === 0 || (counted && difference !== undefined)
  return isExact || lost > Math.max(MIN_SLACK_TOKENS, readable * SLACK) ? lost : 0
}

export const findMiss = (request: AnalyzedRequest): Miss | undefined => {
  // With stored history the body is not the whole prompt.
  if (request.rules.scheme === "none" || request.entry.outline.storedHistory) return undefined
  for (const candidate of candidates(request)) {
    const { wanted, least = 1, ...miss } = candidate
    const lostTokens = lostTokensOf(candidate, request)
    if (lostTokens >= least) return { ...miss, lostTokens }
  }
  return undefined
}

/**
 * An automatic cache reads up to the first token that differs. The cache model knows only whole blocks, so where the
 * log holds text, this adds the matching part of the block that differs.
 */
export const readWithinBlock = (
  { entry, rules, outcome, relation, difference }: AnalyzedRequest,
  index: RequestIndex
): Outcome => {
  if (rules.scheme !== "automatic" || relation === undefined) return outcome
  const { outline, at } = relation.earlier
  const { before, after, sharedTokens = 0 } = difference ?? {}
  if (before === undefined || after === undefined) return outcome
  const [old, text] = [index.textOf(outline.blocks[before]!), entry.texts?.[after]]
  const ttl = pointsOf(outline, rules).writes.at(-1)?.ttl
  if (!old || !text || ttl === undefined || (entry.at ?? 0) - (at ?? Infinity) >= ttlMillis(ttl)) return outcome
  const share = (firstOffset(old, text) ?? 0) / text.length
  const matched = sharedTokens + Math.floor(share * entry.outline.blocks[after]!.tokens)
  const readTokens = matched - (matched % STEP)
  return readTokens >= rules.minTokens && readTokens > outcome.readTokens ? { ...outcome, readTokens } : outcome
}

const FIXES: Record<Cause, string> = {
  modelChanged: "Keep a conversation on one model at one provider. Each has a cache of its own.",
  toolsChanged: "Send the same tools, in the same order and spelling, every time. Narrow them with the tool choice.",
  systemChanged: "Keep the system prompt fixed. Put times, names and other changing text in the newest user message.",
  messagesChanged: "Add to the history and leave earlier turns alone. If it must be shortened, do so rarely.",
  settingsChanged: "Keep this setting the same for the whole conversation.",
  cacheKeyChanged:
    "Send the same prompt_cache_key with all requests that share a prefix. In heddle, set promptCacheKey.",
  expired: "Give the point a longer lifetime where the provider has one, or send requests closer together.",
  belowMinimum: "Put the point after more of the prompt, or accept that a prompt this short is not cached.",
  noCachePoint: 'Put a cache point after the part that repeats. In heddle, cache: "auto" does so.',
  lookBackExceeded: 'Keep a point where the previous request ended. In heddle, cache: "auto" does so.',
  unexplained:
    "Let the first reply start before sending requests that share its prefix, and send them with one account."
}

const CHARS_BEFORE = 24
const CHARS_AFTER = 36

const excerpt = (text: string, offset: number): string => {
  const [start, end] = [Math.max(0, offset - CHARS_BEFORE), offset + CHARS_AFTER]
  // Copied character by character: a slice would keep the whole prompt in memory, and may split a surrogate pair.
  const shown = [...text.slice(start, end)].filter((character) => !/\p{Surrogate}/u.test(character)).join("")
  return `${start > 0 ? "…" : ""}${shown}${end < text.length ? "…" : ""}`
}

type Details = Pick<Finding, "path" | "offset" | "before" | "after" | "message">

const describeChange = (
  { cause, path, ...at }: Difference,
  { entry, relation }: AnalyzedRequest,
  index: RequestIndex
): Details => {
  const { line, outline, settings } = relation!.earlier
  if (cause === "modelChanged") {
    const [before, after] = [outline, entry.outline].map(({ provider, model }) =>
      excerpt(provider === undefined ? model : `${provider}/${model}`, 0)
    )
    return { path, before, after, message: `The model is not that of line ${line}.` }
  }
  if (at.before === undefined && at.after === undefined) {
    const values = settings && entry.settings && [settings[path] ?? "", entry.settings[path] ?? ""]
    const offset = values && (firstOffset(values[0]!, values[1]!) ?? 0)
    const [before, after] = values?.map((value) => excerpt(value, offset!)) ?? []
    const message =
      path === "images" || path === "citations"
        ? `One of this request and line ${line} has ${path} and the other none, which Claude caches apart.`
        : `${path} is not as on line ${line}.`
    return { path, before, after, message }
  }

  const old = at.before === undefined ? "" : index.textOf(outline.blocks[at.before]!)
  const text = at.after === undefined ? "" : entry.texts?.[at.after]
  const verb = at.before === undefined ? "is new since" : at.after === undefined ? "is gone since" : "differs from"
  const message = `${path} ${verb} line ${line}`
  if (old === undefined || text === undefined) return { path, message: `${message}.` }
  const offset = firstOffset(old, text)
  if (offset === undefined) return { path, message: `${message} in its role, id, signature or file.` }
  const where = old !== "" && text !== "" ? ` at character ${offset}` : ""
  return { path, offset, before: excerpt(old, offset), after: excerpt(text, offset), message: `${message}${where}.` }
}

const explain = ({ cause, missed }: Miss, path: string, { rules }: AnalyzedRequest): string => {
  const prefix = `The prompt up to ${path}`
  switch (cause) {
    case "expired": {
      if (missed === undefined)
        return `${prefix} was cached and is unchanged. The log has no times, so it is taken to have expired.`
      const idle = Duration.format(Duration.seconds(Math.round(missed.idleMillis / 1000)))
      return `${prefix} lay unused for ${idle}, and its lifetime is ${missed.ttl}.`
    }
    case "belowMinimum":
      return `${prefix} repeats, but its cache point stood after fewer than the ${rules.minTokens} tokens that this model needs.`
    case "noCachePoint":
      return missed === undefined
        ? `${prefix} repeats, but no cache point stood at its end.`
        : `${prefix} is in the cache, but this request has no cache point that would find it.`
    case "lookBackExceeded":
      return `${prefix} is in the cache, but the next point is beyond the ${LOOK_BACK} blocks that the provider looks back.`
    default:
      return `${prefix} is unchanged and within its lifetime, yet the provider did not read it.`
  }
}

/** If something before the point has changed too, adding a point would only add a cache write. */
const editBefore = ({ cause, missed, block = 0 }: Miss, { difference }: AnalyzedRequest): Difference | undefined =>
  cause === "noCachePoint" && missed === undefined && (difference?.after ?? Infinity) <= block ? difference : undefined

/** Turns a miss into a finding: where it happened, why, and how to fix it. */
export const describeMiss = (miss: Miss, request: AnalyzedRequest, index: RequestIndex): Omit<Finding, "lostCost"> => {
  const { cause, lostTokens, difference, block = 0 } = miss
  const { entry, relation } = request
  const { path } = entry.outline.blocks[block]!
  const edit = editBefore(miss, request)
  const explained = edit
    ? `Most of the prompt up to ${path} repeats, with no cache point. ${describeChange(edit, request, index).message} Move what changes behind the point.`
    : explain(miss, path, request)
  const details = difference ? describeChange(difference, request, index) : { path, message: explained }
  return { line: entry.line, cause, ...details, lostTokens, earlierLine: relation?.earlier.line, mend: FIXES[cause] }
}
