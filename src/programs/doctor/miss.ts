import { type Missed, type Outcome, pointsOf, STEP, ttlMillis } from "../../schema/cache/cache.js"
import { hasPoints, tokensIn } from "../../schema/cache/outline.js"
import { type Difference, firstDifference, firstOffset, type Rules } from "../../schema/cache/rules.js"
import { keptByUsage, usualTtl } from "./diagnosis.js"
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
  /** The request whose prompt it repeats. */
  readonly earlier: PastRequest | undefined
  /** Set for the causes that are changes. */
  readonly difference?: Difference
  /** Of a change that lost nothing by itself: what else keeps the prompt from being read. */
  readonly hiddenBy?: "noCachePoint" | "cacheKeyChanged"
  readonly missed?: Pick<Missed, "ttl" | "idleMillis">
  /** For the others: the last block of what could have been read. */
  readonly block?: number
}

/** A guess at the cause, and the estimated tokens that it keeps from being read. */
interface Candidate extends Omit<Miss, "lostTokens" | "earlier"> {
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

const keptTokens = ({ outline, keptBlocks }: PastRequest): number => tokensIn(outline.blocks, keptBlocks)

/** Where the provider charges for writes, its counts tell what a request really left in the cache. */
const reallyKept = ({ usage }: PastRequest, { scheme }: Rules): number | undefined =>
  usage && scheme !== "automatic" ? keptByUsage(usage) : undefined

const whyUnkept = (earlier: PastRequest, rules: Rules): PastRequest["unkept"] => {
  const kept = reallyKept(earlier, rules)
  if (kept === undefined) return earlier.unkept
  if (kept > 0) return undefined
  return earlier.unkept ?? (earlier.usage!.inputTokens < 2 * rules.minTokens ? "belowMinimum" : undefined)
}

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

/** The last entry of an earlier request has expired, or would have if it had made one. */
interface Lapse extends Pick<Missed, "ttl" | "idleMillis"> {
  /** Of its prefix that has a longer lifetime. */
  readonly liveTokens: number
}

export const lapseOf = ({ outline, rules, usedAt }: PastRequest, { at }: ParsedEntry): Lapse | undefined => {
  if (at === undefined || usedAt === undefined) return undefined
  const idleMillis = at - usedAt
  const { writes } = pointsOf(outline, rules)
  const ttl = writes.at(-1)?.ttl ?? usualTtl(rules)
  if (idleMillis < ttlMillis(ttl)) return undefined
  const live = writes.findLast(({ ttl }) => idleMillis < ttlMillis(ttl))
  return { ttl, idleMillis, liveTokens: tokensIn(outline.blocks, (live?.block ?? -1) + 1) }
}

/** What would have been read, had the request not differed from the earlier one. */
const changeOf = (relation: Relation, difference: Difference, request: AnalyzedRequest): Candidate | undefined => {
  const { entry, outcome } = request
  const { earlier, overlap } = relation
  const { cause, sharedTokens: shared } = difference
  const isSameWork = relation.kind !== "likeness" && cause !== "messagesChanged"
  const repeated = isSameWork ? Math.min(keptTokens(earlier), outcome.inputTokens) : overlap.keptTokens
  // A difference after all that the two have in common is only another question.
  const chance = continues(relation) || isSameWork ? 0 : CHANCE_TOKENS
  if (repeated - shared <= chance) return undefined
  if (difference !== request.difference) return { cause, difference, wanted: 0, hiddenBy: "cacheKeyChanged" }
  if (isSameWork) return { cause, difference, wanted: repeated }
  if (continues(relation)) {
    // Without the edit, what took the place of the old turns would not have been sent at all.
    const isAllKept = overlap.keptTokens === overlap.tokens
    return { cause, difference, wanted: isAllKept ? tokensIn(entry.outline.blocks, overlap.last + 1) : repeated }
  }
  if (repeated < request.rules.minTokens) return undefined
  // Another conversation can read only as far as a point within what the two share.
  const point = pointsOf(earlier.outline, earlier.rules).writes.findLast(({ block }) => block <= overlap.lastEarlier)
  const wanted = Math.min(repeated, tokensIn(earlier.outline.blocks, (point?.block ?? -1) + 1))
  if (wanted - shared <= chance) return { cause, difference, wanted: 0, hiddenBy: "noCachePoint" }
  // Where the cache has matched into the block that differs, what is left may be only that question.
  return { cause, difference, wanted, least: outcome.readTokens > shared ? STEP + CHANCE_TOKENS : 1 }
}

const obstacleOf = ({ entry, outcome: { missed } }: AnalyzedRequest): Candidate | undefined => {
  // Without usage, a write that was still pending is only two lines out of order.
  if (missed === undefined || (missed.reason === "pending" && entry.usage === undefined)) return undefined
  const cause = missed.idleMillis >= ttlMillis(missed.ttl) ? "expired" : BY_OBSTACLE[missed.reason]
  return { cause, missed, block: missed.block, wanted: missed.tokens }
}

/** What the cache model would have read, which reported usage may belie. */
const unreadOf = ({ entry, rules, outcome, relation }: AnalyzedRequest): Candidate | undefined => {
  if (entry.usage === undefined || rules.offering?.promptCache !== true || outcome.readTokens === 0) return undefined
  const isTimed = entry.at !== undefined && relation?.earlier.at !== undefined
  return { cause: isTimed ? "unexplained" : "expired", block: outcome.readBlocks - 1, wanted: outcome.readTokens }
}

/** The possible causes, most likely first. */
function* candidates(request: AnalyzedRequest): Generator<Candidate | undefined, void, void> {
  const { entry, rules, outcome, relation } = request
  if (relation === undefined) return yield obstacleOf(request)

  const { earlier, overlap } = relation
  const difference = differenceFrom(relation, request)
  const unkept = whyUnkept(earlier, rules)
  const change = difference && unkept === undefined ? changeOf(relation, difference, request) : undefined
  yield change
  yield obstacleOf(request)

  const isWhole = unkept !== undefined || change?.hiddenBy === "noCachePoint"
  const wanted = isWhole ? overlap.tokens : Math.min(request.difference?.sharedTokens ?? Infinity, overlap.tokens)
  const repeated = { block: overlap.last, wanted }
  if (unkept === "belowMinimum") {
    // A short prompt is fine, but a cache point on one has no effect.
    const read = entry.usage?.cacheReadTokens ?? outcome.readTokens
    if (hasPoints(earlier.outline) && read === 0) yield { cause: unkept, ...repeated }
    return
  }
  const endedThere = difference === undefined && earlier.keptBlocks > overlap.last
  if (rules.scheme !== "automatic" && !endedThere && wanted - outcome.readTokens >= rules.minTokens) {
    yield { cause: "noCachePoint", ...repeated, least: rules.minTokens }
  }
  yield unreadOf(request)
}

/** Reported usage gives the tokens that were read, and scales the estimate of those that could have been. */
const lostTokensOf = (
  { wanted, difference }: Candidate,
  { entry: { usage }, outcome, rules, relation }: AnalyzedRequest
): number => {
  if (usage === undefined) return wanted - outcome.readTokens
  const scaled = (tokens: number): number => Math.round((tokens * usage.inputTokens) / outcome.inputTokens)
  const counted = relation && wanted === keptTokens(relation.earlier) && reallyKept(relation.earlier, rules)
  const readable = Math.min(counted || scaled(wanted), usage.inputTokens)
  const lost = readable - usage.cacheReadTokens
  if (usage.cacheReadTokens === 0 || (counted && difference !== undefined)) return lost
  if (lost > Math.max(MIN_SLACK_TOKENS, counted ? 0 : readable * SLACK)) return lost
  // A change late in a long prompt loses less than the scaling may be off. It counts if the read stopped near it.
  const predicted = scaled(wanted - outcome.readTokens)
  return difference !== undefined && Math.abs(lost - predicted) < predicted / 2 ? predicted : 0
}

/** The first cause that lost tokens among the first `liveTokens`, after any change that lost none by itself. */
const missesWithin = (
  request: AnalyzedRequest,
  liveTokens: number,
  possible: Iterable<Candidate | undefined> = candidates(request)
): ReadonlyArray<Miss> => {
  const earlier = request.relation?.earlier
  const hidden: Array<Miss> = []
  for (const candidate of possible) {
    if (candidate === undefined) continue
    const { wanted, least = 1, ...miss } = candidate
    if (miss.hiddenBy !== undefined) {
      hidden.push({ ...miss, earlier, lostTokens: 0 })
      continue
    }
    const lostTokens = lostTokensOf({ ...candidate, wanted: Math.min(wanted, liveTokens) }, request)
    if (lostTokens >= least) return [...hidden, { ...miss, earlier, lostTokens }]
  }
  return hidden
}

/** A request's misses, and the change that would be among them if nothing ever expired. */
interface Misses {
  readonly misses: ReadonlyArray<Miss>
  readonly change: Miss | undefined
}

/**
 * After a pause, a fix would have saved only what was still alive: a prefix with a longer lifetime, or an opening that
 * other conversations kept warm. The rest had expired anyway.
 */
export const findMisses = (
  request: AnalyzedRequest,
  index: RequestIndex,
  isAccident: (miss: Miss) => boolean
): Misses => {
  const { entry, rules, relation } = request
  // With stored history the body is not the whole prompt.
  if (rules.scheme === "none" || entry.outline.storedHistory) return { misses: [], change: undefined }
  const misses = missesWithin(request, Infinity)
  const change = misses.find(({ difference }) => difference)
  const whole = misses.at(-1)
  const lapse = whole && relation && lapseOf(relation.earlier, entry)
  // The cache model saw these entries alive, whoever used them last.
  if (!lapse || whole.cause === "unexplained" || (whole.missed && whole.cause !== "expired")) return { misses, change }

  const neighbour = index.neighbour(entry.outline)
  const difference = neighbour && firstDifference(neighbour.earlier.outline, entry.outline, rules)
  const alive = [
    missesWithin(request, lapse.liveTokens).at(-1),
    missesWithin(request, Infinity, [unreadOf(request)]).at(-1),
    // Each model has a cache of its own, so a neighbour on another keeps nothing warm.
    neighbour && difference?.cause !== "modelChanged"
      ? missesWithin(
          {
            ...request,
            // That its own entries have expired says nothing of what it shares with the neighbour.
            outcome: { ...request.outcome, missed: undefined },
            relation: neighbour,
            difference
          },
          lapseOf(neighbour.earlier, entry)?.liveTokens ?? Infinity
        ).at(-1)
      : undefined
  ]
    .filter((miss) => miss !== undefined)
    .filter((miss) => miss.lostTokens > 0 && miss.cause !== "expired")
    .filter((miss) => miss.difference === undefined || miss.cause === whole.cause || isAccident(miss))
    .sort((a, b) => b.lostTokens - a.lostTokens)
    .slice(0, 1)

  const lostTokens = whole.lostTokens - (alive[0]?.lostTokens ?? 0)
  const wasCached = whole.difference !== undefined || whole.cause === "expired"
  if (!wasCached || lostTokens <= (alive.length > 0 ? CHANCE_TOKENS : 0)) return { misses: alive, change }
  const { earlier, block = relation.overlap.last, missed = lapse } = whole
  return { misses: [...alive, { cause: "expired", lostTokens, earlier, block: Math.max(0, block), missed }], change }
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
  const { outline, usedAt } = relation.earlier
  const { before, after, sharedTokens = 0 } = difference ?? {}
  if (before === undefined || after === undefined) return outcome
  const [old, text] = [index.textOf(outline.blocks[before]!), entry.texts?.[after]]
  const ttl = pointsOf(outline, rules).writes.at(-1)?.ttl
  if (!old || !text || ttl === undefined || (entry.at ?? 0) - (usedAt ?? Infinity) >= ttlMillis(ttl)) return outcome
  const share = (firstOffset(old, text) ?? 0) / text.length
  const matched = sharedTokens + Math.floor(share * entry.outline.blocks[after]!.tokens)
  const readTokens = matched - (matched % STEP)
  return readTokens >= rules.minTokens && readTokens > outcome.readTokens ? { ...outcome, readTokens } : outcome
}
