// What the autopilot remembers of the prompts that were sent: digests, sizes and times, and no text.
// Their fields are there from the start, as V8 takes far more memory for an object that gains one.
import type { Prefix } from "../cache/rules.js"
import type { Kind } from "./habits.js"
import type { Pause } from "./pauses.js"
import type { Lifetime } from "./tariff.js"

/** A request, as later ones remember it. */
export interface Turn {
  readonly owner: string
  readonly at: number
  kind: Kind
  /** How many prefixes the first request of its conversation had. */
  readonly rootLength: number
  tokens: number
  /** Begun once it is answered. */
  pause: Pause | undefined
}

/** What the provider's cache is believed to hold for a prefix. */
export interface Entry {
  readonly lifetime: Lifetime
  usedAt: number
  /** Until the reply of the request that writes it begins, it cannot be read. */
  writer?: Turn | undefined
}

export interface SeenPrefix {
  tokens: number
  /** The latest request that had it. */
  last: Turn
  /** The latest answered request that ended with it. */
  ended: Turn | undefined
  entry: Entry | undefined
  /** Set once it is an opening, which conversations share: the wait for its next use. */
  openingPause?: Pause
}

export const liveEntry = (prefix: SeenPrefix | undefined, now: number): Entry | undefined =>
  prefix?.entry && now < prefix.entry.usedAt + prefix.entry.lifetime.millis ? prefix.entry : undefined

export const isPaused = (turn: Turn | undefined): turn is Turn & { pause: Pause } =>
  turn?.pause !== undefined && turn.pause.end === undefined

/**
 * The request that a prompt goes on from, given its prefixes that were sent before. One that parts from a conversation
 * within that conversation's first request is a new conversation, and one that parts from it later is an edit.
 */
export const earlierTurn = (seen: ReadonlyArray<SeenPrefix>, owner: string): Turn | undefined => {
  const fork = seen.at(-1)
  if (isPaused(fork?.ended) && fork.ended.owner === owner) return fork.ended
  return fork?.last.owner === owner && seen.length > fork.last.rootLength ? fork.last : undefined
}

/**
 * The size of each new prefix: that of the `seen` part as it was reported, plus the estimate of the rest. Estimates are
 * scaled to the reported `total`, or before there is one, as those of the seen part were.
 */
export const sizerOf = (
  prefixes: ReadonlyArray<Prefix>,
  seen: ReadonlyArray<SeenPrefix>,
  total?: number
): ((index: number) => number) => {
  const [base, estimated] = [seen.at(-1)?.tokens ?? 0, prefixes[seen.length - 1]?.tokens ?? 0]
  const added = prefixes.at(-1)!.tokens - estimated
  const scale = total === undefined ? (estimated > 0 ? base / estimated : 1) : Math.max(0, total - base) / (added || 1)
  return (index) => base + scale * (prefixes[index]!.tokens - estimated)
}
