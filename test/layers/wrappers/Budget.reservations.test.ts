import { describe, expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Fiber, Layer, Stream, TestClock } from "effect"
import {
  Budget,
  ConcurrencyLimitedModel,
  Cost,
  FallbackModel,
  FunctionModel,
  Ledger,
  Message,
  ModelAdapter,
  type ModelError,
  type ModelRequest,
  ModelResponse,
  Part,
  Pricing,
  ProviderTool,
  SpendStore,
  StreamEvent,
  Usage
} from "../../../src/index.js"
import { changing } from "../../programs/gateway/kit.js"
import { billingProvider, fastForward, PRICES } from "../../support/billing.js"
import { anthropic, chat, json, scriptedModel, silence, stalls, status } from "../../support/provider.js"

type Model = Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError>

const asking = (maxTokens?: number, fields: Partial<ModelRequest.ModelRequest> = {}) => ({
  messages: [Message.user("Hi")],
  settings: { maxTokens },
  ...fields
})

const outcomeOf = <A, R>(call: Effect.Effect<A, ModelError.ModelError, R>) =>
  Effect.match(call, {
    onSuccess: () => "ok",
    onFailure: (error) => (error._tag === "BudgetExceeded" ? error.reason : error._tag)
  })

const call = (...given: Parameters<typeof asking>) => outcomeOf(ModelAdapter.request(asking(...given)))
const streamed = (maxTokens?: number) => outcomeOf(Stream.runDrain(ModelAdapter.stream(asking(maxTokens))))

const countOf = (outcomes: ReadonlyArray<string>) =>
  outcomes.reduce<Record<string, number>>((counts, it) => ({ ...counts, [it]: (counts[it] ?? 0) + 1 }), {})

const atOnce = <R>(count: number, one: Effect.Effect<string, never, R>) =>
  Effect.map(Effect.replicateEffect(one, count, { concurrency: "unbounded" }), countOf)

/** How many requests have been sent once five calls that never end have had their chance. */
const startedOf = <R>(sent: ReadonlyArray<unknown>, one: Effect.Effect<string, never, R>) =>
  Effect.zipRight(
    Effect.fork(atOnce(5, one)),
    Effect.delay(
      Effect.sync(() => sent.length),
      10
    )
  )

const under =
  (options: Budget.Options, model: Model) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>) =>
    fastForward(Effect.provide(effect, Layer.provide(Budget.layer(options), model)))

const dime = () =>
  ModelResponse.fromText("ok", { usage: Usage.make({ outputTokens: 1000 }), cost: { ...Cost.sum([]), total: "0.1" } })

const dimeEvents = () =>
  Stream.concat(
    Stream.rechunk(Stream.fromIterable(Array.from({ length: 10 }, () => StreamEvent.textDelta("ok"))), 1),
    Stream.fromEffect(
      Effect.delay(
        Effect.sync(() => StreamEvent.finalResult(dime())),
        10
      )
    )
  )

const ownAdapter: Model = Layer.sync(ModelAdapter.ModelAdapter, () => ({
  modelName: "tiny",
  providerName: "acme",
  profile: { protocol: "openai-chat" as const },
  defaultSettings: {},
  request: () => Effect.delay(Effect.sync(dime), 10),
  stream: dimeEvents
}))

/** A wrapper that is written member by member, and lets one call through at a time. */
const oneAtATime = () =>
  Layer.effect(
    ModelAdapter.ModelAdapter,
    Effect.zipWith(ModelAdapter.ModelAdapter, Effect.makeSemaphore(1), (inner, lock) => ({
      modelName: inner.modelName,
      providerName: inner.providerName,
      profile: inner.profile,
      defaultSettings: inner.defaultSettings,
      request: (request: ModelRequest.ModelRequest) => lock.withPermits(1)(inner.request(request)),
      stream: inner.stream
    }))
  )

/** A wrapper that spreads a provider, and then has its own way with plain calls. */
const replacing = (change: (inner: ModelAdapter.Service) => ModelAdapter.Service["request"]): Model =>
  Layer.provide(
    changing((inner) => ({ request: change(inner) })),
    billingProvider(({ body }) => ({ tokens: body.max_completion_tokens === 1 ? 0 : 1000 })).model()
  )

const ownCall = Effect.delay(Effect.sync(dime), 10)

