import { PgClient } from "@effect/sql-pg"
import { beforeAll, expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { openPostgresSpendStore } from "../../../src/layers/stores/spend/open.js"
import { a, sqlSuite } from "../../layers/stores/spend/sqlSuite.js"
import { reserve, settle, spend, totals } from "../../layers/stores/spend/storeSuite.js"
import { caughtLogs } from "../../support/observed.js"
import { PASSWORD, startPostgres } from "../support/postgres.js"

let postgres: Awaited<ReturnType<typeof startPostgres>>
let url: string

beforeAll(async () => {
  postgres = await startPostgres()
  url = await postgres.newDatabase()
  return postgres.remove
})

const run = (statements: string) => Effect.promise(() => postgres.query(url, statements))

// A new schema is much quicker than a new database.
const fresh = Effect.map(run("DROP SCHEMA public CASCADE; CREATE SCHEMA public"), () => ({
  open: openPostgresSpendStore(url),
  run
}))

sqlSuite(fresh)

it.scoped("says why it cannot open a database, without the password", () =>
  Effect.gen(function* () {
    for (const [other, problem] of [
      [url.replace(PASSWORD, `${PASSWORD}x`), /password authentication failed.* Check the user and the password/],
      [`${url}x`, /does not exist. Create the database/],
      [`${url}?options=-c%20default_transaction_read_only%3Don`, /read-only transaction. Connect to the primary/]
    ] as const) {
      const { message } = yield* Effect.flip(openPostgresSpendStore(other))
      expect(message).toMatch(problem)
      expect(message).not.toContain(PASSWORD)
    }
  })
)

it.scoped("reads its own database inside the caller's transaction on another", () =>
  Effect.gen(function* () {
    const store = yield* (yield* fresh).open
    const other = Redacted.make(yield* Effect.promise(() => postgres.newDatabase()))
    yield* settle(store, [a], spend("1", 3))
    const read = yield* Effect.flatMap(PgClient.PgClient, (sql) => sql.withTransaction(totals(store, []))).pipe(
      Effect.provide(PgClient.layer({ url: other }))
    )
    expect(read).toMatchObject([{ requests: 1, cost: "1" }])
  })
)

it.scoped("a reserve whose commit was not confirmed holds nothing", () =>
  Effect.gen(function* () {
    const store = yield* Effect.provide((yield* fresh).open, caughtLogs().layer)
    // The commit waits for a standby that does not exist, with its rows already written.
    const waitFor = (standby: string) =>
      Effect.zipRight(
        run(`ALTER SYSTEM SET synchronous_standby_names = '${standby}'`),
        run("SELECT pg_reload_conf(), pg_sleep(0.2)")
      )
    yield* waitFor("absent")
    const cut = run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
    yield* Effect.all([Effect.flip(reserve(store, [a], "1")), Effect.repeat(cut, { until: (it) => it === "t" })], {
      concurrency: 2
    })
    expect(yield* run("SELECT count(*) FROM heddle_reservations")).toBe("1")
    yield* waitFor("")
    expect(yield* Effect.eventually(store.standing(a))).toMatchObject({ used: { usd: "0" }, inFlight: 0 })
  })
)

it.scoped("keeps attempts while the server is down, and logs those that it still has when it is closed", () =>
  Effect.gen(function* () {
    const { open } = yield* fresh
    const [logs, lost] = [caughtLogs(), spend("0.25", 1)]
    const store = yield* Effect.provide(open, caughtLogs().layer)
    yield* Effect.gen(function* () {
      const closing = yield* open
      yield* Effect.promise(postgres.stop)
      yield* closing.settle(lost)
    }).pipe(Effect.scoped, Effect.provide(logs.layer))
    expect(logs.messages.at(-1)).toBe(`PostgreSQL could not record this attempt: ${JSON.stringify(lost)}`)

    yield* settle(store, [a], spend("1", 1))
    expect((yield* Effect.flip(reserve(store, [a], "0.1"))).message).toMatch(/ECONNREFUSED.* that PostgreSQL runs/)
    yield* Effect.promise(postgres.start)
    expect(yield* Effect.eventually(reserve(store, [a], "0.1"))).toBeUndefined()
    expect(yield* totals(store, [])).toMatchObject([{ requests: 1, cost: "1" }])
  })
)
