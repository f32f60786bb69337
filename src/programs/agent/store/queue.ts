import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"

const queues = new Map<string, { readonly semaphore: Effect.Semaphore; size: number }>()

/** Work of one name runs one at a time in this process. */
export const exclusive =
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

interface Waiter {
  readonly store: KeyValueStore
  readonly queue: string
}

/** Of all the work that runs or waits, by its key. */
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

/** Work on one key of one store runs one at a time in this process. */
export const exclusiveOnKey =
  (store: KeyValueStore, key: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.suspend(() => queueSharedWith(store, [...(waiters.get(key) ?? [])])).pipe(
        Effect.map((queue = randomUUID()): Waiter => {
          const waiter = { store, queue }
          waiters.set(key, (waiters.get(key) ?? new Set<Waiter>()).add(waiter))
          return waiter
        }),
        exclusive(`join-${key}`)
      ),
      ({ queue }) => exclusive(queue)(work),
      (place) =>
        Effect.sync(() => waiters.get(key)?.delete(place) && waiters.get(key)?.size === 0 && waiters.delete(key))
    )
