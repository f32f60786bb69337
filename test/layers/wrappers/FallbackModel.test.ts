import type { HttpClient } from "@effect/platform"
import { assert, describe, expectTypeOf, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Stream, TestClock } from "effect"
import { FallbackModel, FunctionModel, Message, ModelAdapter, ModelError, Part, TestModel } from "../../../src/index.js"
import { checkedResponse, deltasOf, streamed } from "../../support/outcomes.js"
import {
  answers,
  anthropic,
  responses,
  scriptedClient,
  scriptedModel,
  silence,
  sse,
  status,
  type Step
} from "../../support/provider.js"
import { marksOf, notesOf } from "../../support/sending.js"
import { ask, delta, final, firstEvent, invalid, overloaded, streaming } from "./models.js"

const failing = (error: ModelError.ModelError, modelName = "first") => streaming(Stream.fail(error), modelName)
const second = () => streaming(Stream.make(delta, final), "second")
const untouched = () => FunctionModel.layer(() => Effect.die("The next model was asked."))

const finalOfStream = Effect.flatMap(streamed, ({ events, error }) => {
  const last = events.at(-1)
  return last?.type === "finalResult" ? Effect.succeed(last.response) : Effect.fail(error!)
})

describe.each([
  ["a plain call", ModelAdapter.request("Hi")],
  ["a stream", finalOfStream]
])("%s with fallback", (_, call) => {
  it.effect("says which model answered and why the others did not", () =>
    Effect.gen(function* () {
      const missing = new ModelError.ApiError({ kind: "not_found", message: "No such model" })
      const models = FallbackModel.layer([failing(overloaded), failing(missing, "gone"), second(), untouched()])
      const failure = { providerName: "test", error: "ApiError" }
      assert.deepEqual((yield* Effect.provide(call, models)).metadata, {
        fallback: {
          selectedAttempt: 3,
          selectedModel: "second",
          selectedProvider: "test",
          failures: [
            { ...failure, modelName: "first", kind: "overloaded", statusCode: 529, message: "Overloaded" },
            { ...failure, modelName: "gone", kind: "not_found", message: "No such model" }
          ]
        }
      })
    })
  )

  it.effect("goes on at once when an account has no credit", () =>
    Effect.gen(function* () {
      const error = { type: "invalid_request_error", message: "Your credit balance is too low to access the API." }
      const first = scriptedModel(anthropic, {}, status(400, { type: "error", error }))
      const response = yield* Effect.provide(call, FallbackModel.layer([first.layer, second()]))
      assert.nestedPropertyVal(response, "metadata.fallback.failures[0].kind", "billing")
      assert.lengthOf(first.sent, 1)
    })
  )

  it.effect("returns a permanent error as it is", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([failing(overloaded), failing(invalid), untouched()])
      assert.deepEqual(yield* Effect.provide(Effect.flip(call), models), invalid)
    })
  )

  it.effect("holds every typed error once the list is spent", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([failing(overloaded, "a"), failing(invalid, "b")], { when: () => true })
      const error = yield* Effect.provide(Effect.flip(call), models)
      assert.deepEqual(error._tag === "FallbackExhausted" && error.failures, [
        { modelName: "a", providerName: "test", error: overloaded },
        { modelName: "b", providerName: "test", error: invalid }
      ])
    })
  )

  it.effect("never goes on after a blocked request, whatever the predicate says", () =>
    Effect.gen(function* () {
      const blocked = new ModelError.RequestBlocked({ url: "http://127.0.0.1" })
      const models = FallbackModel.layer([failing(blocked), untouched()], { when: () => true })
      assert.deepEqual(yield* Effect.provide(Effect.flip(call), models), blocked)
    })
  )

  it.effect("never goes on after an interruption", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([streaming(Stream.never), untouched()], { when: () => true })
      const fiber = yield* Effect.fork(Effect.provide(call, models))
      yield* TestClock.adjust(1)
      const exit = yield* Fiber.interrupt(fiber)
      assert.isTrue(Exit.isInterrupted(exit))
      assert.notInclude(String(exit), "The next model was asked")
    })
  )

  it.effect("goes on after a list within the list is spent", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([FallbackModel.layer([failing(overloaded)]), second()])
      assert.nestedPropertyVal(yield* Effect.provide(call, models), "metadata.fallback.selectedModel", "second")
    })
  )
})

