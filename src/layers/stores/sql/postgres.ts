import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SetupError } from "../../../schema/ModelError.js"
import { loadOptional } from "../../../services/internal/optionalPackage.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import * as driver from "../postgresConnection.js"
import { importPgClient, outsideTransaction } from "../postgresPackage.js"
import type { Database, Query, Sql, Values } from "./database.js"

/** By the start of the SQLSTATE. */
const FIXES = Object.entries({
  "25006": "Connect to the primary, and allow writes.",
  "28": "Check the user and the password in its URL.",
  "3D": "Create the database, or correct its name in the URL.",
  "42501": "Let this user create and change tables.",
  "53100": "Free some space on its disk.",
  "55P03": "End the transaction that holds the lock.",
  E: "Check its URL, and that PostgreSQL runs."
})

/** Less than others wait for the lock, so that a process that freezes with it does not fail their requests. */
const IDLE_MILLIS = 2_500

/** With a stricter isolation, a transaction would not see what was committed while it waited for the lock. */
const begin = (waitMillis: number): string => `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL lock_timeout = ${Math.max(waitMillis, 100)};
  SET LOCAL idle_in_transaction_session_timeout = ${IDLE_MILLIS};
  SET LOCAL client_min_messages = error;
  SELECT pg_advisory_xact_lock(hashtext('heddle_spend'))`

const numbered = (statement: string): string => {
  let count = 0
  return statement.replaceAll("?", () => `$${++count}`)
}

const openDatabase = (url: string): Effect.Effect<Database, StoreUnavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const explain = (cause: Cause.Cause<unknown>) => {
      const { code = "" } = driver.rootCause(Cause.squash(cause))
      const fix = FIXES.find(([start]) => code.startsWith(start))?.[1] ?? ""
      return new StoreUnavailable({ message: `PostgreSQL cannot keep spend: ${driver.describe(cause)}. ${fix}`.trim() })
    }
    const explained = <A, R>(query: Effect.Effect<A, unknown, R>) => Effect.catchAllCause(query, explain)
    const client = driver.clientOf(yield* explained(driver.connect(url)))
    const reserve = explained(client.reserve)

    const sqlOn = (run: (statement: string, values: Values) => Effect.Effect<unknown, unknown, never>): Sql => {
      const all = <Row>(statement: string, values: Values = []) =>
        explained(run(numbered(statement), values)) as Query<ReadonlyArray<Row>>
      return {
        all,
        one: <Row>(statement: string, values?: Values) => Effect.map(all<Row>(statement, values), ([row]) => row!),
        each: (statement, list) =>
          list.length === 0
            ? Effect.succeed([])
            : all(statement.replace("?", list.map((values) => `(${values.map(() => "?").join()})`).join()), list.flat())
      }
    }

    const pooled = sqlOn((statement, values) =>
      Effect.withTracerEnabled(outsideTransaction(client.unsafe(statement, values).values), false)
    )
    return {
      ...pooled,
      writeAlone: pooled.all,
      checkCurrent: Effect.void,
      name: "PostgreSQL",
      now: "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
      transaction: (body, waitMillis) =>
        Effect.flatMap(reserve, (connection) => {
          const sql = sqlOn((statement, values) => connection.executeValues(statement, values))
          return sql.all(begin(waitMillis)).pipe(
            Effect.zipRight(body(sql)),
            Effect.zipLeft(sql.all("COMMIT")),
            Effect.onError(() => Effect.ignore(sql.all("ROLLBACK")))
          )
        }).pipe(Effect.scoped, Effect.uninterruptible)
    }
  })

export const openPostgres = (url: string): Effect.Effect<Database, StoreUnavailable | SetupError, Scope.Scope> =>
  Effect.flatMap(loadOptional("A spend store in PostgreSQL", "@effect/sql-pg@0.53", importPgClient), () =>
    openDatabase(url)
  )
