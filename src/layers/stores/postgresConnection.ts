import type * as PgClient from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { Socket } from "node:net"
import { reveal } from "../../schema/internal/headers.js"
import { importPgClient, outsideTransaction } from "./postgresPackage.js"
import type { PostgresUrl } from "./postgresUrl.js"

/** `PgClient.PgClient`, without its package. */
const Client = Context.GenericTag<PgClient.PgClient>("@effect/sql-pg/PgClient")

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

export type Database = Layer.Layer.Success<ReturnType<typeof PgClient.layer>>

/** The driver's own error, under those that the SQL client and the cluster wrap it in. */
export const rootCause = (error: unknown): Error & { readonly code?: string } => {
  if (Predicate.hasProperty(error, "cause") && error.cause !== undefined) return rootCause(error.cause)
  return error instanceof Error ? error : new Error(String(error))
}

/**
 * Only the driver's message, since its fields may hold a row. A connection refused by several addresses has only a
 * code.
 */
export const describe = (cause: Cause.Cause<unknown>): string => {
  const { message, code = "no reason given" } = rootCause(Cause.squash(cause))
  return (message || code).replace(/\.$/, "")
}

/** Any other encoding would refuse some replies after they were paid for. */
const checkEncoding = (sql: PgClient.PgClient): Effect.Effect<void, unknown> =>
  Effect.flatMap(sql<{ server_encoding: string }>`SHOW server_encoding`, ([row]) =>
    ["UTF8", "SQL_ASCII"].includes(row!.server_encoding)
      ? Effect.void
      : Effect.fail(`the database's encoding is ${row!.server_encoding}. Create it with UTF8`)
  )

const IDLE_LIMIT = "idle_in_transaction_session_timeout"

/** A machine that is lost in mid-transaction would keep its rows locked against all the others. */
const withIdleLimit = (url: string): string =>
  url.includes(IDLE_LIMIT) ? url : `${url}${url.includes("?") ? "&" : "?"}${IDLE_LIMIT}=10000`

export const connect = (url: PostgresUrl): Effect.Effect<Context.Context<Database>, unknown, Scope.Scope> =>
  Effect.map(Effect.promise(importPgClient), ({ layer }) =>
    layer({
      url: Redacted.make(withIdleLimit(reveal(url))),
      applicationName: "heddle",
      connectTimeout: "5 seconds",
      stream: makeSocket
    })
  ).pipe(
    Effect.flatMap(Layer.build),
    Effect.tap((database) => outsideTransaction(checkEncoding(clientOf(database))))
  )

export const clientOf = (database: Context.Context<Database>): PgClient.PgClient => Context.get(database, Client)
