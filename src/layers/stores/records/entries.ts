import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { Entries } from "../../../services/internal/gatewayRecords.js"
import { inRealTime } from "../realTime.js"
import { type Database, type Query, type Sql, write } from "../sql/database.js"

/** PostgreSQL limits the values of one statement. */
const BATCH = 1000

const SELECT = "SELECT key, expires_at, value FROM heddle_entries WHERE key IN (?)"

const UPSERT = `INSERT INTO heddle_entries VALUES ?
  ON CONFLICT (key) DO UPDATE SET expires_at = excluded.expires_at, value = excluded.value`

/** Each write removes more expired entries than it adds, and never so many that it holds the lock for long. */
const PRUNE = "DELETE FROM heddle_entries WHERE key IN (SELECT key FROM heddle_entries WHERE expires_at <= ? LIMIT ?)"

type Row = readonly [key: string, expiresAt: number | string, value: string]

/** For a transaction. */
export const setEntries = (
  sql: Sql,
  texts: Iterable<readonly [string, string]>,
  now: number,
  ttlMillis: number
): Query<unknown> => {
  const rows = [...texts].map(([key, value]) => [key, now + ttlMillis, value])
  const written = Effect.forEach(Arr.chunksOf(rows, BATCH), (batch) => sql.each(UPSERT, batch))
  return Effect.zipRight(sql.all(PRUNE, [now, 2 * rows.length]), written)
}

export const makeEntries = (database: Database, now: () => number): Entries => ({
  get: (keys) =>
    Effect.forEach(Arr.chunksOf(keys, BATCH), (batch) => database.each<Row>(SELECT, batch.map(Arr.of))).pipe(
      Effect.map((rows) => rows.flat().filter(([, expiresAt]) => Number(expiresAt) > now())),
      Effect.map((rows) => new Map(rows.map(([key, , value]) => [key, value]))),
      inRealTime
    ),
  set: (texts, ttlMillis) => write(database, (sql) => setEntries(sql, texts, now(), ttlMillis))
})
