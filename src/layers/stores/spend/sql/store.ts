import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { SetupError } from "../../../../schema/ModelError.js"
import type { Account, Standing } from "../../../../schema/spend/limit.js"
import { type Meter, NO_METER, standingOf } from "../../../../schema/spend/meter.js"
import { giveWay } from "../../../../services/internal/giveWay.js"
import { SpendStore, type StoreUnavailable } from "../../../../services/spendStore.js"
import { inRealTime } from "../../realTime.js"
import { makeRecords } from "../../records/records.js"
import { type Database, migrate, type Query, selectIfCurrent, type Sql, toKey } from "../../sql/database.js"
import { PAGE_ROWS } from "../../sql/pages.js"
import { lapsedTallies } from "../batches.js"
import { makeSqlBatches, readOpenBatches } from "./batches.js"
import { readMeters, RENEW } from "./changes.js"
import type { SideFile } from "./sideFile.js"
import { readTallies } from "./totals.js"
import { makeWriter } from "./writer.js"

const METER = "(SELECT meter FROM heddle_meters WHERE account = ?)"

const readStandings = (sql: Sql, accounts: ReadonlyArray<Account>, now: number): Query<ReadonlyArray<Standing>> =>
  Effect.gen(function* () {
    const meters = new Map<string, Meter>()
    for (const page of Arr.chunksOf(new Set(accounts.map(({ id }) => id)), PAGE_ROWS)) {
      if (meters.size > 0) yield* giveWay
      for (const [key, meter] of yield* readMeters(sql, page)) meters.set(key, meter)
    }
    return accounts.map(({ id, limit }) => standingOf(meters.get(toKey(id)) ?? NO_METER, limit?.per, now))
  })

export const openSqlSpendStore = (
  open: Effect.Effect<Database, StoreUnavailable | SetupError, Scope.Scope>,
  sideFile?: SideFile
): Effect.Effect<SpendStore["Type"], SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    const database = yield* inRealTime(Effect.tap(open, migrate))
    const { write, release, freshMeter, isDown } = yield* inRealTime(makeWriter(database, sideFile))

    const readMeter = (key: string): Query<Meter> =>
      Effect.map(selectIfCurrent<string | null>(database, database, METER, [key]), (json) =>
        json === null ? NO_METER : (JSON.parse(json) as Meter)
      )

    // A read takes no lock. After one that fails, the writer finds out whether the database is down.
    const meterOf = (key: string): Query<Meter> => {
      if (isDown()) return Effect.zipRight(write(RENEW), readMeter(key))
      const fresh = freshMeter(key)
      if (fresh !== undefined) return Effect.succeed(fresh)
      return Effect.tapError(readMeter(key), () => Effect.forkDaemon(Effect.ignore(write(RENEW))))
    }

    const now = (): number => clock.unsafeCurrentTimeMillis()
    return SpendStore.of({
      records: makeRecords(database, now),
      batches: makeSqlBatches(write, now),
      standings: (accounts) => Effect.suspend(() => readStandings(database, accounts, now())),
      standing: ({ id, limit }) =>
        Effect.suspend(() => Effect.map(meterOf(toKey(id)), (meter) => standingOf(meter, limit?.per, now()))),
      reserve: (reservation) => Effect.suspend(() => write({ _tag: "Reserve", ...reservation, now: now() })),
      release: (id) => Effect.ignore(release(id)),
      settle: (spend) => Effect.ignore(write({ _tag: "Settle", spend })),
      tallies: (range) =>
        Effect.gen(function* () {
          yield* write(RENEW)
          const recorded = yield* readTallies(database, range)
          return [...recorded, ...lapsedTallies(yield* readOpenBatches(database), range, now())]
        })
    })
  }).pipe(Effect.mapError(({ message }) => new SetupError({ message })))
