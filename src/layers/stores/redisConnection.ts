import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { RedisClientType } from "redis"
import { SetupError } from "../../schema/ModelError.js"
import { StoreUnavailable } from "../../services/spendStore.js"
import { loadOptional } from "../optionalPackage.js"

const TIMEOUT_MILLIS = 2000
const CHECK_MILLIS = 500

/** Raising it starts every budget again. Cached replies have a version of their own in their keys. */
const VERSION = "v1"

type Redis = Pick<RedisClientType, "get" | "set" | "hGetAll" | "multi">

type Task = (isNewConnection: boolean) => Effect.Effect<void>

export interface RedisConnection {
  /** Runs commands. With no connection it fails at once, so that no request waits for a dead server. */
  readonly run: <A>(commands: (redis: Redis) => Promise<A>) => Effect.Effect<A, StoreUnavailable>
  readonly keyOf: (kind: string, name: string) => string
  /** Has `task` run twice a second while there is a connection, and once more before it is closed. */
  readonly maintain: (task: Task) => void
}

/** One word, as a message could quote the URL or a stored reply. */
const reasonOf = (error: unknown): string =>
  (error as NodeJS.ErrnoException).code ?? /^[A-Z]{3,}\b/.exec((error as Error).message)?.[0] ?? (error as Error).name

const FIXES: Readonly<Record<string, string>> = {
  NOAUTH: "Redis wants a password: redis://:PASSWORD@HOST.",
  WRONGPASS: "Check the user and the password in its URL.",
  ERR: "Redis refused the connection's setup. Check the database number in its URL.",
  ERR_INVALID_URL: "Check its URL, and percent-encode any # / ? or @ in the password."
}

/** Connects, and connects again whenever the server has gone or falls silent. */
export const connectRedis = (url: string, prefix: string): Effect.Effect<RedisConnection, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const { createClient, ErrorReply } = yield* loadOptional("config.store", "redis@6", () => import("redis"))
    const options = {
      url,
      socket: { reconnectStrategy: false },
      commandOptions: { timeout: TIMEOUT_MILLIS, rejectInFlight: true },
      // These would let the server send the client to another address.
      maintNotifications: "disabled"
    } as const
    let client: ReturnType<typeof create> | undefined
    const create = () => createClient(options).on("error", () => {})
    const hangUp = (): void => void (client?.isOpen && client.destroy())
    const connect = Effect.tryPromise({ try: () => (client = create()).connect(), catch: reasonOf }).pipe(
      Effect.timeoutFail({ duration: TIMEOUT_MILLIS, onTimeout: () => "no answer" }),
      Effect.onError(() => Effect.sync(hangUp))
    )

    const tasks: Array<Task> = []
    const runTasks: Task = (isNew) => Effect.forEach(tasks, (task) => task(isNew), { discard: true })

    const run: RedisConnection["run"] = (commands) =>
      Effect.suspend(() => {
        const current = client
        if (!current?.isReady) return new StoreUnavailable()
        return Effect.tryPromise({
          try: () => commands(current),
          catch: (error) => {
            // A server that refuses one command is still there, unless a failover has made it a replica.
            const isThere = error instanceof ErrorReply && reasonOf(error) !== "READONLY"
            if (!isThere && current === client) hangUp()
            return new StoreUnavailable()
          }
        })
      })

    yield* Effect.addFinalizer(() => Effect.ensuring(runTasks(false), Effect.sync(hangUp)))
    yield* Effect.mapError(
      Effect.interruptible(connect),
      (reason) =>
        new SetupError({
          message: `config.store could not be reached (${reason}). ${FIXES[reason] ?? "Check its URL, and that Redis runs."}`
        })
    )
    const reconnect = Effect.logWarning("The store is down.").pipe(
      Effect.zipRight(Effect.eventually(Effect.tapError(connect, () => Effect.sleep(CHECK_MILLIS)))),
      Effect.zipRight(runTasks(true)),
      Effect.zipRight(Effect.logInfo("The store is back."))
    )
    yield* Effect.suspend(() => (client?.isReady ? runTasks(false) : reconnect)).pipe(
      Effect.delay(CHECK_MILLIS),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )
    return {
      run,
      keyOf: (kind, name) => `${prefix}:${VERSION}:${kind}:${name}`,
      maintain: (task) => void tasks.push(task)
    }
  })
