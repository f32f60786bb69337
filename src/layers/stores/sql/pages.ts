import * as Effect from "effect/Effect"
import type { TimeRange } from "../../../schema/spend/totals.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import type { Query, Sql, Values } from "./database.js"

/** Few enough that other work does not wait long for a page. */
export const PAGE_ROWS = 250

export const toBigint = (time: number): number =>
  Math.max(Number.MIN_SAFE_INTEGER, Math.min(Math.ceil(time), Number.MAX_SAFE_INTEGER))

/**
 * Reads the rows of a range. `select` gives a time, a key and JSON, in the order of the first two. Its values are
 * `first`, the time and the key to go on after, and the end of the range.
 */
export const forEachRow = <A>(
  sql: Sql,
  select: string,
  first: Values,
  { since, until }: TimeRange,
  use: (row: A) => void
): Query<void> =>
  Effect.gen(function* () {
    const statement = `${select} LIMIT ${PAGE_ROWS}`
    for (let after = [toBigint(since), ""]; ; yield* giveWay) {
      const rows = yield* sql.all<[number, string, string]>(statement, [...first, ...after, toBigint(until)])
      for (const [, , json] of rows) use(JSON.parse(json) as A)
      if (rows.length < PAGE_ROWS) return
      after = rows.at(-1)!.slice(0, 2)
    }
  })
