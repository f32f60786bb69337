import * as Effect from "effect/Effect"
import type { StoredRun } from "../store.js"
import { CLUSTER_PREFIX, type Sql } from "./database.js"

export interface Status {
  /** Names the workflow's execution. A key that is used again after `remove` gets a new one. */
  readonly execution: string
  readonly digest: string
  readonly outcome: string | null
}

type Query<A> = Effect.Effect<A, unknown>

/** What the workflow engine cannot tell: whether a run exists, what it was started with, and whether it is to stop. */
export interface Table {
  /** Gives the run that has the id, which is this one unless the id was taken. */
  readonly insert: (run: StoredRun, execution: string) => Query<Status>
  readonly status: (id: string) => Query<Status | undefined>
  readonly unfinished: (execution: string) => Query<StoredRun | undefined>
  readonly finish: (execution: string, outcome: string) => Query<unknown>
  /** Tells whether there is such a run. */
  readonly cancel: (id: string) => Query<boolean>
  readonly isCancelled: (execution: string) => Query<boolean>
  readonly remove: (execution: string) => Query<unknown>
}

const first = <A>(rows: Query<ReadonlyArray<A>>): Query<A | undefined> => Effect.map(rows, ([row]) => row)
const found = (rows: Query<ReadonlyArray<unknown>>): Query<boolean> => Effect.map(rows, ({ length }) => length > 0)

const create = (sql: Sql): Query<unknown> =>
  Effect.zipRight(
    sql`CREATE TABLE IF NOT EXISTS heddle_runs (
      id text PRIMARY KEY,
      agent text NOT NULL,
      execution text NOT NULL UNIQUE,
      digest text NOT NULL,
      request text NOT NULL,
      outcome text,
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
  insert: (run, execution) =>
    Effect.map(
      sql<Status>`INSERT INTO heddle_runs ${sql.insert({ ...run, execution })}
        ON CONFLICT (id) DO UPDATE SET id = excluded.id RETURNING execution, digest, outcome`,
      ([row]) => row!
    ),
  status: (id) => first(sql<Status>`SELECT execution, digest, outcome FROM heddle_runs WHERE id = ${id}`),
  unfinished: (execution) =>
    first(
      sql<StoredRun>`SELECT id, agent, request, digest FROM heddle_runs
        WHERE execution = ${execution} AND outcome IS NULL`
    ),
  finish: (execution, outcome) =>
    sql`UPDATE heddle_runs SET outcome = ${outcome}, ended_at = now()
      WHERE execution = ${execution} AND outcome IS NULL`,
  cancel: (id) => found(sql`UPDATE heddle_runs SET cancelled = true WHERE id = ${id} RETURNING id`),
  isCancelled: (execution) => found(sql`SELECT id FROM heddle_runs WHERE execution = ${execution} AND cancelled`),
  remove: (execution) => sql`DELETE FROM heddle_runs WHERE execution = ${execution}`
})
