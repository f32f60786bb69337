import * as PgClient from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { Socket } from "node:net"
import { SetupError } from "../../../schema/ModelError.js"
import { DurableError } from "../errors.js"
import type { ClientOptions } from "../options.js"

/** Less than a call's own deadline, so that the next call does not get the same connection. */
const SILENCE_SECONDS = 8

/**
 * A socket that destroys itself when nothing passes either way, which gives every query a deadline. After a failover
 * the old connections are silent and not closed, and the pool takes back one whose query was merely given up.
 */
const makeSocket = (): Socket => {
  const socket = new Socket().setKeepAlive(true, 5_000)
  return socket.setTimeout(SILENCE_SECONDS * 1000, () =>
    socket.destroy(new Error(`the connection was silent for ${SILENCE_SECONDS} seconds`))
  )
}

export type Sql = PgClient.PgClient

export type Database = Layer.Layer.Success<ReturnType<typeof PgClient.layer>>

/** Of the tables that belong to @effect/cluster. An application's own cluster may share the database. */
export const CLUSTER_PREFIX = "heddle_cluster"

/** The driver's own error, under those that the SQL client and the cluster wrap it in. */
export const rootCause = (error: unknown): Error & { readonly code?: string } => {
  if (Predicate.hasProperty(error, "cause") && error.cause !== undefined) return rootCause(error.cause)
  return error instanceof Error ? error : new Error(String(error))
}

/**
 * Only the driver's message, since its fields may hold a row. A connection refused by several addresses has only a
 * code.
 */
const describe = (cause: Cause.Cause<unknown>): string => {
  const { message, code = "no reason given" } = rootCause(Cause.squash(cause))
  return (message || code).replace(/\.$/, "")
}

/** For a caller's queries. The engine reports a failure of its storage as a defect. */
export const orUnavailable = <A>(query: Effect.Effect<A, unknown>): Effect.Effect<A, DurableError> =>
  query.pipe(
    Effect.timeout("10 seconds"),
    Effect.withTracerEnabled(false),
    Effect.catchAllCause((cause) => {
      const message = `PostgreSQL did not answer: ${describe(cause)}. It is safe to make the same call again.`
      return new DurableError({ reason: "unavailable", message })
    })
  )

/** Transient SQLSTATE classes: a lost connection, a conflict, a server that is starting or stopping. */
const TRANSIENT = /^(08|40|57)/

/** Only the server's own errors have a severity. */
const isPermanent = (cause: Cause.Cause<unknown>): boolean => {
  const error = rootCause(Cause.squash(cause))
  return "severity" in error && !TRANSIENT.test(error.code ?? "")
}

/**
 * For a run's queries, which must survive any outage. Permanent errors, such as a full disk or a lost privilege, are
 * retried too: the run's failure could not be stored either, and work that was paid for would be lost.
 */
export const retryForever = <A>(query: Effect.Effect<A, unknown>): Effect.Effect<A> =>
  Effect.gen(function* () {
    for (let failures = 0; ;) {
      const exit = yield* Effect.exit(Effect.withTracerEnabled(query, false))
      if (Exit.isSuccess(exit)) return exit.value
      if (isPermanent(exit.cause)) {
        yield* Effect.logError(
          `PostgreSQL refused a query: ${describe(exit.cause)}. A durable run waits until that is fixed.`
        )
        yield* Effect.sleep(Math.min(1000 * 2 ** failures++, 60_000))
      } else {
        yield* Effect.sleep("500 millis")
      }
    }
  })

/** For setup queries. The timeout is needed because the cluster's migration retries for ever on a lost connection. */
export const orSetupError = <A, R>(step: Effect.Effect<A, unknown, R>): Effect.Effect<A, SetupError, R> =>
  Effect.catchAllCause(
    Effect.timeout(step, "30 seconds"),
    (cause) => new SetupError({ message: `DurableAgent cannot use PostgreSQL: ${describe(cause)}.` })
  )

/** Any other encoding would refuse some replies after they were paid for. */
const checkEncoding = (sql: Sql): Effect.Effect<void, unknown> =>
  Effect.flatMap(sql<{ server_encoding: string }>`SHOW server_encoding`, ([row]) =>
    ["UTF8", "SQL_ASCII"].includes(row!.server_encoding)
      ? Effect.void
      : Effect.fail(`the database's encoding is ${row!.server_encoding}. Create it with UTF8`)
  )

const IDLE_LIMIT = "idle_in_transaction_session_timeout"

/** A machine that is lost in mid-transaction would keep its rows locked against the runner that takes over. */
const withIdleLimit = (url: string): string =>
  url.includes(IDLE_LIMIT) ? url : `${url}${url.includes("?") ? "&" : "?"}${IDLE_LIMIT}=10000`

export const connect = (url: ClientOptions["url"]): Effect.Effect<Context.Context<Database>, unknown, Scope.Scope> =>
  PgClient.layer({
    url: Redacted.make(withIdleLimit(typeof url === "string" ? url : Redacted.value(url))),
    applicationName: "heddle",
    connectTimeout: "5 seconds",
    stream: makeSocket
  }).pipe(
    Layer.build,
    Effect.tap((database) => checkEncoding(Context.get(database, PgClient.PgClient)))
  )

/** `CREATE TABLE IF NOT EXISTS` fails when two processes run it at once, as replicas that start together do. */
export const withAdvisoryLock = <A, E, R>(sql: Sql, setUp: Effect.Effect<A, E, R>): Effect.Effect<A, unknown, R> =>
  Effect.scopedWith((scope) =>
    Effect.flatMap(Scope.extend(sql.reserve, scope), (connection) => {
      // A query that waited for the lock would be taken for a silent connection.
      const lock = Effect.repeat(connection.executeValues("SELECT pg_try_advisory_xact_lock(hashtext('heddle'))", []), {
        until: ([row]) => row?.[0] === true,
        schedule: Schedule.spaced("50 millis")
      })
      return connection
        .executeRaw("BEGIN", [])
        .pipe(
          Effect.zipRight(lock),
          Effect.zipRight(setUp),
          Effect.ensuring(Effect.ignore(connection.executeRaw("ROLLBACK", [])))
        )
    })
  )
