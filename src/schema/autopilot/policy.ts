// The autopilot's decisions, with no I/O: the layer acts on them, and the doctor replays a log through them.
import type { LRUCache } from "lru-cache"
import { lastUsed } from "../internal/lastUsed.js"
import { gainOfRenewing, RENEWAL_LEAD_MILLIS, type Stake } from "./expectedCost.js"
import { Habits } from "./habits.js"
import { PauseWatch } from "./pauses.js"
import { makePlan, type Plan, type Prompt, type Terms } from "./plan.js"
import { type Entry, isPaused, liveEntry, type SeenPrefix, sizerOf } from "./prefixes.js"

/** What the provider reported. */
export interface Answer {
  readonly inputTokens: number
  readonly readTokens: number
  /** Those that were read or written. */
  readonly cachedTokens: number
  readonly endsInToolCall: boolean
}

/** A request that is under way. It ends with one call of `answered` or of `failed`. */
export interface Sent {
  /** The reply has begun, so what the request wrote can be read. */
  readonly begun: () => void
  readonly answered: (answer: Answer) => Cached | undefined
  readonly failed: () => void
}

/** What an answered request has left in the provider's cache. */
export interface Cached {
  readonly tokens: number
  readonly expiresAt: number
  /** When its next renewal is to be sent. */
  readonly dueAt: number
  /** Whether a renewal now is expected to pay. */
  readonly isWorthRenewing: (now: number) => boolean
  readonly renewed: (at: number) => void
  /** Another replica has had the conversation's next request. */
  readonly continued: (at: number) => void
}

/** About 250 bytes each, and 350 more for each request that one of them remembers: 60 MB at most. */
const MAX_PREFIXES = 100_000
const MAX_OWNERS = 1000

/** The entries that a request reads and writes. The last is that of its last point. */
const enter = ({ points, turn, read }: Plan, prefixes: ReadonlyArray<SeenPrefix>): ReadonlyArray<Entry> => {
  const entry = read?.entry
  const written = points.map(({ index, lifetime }) => {
    const live = liveEntry(prefixes[index], turn.at)
    const isHeld = live !== undefined && live.lifetime.millis >= lifetime.millis
    return (prefixes[index]!.entry = isHeld ? live : { lifetime, usedAt: turn.at, writer: turn })
  })
  return entry ? [entry, ...written] : written
}

const use = (entries: ReadonlyArray<Entry>, at: number): void =>
  entries.forEach((entry) => (entry.usedAt = Math.max(entry.usedAt, at)))

export class Policy {
  readonly #prefixes: LRUCache<string, SeenPrefix>
  readonly #habits = lastUsed<Habits>(MAX_OWNERS)
  readonly #pauses = new PauseWatch()

  constructor(maxPrefixes: number = MAX_PREFIXES) {
    this.#prefixes = lastUsed(maxPrefixes)
  }

