import { expect, it } from "@effect/vitest"
import { Array as Arr, Effect, Logger, LogLevel, Scheduler, Stream } from "effect"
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

it.effect("a failure goes to the consumer alone, and is not logged as unhandled", () =>
  Effect.gen(function* () {
    const logged: Array<unknown> = []
    const logger = Logger.make(({ message }) => void logged.push(message))
    yield* produced(() => Effect.fail("cut")).pipe(
      Stream.catchAll(Stream.succeed),
      Stream.runDrain,
      Logger.withMinimumLogLevel(LogLevel.All),
      Effect.provide(Logger.replace(Logger.defaultLogger, logger))
    )
    expect(logged).toEqual([])
  })
)

it.live("every batch arrives under a scheduler that resumes the consumer at once", () =>
  Effect.gen(function* () {
    const stream = produced((emit) => Effect.forEach([1, 2, 3], (n) => Effect.delay(emit([n]), 1)))
    expect([...(yield* Stream.runCollect(stream))]).toEqual([1, 2, 3])
  }).pipe(Effect.withScheduler(Scheduler.make((task) => task())))
)

it.effect("the producer stays within two batches of a slow consumer", () =>
  Effect.gen(function* () {
    let pushed = 0
    const stream = produced((emit) => Effect.forEach(Arr.range(1, 20), (n) => emit([(pushed = n)])))
    const leads = yield* Stream.runCollect(
      Stream.mapEffect(stream, (n) => Effect.map(Effect.repeatN(Effect.yieldNow(), 20), () => pushed - n))
    )
    expect(Math.max(...leads)).toBe(2)
  })
)
