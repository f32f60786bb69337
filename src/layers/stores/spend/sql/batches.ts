import * as Effect from "effect/Effect"
import { markItems } from "../../../../schema/batch/marks.js"
import { type Meter, NO_METER, standingOf, withBatch, withoutBatch } from "../../../../schema/spend/meter.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import type { BatchReservation, BatchStore } from "../../../../services/spendStore.js"
import { setEntries } from "../../records/entries.js"
import { type Query, type Sql, toKey } from "../../sql/database.js"
import { BATCH_KEPT_MILLIS, claimOf, decide, guardBatches, isAbandoned, type OpenBatch, recordOf } from "../batches.js"
import { readMeters, recordAttempts, writeMeters } from "./changes.js"
import type { Writer } from "./writer.js"

/** The `lapses_at` of a batch's row, which no process has to renew. Its `claim` has the time at which it does lapse. */
const NO_LEASE = Number.MAX_SAFE_INTEGER

const keyOf = (id: string): string => toKey(`batch:${id}`)

export const readOpenBatches = (sql: Sql): Query<ReadonlyArray<OpenBatch>> =>
  Effect.map(
    sql.all<[string, string]>("SELECT claim, spend FROM heddle_reservations WHERE lapses_at = ?", [NO_LEASE]),
    (rows) =>
      rows.map(([claim, spend]) => ({
        until: (JSON.parse(claim) as OpenBatch).until,
        spend: JSON.parse(spend) as Spend
      }))
  )

const updateMeters = (sql: Sql, { accounts = [] }: Spend, change: (meter: Meter) => Meter): Query<unknown> =>
  Effect.flatMap(readMeters(sql, accounts), (meters) =>
    writeMeters(
      sql,
      accounts.map(toKey).map((key) => [key, change(meters.get(key) ?? NO_METER)])
    )
  )

const release = (sql: Sql, id: string): Query<void> =>
  Effect.gen(function* () {
    const rows = yield* sql.each<[string]>("DELETE FROM heddle_reservations WHERE id IN (?) RETURNING spend", [
      [keyOf(id)]
    ])
    for (const [json] of rows) yield* updateMeters(sql, JSON.parse(json) as Spend, (meter) => withoutBatch(meter, id))
  })

const reserve = (sql: Sql, reservation: BatchReservation, now: number) =>
  Effect.gen(function* () {
    const abandoned = (yield* readOpenBatches(sql)).filter((batch) => isAbandoned(batch, now))
    for (const { spend } of abandoned) yield* release(sql, spend.id!)
    yield* recordAttempts(sql, abandoned.map(recordOf))

    const [{ spend, until, accounts }, claim] = [reservation, claimOf(reservation)]
    const meters = yield* readMeters(
      sql,
      accounts.map(({ id }) => id)
    )
    const decision = decide(
      reservation,
      accounts.map(({ id, limit }) =>
        standingOf(withoutBatch(meters.get(toKey(id)) ?? NO_METER, claim.id), limit?.per, now)
      )
    )
    if (!decision.isGranted) return decision
    yield* release(sql, claim.id)
    yield* sql.each("INSERT INTO heddle_reservations VALUES ?", [
      [keyOf(claim.id), NO_LEASE, JSON.stringify({ until }), JSON.stringify(spend)]
    ])
    yield* updateMeters(sql, spend, (meter) => withBatch(meter, claim))
    return decision
  })

/** The attempts themselves cannot show what is recorded, since retention may drop them within a day. */
const settle = (sql: Sql, batchId: string, spends: ReadonlyArray<Spend>, now: number) =>
  Effect.gen(function* () {
    const key = keyOf(batchId)
    const [[before] = [""]] = yield* sql.all<[string]>("SELECT value FROM heddle_entries WHERE key = ?", [key])
    const { fresh, marks } = markItems(before, spends)
    if (fresh.length === 0) return fresh
    yield* recordAttempts(sql, fresh)
    yield* setEntries(sql, [[key, marks]], now, BATCH_KEPT_MILLIS)
    return fresh
  })

/** Its work goes through the writer, so it comes after the attempts that an outage has held back. */
export const makeSqlBatches = (write: Writer["write"], now: () => number): BatchStore => {
  const commit = <A>(body: (sql: Sql) => Query<A>): Query<A> =>
    Effect.suspend(() => {
      let result: A
      const run = (sql: Sql) => Effect.map(body(sql), (it) => (result = it))
      return Effect.map(write({ _tag: "Task", run }), () => result)
    })
  return guardBatches({
    reserve: (reservation) => commit((sql) => reserve(sql, reservation, now())),
    release: (id) => commit((sql) => release(sql, id)),
    settle: (batchId, spends) => commit((sql) => settle(sql, batchId, spends, now()))
  })
}