const models: Record<string, () => Model> = {
  "a provider": () => billingProvider().model(),
  "a provider behind a concurrency limit": () =>
    Layer.provide(ConcurrencyLimitedModel.layer(3), billingProvider().model()),
  "a provider behind a wrapper that queues": () => Layer.provide(oneAtATime(), billingProvider().model()),
  "a wrapper that answers by itself": () => replacing(() => () => ownCall),
  "a wrapper that answers with no cost": () =>
    replacing(() => () => Effect.map(ownCall, ({ cost: _, ...response }) => response)),
  "a wrapper that passes only its first call on": () =>
    replacing((inner) => {
      let calls = 0
      return (request) =>
        calls++ === 0 ? Effect.delay(inner.request(request), 1).pipe(Effect.zipLeft(Effect.sleep(5))) : ownCall
    }),
  "a wrapper that asks its model before it answers": () =>
    replacing((inner) => () => Effect.zipRight(inner.request(asking(1)), ownCall)),
  "a wrapper that calls outside the caller's context": () =>
    replacing(
      (inner) => (request) =>
        Effect.mapInputContext(inner.request(request), (_: Context.Context<never>) => Context.empty())
    ),
  "a test double": () => FunctionModel.layerStream(dimeEvents),
  "an adapter of the user's": () => ownAdapter,
  "such an adapter as a fallback": () =>
    FallbackModel.layer([billingProvider(() => status(503)).model({ maxRetries: 0 }), ownAdapter])
}

describe.each(Object.entries(models))("a budget of a dollar on %s", (_, model) => {
  it.effect.each([
    ["calls of that size", call(1000)],
    ["streams that may be larger", streamed(2500)],
    ["calls with no limit", call()]
  ] as const)("lets 10 of 40 %s through, at ten cents each", ([, one]) =>
    Effect.map(under({ usd: 1 }, model())(atOnce(40, one)), (counts) => expect(counts).toEqual({ ok: 10, usd: 30 }))
  )
})

it.effect.each([
  [{ usd: 1 }, { maxTokens: 2500 }, 4],
  [{ usd: 1 }, { maxTokens: 100, extraBody: { max_completion_tokens: 2500, n: 2 } }, 2],
  [{ usd: 1 }, {}, 1],
  [{ usd: 100, tokens: 10_000 }, { maxTokens: 3000 }, 3]
] as const)("under %j, calls with %j run %i at a time", ([limits, settings, most]) =>
  Effect.gen(function* () {
    const { bill, model } = billingProvider(() => ({ tokens: 0 }))
    expect(yield* under(limits, model())(atOnce(12, call(undefined, { settings })))).toEqual({ ok: 12 })
    expect(bill.mostInFlight).toBe(most)
  })
)

it.effect.each([
  // 30,000 bytes may be 10,000 tokens, at $3.75 or $6 a million to write.
  [undefined, 2],
  ["1h", 1]
] as const)("reserves a write to the cache with the lifetime %s", ([ttl, most]) =>
  Effect.gen(function* () {
    const { sent, layer } = scriptedModel(anthropic, {}, silence)
    const messages = [Message.user("x".repeat(30_000), Part.cachePoint({ ttl }))]
    const started = yield* under({ usd: 0.1 }, layer)(startedOf(sent, call(1, { messages })))
    expect(started).toBe(most)
  })
)

it.effect.each([
  ["nothing hidden", {}, 5],
  ["a tool that the provider runs", { extraBody: { tools: [{ type: "web_search_20260318", name: "web_search" }] } }, 2],
  ["one search", { tools: [ProviderTool.webSearch({ maxUses: 1 })] }, 2],
  ["the fees of twenty searches", { tools: [ProviderTool.webSearch({ maxUses: 20 })] }, 1],
  [
    "a document behind a URL",
    { messages: [Message.user(Part.file("https://example.com/a.pdf", "application/pdf"))] },
    2
  ]
] as const)("a call with %s reserves by what it may read", ([, fields, most]) =>
  Effect.gen(function* () {
    // The window costs $0.375 to write.
    const { sent, layer } = scriptedModel(anthropic, { profile: { maxInputTokens: 100_000 } }, silence)
    const started = yield* under({ usd: 1 }, layer)(startedOf(sent, call(1, fields)))
    expect(started).toBe(most)
  })
)

