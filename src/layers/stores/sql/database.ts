import * as Effect from "effect/Effect"
import { hash } from "node:crypto"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { inRealTime } from "../realTime.js"

export type Query<A> = Effect.Effect<A, StoreUnavailable>

export type Values = ReadonlyArray<string | number>

/** Runs statements that SQLite and PostgreSQL both take. A row is the list of its columns. */
export interface Sql {
  /** Each `?` is one of the values. */
  readonly all: <Row>(statement: string, values?: Values) => Query<ReadonlyArray<Row>>
  /** For a statement that gives one row. */
  readonly one: <Row>(statement: string, values?: Values) => Query<Row>
  /** The one `?` is the list, as in `VALUES ?` or `IN (?)`. Each item of the list may give one row at most. */
  readonly each: <Row>(statement: string, list: ReadonlyArray<Values>) => Query<ReadonlyArray<Row>>
}

/** Each query ends within seconds. */
export interface Database extends Sql {
  /** What messages call it. */
  readonly name: string
  /** An expression for the time in milliseconds, by a clock that all processes share. */
  readonly now: string
  /** One runs at a time, among all processes. It waits for the others for up to `waitMillis`. */
  readonly transaction: <A>(body: (sql: Sql) => Query<A>, waitMillis: number) => Query<A>
  /** For one statement that writes, and needs no turn among the transactions. */
  readonly writeAlone: <Row>(statement: string, values: Values, waitMillis: number) => Query<ReadonlyArray<Row>>
  /** Fails if reads would no longer see what other processes write. */
  readonly checkCurrent: Query<unknown>
}

export const LOCK_WAIT_MILLIS = 3_000

/** Callers choose names, and PostgreSQL can index neither a long one nor every character. No name is a digest's length. */
export const toKey = (name: string): string =>
  /^[^\p{Cc}\p{Cs}]{0,127}$/u.test(name) ? name : hash("sha512", JSON.stringify(name))

/**
 * One list of statements for each version. A released one never changes. Times are milliseconds since the epoch, and
 * whatever is not a key is JSON, in which money is exact.
 */
const MIGRATIONS: ReadonlyArray<ReadonlyArray<string>> = [
  [
    "CREATE TABLE heddle_attempts (at bigint NOT NULL, id text NOT NULL, spend text NOT NULL, PRIMARY KEY (at, id))",
    "CREATE TABLE heddle_meters (account text PRIMARY KEY, meter text NOT NULL)",
    `CREATE TABLE heddle_reservations (
      id text PRIMARY KEY, lapses_at bigint NOT NULL, claim text NOT NULL, spend text NOT NULL)`,
    `CREATE TABLE heddle_totals (
      span bigint NOT NULL, start bigint NOT NULL, key text NOT NULL, tally text NOT NULL,
      PRIMARY KEY (span, start, key))`
  ],
  [
    "CREATE TABLE heddle_entries (key text PRIMARY KEY, expires_at bigint NOT NULL, value text NOT NULL)",
    "CREATE INDEX heddle_entries_by_expiry ON heddle_entries (expires_at)"
  ],
  [
    "CREATE TABLE heddle_key_changes (number bigint PRIMARY KEY, change text NOT NULL)",
    // With all that it is filtered by in its key, a search reads only the index.
    `CREATE TABLE heddle_requests (
      at bigint NOT NULL, id text NOT NULL, team text NOT NULL, key text NOT NULL, model text NOT NULL,
      request text NOT NULL, PRIMARY KEY (at, id, team, key, model))`,
    "CREATE TABLE heddle_losses (day bigint NOT NULL, key text NOT NULL, losses text NOT NULL, PRIMARY KEY (day, key))",
    "CREATE TABLE heddle_digests (at bigint NOT NULL, id text NOT NULL, digests text NOT NULL, PRIMARY KEY (at, id))",
    "CREATE TABLE heddle_leases (name text PRIMARY KEY, expires_at bigint NOT NULL, holder text NOT NULL)",
    "CREATE TABLE heddle_windows (name text PRIMARY KEY, ends_at bigint NOT NULL, count integer NOT NULL)",
    "CREATE TABLE heddle_dropped (until bigint NOT NULL)",
    `INSERT INTO heddle_dropped VALUES (${Number.MIN_SAFE_INTEGER})`
  ]
]

const VERSION = MIGRATIONS.length

const tooNew = ({ name }: Database, version: number): StoreUnavailable =>
  new StoreUnavailable({
    message: `${name} has version ${version} of heddle's tables, and this heddle knows up to version ${VERSION}. Upgrade heddle.`
  })

/** Gives the value of `expression`, unless another process has migrated the tables. */
export const selectIfCurrent = <A>(database: Database, sql: Sql, expression: string, values?: Values): Query<A> =>
  Effect.flatMap(
    sql.one<[number, A]>(`SELECT version, ${expression} FROM heddle_version`, values),
    ([version, value]) => (version > VERSION ? tooNew(database, version) : Effect.succeed(value))
  )

/** A transaction on tables that no other process has migrated. */
export const write = <A>(database: Database, body: (sql: Sql) => Query<A>): Query<A> =>
  inRealTime(
    database.transaction((sql) => Effect.zipRight(selectIfCurrent(database, sql, "1"), body(sql)), LOCK_WAIT_MILLIS)
  )

/** It always writes, so a database that is read-only is found at once. */
const upgrade = (database: Database, sql: Sql): Query<void> =>
  Effect.gen(function* () {
    yield* sql.all("CREATE TABLE IF NOT EXISTS heddle_version (version integer NOT NULL)")
    const [[version] = [0]] = yield* sql.all<[number]>("DELETE FROM heddle_version RETURNING version")
    if (version > VERSION) return yield* tooNew(database, version)
    for (const statement of MIGRATIONS.slice(version).flat()) yield* sql.all(statement)
    yield* sql.all("INSERT INTO heddle_version VALUES (?)", [VERSION])
  })

export const migrate = (database: Database): Query<void> =>
  database.transaction((sql) => upgrade(database, sql), LOCK_WAIT_MILLIS)

/** Reads from the tables as they would be after `migrate`, and leaves them as they were, for older replicas to go on with. */
export const tryMigration = <A>(database: Database, read: (sql: Sql) => Query<A>): Query<A> =>
  database.transaction(
    (sql) =>
      sql
        .all("SAVEPOINT trial")
        .pipe(
          Effect.zipRight(upgrade(database, sql)),
          Effect.zipRight(read(sql)),
          Effect.zipLeft(sql.all("ROLLBACK TO SAVEPOINT trial"))
        ),
    LOCK_WAIT_MILLIS
  )
