import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Schema, Stream, TestClock } from "effect"
import { Agent, Message, ModelAdapter, ModelResponse, OutputPolicy, Simulator } from "../../../../src/index.js"
import { asApiError, checkedResponse, deltasOf, streamed } from "../../../support/outcomes.js"
import { CLAUDE, GPT, layerOf, lookup, type Model, overChat, point } from "../../../support/sending.js"

const simulated = (model: Model, options?: Simulator.Options) =>
  Effect.provide(Layer.provide(layerOf(model), Simulator.layer(options)))

const MANUAL = "Thread the loom. ".repeat(1000)
const ask = (manual = MANUAL) =>
  Effect.map(ModelAdapter.request({ messages: [Message.user(manual, point, "How?")] }), ({ usage }) => usage)

describe.each([
  [CLAUDE, 5],
  [GPT, 30],
  [overChat(GPT), 30]
])("under %j", (model, minutes) => {
  it.effect("the cache is written, read, renewed by a read, and expires", () =>
    Effect.gen(function* () {
      const first = yield* ask()
      expect(first.cacheReadTokens).toBe(0)
      expect(first.cacheWriteTokens).toBeGreaterThan(4000)
      for (const wait of [minutes - 1, minutes - 1]) {
        yield* TestClock.adjust(`${wait} minutes`)
        expect(yield* ask()).toMatchObject({ cacheReadTokens: first.cacheWriteTokens, cacheWriteTokens: 0 })
      }
      yield* TestClock.adjust(`${minutes + 1} minutes`)
      expect(yield* ask()).toEqual(first)
    }).pipe(simulated(model))
  )

  it.effect("a changed or a short prefix is not read", () =>
    Effect.gen(function* () {
      for (const manual of [MANUAL, `!${MANUAL}`, "Short", "Short"])
        expect((yield* ask(manual)).cacheReadTokens).toBe(0)
    }).pipe(simulated(model))
  )

  it.effect("requests that overlap in time both write", () =>
    Effect.gen(function* () {
      const both = yield* Effect.fork(Effect.all([ask(), ask()], { concurrency: 2 }))
      // The request's body is read on a real promise.
      while ((yield* TestClock.sleeps()).length < 2) yield* Effect.promise(() => new Promise(setImmediate))
      yield* TestClock.adjust("2 seconds")
      expect((yield* Fiber.join(both)).map((usage) => usage.cacheReadTokens)).toEqual([0, 0])
    }).pipe(simulated(model, { latency: "2 seconds" }))
  )

  it.effect("a scripted reply is the same streamed and plain", () =>
    Effect.gen(function* () {
      const request = { messages: [Message.user("Hi")], tools: [lookup] }
      const fromStream = checkedResponse([...(yield* Stream.runCollect(ModelAdapter.stream(request)))])
      for (const reply of [fromStream, yield* ModelAdapter.request(request)]) {
        expect(ModelResponse.text(reply)).toBe("Let me look, 織.")
        expect(ModelResponse.toolCalls(reply)).toMatchObject([{ name: "lookup", arguments: { id: "7" } }])
        expect([reply.finishReason, reply.usage]).toEqual(["toolCalls", fromStream.usage])
      }
    }).pipe(
      simulated(model, {
        replies: () => ({ text: "Let me look, 織.", toolCalls: [{ name: "lookup", arguments: { id: "7" } }] })
      })
    )
  )

  it.effect("a script gives errors, breaks a stream off, and ends", () =>
    Effect.gen(function* () {
      const failure = Effect.map(Effect.flip(ModelAdapter.request("Hi")), asApiError)
      expect(yield* failure).toMatchObject({ kind: "rate_limit", statusCode: 429, retryAfter: 3000 })
      const { events, error } = yield* streamed
      expect([deltasOf(events).join(""), asApiError(error).retryable]).toEqual(["Half", true])
      expect((yield* failure).message).toContain("no reply left for call 3")
    }).pipe(
      simulated(model, {
        replies: [{ error: { status: 429, retryAfterSeconds: 3 } }, { text: "Half", error: { status: 500 } }]
      })
    )
  )

  it.effect("the default reply is the same each time, and is cut at the limit", () =>
    Effect.gen(function* () {
      const [one, two] = yield* Effect.replicateEffect(Effect.map(ModelAdapter.request("Hi"), ModelResponse.text), 2)
      expect([one, two]).toEqual(["Simulated reply to: Hi", "Simulated reply to: Hi"])
      const cut = yield* ModelAdapter.request({ messages: [Message.user(MANUAL)], settings: { maxTokens: 16 } })
      expect([cut.finishReason, cut.usage.outputTokens]).toEqual(["length", 16])
    }).pipe(simulated(model))
  )

  it.effect("the default reply fits a requested schema", () =>
    Effect.gen(function* () {
      const Order = Schema.Struct({
        state: Schema.Literal("open", "sent"),
        lines: Schema.NonEmptyArray(Schema.Struct({ sku: Schema.String, count: Schema.Int })),
        note: Schema.NullOr(Schema.String)
      })
      const { output, steps } = yield* Agent.run(Agent.make({ output: OutputPolicy.typed(Order) }), "Hi")
      expect([Schema.is(Order)(output), steps]).toEqual([true, 1])
    }).pipe(simulated(model))
  )
})

it.effect("a mistyped script fails the layer, naming the field", () =>
  Effect.gen(function* () {
    const options = { replies: [{ error: { status: 200 } }] }
    const error = yield* Effect.flip(ModelAdapter.request("Hi").pipe(simulated(CLAUDE, options)))
    expect(error.message).toMatch(/replies\[0\]\.error\.status.*400 to 599/)
  })
)

it.effect.each([CLAUDE, GPT])("a default reply fits transformed and open fields on %s", (model) =>
  Effect.gen(function* () {
    const fields = { day: Schema.Date, at: Schema.DateTimeUtc, link: Schema.URL, count: Schema.NumberFromString }
    const outputOf = <A, I>(type: Schema.Schema<A, I>) =>
      Effect.map(Agent.run(Agent.make({ output: OutputPolicy.typed(type) }), "Hi"), ({ output }) => output)
    expect((yield* outputOf(Schema.Struct(fields))).count).toBe(1)
    expect((yield* outputOf(Schema.Struct({ ...fields, more: Schema.Unknown }))).count).toBe(1)
  }).pipe(simulated(model))
)
