import * as Effect from "effect/Effect"
import type { Leases } from "../../../services/internal/gatewayRecords.js"
import { type Database, toKey, write } from "../sql/database.js"

export const makeLeases = (database: Database): Leases => {
  const assign = `INSERT INTO heddle_leases VALUES (?, ${database.now} + ?, ?)
    ON CONFLICT (name) DO UPDATE SET expires_at = excluded.expires_at, holder = excluded.holder`
  const take = `${assign} WHERE heddle_leases.expires_at <= ${database.now} OR heddle_leases.holder = excluded.holder`
  return {
    take: (name, holder, ttlMillis) =>
      write(database, (sql) =>
        sql.all(take, [toKey(name), ttlMillis, holder]).pipe(
          Effect.zipRight(sql.one<[string]>("SELECT holder FROM heddle_leases WHERE name = ?", [toKey(name)])),
          Effect.map(([found]) => found)
        )
      ),
    assign: (name, holder, ttlMillis) =>
      write(database, (sql) =>
        Effect.zipRight(
          sql.all(`DELETE FROM heddle_leases WHERE expires_at <= ${database.now}`),
          sql.all(assign, [toKey(name), ttlMillis, holder])
        )
      )
  }
}
