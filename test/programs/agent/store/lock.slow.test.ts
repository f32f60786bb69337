import { KeyValueStore } from "@effect/platform"
import { assert, it } from "@effect/vitest"
import { Effect } from "effect"

const Store = KeyValueStore.KeyValueStore

/** A copy of the module shares nothing with the others but the store, as in another process. */
const lockIn = (process: number) =>
  Effect.promise(async (): Promise<typeof import("../../../../src/programs/agent/store/lock.js")> => {
    const path = `../../../../src/programs/agent/store/lock.ts?process=${process}`
    return import(/* @vite-ignore */ path)
  })

it.live("processes that change one record in the same instant lose no change", () =>
  Effect.gen(function* () {
    const store = yield* Store
    const slowly = Effect.delay("1 millis")
    const slow: typeof store = {
      ...store,
      get: (key) => slowly(store.get(key)),
      set: (key, text) => slowly(store.set(key, text))
    }
    const append = (text: string) =>
      Effect.flatMap(Effect.flatten(slow.get("k")), (before) => slow.set("k", before + text))
    yield* store.set("k", "")
    const locks = yield* Effect.forEach([1, 2], lockIn)
    yield* Effect.forEach(
      locks,
      ({ locked }, at) => Effect.replicateEffect(locked("k")(append(`${at}`)), 2, { concurrency: 2 }),
      {
        concurrency: 2
      }
    ).pipe(Effect.provideService(Store, slow))
    assert.sameMembers([...(yield* Effect.flatten(store.get("k")))], [..."0011"])
    assert.equal(yield* store.size, 1)
  }).pipe(Effect.provide(KeyValueStore.layerMemory))
)

it.live("the lock of a process that died is taken over", () =>
  Effect.gen(function* () {
    const store = yield* Store
    yield* store.set("lock-dead", "another process")
    assert.equal(yield* (yield* lockIn(1)).locked("dead")(Effect.succeed("done")), "done")
    assert.equal(yield* store.size, 0)
  }).pipe(Effect.provide(KeyValueStore.layerMemory))
)

it.live("a process that stalls until its lock is taken over starts its change again", () =>
  Effect.gen(function* () {
    const [first, second] = yield* Effect.all([lockIn(1), lockIn(2)])
    const append = (text: string, meanwhile: Effect.Effect<unknown, unknown, KeyValueStore.KeyValueStore>) =>
      Effect.flatMap(Store, (store) =>
        Effect.flatten(store.get("k")).pipe(
          Effect.tap(meanwhile),
          Effect.flatMap((before) => store.set("k", before + text))
        )
      )
    const store = yield* Store
    yield* store.set("k", "")
    const overtake = yield* Effect.once(
      Effect.provideService(second.locked("k")(append("b", Effect.void)), Store, store)
    )
    yield* first.locked("k")(append("a", overtake))
    assert.deepEqual([yield* Effect.flatten(store.get("k")), yield* store.size], ["ba", 1])
  }).pipe(Effect.provide(KeyValueStore.layerMemory))
)
