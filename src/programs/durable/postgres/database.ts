import type { PgClient } from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import { describe, rootCause } from "../../../layers/stores/postgresConnection.js"
import { outsideTransaction } from "../../../layers/stores/postgresPackage.js"
import { SetupError } from "../../../schema/ModelError.js"
import { DurableError, type Pause, type Standing, type Started, type StoredRun } from "../store.js"

type Sql = PgClient

/** Of the tables that belong to @effect/cluster. An application's own cluster may share the database. */
export const CLUSTER_PREFIX = "heddle_cluster"

/**
 * Lets the query run to its end when its caller is interrupted. The driver would cancel it by its connection, which has
 * often gone on to another caller's query by then. A fiber that fails would log the driver's error, rows and all.
 */
export const uncancelled = <A, E>(query: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.flatten(Effect.disconnect(Effect.uninterruptible(Effect.exit(query))))

export const isUniqueViolation = (error: unknown): boolean => rootCause(error).code === "23505"

/** For a caller's queries. The engine reports a failure of its storage as a defect. */
export const orUnavailable = <A>(query: Effect.Effect<A, unknown>): Effect.Effect<A, DurableError> =>
  uncancelled(query).pipe(
    outsideTransaction,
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
    Effect.timeout(outsideTransaction(step), "30 seconds"),
    (cause) => new SetupError({ message: `DurableAgent cannot use PostgreSQL: ${describe(cause)}.` })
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

export interface Status extends Started {
  /** Names the workflow's execution. A key that is used again after `remove` gets a new one. */
  readonly execution: string
  readonly outcome: string | null
  readonly begun: boolean
}

type Query<A> = Effect.Effect<A, unknown>

/** What the workflow engine cannot tell: whether a run exists, what it was started with, and whether it is to go on. */
export interface Table {
  /** Gives the run that has the id, which is this one unless the id was taken. */
  readonly insert: (run: StoredRun, execution: string) => Query<Status>
  readonly status: (id: string) => Query<Status | undefined>
  /** Gives the run unless it has ended. From then on only a runner can end it. */
  readonly begin: (execution: string) => Query<(StoredRun & { readonly wasBegun: boolean }) | undefined>
  readonly finish: (execution: string, outcome: string) => Query<unknown>
  /** Ends the run with `outcome` if no runner has begun it, and gives whether it is left for a runner to end. */
  readonly cancel: (execution: string, outcome: string) => Query<boolean>
  readonly standing: (id: string) => Query<Standing | undefined>
  readonly pause: (execution: string) => Query<Pause | undefined>
  readonly setPause: (execution: string, before: string | undefined, after: Pause) => Query<boolean>
  readonly setApprovals: (execution: string, before: string, after: string) => Query<boolean>
  /** The cluster's writes are part of it too, since it has the same client. */
  readonly inTransaction: <A>(queries: Query<A>) => Query<A>
  readonly isCancelled: (execution: string) => Query<boolean>
  readonly remove: (execution: string) => Query<unknown>
}

const first = <A>(rows: Query<ReadonlyArray<A>>): Query<A | undefined> => Effect.map(rows, ([row]) => row)
const found = (rows: Query<ReadonlyArray<unknown>>): Query<boolean> => Effect.map(rows, ({ length }) => length > 0)

const createRuns = (sql: Sql): Query<unknown> =>
  Effect.zipRight(
    sql`CREATE TABLE IF NOT EXISTS heddle_runs (
      id text PRIMARY KEY,
      run_id text NOT NULL,
      agent text NOT NULL,
      execution text NOT NULL UNIQUE,
      digest text NOT NULL,
      request text NOT NULL,
      outcome text,
      begun boolean NOT NULL DEFAULT false,
      cancelled boolean NOT NULL DEFAULT false,
      started_at timestamptz NOT NULL DEFAULT now(),
      ended_at timestamptz
    )`,
    // Without it, deleting one run's steps reads those of all.
    sql`CREATE INDEX IF NOT EXISTS heddle_steps_by_run ON ${sql(`${CLUSTER_PREFIX}_messages`)} (entity_id)`
  )

const createApprovals = (sql: Sql): Query<unknown> =>
  sql`CREATE TABLE IF NOT EXISTS heddle_approvals (
    execution text PRIMARY KEY REFERENCES heddle_runs (execution) ON DELETE CASCADE,
    approvals text NOT NULL,
    checkpoint text NOT NULL
  )`

/** The cluster's tables must be there already. Even `IF NOT EXISTS` would lock them against the runs under way. */
export const createTables = (sql: Sql): Query<unknown> => {
  const lacks = (name: string): Query<boolean> => found(sql`SELECT 1 WHERE to_regclass(${name}) IS NULL`)
  return Effect.zipRight(
    Effect.whenEffect(createRuns(sql), lacks("heddle_steps_by_run")),
    Effect.whenEffect(createApprovals(sql), lacks("heddle_approvals"))
  )
}

export const tableIn = (sql: Sql): Table => ({
  // An update that changes nothing makes the statement return the row that was there first.
  insert: ({ runId, ...run }, execution) =>
    Effect.map(
      sql<Status>`INSERT INTO heddle_runs ${sql.insert({ ...run, run_id: runId, execution })}
        ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING run_id AS "runId", execution, digest, outcome, begun`,
      ([row]) => row!
    ),
  status: (id) =>
    first(sql<Status>`SELECT run_id AS "runId", execution, digest, outcome, begun FROM heddle_runs WHERE id = ${id}`),
  begin: (execution) =>
    first(
      sql<StoredRun & { wasBegun: boolean }>`UPDATE heddle_runs SET begun = true
        WHERE execution = ${execution} AND outcome IS NULL
        RETURNING id, run_id AS "runId", agent, request, digest,
          (SELECT begun FROM heddle_runs WHERE execution = ${execution}) AS "wasBegun"`
    ),
  finish: (execution, outcome) =>
    sql`UPDATE heddle_runs SET outcome = ${outcome}, ended_at = now()
      WHERE execution = ${execution} AND outcome IS NULL`,
  cancel: (execution, outcome) =>
    Effect.map(
      sql<{ begun: boolean }>`UPDATE heddle_runs SET cancelled = true,
          outcome = CASE WHEN NOT begun THEN ${outcome} END, ended_at = CASE WHEN NOT begun THEN now() END
        WHERE execution = ${execution} AND outcome IS NULL RETURNING begun`,
      ([row]) => row?.begun === true
    ),
  standing: (id) =>
    first(
      sql<Standing>`SELECT approvals, cancelled, outcome IS NOT NULL AS ended
        FROM heddle_runs LEFT JOIN heddle_approvals USING (execution) WHERE id = ${id}`
    ),
  pause: (execution) =>
    first(sql<Pause>`SELECT approvals, checkpoint FROM heddle_approvals WHERE execution = ${execution}`),
  // A runner that was frozen may find that the run has been removed.
  setPause: (execution, before, { approvals, checkpoint }) =>
    found(
      sql`INSERT INTO heddle_approvals (execution, approvals, checkpoint)
        SELECT execution, ${approvals}, ${checkpoint} FROM heddle_runs WHERE execution = ${execution}
        ON CONFLICT (execution) DO UPDATE SET approvals = excluded.approvals, checkpoint = excluded.checkpoint
        WHERE heddle_approvals.approvals = ${before ?? null} RETURNING 1`
    ),
  setApprovals: (execution, before, after) =>
    found(
      sql`UPDATE heddle_approvals SET approvals = ${after}
        WHERE execution = ${execution} AND approvals = ${before} RETURNING 1`
    ),
  inTransaction: (queries) => sql.withTransaction(queries),
  isCancelled: (execution) => found(sql`SELECT id FROM heddle_runs WHERE execution = ${execution} AND cancelled`),
  remove: (execution) => sql`DELETE FROM heddle_runs WHERE execution = ${execution}`
})