  #habitsOf(owner: string): Habits {
    return this.#habits.get(owner) ?? this.#habits.set(owner, new Habits()).get(owner)!
  }

  /** It leaves no trace of the request, so one that has had to wait can be planned again. */
  plan(given: Prompt, terms: Terms, now: number): Plan {
    // As far as the cache goes, a prompt ends at its caller's last point.
    const last = given.points?.at(-1)
    const prompt = last ? { ...given, prefixes: given.prefixes.slice(0, last.index + 1) } : given
    const { owner, prefixes } = prompt
    this.#pauses.advance(now)
    const seen: Array<SeenPrefix> = []
    for (const { key } of prefixes) {
      const prefix = this.#prefixes.get(key)
      if (prefix === undefined) break
      seen.push(prefix)
    }
    return makePlan(prompt, terms, this.#habitsOf(owner), seen, now)
  }

  /** For a request whose prompt cannot be seen whole. */
  sendUnseen(owner: string): void {
    this.#habitsOf(owner).hasHiddenTurns = true
  }

  send(plan: Plan): Sent {
    const { prompt, terms, habits, turn, seen, earlier } = plan
    const continued = isPaused(earlier) ? earlier.pause : undefined
    if (continued) continued.end = { at: turn.at, reusedShare: Math.min(1, seen.at(-1)!.tokens / earlier!.tokens) }
    const overtaken = earlier ? undefined : seen[plan.opening]?.last
    if (isPaused(overtaken) && overtaken.owner === turn.owner) {
      overtaken.kind = { ...overtaken.kind, isOvertaken: true }
      overtaken.pause.nextTables = habits.tablesOf(overtaken.kind)
    }
    const lastBefore = seen.map(({ last }) => last)
    const prefixes = this.#remember(plan)
    const entries = enter(plan, prefixes)
    const begun = (): void => entries.forEach((entry) => (entry.writer = undefined))
    const forget = (): void => {
      for (let index = seen.length; index < prefixes.length; index++)
        if (prefixes[index]!.last === turn) this.#prefixes.delete(prompt.prefixes[index]!.key)
    }

    const answered: Sent["answered"] = (answer) => {
      begun()
      use(entries, turn.at)
      turn.tokens = (prompt.points && answer.cachedTokens) || answer.inputTokens || turn.tokens
      if (turn.tokens < terms.tariff.minTokens) return void forget()
      // It has read what another process wrote, so requests of its kind are read more often than this one sees.
      if (!earlier && answer.readTokens >= Math.max(plan.read?.tokens ?? 0, turn.tokens / 4) * 2)
        habits.tablesOf(turn.kind)[0]!.count(0, turn.tokens, 1)
      // Only a read shows the size of a prefix that no request has ended with.
      if (plan.read && !plan.read.ended) plan.read.tokens = Math.min(answer.readTokens, turn.tokens)
      const sizeOf = sizerOf(prompt.prefixes, seen, turn.tokens)
      for (let index = seen.length; index < prefixes.length; index++) prefixes[index]!.tokens = sizeOf(index)
      Object.assign(prefixes.at(-1)!, { tokens: turn.tokens, ended: turn })
      turn.kind = { ...turn.kind, endsInToolCall: answer.endsInToolCall }
      turn.pause = this.#pauses.begin(turn.at, turn.tokens, habits.tablesOf(turn.kind))
      if (entries.length === 0 || answer.cachedTokens === 0) return undefined
      return this.#cached(plan, prefixes, entries, answer)
    }
    const failed = (): void => {
      for (const entry of entries)
        if (entry.writer === turn) Object.assign(entry, { usedAt: -Infinity, writer: undefined })
      if (continued) delete continued.end
      for (const [index, prefix] of seen.entries()) if (prefix.last === turn) prefix.last = lastBefore[index]!
      forget()
    }
    return { begun, answered, failed }
  }

  #remember({ prompt: { prefixes }, habits, turn, seen, opening }: Plan): ReadonlyArray<SeenPrefix> {
    for (const prefix of seen) {
      prefix.last = turn
      if (prefix.openingPause) prefix.openingPause.end ??= { at: turn.at, reusedShare: 1 }
    }
    const shared = seen[opening]
    if (shared) shared.openingPause = this.#pauses.begin(turn.at, shared.tokens, [habits.openings])
    const sizeOf = sizerOf(prefixes, seen)
    return prefixes.map(({ key }, index) => {
      if (index < seen.length) return seen[index]!
      const prefix = { tokens: sizeOf(index), last: turn, ended: undefined, entry: undefined }
      this.#prefixes.set(key, prefix)
      return prefix
    })
  }

  #cached(
    { turn, terms, habits, opening }: Plan,
    prefixes: ReadonlyArray<SeenPrefix>,
    entries: ReadonlyArray<Entry>,
    { inputTokens, cachedTokens }: Answer
  ): Cached {
    const { read } = terms.tariff
    const entry = entries.at(-1)!
    const { lifetime } = entry
    let { usedAt } = entry
    const price = read * cachedTokens + (inputTokens - cachedTokens)
    const stake = (hazards: Stake["hazards"], tokens: number): Stake => ({
      hazards,
      saving: (lifetime.write - read) * tokens
    })
    return {
      tokens: cachedTokens,
      get expiresAt() {
        return usedAt + lifetime.millis
      },
      get dueAt() {
        return this.expiresAt - RENEWAL_LEAD_MILLIS
      },
      isWorthRenewing: (now) => {
        // If another request has read the entry since, it is for that one to keep.
        if (!isPaused(turn) || entry.usedAt > usedAt) return false
        this.#pauses.advance(now)
        // What another conversation has used since is for that one to keep.
        const taken = prefixes.findLastIndex(({ last }) => last !== turn)
        const upTo = (index: number): number => Math.min(prefixes[index]?.tokens ?? 0, cachedTokens)
        const shared = Math.max(taken, opening)
        const stakes = [
          stake(habits.of(turn.kind, terms.writesUnasked), cachedTokens - upTo(shared)),
          stake(habits.ofOpenings(), upTo(shared) - upTo(taken))
        ]
        return gainOfRenewing(stakes, price, lifetime, now - turn.at, usedAt + lifetime.millis - turn.at) > 0
      },
      renewed: (at) => use(entries, (usedAt = at)),
      continued: (at) => void (turn.pause!.end ??= { at, reusedShare: 1 })
    }
  }
}
