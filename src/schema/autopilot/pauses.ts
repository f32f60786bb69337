// How long prompts wait until they are used again: a life table, in which a pause that is still going on counts for
// as long as it has lasted.

const MINUTE = 60_000

/** The ends of the table's intervals. Each lifetime that a provider offers is one of them. */
const EDGES = [0, 5, 7, 10, 14, 20, 30, 42, 60, 85, 120, 180, 360, 720].map((minutes) => minutes * MINUTE)
const INTERVALS = EDGES.length - 1

/** A longer pause counts as the end. */
export const HORIZON_MILLIS: number = EDGES[INTERVALS]!

/** For each interval, the chance that a pause which reaches it ends there, and that a given token is then used again. */
export type Hazards = ReadonlyArray<{ readonly ends: number; readonly reuses: number }>

/**
 * What is assumed before anything is seen: most replies are followed up at once, and a third of the rest within the
 * hour. At Claude's rates that is worth a five-minute write and a few renewals, and no longer lifetime.
 */
const assumed = (scale: number): Hazards =>
  EDGES.slice(1).map((end, at) => {
    const ends = scale * (at === 0 ? 0.7 : 1 - (EDGES[at]! / end) ** 0.16)
    return { ends, reuses: ends }
  })

export const LIKELY_TO_GO_ON: Hazards = assumed(1)
export const UNLIKELY_TO_GO_ON: Hazards = assumed(0.15)

/** An interval remembers about this many pauses, so that the table follows a change of habits. */
const MEMORY = 1000

/** A pause counts by the size of its prompt, as its cost does. */
export class LifeTable {
  readonly #rows = Array.from({ length: INTERVALS }, () => ({ pauses: 0, tokens: 0, ends: 0, reuses: 0 }))

  count(interval: number, tokens: number, reusedShare: number | undefined): void {
    const row = this.#rows[interval]!
    const kept = row.pauses < MEMORY ? 1 : 1 - 1 / MEMORY
    row.pauses = row.pauses * kept + 1
    row.tokens = row.tokens * kept + tokens
    row.ends = row.ends * kept + (reusedShare === undefined ? 0 : tokens)
    row.reuses = row.reuses * kept + tokens * (reusedShare ?? 0)
  }

  /** `prior` counts as `weight` pauses in each interval. */
  hazards(prior: Hazards, weight: number): Hazards {
    return this.#rows.map(({ pauses, tokens, ends, reuses }, at) => {
      const own = pauses && pauses / (pauses + weight) / tokens
      const borrowed = weight / (pauses + weight)
      return { ends: own * ends + borrowed * prior[at]!.ends, reuses: own * reuses + borrowed * prior[at]!.reuses }
    })
  }
}

/** From the start of one request to the start of the next that uses its prompt. */
export interface Pause {
  readonly since: number
  readonly tokens: number
  tables: ReadonlyArray<LifeTable>
  /** Take their place from the next interval on. Within one, only the pauses that last would get there. */
  nextTables?: ReadonlyArray<LifeTable>
  end?: { readonly at: number; readonly reusedShare: number }
}

/** Beyond this many in one interval, pauses are sampled. Which are left out does not depend on how they end. */
const MAX_PAUSES = 5000

/**
 * Enters each pause in its tables, one interval after another. It does so once the interval is over, even for a pause
 * that has ended, or the short ones would always be counted ahead of the long ones.
 */
export class PauseWatch {
  readonly #intervals = Array.from({ length: INTERVALS }, () => new Set<Pause>())

  begin(since: number, tokens: number, tables: ReadonlyArray<LifeTable>): Pause {
    const pause = { since, tokens, tables }
    this.#enter(pause, 0)
    return pause
  }

  #enter(pause: Pause, interval: number): void {
    const pauses = this.#intervals[interval]
    if (pauses !== undefined && pauses.size < MAX_PAUSES) pauses.add(pause)
  }

  advance(now: number): void {
    this.#intervals.forEach((pauses, interval) => {
      for (const pause of pauses) {
        const over = pause.since + EDGES[interval + 1]!
        if (over > now) return
        pauses.delete(pause)
        const reusedShare = pause.end && pause.end.at < over ? pause.end.reusedShare : undefined
        for (const table of pause.tables) table.count(interval, pause.tokens, reusedShare)
        pause.tables = pause.nextTables ?? pause.tables
        if (reusedShare === undefined) this.#enter(pause, interval + 1)
      }
    })
  }
}

export interface Chances {
  /** That the pause is still going on. */
  readonly goesOn: number
  /** That a given token has been used again. */
  readonly reused: number
}

/** After `millis` of a pause. Within an interval, pauses end at an even rate. */
export const chancesAfter = (hazards: Hazards, millis: number): Chances => {
  let [goesOn, reused] = [1, 0]
  for (let at = 0; at < INTERVALS && EDGES[at]! < millis; at++) {
    const part = Math.min(1, (millis - EDGES[at]!) / (EDGES[at + 1]! - EDGES[at]!))
    reused += goesOn * part * hazards[at]!.reuses
    goesOn *= 1 - part * hazards[at]!.ends
  }
  return { goesOn, reused }
}