it.effect("a search that has no price goes alone under a dollar limit", () =>
  Effect.gen(function* () {
    const { sent, layer } = scriptedModel(anthropic, {}, silence)
    const model = Layer.provide(layer, Pricing.layer({ "anthropic/claude-sonnet-4-6": PRICES }))
    expect(yield* under({ usd: 1 }, model)(startedOf(sent, call(1, { tools: [ProviderTool.webSearch()] })))).toBe(1)
  })
)

it.effect.each([
  ["the standard tier", {}, undefined, 4],
  ["a tier that it asks for", { serviceTier: "priority" }, "priority", 2],
  ["a tier that the last reply had unasked", {}, "priority", 2]
] as const)("a call reserves at %s", ([, settings, service_tier, most]) =>
  Effect.gen(function* () {
    const first = json({ ...chat.body(), model: "gpt-5", service_tier })
    const { sent, layer } = scriptedModel(chat, { model: "gpt-5" }, first, silence)
    // Twenty cents at the standard tier.
    const one = call(undefined, { settings: { ...settings, maxTokens: 20_000 } })
    const started = yield* under({ usd: 0.9 }, layer)(Effect.zipRight(one, startedOf(sent, one)))
    expect(started).toBe(1 + most)
  })
)

it.effect("stops streams that are each left before their usage", () =>
  Effect.gen(function* () {
    const { bill, model } = billingProvider()
    const left = outcomeOf(Stream.runDrain(Stream.takeUntil(ModelAdapter.stream("Hi"), countingTo(10))))
    expect(yield* under({ usd: 0.25 }, model())(atOnce(50, left))).toEqual({ ok: 3, usd: 47 })
    expect(bill.tokens).toBe(3000)

    function countingTo(pieces: number) {
      let seen = 0
      return ({ type }: StreamEvent.StreamEvent) => type === "partDelta" && ++seen % pieces === 0
    }
  })
)

it.effect("stops plain calls that are each given up before their reply", () =>
  Effect.gen(function* () {
    const { sent, model } = billingProvider(() => (sent.length === 1 ? {} : silence))
    const givenUp = Effect.replicateEffect(Effect.timeoutOption(call(), 1), 20)
    yield* under({ usd: 0.35 }, model())(Effect.zipRight(call(), givenUp))
    expect(sent).toHaveLength(4)
  })
)

it.effect("holds a server that reports no usage to a limit in tokens", () =>
  Effect.gen(function* () {
    const { model } = billingProvider(() => ({ tokens: 400, reportsUsage: false }))
    expect(yield* under({ tokens: 1000 }, model())(atOnce(20, call()))).toEqual({ ok: 3, tokens: 17 })
  })
)

describe("the wait for room", () => {
  it.effect.each(Object.entries(models))("ends for a call that is made while reading a stream of %s", ([, model]) =>
    Effect.gen(function* () {
      const nested = Stream.mapEffect(Stream.take(ModelAdapter.stream("Hi"), 2), () => call())
      expect([...(yield* under({ usd: 1 }, model())(Stream.runCollect(nested)))]).toEqual(["ok", "ok"])
    })
  )

  it.effect.each([
    [undefined, 60_000],
    ["5 seconds", 5000]
  ] as const)("with maxWait %s ends as busy after %i ms behind a call that hangs", ([maxWait, millis]) =>
    Effect.gen(function* () {
      const { sent, model } = billingProvider(() => silence)
      const second = Effect.zipRight(Effect.zipRight(Effect.fork(call()), Effect.sleep(1)), call())
      const ended = yield* under({ usd: 1, maxWait }, model())(Effect.zip(second, Clock.currentTimeMillis))
      expect([...ended, sent.length]).toEqual(["busy", millis + 1, 1])
    })
  )

  it.effect("goes on for as long as the queue moves, and starves nobody", () =>
    Effect.gen(function* () {
      const { model } = billingProvider(() => ({ tokens: 10, millis: 400 }))
      const workers = Effect.replicateEffect(Effect.replicateEffect(call(), 4), 5, { concurrency: "unbounded" })
      expect(countOf((yield* under({ usd: 1, maxWait: 600 }, model())(workers)).flat())).toEqual({ ok: 20 })
    })
  )

  it.effect("does not keep a call that fits behind one that does not", () =>
    Effect.gen(function* () {
      const { model } = billingProvider(({ body }) => (body.max_completion_tokens === 5000 ? silence : {}))
      const small = Effect.gen(function* () {
        for (const maxTokens of [5000, 9000]) yield* Effect.zipRight(Effect.fork(call(maxTokens)), Effect.sleep(1))
        return [yield* call(1000), yield* Clock.currentTimeMillis]
      })
      expect(yield* under({ usd: 1 }, model())(small)).toEqual(["ok", 12])
    })
  )

  it.effect("ends for a large call that small ones keep overtaking", () =>
    Effect.gen(function* () {
      const { model } = billingProvider(({ body }) => ({ tokens: 0, millis: body.max_completion_tokens / 100 }))
      const sizes = [4000, 3000, 9000, ...Array<number>(20).fill(4000)]
      const calls = Effect.forEach(sizes, (size) => call(size), { concurrency: "unbounded" })
      expect(countOf(yield* under({ tokens: 10_000, maxWait: 150 }, model())(calls))).toEqual({ ok: 23 })
    })
  )

  it.effect("can be interrupted, and leaves nothing reserved", () =>
    Effect.gen(function* () {
      const { sent, model } = billingProvider(() => (sent.length === 1 ? silence : {}))
      const program = Effect.gen(function* () {
        const calls = yield* Effect.fork(atOnce(5, call()))
        yield* Effect.zipRight(Effect.sleep(1), Fiber.interrupt(calls))
        return yield* call()
      })
      expect(yield* under({ usd: 1, maxWait: 1 }, model())(program)).toBe("ok")
    })
  )
})