it.effect.each([
  { ttl: "1h", stream: false },
  { ttl: "1h", stream: true },
  { ttl: "12h", stream: false },
  { ttl: "12h", stream: true }
])("a lifetime of $ttl goes only to the model that has it (stream: $stream)", ({ ttl, stream }) =>
  Effect.gen(function* () {
    const claude = (step: Step) => scriptedModel(anthropic, { maxRetries: 0 }, step)
    const gpt = (step: Step) => scriptedModel(responses, { model: "gpt-5.6-terra", maxRetries: 0 }, step)
    const [down, up] =
      ttl === "1h" ? [claude(status(500)), gpt(answers(responses))] : [gpt(status(500)), claude(answers(anthropic))]
    const request = { messages: [Message.user("a", { type: "cachePoint", ttl }, "b")] }
    const call = stream
      ? Effect.map(Stream.runCollect(ModelAdapter.stream(request)), (events) => checkedResponse([...events]))
      : ModelAdapter.request(request)
    const response = yield* Effect.provide(call, FallbackModel.layer([down.layer, up.layer]))
    assert.include(down.sent[0]?.raw, `"ttl":"${ttl}"`)
    assert.deepEqual(marksOf(up.sent[0]?.body), ["a"])
    assert.notInclude(up.sent[0]?.raw, `"ttl":"${ttl}"`)
    assert.include(notesOf(response), "settingDropped cachePoint.ttl")
  })
)

describe("a stream with fallback", () => {
  it.effect("fails once it has given an event", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([
        streaming(Stream.concat(Stream.make(delta), Stream.fail(overloaded))),
        untouched()
      ])
      assert.deepEqual(yield* Effect.provide(streamed, models), { events: [delta], error: overloaded })
    })
  )

  it.effect("goes on after an error that follows only a reply's opening frames", () =>
    Effect.gen(function* () {
      const error = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }
      const first = scriptedModel(anthropic, { maxRetries: 0 }, sse([...anthropic.opening, error]))
      const { events } = yield* Effect.provide(streamed, FallbackModel.layer([first.layer, second()]))
      assert.deepEqual(deltasOf(events), ["he"])
    })
  )

  it.effect("holds nothing back", () =>
    Effect.gen(function* () {
      const models = FallbackModel.layer([streaming(Stream.concat(Stream.make(delta), Stream.never))])
      assert.deepEqual([...(yield* Effect.provide(firstEvent, models))], [delta])
    })
  )
})

describe("FallbackModel.layer", () => {
  it.effect("encodes each attempt for its own target, with that target's defaults and cache marks", () =>
    Effect.gen(function* () {
      const http = scriptedClient(status(529), answers(responses))
      const models = FallbackModel.layer([
        anthropic.layer({ maxRetries: 0, settings: { maxTokens: 100 } }),
        responses.layer({ settings: { maxTokens: 200 } })
      ])
      yield* ModelAdapter.request({ messages: [Message.user("Long", Part.cachePoint(), "Short")] }).pipe(
        Effect.provide(Layer.provide(models, http.layer))
      )
      const [first, next] = http.sent
      assert.equal(first!.body.max_tokens, 100)
      assert.deepEqual(first!.body.messages[0].content[0].cache_control, { type: "ephemeral", ttl: "5m" })
      assert.equal(next!.body.max_output_tokens, 200)
      assert.deepEqual(next!.body.input[0].content[0].prompt_cache_breakpoint, { mode: "explicit" })
      assert.notInclude(next!.raw, "cache_control")
    })
  )

  it.effect("shows the first model", () =>
    Effect.gen(function* () {
      const model = yield* Effect.provide(ModelAdapter.ModelAdapter, FallbackModel.layer([second(), untouched()]))
      assert.equal(model.modelName, "second")
    })
  )

  it.effect("builds what its models share once, and releases it", () =>
    Effect.gen(function* () {
      const life: Array<string> = []
      const mark = (word: string) => Effect.sync(() => life.push(word))
      const shared = Layer.scopedDiscard(Effect.acquireRelease(mark("open"), () => mark("close")))
      const models = [Layer.provide(failing(overloaded), shared), Layer.provide(second(), shared)]
      yield* Effect.provide(ask, Layer.merge(FallbackModel.layer(models), shared))
      assert.deepEqual(life, ["open", "close"])
    })
  )

  it.effect("refuses an empty list", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(Effect.provide(ask, FallbackModel.layer([])))
      assert.deepEqual(error, new ModelError.SetupError({ message: "FallbackModel needs at least one model." }))
    })
  )

  it("unites the errors and requirements of its list", () => {
    class Word extends Context.Tag("Word")<Word, string>() {}
    const own = Layer.provide(
      FunctionModel.layer(() => Word),
      Layer.effectDiscard(Effect.fail("mine" as const))
    )
    expectTypeOf(FallbackModel.layer([anthropic.layer(), own, TestModel.withText("ok")])).toEqualTypeOf<
      Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError | "mine", HttpClient.HttpClient | Word>
    >()
  })
})

