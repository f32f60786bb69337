import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { addLosses, type DailyLosses, nameOfRow } from "../../../schema/gateway/losses.js"
import { DAY_MILLIS } from "../../../schema/internal/time.js"
import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import { type Database, type Query, type Sql, toKey, write } from "../sql/database.js"
import { forEachRow, PAGE_ROWS } from "../sql/pages.js"

const STORED = "SELECT losses FROM heddle_losses WHERE (day, key) IN (?)"

const UPSERT = "INSERT INTO heddle_losses VALUES ? ON CONFLICT (day, key) DO UPDATE SET losses = excluded.losses"

const RANGE = "SELECT day, key, losses FROM heddle_losses WHERE (day, key) > (?, ?) AND day < ? ORDER BY day, key"

const keyOf = (row: DailyLosses) => [Date.parse(row.day), toKey(nameOfRow(row))]

const addPage = (sql: Sql, rows: ReadonlyArray<DailyLosses>): Query<unknown> =>
  Effect.flatMap(sql.each<[string]>(STORED, rows.map(keyOf)), (found) => {
    const stored = new Map(found.map(([json]) => JSON.parse(json) as DailyLosses).map((it) => [nameOfRow(it), it]))
    const sums = rows.map((row) => (stored.has(nameOfRow(row)) ? addLosses(stored.get(nameOfRow(row))!, row) : row))
    return sql.each(
      UPSERT,
      sums.map((row) => [...keyOf(row), JSON.stringify(row)])
    )
  })

export const makeLosses = (database: Database): GatewayRecords["losses"] => ({
  add: (rows) =>
    write(database, (sql) =>
      Effect.forEach(Arr.chunksOf(rows, PAGE_ROWS), (page) => addPage(sql, page), { discard: true })
    ),
  forEach: ({ since, until }, use) =>
    forEachRow(database, RANGE, [], { since: Math.floor(since / DAY_MILLIS) * DAY_MILLIS, until }, use)
})

const TAKE = `DELETE FROM heddle_digests WHERE (at, id) IN (SELECT at, id FROM heddle_digests ORDER BY at LIMIT 20)
  RETURNING digests`

export const makeDigests = (database: Database): GatewayRecords["digests"] => ({
  push: (text) =>
    write(database, (sql) =>
      sql.all(`INSERT INTO heddle_digests VALUES (${database.now}, ?, ?)`, [randomUUID(), text])
    ),
  // It is mostly empty, and a read takes no lock.
  take: Effect.flatMap(database.all("SELECT 1 FROM heddle_digests LIMIT 1"), (any) =>
    any.length === 0
      ? Effect.succeed([])
      : write(database, (sql) => Effect.map(sql.all<[string]>(TAKE), (rows) => rows.flat()))
  )
})
