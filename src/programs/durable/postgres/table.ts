import * as Effect from "effect/Effect"
import type { Started, StoredRun } from "../store.js"
import { CLUSTER_PREFIX, type Sql } from "./database.js"

export interface Status extends Started {
  /** Names the workflow's execution. A key that is used again after `remove` gets a new one. */
  readonly execution: string
  readonly outcome: string | null
}

type Query<A> = Effect.Effect<A, unknown>

/** What the workflow engine cannot tell: whether a run exists, what it was started with, and whether it is to stop. */
export interface Table {
  /** Gives the run that has the id, which is this one unless the id was taken. */
  readonly insert: (run: StoredRun, execution: string) => Query<Status>
  readonly status: (id: string) => Query<Status | undefined>
  /** Gives the run unless it has ended. From then on only a runner can end it. */
  readonly begin: (execution: string) => Query<StoredRun | undefined>
  readonly finish: (execution: string, outcome: string) => Query<unknown>
  /** Ends the run with `outcome` if no runner has begun it. */
  readonly cancel: (execution: string, outcome: string) => Query<unknown>
  readonly isCancelled: (execution: string) => Query<boolean>
  readonly remove: (execution: string) => Query<unknown>
}

const first = <A>(rows: Query<ReadonlyArray<A>>): Query<A | undefined> => Effect.map(rows, ([row]) => row)
const found = (rows: Query<ReadonlyArray<unknown>>): Query<boolean> => Effect.map(rows, ({ length }) => length > 0)

const create = (sql: Sql): Query<unknown> =>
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

/** The cluster's tables must be there already. Even `IF NOT EXISTS` would lock them against the runs under way. */
export const createTable = (sql: Sql): Query<unknown> =>
  Effect.whenEffect(create(sql), found(sql`SELECT 1 WHERE to_regclass('heddle_steps_by_run') IS NULL`))

export const tableIn = (sql: Sql): Table => ({
  // An update that changes nothing makes the statement return the row that was there first.
  insert: ({ runId, ...run }, execution) =>
    Effect.map(
      sql<Status>`INSERT INTO heddle_runs ${sql.insert({ ...run, run_id: runId, execution })}
        ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING run_id AS "runId", execution, digest, outcome`,
      ([row]) => row!
    ),
  status: (id) =>
    first(sql<Status>`SELECT run_id AS "runId", execution, digest, outcome FROM heddle_runs WHERE id = ${id}`),
  begin: (execution) =>
    first(
      sql<StoredRun>`UPDATE heddle_runs SET begun = true WHERE execution = ${execution} AND outcome IS NULL
        RETURNING id, run_id AS "runId", agent, request, digest`
    ),
  finish: (execution, outcome) =>
    sql`UPDATE heddle_runs SET outcome = ${outcome}, ended_at = now()
      WHERE execution = ${execution} AND outcome IS NULL`,
  cancel: (execution, outcome) =>
    sql`UPDATE heddle_runs SET cancelled = true,
        outcome = CASE WHEN NOT begun THEN ${outcome} END, ended_at = CASE WHEN NOT begun THEN now() END
      WHERE execution = ${execution} AND outcome IS NULL`,
  isCancelled: (execution) => found(sql`SELECT id FROM heddle_runs WHERE execution = ${execution} AND cancelled`),
  remove: (execution) => sql`DELETE FROM heddle_runs WHERE execution = ${execution}`
})