describe.each([
  ["a plain call", ModelAdapter.request("Hi")],
  ["a stream", finalOfStream]
] as const)("the circuit breaker, on %s", (_, call) => {
  /** Two models, of which the first fails with `state.error` while there is one. */
  const pair = (circuitBreaker: FallbackModel.Options["circuitBreaker"], error: ModelError.ModelError = overloaded) => {
    const state: { error?: ModelError.ModelError; secondError?: ModelError.ModelError } = { error }
    const asked: Array<string> = []
    const model = (name: string, failure: () => ModelError.ModelError | undefined) =>
      streaming(
        Stream.suspend(() => (asked.push(name), failure() ? Stream.fail(failure()!) : Stream.make(delta, final))),
        name
      )
    const layer = FallbackModel.layer([model("a", () => state.error), model("b", () => state.secondError)], {
      circuitBreaker
    })
    const calls = (count: number) => Effect.map(Effect.replicateEffect(call, count), () => asked.splice(0).join(""))
    return { state, layer, calls }
  }

  it.effect("is off by default", () => {
    const { layer, calls } = pair(undefined)
    return Effect.provide(
      Effect.map(calls(5), (asked) => assert.equal(asked, "ab".repeat(5))),
      layer
    )
  })

  it.effect("puts a failing model last, probes it once its time is up, and closes at a success", () => {
    const { state, layer, calls } = pair(true)
    return Effect.gen(function* () {
      assert.equal(yield* calls(5), "abababbb")
      yield* TestClock.adjust("30 seconds")
      assert.equal(yield* calls(2), "abb")
      delete state.error
      yield* TestClock.adjust("30 seconds")
      assert.equal(yield* calls(2), "aa")
    }).pipe(Effect.provide(layer))
  })

  it.effect("takes a count and a time, and still asks the model that went last if the other refuses", () => {
    const { state, layer, calls } = pair({ failures: 1, openFor: "1 minute" })
    return Effect.gen(function* () {
      assert.equal(yield* calls(2), "abb")
      yield* TestClock.adjust("59 seconds")
      Object.assign(state, { error: undefined, secondError: invalid })
      assert.equal(yield* calls(2), "baa")
    }).pipe(Effect.provide(layer))
  })

  it.effect("keeps to Retry-After, and does not open for a rate limit without one", () =>
    Effect.gen(function* () {
      const limited = (retryAfter?: number) =>
        pair(true, new ModelError.ApiError({ kind: "rate_limit", message: "", retryAfter }))
      const [told, untold] = [limited(5000), limited()]
      assert.equal(yield* Effect.provide(untold.calls(4), untold.layer), "abababab")
      const both = Effect.all([told.calls(2), Effect.zipRight(TestClock.adjust(5000), told.calls(1))])
      assert.deepEqual(yield* Effect.provide(both, told.layer), ["abb", "ab"])
    })
  )
})

it.effect("a circuit breaker's options are checked", () =>
  Effect.gen(function* () {
    const layer = FallbackModel.layer([second()], { circuitBreaker: { failures: 0 } })
    const { message } = yield* Effect.flip(Effect.provide(Effect.void, layer))
    assert.equal(message, "options.circuitBreaker.failures must be a whole number from 1 up.")
  })
)

it.effect("firstEventTimeoutMillis gives up on a silent provider, so that the next model answers", () =>
  Effect.gen(function* () {
    const slow = scriptedModel(anthropic, { maxRetries: 0, settings: { firstEventTimeoutMillis: 2000 } }, silence)
    const running = yield* Effect.fork(Effect.provide(finalOfStream, FallbackModel.layer([slow.layer, second()])))
    yield* TestClock.adjust(1999)
    assert.isNull(running.unsafePoll())
    yield* TestClock.adjust(1)
    assert.nestedInclude((yield* Fiber.join(running)).metadata, { "fallback.failures[0].kind": "timeout" })
  })
)
