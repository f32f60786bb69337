import type * as PgClient from "@effect/sql-pg/PgClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { rethrow } from "../../services/internal/optionalPackage.js"

/** Pass it to `loadOptional` before connecting. */
export const importPgClient = (): Promise<typeof PgClient> => import("@effect/sql-pg/PgClient").catch(rethrow)

/** `SqlClient.TransactionConnection`, without its package. */
const Transaction = Context.GenericTag<unknown>("@effect/sql/SqlClient/TransactionConnection")

/** Every SQL client would join a transaction of the caller's own, even one on another database. */
export const outsideTransaction = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.mapInputContext(
    effect,
    (context: Context.Context<R>) => Context.omit(Transaction)(context) as Context.Context<R>
  )
