import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { type Amount, hasRoom, type Reservation, type Standing } from "../../../../schema/spend/limit.js"
import {
  chargedTo,
  type Meter,
  NO_METER,
  standingOf,
  withoutReservation,
  withoutSpend,
  withReservation,
  withSpend
} from "../../../../schema/spend/meter.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import { LAPSE_MILLIS } from "../lease.js"
import { type Database, type Query, selectIfCurrent, type Sql, toKey } from "../../sql/database.js"
import { updateTotals } from "./totals.js"

export interface Reserve extends Reservation {
  readonly _tag: "Reserve"
  /** The time that picks each limit's period. */
  readonly now: number
}

/** Either may be made twice. A `Release` has the `spend` of its reservation. */
export interface End {
  readonly _tag: "Settle" | "Release"
  readonly spend: Spend
}

/** Renews this process's reservations, and records those of others that have lapsed. */
export const RENEW = { _tag: "Renew" } as const

/** Other work on the meters. It runs after the rest of its transaction, and is not kept for later if that fails. */
export interface Task {
  readonly _tag: "Task"
  readonly run: (sql: Sql) => Query<unknown>
}

export type Change = Reserve | End | Task | typeof RENEW

/** What a transaction has decided, and the meters that it has left, by their keys. */
export interface Outcome {
  readonly decisions: Map<Change, { readonly standings: ReadonlyArray<Standing>; readonly isGranted: boolean }>
  readonly meters: Map<string, Meter>
}

interface Claim {
  readonly accounts: ReadonlyArray<string>
  readonly amount: Amount
}

const accountsOf = (spend: Spend): ReadonlyArray<string> => spend.accounts ?? []

const keyOf = ({ at, id }: Spend) => [Date.parse(at), id!]

const byKey = <A>(rows: Query<ReadonlyArray<[key: string, json: string]>>): Query<Map<string, A>> =>
  Effect.map(rows, (found) => new Map(found.map(([key, json]) => [key, JSON.parse(json) as A])))

/** By the accounts' keys. */
export const readMeters = (sql: Sql, accounts: Iterable<string>): Query<Map<string, Meter>> =>
  byKey(
    sql.each(
      "SELECT account, meter FROM heddle_meters WHERE account IN (?)",
      [...new Set(accounts)].map((id) => [toKey(id)])
    )
  )

export const writeMeters = (sql: Sql, meters: ReadonlyArray<readonly [key: string, Meter]>): Query<unknown> =>
  sql.each(
    "INSERT INTO heddle_meters VALUES ? ON CONFLICT (account) DO UPDATE SET meter = excluded.meter",
    meters.map(([key, meter]) => [key, JSON.stringify(meter)])
  )

