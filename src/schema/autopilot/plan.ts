// Where a request's cache points go, and for how long. A prompt has two parts, each with pauses of its own: an opening
// that other conversations share, and the rest.
import type { Prefix } from "../cache/rules.js"
import { type Choice, costsOf } from "./expectedCost.js"
import type { Habits } from "./habits.js"
import { earlierTurn, liveEntry, type SeenPrefix, sizerOf, type Turn } from "./prefixes.js"
import type { Lifetime, Tariff } from "./tariff.js"

export interface Point {
  /** Of the prefix that it ends. */
  readonly index: number
  readonly lifetime: Lifetime
}

/** What the policy sees of a request. */
export interface Prompt {
  /** The key or agent whose habits it follows. */
  readonly owner: string
  /** One for each part, and at least one. Their tokens are estimates. */
  readonly prefixes: ReadonlyArray<Prefix>
  /** The last prefix of the tools and the static instructions. */
  readonly front?: number | undefined
  /** Where the request before it ended, if it has history. */
  readonly previousEnd?: number | undefined
  /** Whether a point can follow a prefix. By default each can have one. */
  readonly holds?: ((index: number) => boolean) | undefined
  /** It is to get no point on the mere chance that another request will share its start. */
  readonly isSparing?: boolean | undefined
  /** It has no tools and no history, and nothing else suggests that it will be followed up. */
  readonly isOneOff: boolean
  /** Its caller has asked for caching, and left only the places and the lifetimes open. */
  readonly wantsCache?: boolean | undefined
  /** The caller's own points, which leave nothing to place. There is at least one. */
  readonly points?: ReadonlyArray<Point> | undefined
}

export interface Terms {
  readonly tariff: Tariff
  /** The provider writes the whole prompt unless it is told not to. */
  readonly writesUnasked: boolean
  /** Renewals can be counted on. */
  readonly renews: boolean
}

export interface Plan {
  readonly prompt: Prompt
  readonly terms: Terms
  readonly habits: Habits
  readonly turn: Turn
  /** Those of its prefixes that were sent before. */
  readonly seen: ReadonlyArray<SeenPrefix>
  readonly earlier: Turn | undefined
  /** The last prefix that other conversations share, or -1. */
  readonly opening: number
  /** In the order of the prompt, the longer lifetimes first. */
  readonly points: ReadonlyArray<Point>
  /** Its last point is at its end, or as near to it as one can be. */
  readonly writesAll: boolean
  /** The longest prefix that it should find in the cache. */
  readonly read: SeenPrefix | undefined
  /** A request under way that is writing what this one would write again. */
  readonly writer: Turn | undefined
}

type Situation = Omit<Plan, "points" | "writesAll" | "read" | "writer">

/**
 * How long others wait for a request's write. A plain call does not show when its reply begins, but nearly all have
 * by then: 8 seconds, and one more for every 25,000 tokens.
 */
export const writeWaitMillis = ({ tokens }: Turn): number => 8000 + 1000 * Math.floor(tokens / 25_000)

/** Claude's limit, which is the tightest. */
const SLOTS = 4

/** A long lifetime is paid for in advance and on an estimate, where renewals are paid for only as they are needed. */
const MARGIN_OVER_RENEWALS = 1.1

const cheapest = <C extends Choice>(choices: ReadonlyArray<C>, costOf: (choice: C) => number): C =>
  choices.reduce((best, next) => (costOf(next) < costOf(best) ? next : best))

const bestLifetime = ({ renews }: Terms, open: ReadonlyArray<Lifetime>, costOf: (it: Lifetime) => number): Lifetime =>
  cheapest(open, (it) => costOf(it) * (renews && it !== open[0] ? MARGIN_OVER_RENEWALS : 1))

/** The nearest prefix up to `index` that can hold a point, or -1. */
const holderOf = ({ holds, points }: Prompt, index: number): number => {
  while (index >= 0 && points === undefined && holds?.(index) === false) index--
  return index
}

/** `warm` is the last prefix that is in the cache. */
const chooseForRest = ({ prompt, terms, habits, turn, seen, earlier, opening }: Situation, warm: number): Choice => {
  const { tariff, writesUnasked, renews } = terms
  const held = warm > opening ? tariff.lifetimes.find(({ ttl }) => ttl === seen[warm]!.entry!.lifetime.ttl) : undefined
  const cachedTokens = seen[Math.max(opening, warm)]?.tokens ?? 0
  const [newTokens, heldTokens] = [Math.max(1, turn.tokens - cachedTokens), cachedTokens - (seen[opening]?.tokens ?? 0)]
  const total = (costs: ReadonlyMap<Choice, number>) => (choice: Choice) => {
    const kept = choice ?? held
    return newTokens * costs.get(choice)! + (kept ? heldTokens * (costs.get(kept)! - kept.write) : 0)
  }
  // A longer lifetime may have all of it written again, and that can wait until it has expired anyway.
  const open = tariff.lifetimes.filter(({ millis }) => millis <= (held?.millis ?? Infinity))
  const [next, later] = [habits.of(turn.kind, writesUnasked), habits.ofTurns()]
  // So the lifetime binds the turns to come, and is chosen for them.
  const lifetime = bestLifetime(terms, open, total(costsOf(tariff, turn.kind.isOneOff ? next : later, later, renews)))
  // Only a conversation's first request may go unwritten: a wrong guess later would cost a whole turn.
  if (earlier || prompt.wantsCache || (habits.hasHiddenTurns && writesUnasked)) return lifetime
  return cheapest([lifetime, undefined], total(costsOf(tariff, next, later, renews)))
}

