import { expect, it } from "@effect/vitest"
import { Array as Arr, Effect, Stream } from "effect"
import { fromProducer, type Push } from "../../../src/services/internal/eventStream.js"

type Emit = (batch: Array<number>) => Effect.Effect<unknown>

const produced = <E>(produce: (emit: Emit) => Effect.Effect<unknown, E>) =>
  fromProducer((push: Push<number>) => produce((batch) => Effect.suspend(() => push(batch) ?? Effect.void)))

const STEPS_BETWEEN_PAUSES = 200

const busyFor = (steps: number): Effect.Effect<void> =>
  steps === 0 ? Effect.void : Effect.suspend(() => busyFor(steps - 1))

it.effect("every batch arrives, at whichever step the scheduler pauses the producer", () =>
  Effect.gen(function* () {
    for (const steps of Arr.range(0, STEPS_BETWEEN_PAUSES)) {
      const stream = produced((emit) =>
        Effect.all([Effect.yieldNow(), emit([1]), Effect.yieldNow(), busyFor(steps), emit([2])])
      )
      expect([...(yield* Stream.runCollect(stream))]).toEqual([1, 2])
    }
  }).pipe(Effect.withMaxOpsBeforeYield(STEPS_BETWEEN_PAUSES))
)

it.effect("a failure comes after the batches before it", () =>
  Effect.gen(function* () {
    const failing = produced((emit) => Effect.all([emit([1]), emit([2, 3]), Effect.fail("cut")]))
    const seen = yield* Stream.runCollect(Stream.catchAll(failing, Stream.succeed))
    expect([...seen]).toEqual([1, 2, 3, "cut"])
  })
)
