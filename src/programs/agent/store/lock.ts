import { randomUUID } from "node:crypto"
import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { removeKey } from "./record.js"

const queues = new Map<string, { readonly semaphore: Effect.Semaphore; size: number }>()

/** Work of one name runs one at a time in this process. */
export const inTurn =
  (name: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.sync(() => {
        const queue = queues.get(name) ?? { semaphore: Effect.unsafeMakeSemaphore(1), size: 0 }
        queues.set(name, queue)
        queue.size++
        return queue
      }),
      ({ semaphore }) => semaphore.withPermits(1)(work),
      (queue) => Effect.sync(() => --queue.size === 0 && queues.delete(name))
    )

const PROCESS = randomUUID()

/** The time allowed for one write, when two processes have reached for the lock in the same instant. */
const WRITE_MILLIS = 1_000
/** A lock that is held for this long belongs to a process that has died. */
const LEASE_MILLIS = 5_000
const POLL_MILLIS = 10

/** Other processes do not follow a test's clock. */
const wait = (millis: number): Effect.Effect<void> => Effect.withClock(Effect.sleep(millis), Clock.make())

/** Lamport's fast mutual exclusion, which needs only `get` and `set`: a `KeyValueStore` has no atomic update. */
const acquire = (claim: string, lock: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const read = (key: string) => Effect.map(store.get(key), Option.getOrUndefined)
    const token = `${PROCESS} ${randomUUID()}`
    let abandoned: string | undefined
    for (;;) {
      yield* store.set(claim, token)
      const holder = yield* read(lock)
      // Within this process `inTurn` has ruled out another holder.
      if (holder === undefined || holder === abandoned || holder.startsWith(PROCESS)) {
        yield* store.set(lock, token)
        if ((yield* read(claim)) === token) return
        yield* wait(WRITE_MILLIS)
        if ((yield* read(lock)) === token) return
      } else {
        const deadline = performance.now() + LEASE_MILLIS
        while (holder !== abandoned && (yield* read(lock)) === holder) {
          yield* wait(POLL_MILLIS)
          if (performance.now() > deadline) abandoned = holder
        }
      }
    }
  })

/** A short change to the record at `key`, which no other change overlaps in any process, and which is not interrupted. */
export const locked =
  (key: string) =>
  <A, E, R>(change: Effect.Effect<A, E, R>): Effect.Effect<A, E | PlatformError, R | KeyValueStore> => {
    const [claim, lock] = [`claim-${key}`, `lock-${key}`]
    const release = Effect.ignoreLogged(Effect.zipRight(removeKey(claim), removeKey(lock)))
    return acquire(claim, lock).pipe(
      Effect.zipRight(change),
      Effect.ensuring(release),
      Effect.uninterruptible,
      inTurn(lock)
    )
  }