const chooseForOpening = ({ terms, habits, turn }: Situation, opening: SeenPrefix): Choice => {
  const held = liveEntry(opening, turn.at)?.lifetime
  if (held !== undefined) return held
  const hazards = habits.ofOpenings()
  const costs = costsOf(terms.tariff, hazards, hazards, terms.renews)
  const lifetime = bestLifetime(terms, terms.tariff.lifetimes, (it) => costs.get(it)!)
  // It was seen lately if a write last time would have been read now.
  const isLikelyRead = turn.at - opening.last.at < lifetime.millis && costs.get(lifetime)! < costs.get(undefined)!
  return isLikelyRead ? lifetime : undefined
}

const placePoints = (situation: Situation): ReadonlyArray<Point> => {
  const { prompt, terms, turn, seen, opening } = situation
  const end = prompt.prefixes.length - 1
  // A point below the minimum has left nothing in the cache.
  const warm = seen.findLastIndex((prefix) => prefix.tokens >= terms.tariff.minTokens && liveEntry(prefix, turn.at))
  const rest = chooseForRest(situation, warm)
  const first = opening < 0 ? undefined : chooseForOpening(situation, seen[opening]!)
  const spare = prompt.isSparing ? undefined : rest

  // The most valuable first. Before a point that is written anyway, others are free.
  const wanted: ReadonlyArray<readonly [number | undefined, Choice]> = [
    [opening, first ?? rest],
    [end, rest],
    // Without history, the last part may be all that the next request changes.
    [prompt.previousEnd ?? end - 1, spare],
    [prompt.front, spare],
    [warm, seen[warm]?.entry?.lifetime]
  ]
  const chosen = new Map<number, Lifetime>()
  for (const [place = -1, lifetime] of wanted) {
    const index = holderOf(prompt, place)
    if (index >= 0 && lifetime && chosen.size < SLOTS && !chosen.has(index)) chosen.set(index, lifetime)
  }

  // Providers take the longer lifetimes first.
  const points: Array<Point> = []
  for (const [index, own] of [...chosen].sort(([a], [b]) => b - a)) {
    const later = points[0]?.lifetime ?? terms.tariff.lifetimes[0]
    points.unshift({ index, lifetime: own.millis > later.millis ? own : later })
  }
  return points
}

const entriesAt = ({ seen, turn, terms }: Situation, points: ReadonlyArray<Point>): Pick<Plan, "read" | "writer"> => {
  const entries = seen.slice(0, (points.at(-1)?.index ?? -1) + 1).filter((prefix) => liveEntry(prefix, turn.at))
  const [longest, read] = [entries.at(-1), entries.findLast(({ entry }) => entry!.writer === undefined)]
  const isWorthWaiting = longest !== undefined && longest.tokens - (read?.tokens ?? 0) >= terms.tariff.minTokens
  return { read, writer: isWorthWaiting ? longest.entry!.writer : undefined }
}

export const makePlan = (
  prompt: Prompt,
  terms: Terms,
  habits: Habits,
  seen: ReadonlyArray<SeenPrefix>,
  now: number
): Plan => {
  const { owner, prefixes } = prompt
  const isOneOff = prompt.isOneOff && !prompt.wantsCache && prompt.points === undefined
  const earlier = isOneOff ? undefined : earlierTurn(seen, owner)
  const shared = holderOf(prompt, earlier ? seen.findLastIndex(({ openingPause }) => openingPause) : seen.length - 1)
  const breaks = earlier ? earlier.kind.breaks + Number(now - earlier.at > terms.tariff.lifetimes[0].millis) : 0
  const turn: Turn = {
    owner,
    at: now,
    kind: { isFirst: earlier === undefined, breaks, isOneOff, endsInToolCall: undefined },
    rootLength: earlier?.rootLength ?? prefixes.length,
    tokens: sizerOf(prefixes, seen)(prefixes.length - 1),
    pause: undefined
  }
  // One missed read must not rule out an opening that is plainly long enough.
  const isLong = shared >= 0 && Math.max(seen[shared]!.tokens, prefixes[shared]!.tokens) >= terms.tariff.minTokens
  const opening = isLong ? shared : -1
  const situation = { prompt, terms, habits, turn, seen, earlier, opening }
  const points = prompt.points ?? placePoints(situation)
  const writesAll = points.at(-1)?.index === holderOf(prompt, prefixes.length - 1)
  return Object.assign(situation, { points, writesAll }, entriesAt(situation, points))
}
