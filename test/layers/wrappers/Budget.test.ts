import { assert, describe, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import {
  Budget,
  ConcurrencyLimitedModel,
  FallbackModel,
  ModelAdapter,
  ModelError,
  ModelResponse,
  Usage
} from "../../../src/index.js"
import { anthropic, chat, scriptedModel, sse, stalls } from "../../support/provider.js"
import { ask, drain, firstEvent } from "./models.js"

/** How many calls go through before one is refused, and that refusal. Each reply is 15 tokens and $0.000105. */
const untilRefused = (
  call: Effect.Effect<unknown, ModelError.ModelError, ModelAdapter.ModelAdapter>,
  options: Budget.Options,
  model: { sent: Array<unknown>; layer: Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError> } = scriptedModel(
    anthropic
  )
) =>
  Effect.replicateEffect(Effect.either(call), 5).pipe(
    Effect.map((results) => {
      const last = results.at(-1)!
      const error = last._tag === "Left" && last.left._tag === "BudgetExceeded" ? last.left : undefined
      return { sent: model.sent.length, ...(error && { reason: error.reason, limit: error.limit, used: error.used }) }
    }),
    Effect.provide(Layer.provide(Budget.layer(options), model.layer))
  )

describe.each([
  ["plain calls", Effect.asVoid(ask)],
  ["streams", drain]
])("a budget on %s", (_, call) => {
  it.effect.each([
    [{ usd: "0.00021" }, { sent: 2, reason: "usd", limit: "0.00021", used: "0.00021" }],
    [{ usd: 0.000211 }, { sent: 3, reason: "usd", limit: "0.000211", used: "0.000315" }],
    [{ usd: 0 }, { sent: 0, reason: "usd", limit: "0", used: "0" }],
    [{ usd: 1e-7 }, { sent: 1, reason: "usd", limit: "0.0000001", used: "0.000105" }],
    [
      { usd: 1, tokens: 30 },
      { sent: 2, reason: "tokens", limit: "30", used: "30" }
    ],
    [{ usd: 1 }, { sent: 5 }]
  ] as const)("of %j gives %j", ([options, expected]) =>
    Effect.map(untilRefused(call, options), (outcome) => assert.deepEqual<unknown>(outcome, expected))
  )

  it.effect.each([
    [{ usd: 1 }, { sent: 1, reason: "unpriced", limit: "1", used: "0" }],
    [{ usd: 1, unpriced: "allow" }, { sent: 5 }],
    [{ tokens: 1000 }, { sent: 5 }]
  ] as const)("of %j over a model with no price gives %j", ([options, expected]) =>
    Effect.map(untilRefused(call, options, scriptedModel(chat, { vendor: "llama.cpp" })), (outcome) =>
      assert.deepEqual<unknown>(outcome, expected)
    )
  )
})

describe("a budget that a call's first attempt uses up", () => {
  const cutModel = (maxRetries: number) => scriptedModel(anthropic, { maxRetries }, sse(anthropic.opening))
  const refusal = Effect.map(Effect.flip(ask), ({ _tag }) => _tag)

  it.effect("stops its retry", () =>
    Effect.gen(function* () {
      const { sent, layer } = cutModel(2)
      const call = yield* Effect.fork(Effect.provide(refusal, Layer.provide(Budget.layer({ tokens: 1 }), layer)))
      yield* TestClock.adjust("1 minute")
      assert.deepEqual([yield* call, sent.length], ["BudgetExceeded", 1])
    })
  )

  it.effect("stops its fallback", () =>
    Effect.gen(function* () {
      const [first, second] = [cutModel(0), scriptedModel(chat)]
      const model = Layer.provide(Budget.layer({ tokens: 1 }), FallbackModel.layer([first.layer, second.layer]))
      assert.deepEqual([yield* Effect.provide(refusal, model), second.sent.length], ["BudgetExceeded", 0])
    })
  )
})

it.effect("failed attempts use up a budget", () =>
  Effect.gen(function* () {
    const cut = scriptedModel(anthropic, {}, sse([...anthropic.opening, anthropic.delta("he")]))
    assert.deepEqual(yield* untilRefused(drain, { tokens: 20 }, cut), {
      sent: 2,
      reason: "tokens",
      limit: "20",
      used: "22"
    })
  })
)

it.effect("a stream left before its usage does not pass for an unpriced model", () =>
  Effect.gen(function* () {
    const model = scriptedModel(chat, {}, stalls([chat.delta("he")]))
    assert.deepEqual(yield* untilRefused(firstEvent, { usd: 1 }, model), { sent: 5 })
  })
)

it.effect("an adapter of the user's own is charged what its responses say, once under two budgets", () =>
  Effect.gen(function* () {
    const sent: Array<unknown> = []
    const own = Layer.succeed(ModelAdapter.ModelAdapter, {
      modelName: "own",
      providerName: "own",
      profile: { protocol: "openai-chat" },
      defaultSettings: {},
      request: (request) =>
        Effect.sync(
          () => (sent.push(request), ModelResponse.fromText("ok", { usage: Usage.make({ inputTokens: 10 }) }))
        ),
      stream: () => Effect.die("unused")
    })
    const layer = Layer.provide(Budget.layer({ tokens: 1000 }), own)
    assert.include(yield* untilRefused(ask, { tokens: 30 }, { sent, layer }), { sent: 3, used: "30" })
  })
)

it.effect.each([
  [{}, "options must be a limit in usd, tokens or both."],
  [{ usd: "$5" }, 'options.usd must be US dollars from 0 up, such as 0.25 or "0.25".'],
  [{ usd: -1 }, 'options.usd must be US dollars from 0 up, such as 0.25 or "0.25".'],
  [{ tokens: 1.5 }, "options.tokens must be a whole number from 0 up."]
] as const)("the options %j are refused", ([options, message]) =>
  Effect.map(Effect.flip(untilRefused(ask, options)), (error) => assert.equal(error.message, message))
)

it.effect.each([ask, drain])("calls that wait under a budget for a permit are refused once it is used up: %#", (call) =>
  Effect.gen(function* () {
    const { layer, sent } = scriptedModel(anthropic)
    const slow = Layer.effect(
      ModelAdapter.ModelAdapter,
      Effect.map(ModelAdapter.ModelAdapter, (inner) => ({
        ...inner,
        request: (request) => Effect.zipRight(Effect.yieldNow(), inner.request(request))
      }))
    )
    const model = Budget.layer({ tokens: 1 }).pipe(
      Layer.provide(ConcurrencyLimitedModel.layer(1)),
      Layer.provide(slow),
      Layer.provide(layer)
    )
    const calls = Array.from({ length: 5 }, () => Effect.either(call))
    const outcomes = yield* Effect.provide(Effect.all(calls, { concurrency: "unbounded" }), model)
    assert.deepStrictEqual([sent.length, outcomes.filter(({ _tag }) => _tag === "Left").length], [1, 4])
  })
)
