import * as Effect from "effect/Effect"
import type { Journal } from "../../../services/internal/gatewayRecords.js"
import { type Database, type Query, type Sql, write } from "../sql/database.js"

const SELECT = "SELECT change FROM heddle_key_changes WHERE number > ? ORDER BY number"

const INSERT = "INSERT INTO heddle_key_changes VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING number"

export const readKeyChanges = (sql: Sql, after = 0): Query<ReadonlyArray<string>> =>
  Effect.map(sql.all<[string]>(SELECT, [after]), (rows) => rows.flat())

export const makeKeyChanges = (database: Database): Journal => ({
  after: (count) => Effect.zipRight(database.checkCurrent, readKeyChanges(database, count)),
  append: (count, text) =>
    write(database, (sql) => Effect.map(sql.all(INSERT, [count + 1, text]), (added) => added.length > 0))
})
