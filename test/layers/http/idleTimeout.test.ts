import { describe, expect, it } from "@effect/vitest"
import { Chunk, Clock, type Duration, Effect, Fiber, Option, Stream, TestClock } from "effect"
import { ModelAdapter, ModelResponse } from "../../../src/index.js"
import { answering, checkedResponse, hurried, streamed } from "../../support/outcomes.js"
import { anthropic, chat, silence, sse, sseBody, sseText, stalls, textFrames } from "../../support/provider.js"

const every = (gap: Duration.DurationInput, chunks: ReadonlyArray<string>) =>
  sseBody(Stream.mapEffect(Stream.fromIterable(chunks), (chunk) => Effect.delay(Effect.succeed(chunk), gap)))

const failureAndTime = hurried(Effect.zip(Effect.flip(ModelAdapter.request("Hi")), Clock.currentTimeMillis))
const frames = textFrames(anthropic, "a", "b", "c")

describe("idleTimeout", () => {
  it.effect("gives a model ten minutes by default, the wait for headers included", () =>
    Effect.gen(function* () {
      const [error, at] = yield* failureAndTime.pipe(answering(anthropic, silence))
      expect(error).toMatchObject({ kind: "timeout", retryable: true })
      expect(error.message).toMatch(/silent for 600 s.*raise idleTimeout/)
      expect(at).toBe(600_000)
    })
  )

  it.effect("counts from the last bytes", () =>
    Effect.gen(function* () {
      const late = Stream.fromEffect(Effect.delay(Effect.succeed(": ping\n\n"), "7 seconds"))
      const step = sse(anthropic.opening, { then: Stream.concat(late, Stream.never) })
      const [error, at] = yield* failureAndTime.pipe(answering(anthropic, step, { idleTimeout: "10 seconds" }))
      expect([error, at]).toMatchObject([{ kind: "timeout" }, 17_000])
    })
  )

  it.effect("limits each silence and not the total, and a comment breaks the silence", () =>
    Effect.gen(function* () {
      const step = every("9 seconds", [": ping\n\n", ": ping\n\n", sseText(frames)])
      const { events } = yield* hurried(streamed).pipe(answering(anthropic, step, { idleTimeout: "10 seconds" }))
      expect(ModelResponse.text(checkedResponse(events))).toBe("abc")
    })
  )

  it.effect("does not blame the provider for a slow consumer", () =>
    Effect.gen(function* () {
      const slowly = Stream.runCollect(Stream.tap(ModelAdapter.stream("Hi"), () => Effect.sleep("3 seconds")))
      const step = sse(textFrames(anthropic, ..."abcdef"))
      const events = yield* hurried(slowly).pipe(answering(anthropic, step, { idleTimeout: "1 second" }))
      expect(ModelResponse.text(checkedResponse(Chunk.toArray(events)))).toBe("abcdef")
    })
  )

  it.effect("keeps a Chat reply that falls silent after its finish reason", () =>
    Effect.gen(function* () {
      const { events } = yield* hurried(streamed).pipe(answering(chat, stalls(textFrames(chat, "a").slice(0, -2))))
      expect(checkedResponse(events)).toMatchObject({ finishReason: "stop", usageReported: false })
    })
  )

  it.effect("can be switched off with Infinity", () =>
    Effect.gen(function* () {
      const fiber = yield* Effect.fork(ModelAdapter.request("Hi"))
      yield* TestClock.adjust("365 days")
      expect(yield* Fiber.poll(fiber)).toEqual(Option.none())
    }).pipe(answering(anthropic, silence, { idleTimeout: Infinity }))
  )

  it.effect("also ends a call that its caller made uninterruptible", () =>
    Effect.gen(function* () {
      const call = Effect.uninterruptible(Effect.flip(ModelAdapter.request("Hi")))
      expect(yield* hurried(call).pipe(answering(anthropic, stalls()))).toMatchObject({ kind: "timeout" })
    })
  )
})