/** Reads what the changes touch, makes them in order, and writes it back, so that any number take the same few statements. */
const apply = Effect.fnUntraced(function* (
  sql: Sql,
  changes: ReadonlyArray<Reserve | End>,
  lapsesAt: number,
  outcome: Outcome
) {
  const ended = changes.filter(({ _tag }) => _tag !== "Reserve").map(({ spend }) => spend)
  const claims = yield* byKey<Claim>(
    sql.each(
      "DELETE FROM heddle_reservations WHERE id IN (?) RETURNING id, claim",
      ended.map(({ id }) => [id!])
    )
  )
  // An attempt that still had its reservation has no record.
  const recorded = yield* byKey<Spend>(
    sql.each(
      "DELETE FROM heddle_attempts WHERE (at, id) IN (?) RETURNING id, spend",
      ended.filter(({ id }) => !claims.has(id!)).map(keyOf)
    )
  )
  const meters = yield* readMeters(
    sql,
    [...claims.values(), ...changes.map(({ spend }) => spend)].flatMap((it) => it.accounts ?? [])
  )

  const changed = new Set<string>()
  const update = (ids: ReadonlyArray<string>, change: (meter: Meter, id: string) => Meter): void => {
    for (const id of ids) {
      const key = toKey(id)
      meters.set(key, change(meters.get(key) ?? NO_METER, id))
      outcome.meters.set(key, meters.get(key)!)
      changed.add(key)
    }
  }
  const [attempts, granted] = [new Map(recorded), new Map<string, Spend>()]
  for (const change of changes) {
    const { spend } = change
    const id = spend.id!
    if (change._tag === "Reserve") {
      const { accounts, amount, now } = change
      const standings = accounts.map((it) => standingOf(meters.get(toKey(it.id)) ?? NO_METER, it.limit?.per, now))
      const isGranted = accounts.every((account, at) => hasRoom(account, standings[at]!, amount))
      outcome.decisions.set(change, { standings, isGranted })
      if (!isGranted) continue
      granted.set(id, spend)
      claims.set(id, { accounts: accountsOf(spend), amount })
      update(accountsOf(spend), (meter) => withReservation(meter, amount))
      continue
    }
    const [claim, before] = [claims.get(id), attempts.get(id)]
    if (claim) update(claim.accounts, (meter) => withoutReservation(meter, claim.amount))
    claims.delete(id)
    granted.delete(id)
    if (change._tag === "Settle") {
      update(accountsOf(spend), (meter, account) => withSpend(meter, spend, chargedTo(account, before)))
      attempts.set(id, spend)
    } else if (before && JSON.stringify(before) === JSON.stringify(spend)) {
      // It lapsed while this process was stalled or cut off, and was charged though it was never sent.
      update(accountsOf(spend), (meter) => withoutSpend(meter, before))
      attempts.delete(id)
    }
  }

  yield* writeMeters(
    sql,
    [...changed].map((key) => [key, meters.get(key)!])
  )
  yield* sql.each(
    "INSERT INTO heddle_reservations VALUES ?",
    [...granted].map(([id, spend]) => [id, lapsesAt, JSON.stringify(claims.get(id)), JSON.stringify(spend)])
  )
  if (attempts.size + recorded.size === 0) return
  const added = [...attempts.values()]
  yield* sql.each(
    "INSERT INTO heddle_attempts VALUES ?",
    added.map((spend) => [...keyOf(spend), JSON.stringify(spend)])
  )
  yield* updateTotals(sql, added, [...recorded.values()])
})

/** PostgreSQL takes 65,535 values in a statement, and SQLite holds up the event loop for as long as it works. */
export const BATCH_SIZE = 250

const noOutcome = (): Outcome => ({ decisions: new Map(), meters: new Map() })

/** For a `Task`. */
export const recordAttempts = (sql: Sql, spends: ReadonlyArray<Spend>): Query<void> =>
  Effect.forEach(
    Arr.chunksOf(spends, BATCH_SIZE),
    (page) =>
      apply(
        sql,
        page.map((spend) => ({ _tag: "Settle", spend })),
        0,
        noOutcome()
      ),
    { discard: true }
  )

const transact = Effect.fnUntraced(function* (
  database: Database,
  sql: Sql,
  changes: ReadonlyArray<Change>,
  held: ReadonlyMap<string, unknown>
) {
  const now = Number(yield* selectIfCurrent(database, sql, database.now))
  const lapsesAt = now + LAPSE_MILLIS
  const outcome = noOutcome()
  const others = changes.filter((change) => change._tag !== "Renew" && change._tag !== "Task")
  yield* apply(sql, others, lapsesAt, outcome)
  const tasks = changes.filter((change) => change._tag === "Task")
  const refused = others.filter((change) => outcome.decisions.get(change)?.isGranted === false)
  if (changes.includes(RENEW)) {
    const renew = `UPDATE heddle_reservations SET lapses_at = ${database.now} + ${LAPSE_MILLIS} WHERE id IN (?)`
    for (const ids of Arr.chunksOf(held.keys(), BATCH_SIZE)) yield* sql.each(renew, ids.map(Arr.of))
  } else if (refused.length + tasks.length === 0) return outcome
  const lapsed = yield* sql.all<[string]>("SELECT spend FROM heddle_reservations WHERE lapses_at < ?", [now])
  const estimates = lapsed
    .map(([json]): End => ({ _tag: "Settle", spend: JSON.parse(json) as Spend }))
    .filter(({ spend }) => !held.has(spend.id!))
  if (estimates.length > 0)
    for (const batch of Arr.chunksOf([...estimates, ...refused], BATCH_SIZE))
      yield* apply(sql, batch, lapsesAt, outcome)
  for (const { run } of tasks) {
    yield* run(sql)
    outcome.meters.clear()
  }
  return outcome
})

/** Makes the changes in one transaction. `held` has the ids of this process's reservations, which do not lapse. */
export const commit = (
  database: Database,
  changes: ReadonlyArray<Change>,
  held: ReadonlyMap<string, unknown>,
  waitMillis: number
): Query<Outcome> => database.transaction((sql) => transact(database, sql, changes, held), waitMillis)
