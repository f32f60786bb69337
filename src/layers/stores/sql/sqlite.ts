import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type Libsql from "libsql"
import * as fs from "node:fs"
import { dirname } from "node:path"
import type { SetupError } from "../../../schema/ModelError.js"
import { loadOptional, rethrow } from "../../../services/internal/optionalPackage.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { fileProblem } from "../fileProblem.js"
import { OWNER_ONLY } from "../jsonLines.js"
import { inRealTime } from "../realTime.js"
import { type Database, LOCK_WAIT_MILLIS, type Query, type Sql, type Values } from "./database.js"

const libsql = loadOptional("A SQLite database", "libsql@0.5", () => import("libsql").catch(rethrow))

const BUSY = 5

/** By SQLite's primary result code. */
const PROBLEMS: Readonly<Record<number, string>> = {
  [BUSY]: "is locked by another connection. End the transaction that holds it.",
  8: "is read-only. Let this user write to it and to its folder.",
  10: "cannot be read or written (disk I/O error). Check that its disk has space, and that no quota or size limit is reached.",
  11: "is damaged. Restore it from a backup, or move it away to start a new one.",
  13: "is full, or its disk is. Free some space.",
  14: "cannot be opened. Let this user write to it and to its folder.",
  26: "is not a SQLite database. Name another file, or move this one away."
}

const codeOf = (error: unknown): number => ((error as { rawCode?: number }).rawCode ?? 0) & 0xff

/** SQLite gives its -wal and -shm files the mode of the database. */
const createFile = (path: string): void => {
  fs.mkdirSync(dirname(path), { recursive: true })
  // Closing a file drops every lock that the process has on it, so one that exists must not be opened here.
  if (!fs.existsSync(path)) fs.appendFileSync(path, "", { mode: OWNER_ONLY })
  fs.accessSync(path, fs.constants.R_OK | fs.constants.W_OK)
}

/** With `IN`, SQLite would make a temporary table each time, and use only a part of the index. */
const forOneItem = (statement: string, width: number): string =>
  statement.replace("IN (?)", "= ?").replace("?", `(${Array(width).fill("?").join()})`)

/** A file's path has to be absolute, so that libsql cannot take it for a URL. Without one, it is in memory. */
export const openSqlite = (file?: string): Effect.Effect<Database, StoreUnavailable | SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const path = file ?? ":memory:"
    const explain = (error: unknown) =>
      new StoreUnavailable({ message: `${path} ${PROBLEMS[codeOf(error)] ?? `cannot be used: ${String(error)}.`}` })

    /** SQLite's own wait for a lock would hold up the event loop. */
    const attempt = <A>(run: () => A, waitMillis = LOCK_WAIT_MILLIS): Query<A> => {
      const once = Effect.try({ try: run, catch: (error) => error })
      return Effect.catchAll(once, (error) => {
        if (codeOf(error) !== BUSY || waitMillis === 0) return explain(error)
        const schedule = Schedule.exponential(1).pipe(Schedule.union(Schedule.spaced(10)), Schedule.upTo(waitMillis))
        return inRealTime(
          Effect.mapError(Effect.retry(once, { schedule, while: (it) => codeOf(it) === BUSY }), explain)
        )
      })
    }

    const { default: Connection } = yield* Effect.catchAllDefect(libsql, explain)
    yield* Effect.try({
      try: () => file && createFile(file),
      catch: (error) =>
        new StoreUnavailable({
          message: `${fileProblem(path, "written", error).message} Name a file that this user can write.`
        })
    })
    if (file && fs.statSync(file).isDirectory())
      return yield* new StoreUnavailable({ message: `${path} is a folder. Name a file in it, such as heddle.db.` })
    const connection = yield* Effect.acquireRelease(
      attempt(() => new Connection(path)),
      // libsql closes the file only when its statements are collected. Until then the file alone would be incomplete.
      (it) =>
        Effect.ignore(attempt(() => it.exec("PRAGMA wal_checkpoint(TRUNCATE)"), 0)).pipe(
          Effect.andThen(() => it.close())
        )
    )
    yield* attempt(() => connection.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"))

    const statements = new Map<
      string,
      { readonly statement: Libsql.Statement<Array<unknown>>; readonly hasRows: boolean }
    >()
    const prepare = (text: string, width?: number) => {
      if (!connection.open) throw new Error("it has been closed")
      if (!statements.has(text)) {
        const statement = connection.prepare(width ? forOneItem(text, width) : text)
        const hasRows = statement.columns().length > 0
        statements.set(text, { statement: hasRows ? statement.raw() : statement, hasRows })
      }
      return statements.get(text)!
    }

    const sql: Sql = {
      all: <Row>(text: string, values: Values = []) => attempt(() => prepare(text).statement.all(values) as Array<Row>),
      one: <Row>(text: string, values: Values = []) => attempt(() => prepare(text).statement.get(values) as Row),
      each: <Row>(text: string, list: ReadonlyArray<Values>) =>
        list.length === 0
          ? Effect.succeed([])
          : attempt(() => {
              const rows: Array<Row> = []
              for (const values of list) {
                const { statement, hasRows } = prepare(text, values.length)
                const row = hasRows ? statement.get(values) : void statement.run(values)
                if (row !== undefined) rows.push(row as Row)
              }
              return rows
            }, 0)
    }

    const [commit, rollBack] = [
      attempt(() => connection.exec("COMMIT"), 0),
      attempt(() => connection.exec("ROLLBACK"), 0)
    ]
    // SQLite would go on writing to a file that has no name, and all of that would be lost at the next start.
    const fileId = (): number | undefined => (file ? fs.statSync(file, { throwIfNoEntry: false })?.ino : undefined)
    const opened = fileId()
    const checkFile = Effect.filterOrFail(
      attempt(fileId, 0),
      (id) => id === opened,
      () => new StoreUnavailable({ message: `${path} was deleted, moved or replaced. Put it back, or restart.` })
    )
    // One connection cannot hold two transactions.
    const oneAtATime = Effect.unsafeMakeSemaphore(1).withPermits(1)
    const database: Database = {
      ...sql,
      name: path,
      checkCurrent: checkFile,
      // libsql leaves a statement that met the lock under way, and no later transaction could commit.
      writeAlone: (text, values, waitMillis) => database.transaction((sql) => sql.all(text, values), waitMillis),
      now: "CAST(unixepoch('subsec') * 1000 AS integer)",
      transaction: (body, waitMillis) =>
        Effect.suspend(() => {
          // The time behind this process's own transactions is part of the wait.
          const deadline = performance.now() + waitMillis
          const begin = () =>
            attempt(() => connection.exec("BEGIN IMMEDIATE"), Math.max(0, deadline - performance.now()))
          return checkFile.pipe(
            Effect.flatMap(begin),
            Effect.zipRight(Effect.onError(Effect.zipLeft(body(sql), commit), () => Effect.ignore(rollBack))),
            Effect.uninterruptible,
            oneAtATime
          )
        })
    }
    return database
  })
