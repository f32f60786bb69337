import { describe, expect, it } from "@effect/vitest"
import { Clock, Effect, Exit, Fiber, Stream, TestClock } from "effect"
import { ModelAdapter, ModelResponse } from "../../../../src/index.js"
import { asApiError, checkedResponse, deltasOf, hurried, streamed } from "../../../support/outcomes.js"
import {
  answers,
  anthropic,
  json,
  type Options,
  protocols,
  scriptedModel,
  silence,
  sse,
  stalls,
  status,
  type Step,
  transportFailure
} from "../../../support/provider.js"

const ok = answers(anthropic)

/** Plays `script` to one plain call, and gives the waits between its attempts. */
const play = (options: Options, ...script: Array<Step>) =>
  Effect.gen(function* () {
    const clock = yield* Clock.clockWith(Effect.succeed)
    const times: Array<number> = []
    const timed = script.map((step): Step => (sent) => {
      times.push(clock.unsafeCurrentTimeMillis())
      return typeof step === "function" ? step(sent) : step
    })
    const { layer, sent } = scriptedModel(anthropic, options, ...timed)
    const outcome = yield* hurried(Effect.merge(ModelAdapter.request("Hi"))).pipe(Effect.provide(layer))
    return { outcome, sent, waits: times.slice(1).map((time, at) => time - times[at]!) }
  })

describe("a failed request", () => {
  it.effect.each([status(408), status(409), status(429), status(500), status(529), transportFailure(), silence])(
    "is sent again, unchanged, when it may pass: case %#",
    (failure) =>
      Effect.gen(function* () {
        const { outcome, sent } = yield* play({}, failure, ok)
        expect(outcome).toMatchObject({ parts: [{ text: "ok" }], usage: { requests: 1 } })
        expect(sent).toEqual([sent[0], sent[0]])
      })
  )

  it.effect.each([
    ...[400, 401, 402, 403, 404, 413].map((code) => status(code)),
    status(429, { error: { code: "insufficient_quota" } }),
    json("<html>")
  ])("is not sent again when it cannot pass: case %#", (failure) =>
    Effect.gen(function* () {
      const { outcome, sent } = yield* play({}, failure, ok)
      expect(outcome).toBeInstanceOf(Error)
      expect(sent).toHaveLength(1)
    })
  )

  it.effect("is tried three times by default, and ends with the last error", () =>
    Effect.gen(function* () {
      const { outcome } = yield* play({}, status(500, "one"), status(429, "two"), status(529, "three"), ok)
      expect(outcome).toMatchObject({ kind: "overloaded", message: "three", attempts: 3 })
    })
  )

  it.effect("is tried once with maxRetries 0", () =>
    Effect.gen(function* () {
      expect((yield* play({ maxRetries: 0 }, status(500), ok)).outcome).toMatchObject({ kind: "server", attempts: 1 })
    })
  )

  it.effect("waits twice as long each time, from half a second to eight, less up to a quarter at random", () =>
    Effect.gen(function* () {
      const { waits } = yield* play({ maxRetries: 7 }, status(500))
      const shares = [500, 1000, 2000, 4000, 8000, 8000, 8000].map((full, at) => waits[at]! / full)
      expect(shares.filter((share) => share >= 0.75 && share <= 1)).toHaveLength(7)
      expect(new Set(shares).size).toBeGreaterThan(1)
    })
  )

  it.effect("waits as long as it is asked to, but no less than it would have", () =>
    Effect.gen(function* () {
      const asking = (name: string, value: string) => status(429, "", { [name]: value })
      const { waits } = yield* play({}, asking("retry-after", "60"), asking("retry-after-ms", "1"), ok)
      expect(waits[0]).toBeCloseTo(60_000)
      expect(waits[1]).toBeGreaterThanOrEqual(750)
    })
  )

  it.effect.each([61, 604_800])("comes back at once when asked to wait %d seconds", (seconds) =>
    Effect.gen(function* () {
      const { layer } = scriptedModel(anthropic, {}, status(429, "", { "retry-after": String(seconds) }), ok)
      const error = yield* ModelAdapter.request("Hi").pipe(Effect.flip, Effect.provide(layer))
      expect(error).toMatchObject({ kind: "rate_limit", retryable: true, retryAfter: seconds * 1000, attempts: 1 })
    })
  )

  it.effect("obeys x-should-retry either way, within maxRetries", () =>
    Effect.gen(function* () {
      expect((yield* play({}, status(500, "", { "x-should-retry": "false" }))).sent).toHaveLength(1)
      expect((yield* play({}, status(400, "", { "x-should-retry": "true" }))).sent).toHaveLength(3)
    })
  )

  it.effect.each([
    { when: "waiting for the reply", step: silence },
    { when: "reading the reply", step: stalls(anthropic.opening) },
    { when: "waiting to retry", step: status(500) }
  ])("stays interrupted, and is not retried, when interrupted while $when", ({ step }) => {
    const { layer, sent } = scriptedModel(anthropic, {}, step)
    return Effect.gen(function* () {
      const fiber = yield* Effect.fork(ModelAdapter.request("Hi"))
      yield* TestClock.adjust("100 millis")
      const exit = yield* Fiber.interrupt(fiber)
      yield* TestClock.adjust("1 day")
      expect(Exit.isInterrupted(exit)).toBe(true)
      expect(sent).toHaveLength(1)
    }).pipe(Effect.provide(layer))
  })
})

describe.each(protocols)("a failed stream on $name", (protocol) => {
  const overloaded = { type: "error", error: { type: "overloaded_error", message: "Busy." } }
  const failures = (frames: ReadonlyArray<unknown>) => [
    sse([...frames, overloaded]),
    sse(frames),
    sse(frames, { then: Stream.fail(new Error("reset")) }),
    stalls(frames)
  ]

  it.effect("is retried while only its opening has come, and leaves no trace", () =>
    Effect.gen(function* () {
      const { layer, sent } = scriptedModel(
        protocol,
        { maxRetries: 4 },
        ...failures(protocol.opening),
        answers(protocol)
      )
      const { events } = yield* hurried(streamed).pipe(Effect.provide(layer))
      expect(ModelResponse.text(checkedResponse(events))).toBe("ok")
      expect(sent).toHaveLength(5)
    })
  )

  it.effect("is not retried once the caller has seen an event", () =>
    Effect.gen(function* () {
      for (const failure of failures([...protocol.opening, protocol.delta("Hal")])) {
        const { layer, sent } = scriptedModel(protocol, {}, failure, answers(protocol))
        const { events, error } = yield* hurried(streamed).pipe(Effect.provide(layer))
        expect(deltasOf(events)).toEqual(["Hal"])
        expect(asApiError(error)).toMatchObject({ retryable: true, attempts: 1 })
        expect(sent).toHaveLength(1)
      }
    })
  )
})
