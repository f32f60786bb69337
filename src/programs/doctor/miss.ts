import { type Missed, type Outcome, pointsOf, STEP, ttlMillis } from "../../schema/cache/cache.js"
import { type Difference, firstDifference, firstOffset } from "../../schema/cache/prefixes.js"
import type { Rules } from "../../schema/cache/rules.js"
import type { ParsedEntry } from "./entry.js"
import type { Cause } from "./report.js"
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