describe("a model with no price", () => {
  const unpriced = (...script: Parameters<typeof scriptedModel> extends [unknown, unknown?, ...infer S] ? S : never) =>
    scriptedModel(chat, { vendor: "llama.cpp", model: "tiny" }, ...script)

  it.effect("gets one of many calls at once, and the error names it", () =>
    Effect.gen(function* () {
      const program = Effect.zip(atOnce(20, call()), Effect.flip(ModelAdapter.request("Hi")))
      const [outcomes, error] = yield* under({ usd: 1 }, unpriced().layer)(program)
      expect(outcomes).toEqual({ ok: 1, unpriced: 19 })
      expect(error.message).toContain("llama.cpp/tiny")
    })
  )

  it.effect("is not free to those who leave its streams", () =>
    Effect.gen(function* () {
      const left = outcomeOf(Stream.runHead(Stream.filter(ModelAdapter.stream("Hi"), (it) => it.type === "partDelta")))
      const { layer } = unpriced(stalls([chat.delta("Some text")]))
      expect(yield* under({ usd: 1 }, layer)(Effect.all([left, left]))).toEqual(["ok", "unpriced"])
    })
  )

  it.effect("stops a stored budget until it is given a price", () =>
    Effect.gen(function* () {
      const once = under({ usd: 1, account: "acme" }, unpriced().layer)(call())
      const priced = Effect.provide(once, Pricing.layer({ "llama.cpp/tiny": PRICES }))
      expect(yield* Effect.all([once, once, priced])).toEqual(["ok", "unpriced", "ok"])
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.effect("reserves by its last bill, if it states one", () =>
    Effect.gen(function* () {
      const billed = json({
        ...chat.body(),
        model: "new",
        usage: { prompt_tokens: 10, completion_tokens: 5, cost: 0.01 }
      })
      const { sent, layer } = scriptedModel(chat, { vendor: "openrouter", model: "acme/new" }, billed, silence)
      // Thirty times as much output may cost thirty cents.
      const started = yield* under({ usd: 1 }, layer)(Effect.zipRight(call(150), startedOf(sent, call(150))))
      expect(started).toBe(1 + 3)
    })
  )

  it.effect("is charged its last bill for a call that is given up, and goes on", () =>
    Effect.gen(function* () {
      const billed = json({
        ...chat.body(),
        model: "new",
        usage: { prompt_tokens: 10, completion_tokens: 5, cost: 0.01 }
      })
      const { layer } = scriptedModel(chat, { vendor: "openrouter", model: "acme/new" }, billed, silence, billed)
      yield* under({ usd: 1 }, layer)(Effect.all([call(), Effect.timeoutOption(call(), 1), ModelAdapter.request("Hi")]))
      expect((yield* Ledger.summary).total.cost).toMatchObject({ total: "0.03", estimatedRequests: 1 })
    }).pipe(Effect.provide(Ledger.layerMemory()))
  )

  it.effect("runs calls side by side once its replies have named a model that has one", () =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedModel(chat, { model: "my-deployment" }, json(chat.body()), silence)
      const started = yield* under({ usd: 1 }, layer)(Effect.zipRight(call(100), startedOf(sent, call(100))))
      expect(started).toBe(6)
    })
  )
})

describe("a budget with accounts", () => {
  const account = ({ metadata }: ModelRequest.ModelRequest) => metadata?.customer as string | undefined
  const from = (customer: unknown) => call(1000, { metadata: { customer } as never })
  const served = under({ usd: 0.2, per: "day", account }, billingProvider().model())

  it.effect("gives each its own, keeps them in the store, and starts again each period", () =>
    Effect.gen(function* () {
      const all = Effect.all([atOnce(5, from("ann")), atOnce(1, from("bo"))], { concurrency: 2 })
      expect(yield* served(all)).toEqual([{ ok: 2, usd: 3 }, { ok: 1 }])
      expect(yield* served(all)).toEqual([{ usd: 5 }, { ok: 1 }])
      yield* TestClock.adjust("1 day")
      expect(yield* served(from("ann"))).toBe("ok")
      expect(yield* SpendStore.totals({ by: ["account", "model"], until: "1970-01-02" })).toMatchObject([
        { account: "budget:ann", model: "openai/tiny", requests: 2, cost: "0.2" },
        { account: "budget:bo", model: "openai/tiny", requests: 2, cost: "0.2" }
      ])
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.effect("lets calls without a name share one, which outlasts the layer", () =>
    Effect.gen(function* () {
      expect(yield* served(atOnce(5, call(1000)))).toEqual({ ok: 2, usd: 3 })
      expect(yield* served(call(1000))).toBe("usd")
      expect(yield* SpendStore.totals({ by: ["account"] })).toMatchObject([
        { account: "budget:(default)", cost: "0.2" }
      ])
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.effect("keeps a budget with a period and no account under the name of its model, whatever its limit", () =>
    Effect.gen(function* () {
      const restarted = (usd: number) => under({ usd, per: "month" }, billingProvider().model())(atOnce(5, call(1000)))
      expect([yield* restarted(0.2), yield* restarted(0.2)]).toEqual([{ ok: 2, usd: 3 }, { usd: 5 }])
      expect(yield* restarted(0.3)).toEqual({ ok: 1, usd: 4 })
      expect(yield* SpendStore.totals({ by: ["account"] })).toMatchObject([{ account: "budget:(openai/tiny)" }])

      const another = FunctionModel.layer(() => ModelResponse.fromText("ok"))
      expect(yield* under({ usd: 0.2, per: "month" }, another)(call(1000))).toBe("ok")
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.effect("starts a budget with neither a period nor an account again with each layer", () =>
    Effect.gen(function* () {
      const run = under({ usd: 0.2 }, billingProvider().model())(atOnce(5, call(1000)))
      for (const outcomes of [yield* run, yield* run]) expect(outcomes).toEqual({ ok: 2, usd: 3 })
      const [row, ...rest] = yield* SpendStore.totals({ by: ["account"] })
      expect([row?.account, row?.cost, rest]).toEqual([undefined, "0.4", []])
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.effect("holds a call to two budgets in one store, and counts it once", () =>
    Effect.gen(function* () {
      const inner = Layer.provide(Budget.layer({ usd: 0.3, account: "all" }), billingProvider().model())
      const calls = Effect.all([atOnce(5, from("ann")), atOnce(5, from("bo"))], { concurrency: 2 })
      yield* under({ usd: 0.2, account }, inner)(calls)
      const [total] = yield* SpendStore.totals()
      expect([total?.cost, (yield* Ledger.summary).total.cost?.total]).toEqual(["0.3", "0.3"])
    }).pipe(Effect.provide([SpendStore.layerMemory(), Ledger.layerMemory()]))
  )

  it.effect.each([7, "", "x".repeat(257), "a\0b"])("sends nothing for the name %j", (name) =>
    Effect.map(served(from(name)), (outcome) => expect(outcome).toBe("ExtensionError"))
  )

  it.effect("says why its store failed", () =>
    Effect.gen(function* () {
      const reserve = () => new SpendStore.StoreUnavailable({ message: "The disk is full." })
      const broken = { ...(yield* SpendStore.SpendStore), reserve }
      const asked = Effect.flip(ModelAdapter.request(asking(1, { metadata: { customer: "ann" } })))
      const error = yield* Effect.provideService(served(asked), SpendStore.SpendStore, broken)
      expect(error.message).toBe("The spend store failed. The disk is full.")
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )
})
