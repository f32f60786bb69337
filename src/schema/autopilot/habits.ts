import { type Hazards, LifeTable, LIKELY_TO_GO_ON, UNLIKELY_TO_GO_ON } from "./pauses.js"

/** How many pauses of its own it takes for a table to count as much as what it starts from. */
const OVER_ASSUMPTION = 6
const OVER_FIRST_ASSUMPTION = 30
const OVER_OTHER_KINDS = 100

/** A conversation that has come back from a break has other prospects than one that has had none. */
const MOST_BREAKS = 2

/** The kind of request that a pause follows. */
export interface Kind {
  /** It continues no request that is known. */
  readonly isFirst: boolean
  /** How many pauses of its conversation were longer than the shortest lifetime. */
  readonly breaks: number
  /** Nothing in it suggests that it will be followed up. */
  readonly isOneOff: boolean
  /** Not known until it is answered. */
  readonly endsInToolCall?: boolean | undefined
  /** Its owner has since begun another conversation with the same opening, as after a compaction. */
  readonly isOvertaken?: boolean | undefined
}

/**
 * The pauses of one key or agent. A kind of turn of which few have been seen borrows from the wider kind that holds it.
 * First requests are apart, since many that lead nowhere say nothing of a conversation that is under way.
 */
export class Habits {
  readonly openings: LifeTable = new LifeTable()
  /** Some of its requests go on from history that the provider stores, so its first requests only seem to end there. */
  hasHiddenTurns = false
  readonly #oneOffs = new LifeTable()
  readonly #firsts = new LifeTable()
  readonly #turns = new LifeTable()
  readonly #byBreaks = Array.from({ length: MOST_BREAKS + 1 }, () => ({
    all: new LifeTable(),
    byEnding: [new LifeTable(), new LifeTable()]
  }))
  readonly #overtaken = new LifeTable()

  /** From the widest kind to the narrowest. */
  tablesOf({ isFirst, breaks, isOneOff, endsInToolCall, isOvertaken }: Kind): ReadonlyArray<LifeTable> {
    if (isFirst) return [isOneOff ? this.#oneOffs : this.#firsts]
    const { all, byEnding } = this.#byBreaks[Math.min(breaks, MOST_BREAKS)]!
    if (isOvertaken) return [this.#turns, all, this.#overtaken]
    return endsInToolCall === undefined ? [this.#turns, all] : [this.#turns, all, byEnding[Number(endsInToolCall)]!]
  }

  ofTurns(): Hazards {
    return this.#turns.hazards(LIKELY_TO_GO_ON, OVER_ASSUMPTION)
  }

  ofOpenings(): Hazards {
    return this.openings.hazards(LIKELY_TO_GO_ON, OVER_ASSUMPTION)
  }

  /** `writesUnasked`: the provider's own default is to write, so that is what a one-off request starts from. */
  of(kind: Kind, writesUnasked: boolean): Hazards {
    const [widest, ...narrower] = this.tablesOf(kind)
    if (kind.isFirst)
      return widest!.hazards(
        kind.isOneOff && !writesUnasked ? UNLIKELY_TO_GO_ON : LIKELY_TO_GO_ON,
        OVER_FIRST_ASSUMPTION
      )
    return narrower.reduce(
      (wider, table) => table.hazards(wider, table === this.#overtaken ? OVER_ASSUMPTION : OVER_OTHER_KINDS),
      this.ofTurns()
    )
  }
}
