import { type PlatformError, SystemError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { randomUUID } from "node:crypto"
import type { SetupError } from "../../../schema/ModelError.js"
import { makeExclusive } from "../../../services/internal/exclusive.js"
import { holding } from "../run/reentry.js"
import { removeKey } from "./record.js"

const exclusive = makeExclusive()

interface Waiter {
  readonly store: KeyValueStore
  readonly queue: string
}

/** All work that is running or waiting, by key. */
const waiters = new Map<string, Set<Waiter>>()

/** A server may build one store's layer anew for each request, so only a write tells whether two are the same. */
const queueSharedWith = (store: KeyValueStore, others: ReadonlyArray<Waiter>): Effect.Effect<string | undefined> => {
  const same = others.find((other) => other.store === store)
  if (same !== undefined || others.length === 0) return Effect.succeed(same?.queue)
  const probe = `probe-${randomUUID()}`
  const onePerQueue = new Map(others.map((other) => [other.queue, other])).values()
  return store.set(probe, "").pipe(
    Effect.zipRight(Effect.findFirst(onePerQueue, (other) => other.store.has(probe))),
    Effect.map((found) => (found._tag === "Some" ? found.value.queue : undefined)),
    Effect.ensuring(Effect.ignore(store.remove(probe))),
    Effect.orElseSucceed(() => others[0]?.queue)
  )
}

/** Gives `use` the name of the queue for one key of one store. */
const inQueue = <A, E, R>(
  store: KeyValueStore,
  key: string,
  use: (queue: string) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    Effect.suspend(() => queueSharedWith(store, [...(waiters.get(key) ?? [])])).pipe(
      Effect.map((queue = randomUUID()): Waiter => {
        const waiter = { store, queue }
        waiters.set(key, (waiters.get(key) ?? new Set<Waiter>()).add(waiter))
        return waiter
      }),
      exclusive(`join-${key}`)
    ),
    ({ queue }) => use(queue),
    (waiter) =>
      Effect.sync(() => waiters.get(key)?.delete(waiter) && waiters.get(key)?.size === 0 && waiters.delete(key))
  )

/** Work on one key of one store runs one at a time in this process. */
export const exclusiveOnKey =
  (store: KeyValueStore, key: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    inQueue(store, key, (queue) => exclusive(queue)(work))

/** `exclusiveOnKey` for a session, whose own tools may ask for it. */
export const holdingKey =
  (store: KeyValueStore, key: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SetupError, R> =>
    inQueue(store, key, (queue) => holding(queue, exclusive(queue))(work))

let madeId: string | undefined

/** Made on first use, since workerd gives no random values while a module loads. */
const processId = (): string => (madeId ??= randomUUID())

/** The time allowed for one write, when two processes try to take the lock at once. */
const WRITE_MILLIS = 1_000
/** A lock that stays the same for this long belongs to a process that has died. */
const LEASE_MILLIS = 5_000
const POLL_MILLIS = 20

/** Random, so that waiters do not wake together. It uses the real clock, as other processes ignore a test clock. */
const pause = Effect.suspend(() => Effect.withClock(Effect.sleep(Math.random() * POLL_MILLIS), Clock.make()))

const newToken = (): string => `${processId()} ${randomUUID()}`

const lockLostError = (): SystemError =>
  new SystemError({ reason: "Busy", module: "KeyValueStore", method: "lock", description: "The lock was taken over." })

const isLost = (error: unknown): boolean => error instanceof SystemError && error.method === "lock"

/** Lamport's fast mutual exclusion, which needs only `get` and `set`: a `KeyValueStore` has no atomic update. */
const withLock = <A, E, R>(
  key: string,
  change: Effect.Effect<A, E, R>
): Effect.Effect<A, E | PlatformError, R | KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const [claim, lock] = [`claim-${key}`, `lock-${key}`]
    const read = (key: string) => Effect.map(store.get(key), Option.getOrUndefined)
    let token = newToken()
    let confirmedAt = performance.now()

    const isHeldFor = (holder: string, millis: number) =>
      Effect.gen(function* () {
        const deadline = performance.now() + millis
        while ((yield* read(lock)) === holder) {
          if (performance.now() > deadline) return true
          yield* pause
        }
        return false
      })

    const acquire = Effect.gen(function* () {
      // Within this process, `exclusive` has ruled out another holder.
      let abandoned: string | undefined
      const isFree = (holder: string | undefined): boolean =>
        holder === undefined || holder === abandoned || holder.startsWith(processId())
      for (;;) {
        yield* store.set(claim, token)
        const holder = yield* read(lock)
        if (isFree(holder)) {
          yield* store.set(lock, token)
          if ((yield* read(claim)) === token || (yield* isHeldFor(token, WRITE_MILLIS))) return
        } else if (yield* isHeldFor(holder!, LEASE_MILLIS)) abandoned = holder
      }
    })

    // A process may stall for longer than the others wait, so after a delay it makes sure that the lock is its own.
    const confirm = Effect.gen(function* () {
      const now = performance.now()
      if (now - confirmedAt < WRITE_MILLIS / 2) return
      if ((yield* read(lock)) !== token) return yield* lockLostError()
      yield* store.set(lock, (token = newToken()))
      confirmedAt = now
    })
    const fenced: KeyValueStore = { ...store, set: (key, value) => Effect.zipRight(confirm, store.set(key, value)) }
    const release = Effect.all([confirm, removeKey(claim), removeKey(lock)])

    return yield* acquire.pipe(
      Effect.zipRight(Effect.provideService(change, KeyValueStore, fenced)),
      Effect.ensuring(Effect.ignoreLogged(release))
    )
  })

/**
 * A short change to the record at `key`, which no other change overlaps in any process, and which is not interrupted.
 * If it loses the lock before its last write, it starts again.
 */
export const locked =
  (key: string) =>
  <A, E, R>(change: Effect.Effect<A, E, R>): Effect.Effect<A, E | PlatformError, R | KeyValueStore> =>
    withLock(key, change).pipe(
      Effect.retry({ times: 3, while: isLost }),
      Effect.uninterruptible,
      exclusive(`lock-${key}`)
    )
