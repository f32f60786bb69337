// A gateway's database, by what its config calls it.
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import { existsSync } from "node:fs"
import { basename, dirname, resolve } from "node:path"
import { inRealTime } from "../../layers/stores/realTime.js"
import { makeRecords } from "../../layers/stores/records/records.js"
import { makeMemorySpendStore } from "../../layers/stores/spend/memory.js"
import { openPostgresSpendStore, openSqliteSpendStore } from "../../layers/stores/spend/open.js"
import { migrate } from "../../layers/stores/sql/database.js"
import { openSqlite } from "../../layers/stores/sql/sqlite.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { GatewayRecords, Journal } from "../../services/internal/gatewayRecords.js"
import { type Service, StoreUnavailable } from "../../services/spendStore.js"
import { badConfig, defaultDatabase, isDatabaseFile } from "./config/config.js"

export interface OpenDatabase {
  readonly spend: Service
  /** A store in Redis has neither of these, and nor has one in memory that a program provides. */
  readonly records: GatewayRecords | undefined
  readonly keyChanges: Journal | undefined
}

type Opening<A> = Effect.Effect<A, SetupError, Scope.Scope>

export const withRecords = (spend: Service, records = spend.records): OpenDatabase => ({
  spend,
  records,
  keyChanges: records?.keyChanges
})

const inMemory: Opening<OpenDatabase> = Effect.gen(function* () {
  const clock = yield* Effect.clock
  const tables = yield* inRealTime(Effect.tap(openSqlite(), migrate))
  const records = makeRecords(tables, () => clock.unsafeCurrentTimeMillis())
  return withRecords(yield* makeMemorySpendStore(), records)
}).pipe(Effect.mapError(({ message }) => badConfig(message)))

/** Only spend is simulated. Keys stay in the real file, so that they still hold once a provider is set up. */
export const placeOfKeys = (place: string): string =>
  isDatabaseFile(place) && basename(place) === defaultDatabase(true)
    ? resolve(dirname(place), defaultDatabase(false))
    : place

/** The file is not made until it has a key to hold. */
export const keyChangesAt = (file: string): Opening<Journal> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    let journal: Journal | undefined
    const open = Effect.gen(function* () {
      return (journal ??= (yield* Scope.extend(openSqliteSpendStore(file), scope)).records!.keyChanges)
    }).pipe(
      Effect.mapError(({ message }) => new StoreUnavailable({ message })),
      Effect.uninterruptible,
      (yield* Effect.makeSemaphore(1)).withPermits(1)
    )
    return {
      after: (count) =>
        journal || existsSync(file) ? Effect.flatMap(open, (it) => it.after(count)) : Effect.succeed([]),
      append: (count, text) => Effect.flatMap(open, (it) => it.append(count, text))
    }
  })

export const openDatabase = (place: string): Opening<OpenDatabase> =>
  Effect.gen(function* () {
    if (place === "memory") return yield* inMemory
    const open = isDatabaseFile(place) ? openSqliteSpendStore : openPostgresSpendStore
    const database = withRecords(yield* open(place))
    const keys = placeOfKeys(place)
    return keys === place ? database : { ...database, keyChanges: yield* keyChangesAt(keys) }
  })
