import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Scope, TestClock } from "effect"
import Connection from "libsql"
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { vi } from "vitest"
import { openSqliteSpendStore } from "../../../../src/layers/stores/spend/open.js"
import { pathOf } from "../../../formats/samples.js"
import { scratchFile } from "../../../support/files.js"
import { caughtLogs } from "../../../support/observed.js"
import { a, sqlSuite } from "./sqlSuite.js"
import { account, items, reserve, settle, spend, totals, used } from "./storeSuite.js"

const fresh = Effect.map(scratchFile("heddle.db"), (file) => {
  let other: Connection.Database | undefined
  const run = (statements: string) => Effect.sync(() => (other ??= new Connection(file)).exec(statements))
  return { folder: dirname(file), file, open: openSqliteSpendStore(file), run }
})

sqlSuite(fresh)

const modesIn = (folder: string) =>
  Object.fromEntries(fs.readdirSync(folder).map((name) => [name, fs.statSync(join(folder, name)).mode & 0o777]))

const messageOf = <A>(call: Effect.Effect<A, Error, Scope.Scope>) => Effect.map(Effect.flip(call), (it) => it.message)

/** Opens a store, and gives its connection too, for settings that hold for one connection alone. */
const withConnection = (open: ReturnType<typeof openSqliteSpendStore>) =>
  Effect.gen(function* () {
    const exec = vi.spyOn(Connection.prototype, "exec")
    const store = yield* open
    const connection = exec.mock.contexts[0] as Connection.Database
    exec.mockRestore()
    return { store, connection }
  })

it.scoped("makes its folder and files for the owner alone, and takes no path for a URL", () =>
  Effect.gen(function* () {
    const { folder } = yield* fresh
    const cwd = vi.spyOn(process, "cwd").mockReturnValue(folder)
    yield* Effect.ensuring(
      openSqliteSpendStore("http://127.0.0.1:1/a?b"),
      Effect.sync(() => cwd.mockRestore())
    )
    expect(modesIn(join(folder, "http:/127.0.0.1:1"))).toEqual({ "a?b": 0o600, "a?b-shm": 0o600, "a?b-wal": 0o600 })
  })
)

it.scoped("the file alone has every attempt once the store is closed", () =>
  Effect.gen(function* () {
    const { file, open } = yield* fresh
    yield* Effect.scoped(Effect.flatMap(open, (store) => settle(store, [a], spend("0.4", 1))))
    fs.copyFileSync(file, `${file}.copy`)
    expect(yield* used(yield* openSqliteSpendStore(`${file}.copy`), a)).toEqual({ usd: "0.4", tokens: 1 })
  })
)

it.scoped("says what is wrong with a path, and leaves what is there", () =>
  Effect.gen(function* () {
    const { folder, file, open } = yield* fresh
    const text = "providers: {}\n".repeat(100)
    fs.writeFileSync(file, text)
    expect(yield* messageOf(open)).toContain(`${file} is not a SQLite database.`)
    expect(yield* messageOf(openSqliteSpendStore(folder))).toContain(`${folder} is a folder.`)
    expect(yield* messageOf(openSqliteSpendStore(join(file, "a/b.db")))).toContain("cannot be written: not a directory")
    expect(fs.readFileSync(file, "utf8")).toBe(text)
  })
)

it.scoped("does not open a database that is read-only", () =>
  Effect.gen(function* () {
    const { file, open, run } = yield* fresh
    yield* run("CREATE TABLE orders (id)")
    // SQLite only reads a file whose header asks for a later writer. File modes would not bind root.
    fs.writeFileSync(file, fs.readFileSync(file).fill(3, 18, 19))
    expect(yield* messageOf(open)).toContain(`${file} is read-only.`)
  })
)

it.scoped("waits for a short lock without holding up the event loop", () =>
  Effect.gen(function* () {
    const { open, run } = yield* fresh
    const store = yield* open
    yield* run("BEGIN IMMEDIATE")
    setTimeout(() => Effect.runSync(run("COMMIT")), 50)
    expect(yield* reserve(store, [a], "1")).toBeDefined()
  })
)

it.scoped("under a long lock it refuses, and what was settled survives a stop", () =>
  Effect.gen(function* () {
    const { folder, file, open, run } = yield* fresh
    const [logs, scope] = [caughtLogs(), yield* Scope.make()]
    const store = yield* open.pipe(Scope.extend(scope), Effect.provide(logs.layer))
    const entry = yield* reserve(store, [a], "0.5")
    yield* run("BEGIN IMMEDIATE")
    const opening = yield* Effect.fork(messageOf(open))
    const locked = `${file} is locked by another connection.`
    const [, refusal] = yield* Effect.all(
      [settle(store, [a], spend("0.3", 1, { id: entry!.id })), messageOf(reserve(store, [a], "0.1"))],
      { concurrency: 2 }
    )
    expect([refusal, yield* Fiber.join(opening)]).toEqual(Array(2).fill(expect.stringContaining(locked)))
    // At the pace of the first, these would outlast the test.
    for (let count = 0; count < 100; count++) yield* settle(store, [a], spend("0.001", 1))
    expect(yield* messageOf(store.standing(a))).toContain(locked)
    expect(modesIn(folder)["heddle.db-unsaved"]).toBe(0o600)
    yield* Scope.close(scope, Exit.void)
    expect(logs.messages).toEqual([expect.stringContaining(locked)])

    yield* run("COMMIT")
    expect(yield* (yield* open).standing(a)).toMatchObject({ used: { usd: "0.4", tokens: 101 }, inFlight: 0 })
    expect(fs.readdirSync(folder).filter((name) => name.includes("unsaved"))).toEqual([])
  })
)

