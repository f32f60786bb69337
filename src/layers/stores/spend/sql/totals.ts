import * as Effect from "effect/Effect"
import { DAY_MILLIS, HOUR_MILLIS } from "../../../../schema/internal/time.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import {
  addSums,
  keyOfTally,
  splitRange,
  subtractSums,
  type Tally,
  tallyOf,
  type TimeRange
} from "../../../../schema/spend/totals.js"
import { StoreUnavailable } from "../../../../services/spendStore.js"
import { type Query, type Sql, toKey } from "../../sql/database.js"
import { forEachRow } from "../../sql/pages.js"

/** Totals are kept by the hour too, as a busy day has too many attempts to read for a range that ends within it. */
const SPANS = [DAY_MILLIS, HOUR_MILLIS]

const addTo = (tallies: Map<string, Tally>, key: string, tally: Tally): void => {
  const before = tallies.get(key)
  tallies.set(key, before ? addSums(before, tally) : tally)
}

const negate = (tally: Tally): Tally => subtractSums(subtractSums(tally, tally), tally)

export const updateTotals: (sql: Sql, added: ReadonlyArray<Spend>, removed: ReadonlyArray<Spend>) => Query<unknown> =
  Effect.fnUntraced(function* (sql, added, removed) {
    const changes = new Map<string, Tally>()
    const rows = new Map<string, [span: number, start: number, key: string]>()
    const count = ({ at }: Spend, tally: Tally): void => {
      const [time, key] = [Date.parse(at), toKey(JSON.stringify([tally.model, tally.accounts]))]
      for (const span of SPANS) {
        const start = Math.floor(time / span) * span
        const name = `${span} ${start} ${key}`
        rows.set(name, [span, start, key])
        addTo(changes, name, tally)
      }
    }
    for (const spend of added) count(spend, tallyOf(spend))
    for (const spend of removed) count(spend, negate(tallyOf(spend)))
    const stored = yield* sql.each<[string, string]>(
      "SELECT span || ' ' || start || ' ' || key, tally FROM heddle_totals WHERE (span, start, key) IN (?)",
      [...rows.values()]
    )
    for (const [name, tally] of stored) addTo(changes, name, JSON.parse(tally) as Tally)
    yield* sql.each(
      "INSERT INTO heddle_totals VALUES ? ON CONFLICT (span, start, key) DO UPDATE SET tally = excluded.tally",
      [...rows].map(([name, row]) => [...row, JSON.stringify(changes.get(name))])
    )
  })

const TOTALS = `SELECT start, key, tally FROM heddle_totals
  WHERE span = ? AND (start, key) > (?, ?) AND start < ? ORDER BY start, key`

const ATTEMPTS = "SELECT at, id, spend FROM heddle_attempts WHERE (at, id) > (?, ?) AND at < ? ORDER BY at, id"

const checkKept = (sql: Sql, parts: ReadonlyArray<TimeRange>): Query<void> =>
  Effect.flatMap(sql.one<[number]>("SELECT until FROM heddle_dropped"), ([until]) =>
    parts.every(({ since }) => since >= Number(until))
      ? Effect.void
      : new StoreUnavailable({
          isDropped: true,
          message: `Only daily totals are kept of the time before ${new Date(Number(until)).toISOString().slice(0, 10)}. Give since and until as whole UTC days.`
        })
  )

/** Reads whole days from their totals, then whole hours, and only the rest from the attempts. */
export const readTallies = (sql: Sql, all: TimeRange): Query<ReadonlyArray<Tally>> =>
  Effect.gen(function* () {
    const { whole, parts } = splitRange(all)
    const [days, ends] = [[] as Array<Tally>, new Map<string, Tally>()]
    const add = (tally: Tally): void => addTo(ends, keyOfTally(tally), tally)
    if (whole) yield* forEachRow<Tally>(sql, TOTALS, [DAY_MILLIS], whole, (tally) => days.push(tally))
    for (const { whole: hours, parts: rest } of parts.map((part) => splitRange(part, HOUR_MILLIS))) {
      if (hours) yield* forEachRow(sql, TOTALS, [HOUR_MILLIS], hours, add)
      for (const range of rest) yield* forEachRow<Spend>(sql, ATTEMPTS, [], range, (spend) => add(tallyOf(spend)))
    }
    // Last, as they may have been dropped meanwhile.
    yield* checkKept(sql, parts)
    return [...days, ...ends.values()]
  })
