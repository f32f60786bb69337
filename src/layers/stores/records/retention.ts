import * as Effect from "effect/Effect"
import { DAY_MILLIS, HOUR_MILLIS } from "../../../schema/internal/time.js"
import { inRealTime } from "../realTime.js"
import { type Database, type Query, write } from "../sql/database.js"
import { PAGE_ROWS } from "../sql/pages.js"

/** Each table's time, the rest of its key, and which of its rows may go. */
const TABLES = {
  heddle_attempts: ["at", "id", "TRUE"],
  heddle_requests: ["at", "id", "TRUE"],
  heddle_totals: ["start", "key", `span = ${HOUR_MILLIS}`]
} as const

/** A page at a time, so that no request waits long for the lock. */
export const deleteBefore = (database: Database, table: keyof typeof TABLES, before: number): Query<void> =>
  Effect.gen(function* () {
    const [time, key, condition] = TABLES[table]
    const order = `${time}, ${key}`
    const page = `SELECT ${order} FROM ${table} WHERE ${condition} AND ${time} < ? ORDER BY ${order} LIMIT ${PAGE_ROWS}`
    while (true) {
      const last = (yield* database.all<[number, string]>(page, [before])).at(-1)
      if (last === undefined) return
      const began = performance.now()
      yield* write(database, (sql) => sql.all(`DELETE FROM ${table} WHERE ${condition} AND (${order}) <= (?, ?)`, last))
      // Other processes only try for SQLite's lock now and then, so it has to be free most of the time.
      yield* inRealTime(Effect.sleep(3 * (performance.now() - began)))
    }
  })

const MARK = "UPDATE heddle_dropped SET until = ? WHERE until < ?"

export const dropBefore = (database: Database, time: number): Query<void> =>
  Effect.gen(function* () {
    const midnight = Math.floor(time / DAY_MILLIS) * DAY_MILLIS
    // First, so that no report takes a part of a day for all of it.
    yield* write(database, (sql) => sql.all(MARK, [midnight, midnight]))
    for (const table of Object.keys(TABLES) as Array<keyof typeof TABLES>)
      yield* deleteBefore(database, table, midnight)
  })
