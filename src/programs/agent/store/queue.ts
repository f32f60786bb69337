import { randomUUID } from "node:crypto"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"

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

interface Place {
  readonly store: KeyValueStore
  readonly queue: string
}

/** Of all the work that runs or waits, by its key. */
const places = new Map<string, Set<Place>>()

/** A server may build one store's layer anew for each request, so only a write tells whether two are the same. */
const queueSharedWith = (store: KeyValueStore, others: ReadonlyArray<Place>): Effect.Effect<string | undefined> => {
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
export const inTurnAt =
  (store: KeyValueStore, key: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.suspend(() => queueSharedWith(store, [...(places.get(key) ?? [])])).pipe(
        Effect.map((queue = randomUUID()): Place => {
          const place = { store, queue }
          places.set(key, (places.get(key) ?? new Set<Place>()).add(place))
          return place
        }),
        inTurn(`join-${key}`)
      ),
      ({ queue }) => inTurn(queue)(work),
      (place) => Effect.sync(() => places.get(key)?.delete(place) && places.get(key)?.size === 0 && places.delete(key))
    )
