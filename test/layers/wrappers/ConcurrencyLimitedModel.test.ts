import { assert, describe, it } from "@effect/vitest"
import { Clock, Effect, Fiber, Layer, Stream, TestClock } from "effect"
import { ConcurrencyLimitedModel, ModelAdapter } from "../../../src/index.js"
import { hurried } from "../../support/outcomes.js"
import { ask, delta, drain, final, firstEvent, overloaded, streaming } from "./models.js"

/** Its first event comes at once, and its last after a second. */
const slow = () => streaming(Stream.concat(Stream.make(delta), Stream.fromEffect(Effect.as(Effect.sleep(1000), final))))

const endTime = <A, E, R>(call: Effect.Effect<A, E, R>) => Effect.zipRight(call, Clock.currentTimeMillis)

describe.each([
  ["plain calls", Effect.asVoid(ask)],
  ["streams", drain]
])("a limit on %s", (_, call) => {
  it.effect("makes those over it wait until one has ended", () =>
    Effect.gen(function* () {
      const ends = yield* Effect.replicateEffect(endTime(call), 5, { concurrency: "unbounded" }).pipe(
        Effect.provide(Layer.provide(ConcurrencyLimitedModel.layer(2), slow())),
        hurried
      )
      assert.sameMembers(ends, [1000, 1000, 2000, 2000, 3000])
    })
  )

  it.effect("is shared by models that share a semaphore", () =>
    Effect.gen(function* () {
      const permits = yield* Effect.makeSemaphore(1)
      const one = () => Effect.provide(endTime(call), Layer.provide(ConcurrencyLimitedModel.layer(permits), slow()))
      assert.sameMembers(yield* hurried(Effect.all([one(), one()], { concurrency: 2 })), [1000, 2000])
    })
  )

  it.effect("gets its permit back from a failure", () =>
    Effect.gen(function* () {
      const model = Layer.provide(ConcurrencyLimitedModel.layer(1), streaming(Stream.fail(overloaded)))
      const errors = yield* Effect.provide(Effect.all([Effect.flip(call), Effect.flip(call)]), model)
      assert.deepEqual(errors, [overloaded, overloaded])
    })
  )

  it.effect("lets a waiting call and a running one be interrupted, and neither loses nor gains a permit", () =>
    Effect.gen(function* () {
      const running = yield* Effect.fork(call)
      yield* TestClock.adjust(1)
      const waiting = yield* Effect.fork(call)
      yield* TestClock.adjust(1)
      yield* Fiber.interrupt(waiting)
      yield* Fiber.interrupt(running)
      const ends = yield* hurried(Effect.all([endTime(call), endTime(call)], { concurrency: 2 }))
      assert.sameMembers(ends, [1002, 2002])
    }).pipe(Effect.provide(Layer.provide(ConcurrencyLimitedModel.layer(1), slow())))
  )
})

it.effect("a stream that is left early gives its permit back", () =>
  Effect.gen(function* () {
    yield* firstEvent
    assert.deepEqual([...(yield* firstEvent)], [delta])
  }).pipe(Effect.provide(Layer.provide(ConcurrencyLimitedModel.layer(1), slow())))
)

it.effect("a call from the loop that reads a stream gets that stream's permit, and no event is lost", () =>
  Effect.gen(function* () {
    const events = [delta, delta, delta, delta, final]
    const model = Layer.provide(ConcurrencyLimitedModel.layer(1), streaming(Stream.rechunk(Stream.make(...events), 1)))
    const read = Stream.runCollect(Stream.tap(ModelAdapter.stream("Hi"), () => ask))
    assert.deepEqual([...(yield* Effect.provide(read, model))], events)
  })
)

it.effect.each([0, -1, 1.5, NaN])("a limit of %s is refused", (limit) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(Effect.provide(ask, Layer.provide(ConcurrencyLimitedModel.layer(limit), slow())))
    assert.include(error.message, "a whole number from 1 up")
  })
)
