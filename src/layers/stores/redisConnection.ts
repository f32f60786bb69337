import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { RedisClientType } from "redis"
import { SetupError } from "../../schema/ModelError.js"
import { loadOptional, rethrow } from "../../services/internal/optionalPackage.js"
import { StoreUnavailable } from "../../services/spendStore.js"
import { inRealTime } from "./realTime.js"

const TIMEOUT_MILLIS = 2000
const CHECK_MILLIS = 500

type Redis = Pick<RedisClientType, "get" | "set" | "multi" | "eval">

export type Command = ReadonlyArray<string>

type Task = (isNewConnection: boolean) => Effect.Effect<void>

export interface RedisConnection {
  /** Runs commands. With no connection it fails at once, so that no request waits for a dead server. */
  readonly run: <A>(commands: (redis: Redis) => Promise<A>) => Effect.Effect<A, StoreUnavailable>
  /** Runs one transaction. `commands` is called even with no connection, and transactions are sent in the order of the calls. */
  readonly transact: <A>(commands: () => ReadonlyArray<Command>) => Effect.Effect<ReadonlyArray<A>, StoreUnavailable>
  readonly keyOf: (kind: string, name: string, version?: "v1" | "v2") => string
  /** Has `task` run twice a second while there is a connection. */
  readonly maintain: (task: Task) => void
}

/** One word, as a message could quote the URL or a stored reply. */
const reasonOf = (error: unknown): string =>
  (error as NodeJS.ErrnoException).code ?? /^[A-Z]{3,}\b/.exec((error as Error).message)?.[0] ?? (error as Error).name

const NO_CONNECTION = Object.assign(new Error(), { code: "no connection" })

const FIXES: Readonly<Record<string, string>> = {
  NOAUTH: "Redis wants a password: redis://:PASSWORD@HOST.",
  WRONGPASS: "Check the user and the password in its URL.",
  ERR: "Redis refused the connection's setup. Check the database number in its URL.",
  ERR_INVALID_URL: "Check its URL, and percent-encode any # / ? or @ in the password."
}

/** Connects, and connects again whenever the server has gone or falls silent. Messages call the URL `setting`. */
export const connectRedis = (
  url: string,
  prefix: string,
  setting = "config.store"
): Effect.Effect<RedisConnection, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const { createClient, ErrorReply, MultiErrorReply } = yield* loadOptional(setting, "redis@6", () =>
      import("redis").catch(rethrow)
    )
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

    const unavailable = (error: unknown): StoreUnavailable => {
      const [cause] = error instanceof MultiErrorReply ? error.errors() : [error]
      const problem = cause instanceof ErrorReply ? "refused a command" : "could not be reached"
      return new StoreUnavailable({ message: `Redis ${problem} (${reasonOf(cause)}).` })
    }
    const send = <A>(commands: (redis: Redis) => Promise<A>): Promise<A> => {
      const current = client
      if (!current?.isReady) return Promise.reject(NO_CONNECTION)
      return commands(current).catch((error: unknown) => {
        // A server that refuses one command is still there, unless a failover has made it a replica.
        const isThere = error instanceof ErrorReply && reasonOf(error) !== "READONLY"
        if (!isThere && current === client) hangUp()
        throw error
      })
    }
    const transact = async <A>(commands: ReadonlyArray<Command>): Promise<ReadonlyArray<A>> =>
      commands.length === 0
        ? []
        : send(
            (redis) =>
              commands.reduce((multi, it) => multi.addCommand([...it]), redis.multi()).exec() as Promise<Array<A>>
          )

    yield* Effect.addFinalizer(() => Effect.sync(hangUp))
    yield* Effect.mapError(
      Effect.interruptible(inRealTime(connect)),
      (reason) =>
        new SetupError({
          message: `${setting} could not be reached (${reason}). ${FIXES[reason] ?? "Check its URL, and that Redis runs."}`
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
      inRealTime,
      Effect.interruptible,
      Effect.forkScoped
    )
    return {
      run: (commands) => Effect.tryPromise({ try: () => send(commands), catch: unavailable }),
      transact: (commands) => Effect.tryPromise({ try: () => transact(commands()), catch: unavailable }),
      keyOf: (kind, name, version = "v1") => `${prefix}:${version}:${kind}:${name}`,
      maintain: (task) => void tasks.push(task)
    }
  })
