import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { REQUESTS_KEPT, type StoredRequest } from "../../../schema/gateway/requests.js"
import { PARTIES } from "../../../schema/spend/totals.js"
import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import { type Database, toKey, write } from "../sql/database.js"
import { PAGE_ROWS, toBigint } from "../sql/pages.js"
import { deleteBefore } from "./retention.js"

const LAST_KEPT = `SELECT at FROM heddle_requests ORDER BY at DESC LIMIT 1 OFFSET ${REQUESTS_KEPT - 1}`

/** Finding the last one to keep reads the whole index. */
const ADDED_BETWEEN_PRUNINGS = 1000

const rowOf = (request: StoredRequest) => [
  Date.parse(request.at),
  request.id,
  ...PARTIES.map((name) => toKey(request[name] ?? "")),
  JSON.stringify(request)
]

export const makeRequests = (database: Database): GatewayRecords["requests"] => {
  let added = ADDED_BETWEEN_PRUNINGS
  return {
    add: (requests) =>
      Effect.gen(function* () {
        for (const page of Arr.chunksOf(requests, PAGE_ROWS)) {
          const rows = page.map(rowOf)
          yield* write(database, (sql) => sql.each("INSERT INTO heddle_requests VALUES ? ON CONFLICT DO NOTHING", rows))
          yield* giveWay
        }
        if ((added += requests.length) < ADDED_BETWEEN_PRUNINGS) return
        added = 0
        for (const [at] of yield* database.all<[number]>(LAST_KEPT))
          yield* deleteBefore(database, "heddle_requests", Number(at))
      }),
    latest: (query) => {
      const filters = PARTIES.filter((name) => query[name] !== undefined)
      const where = ["at >= ?", "at < ?", ...filters.map((name) => `${name} = ?`)].join(" AND ")
      return database
        .all<[string]>(`SELECT request FROM heddle_requests WHERE ${where} ORDER BY at DESC LIMIT ?`, [
          toBigint(query.since),
          toBigint(query.until),
          ...filters.map((name) => toKey(query[name]!)),
          query.limit
        ])
        .pipe(Effect.map((rows) => rows.map(([json]) => JSON.parse(json) as StoredRequest)))
    }
  }
}