for (const [problem, cause, cure] of [
  ["is full", "max_page_count = 1", "max_page_count = 100000"],
  ["is read-only", "query_only = true", "query_only = false"]
])
  it.scoped(`while it ${problem}, attempts are kept, and they count before the next reserve`, () =>
    Effect.gen(function* () {
      const { file, open } = yield* fresh
      const logs = caughtLogs()
      const { store, connection } = yield* Effect.provide(withConnection(open), logs.layer)
      connection.exec(`PRAGMA ${cause}`)
      yield* Effect.replicateEffect(
        Effect.suspend(() => settle(store, [a], spend("0.02", 1))),
        50
      )
      expect(yield* messageOf(reserve(store, [a], "0.1"))).toContain(`${file} ${problem}`)
      connection.exec(`PRAGMA ${cure}`)
      expect(yield* Effect.eventually(reserve(store, [a], "0.1"))).toBeUndefined()
      expect(yield* totals(store, [])).toMatchObject([{ requests: 50, cost: "1" }])
      yield* settle(store, [a], spend("0", 0))
      expect(logs.messages).toEqual([expect.stringContaining(problem!), `${file} is recording spend again.`])
    })
  )

it.scoped("items of a batch that it cannot take fail together, and count once when they are given again", () =>
  Effect.gen(function* () {
    const { file, open } = yield* fresh
    const { store, connection } = yield* Effect.provide(withConnection(open), caughtLogs().layer)
    const record = store.batches.settle("x", items("x", 0, 600))
    connection.exec("PRAGMA max_page_count = 70")
    expect(yield* messageOf(record)).toContain(`${file} is full`)
    connection.exec("PRAGMA max_page_count = 100000")
    expect(yield* Effect.eventually(record)).toHaveLength(600)
    expect(yield* used(store, a)).toEqual({ usd: "0.6", tokens: 600 })
  })
)

it.scoped("logs an attempt that it can write nowhere", () =>
  Effect.gen(function* () {
    const { file, open } = yield* fresh
    const [logs, entry] = [caughtLogs(), spend("0.25", 1)]
    yield* Effect.gen(function* () {
      const { store, connection } = yield* withConnection(open)
      connection.exec("PRAGMA query_only = true")
      fs.mkdirSync(`${file}-unsaved`)
      yield* store.settle(entry)
    }).pipe(Effect.scoped, Effect.provide(logs.layer))
    expect(logs.messages.at(-1)).toBe(`${file} could not record this attempt: ${JSON.stringify(entry)}`)
  })
)

it.scoped("logs an attempt whose cost is no number, and records the others", () =>
  Effect.gen(function* () {
    const logs = caughtLogs()
    const store = yield* Effect.provide((yield* fresh).open, logs.layer)
    yield* Effect.forEach(["NaN", "0.5"], (usd) => settle(store, [a], spend(usd, 1)), { concurrency: 2 })
    expect(yield* used(store, a)).toEqual({ usd: "0.5", tokens: 1 })
    expect(logs.messages).toEqual([expect.stringMatching(/could not record this attempt: .*"NaN"/)])
  })
)

it.scoped("takes in a side file of version 1, whose last line was cut by a crash", () =>
  Effect.gen(function* () {
    const { file, open } = yield* fresh
    fs.copyFileSync(pathOf("v2/heddle.db-unsaved"), `${file}-unsaved`)
    yield* TestClock.setTime(Date.parse("2027-01-31T13:00Z"))
    const store = yield* Effect.provide(open, caughtLogs().layer)
    expect(yield* used(store, account("key:ada"))).toEqual({ usd: "0.25", tokens: 2000 })
  })
)

it.scoped("a file that is deleted stops reservations, and what was answered since reaches the next one", () =>
  Effect.gen(function* () {
    const { file, open } = yield* fresh
    const scope = yield* Scope.make()
    const store = yield* Effect.provide(Scope.extend(open, scope), caughtLogs().layer)
    fs.writeFileSync(`${file}-unsaved-backup`, "An operator's own")
    for (const end of ["", "-wal", "-shm"]) fs.rmSync(file + end)
    yield* settle(store, [a], spend("0.25", 1))
    expect(yield* messageOf(reserve(store, [a], "0.1"))).toContain(`${file} was deleted`)
    yield* Scope.close(scope, Exit.void)
    expect(yield* used(yield* open, a)).toEqual({ usd: "0.25", tokens: 1 })
    expect(fs.existsSync(`${file}-unsaved-backup`)).toBe(true)
  })
)
