import * as HttpClient from "@effect/platform/HttpClient"
import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { Catalog, ModelAdapter, Pricing, Provider, RequestGuard } from "../../../src/index.js"
import { markOffline } from "../../../src/services/internal/httpClientMarks.js"
import { caughtLogs } from "../../support/observed.js"
import { checkedResponse, hurried, replyTo, streamed } from "../../support/outcomes.js"
import {
  answers,
  anthropic,
  chat,
  json,
  KEY,
  protocols,
  responses,
  scriptedClient,
  scriptedModel,
  status,
  type Step
} from "../../support/provider.js"

const provided = (id: string, step: Step, options?: Provider.Options) => {
  const http = scriptedClient(step)
  return { sent: http.sent, layer: Layer.provide(Provider.layer(id, { apiKey: KEY, ...options }), http.layer) }
}

const ask = ModelAdapter.request("Hi")
const baseUrl = "http://127.0.0.1:9"

type Model = ReturnType<typeof provided>["layer"]

/** The two places where an optional service may be provided. */
const placed: Array<{
  place: string
  wire: <S>(model: Model, service: Layer.Layer<S, Layer.Layer.Error<Model>>) => Model
}> = [
  { place: "around the program", wire: (model, service) => Layer.provideMerge(model, service) },
  { place: "to the layer", wire: (model, service) => Layer.provide(model, service) }
]

describe("Provider.layer", () => {
  it.effect.each([
    { id: "anthropic/claude-sonnet-5-6", protocol: anthropic, url: "https://api.anthropic.com/v1/messages" },
    { id: "openai/gpt-5.6-terra", protocol: responses, url: "https://api.openai.com/v1/responses" },
    { id: "xai/grok-4.5", protocol: responses, url: "https://api.x.ai/v1/responses" },
    { id: "openrouter/openai/gpt-5.6-terra", protocol: chat, url: "https://openrouter.ai/api/v1/chat/completions" }
  ])("takes protocol, URL, profile and price from the catalog: $id", ({ id, protocol, url }) => {
    const { layer, sent } = provided(id, answers(protocol))
    return Effect.gen(function* () {
      const { providerName, modelName, profile } = yield* ModelAdapter.ModelAdapter
      const response = yield* ask
      expect(`${providerName}/${modelName}`).toBe(id)
      expect(sent).toMatchObject([{ url, body: { model: modelName } }])
      expect(profile).toMatchObject({ protocol: protocol.name, contextWindow: expect.any(Number) })
      expect(response.providerName).toBe(providerName)
      expect(Number(response.cost?.total)).toBeGreaterThan(0)
    }).pipe(Effect.provide(layer))
  })

  it.effect("takes an option of one protocol, and ignores that of another if it is undefined", () =>
    Effect.gen(function* () {
      const options = { authHeader: "authorization-bearer", region: undefined } as const
      const { layer, sent } = provided("anthropic/claude-sonnet-5-6", answers(anthropic), options)
      yield* Effect.provide(ask, layer)
      expect(sent[0]!.headers.authorization).toBe(`Bearer ${KEY}`)
    })
  )

  it.effect.each([
    [{ protocol: "bedrock", region: "us-east-1" }, /does not speak bedrock/],
    [{ baseUrl: `${baseUrl}/v1/chat/completions/` }, /^baseUrl ends in \/chat\/completions, /],
    [{ baseUrl: `${baseUrl}/v1/responses` }, /^baseUrl ends in \/responses, /]
  ] as const)("sends no key to an address that cannot be meant: %j", ([options, message]) =>
    Effect.gen(function* () {
      const { layer, sent } = provided("openai/gpt-5.6-terra", answers(chat), options)
      expect((yield* Effect.flip(Effect.provide(ask, layer))).message).toMatch(message)
      expect(sent).toEqual([])
    })
  )

  it.effect("speaks the protocol that it is told to, to a vendor that it knows or not", () =>
    Effect.gen(function* () {
      for (const id of ["openai/gpt-5.6-terra", "acme/tiny"]) {
        const { layer, sent } = provided(id, answers(chat), { protocol: "openai-chat", baseUrl })
        yield* Effect.provide(ask, layer)
        expect(sent[0]?.url).toBe(`${baseUrl}/v1/chat/completions`)
      }
    })
  )

  it.effect("calls a model that the catalog lacks, with a cautious profile and no cost", () => {
    const model = "claude-sonnet-5-6-turbo"
    return Effect.gen(function* () {
      const { profile } = yield* ModelAdapter.ModelAdapter
      const response = yield* ask
      expect(profile.contextWindow).toBeUndefined()
      expect(profile.supportsJsonSchemaOutput).not.toBe(true)
      expect(response.usage.totalTokens).toBe(15)
      expect(response).not.toHaveProperty("cost")
    }).pipe(Effect.provide(provided(`anthropic/${model}`, json({ ...anthropic.body(), model })).layer))
  })

  it.effect("lays a given profile over the catalog's", () => {
    const { layer } = provided("anthropic/claude-sonnet-5-6", status(500), { profile: { contextWindow: 99 } })
    return Effect.map(Effect.provide(ModelAdapter.ModelAdapter, layer), ({ profile }) =>
      expect(profile).toMatchObject({ contextWindow: 99, maxOutputTokens: 128_000 })
    )
  })

  it.effect.each(placed)("routes and prices by a Catalog provided $place", ({ wire }) =>
    Effect.gen(function* () {
      const catalog = Catalog.extend([
        {
          model: "acme/tiny",
          provider: "acme",
          providerModel: "tiny",
          protocol: "openai-chat",
          prices: { input: 1, output: 2 }
        }
      ])
      const { layer } = provided("acme/tiny", answers(chat), { baseUrl })
      expect((yield* Effect.provide(ask, wire(layer, catalog))).cost?.total).toBe("0.00002")
    })
  )

  it.scoped.each<[string, Provider.Options, RegExp]>([
    ["claude-sonnet-5-6", {}, /not a model id. Write VENDOR\/MODEL/],
    ["anthropic/", {}, /not a model id/],
    ["antropic/claude-sonnet-5-6", {}, /"antropic" is not known.*anthropic/],
    ["acme/tiny", { protocol: "openai-chat" }, /needs a baseUrl/],
    ["openai/gpt-5.6", { protocol: "openai_chat" as never }, /does not speak.*openai-chat/],
    ["groq/llama", { apiKey: undefined }, /GROQ_API_KEY is not set/]
  ])("says what is wrong with %j", ([id, options, message]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(Layer.build(provided(id, status(500), options).layer))
      expect(error).toMatchObject({ _tag: "SetupError", message: expect.stringMatching(message) })
    }).pipe(Effect.withConfigProvider(ConfigProvider.fromMap(new Map())))
  )
})

describe("the cost of a reply", () => {
  const terra = (usage: object) => ({
    ...chat.body(),
    usage: { prompt_tokens: 10_000, completion_tokens: 0, ...usage }
  })

  it.effect("bills cached tokens once, whether the wire counts them inside the input or beside it", () =>
    Effect.gen(function* () {
      const usage = { input_tokens: 1000, cache_read_input_tokens: 9000, output_tokens: 0 }
      const beside = yield* replyTo(anthropic, { ...anthropic.body(), usage })
      const inside = yield* replyTo(chat, terra({ prompt_tokens_details: { cached_tokens: 9000 } }))
      expect(beside.cost).toMatchObject({ input: "0.003", cacheRead: "0.0027", total: "0.0057", saved: "0.0243" })
      expect(inside.cost).toMatchObject({ input: "0.002", cacheRead: "0.0018", total: "0.0038", saved: "0.0162" })
    })
  )

  it.effect.each(protocols)("is unknown, not zero, when no usage came: $name", (protocol) =>
    Effect.gen(function* () {
      for (const usage of [undefined, null, {}]) {
        const response = yield* replyTo(protocol, { ...protocol.body(), usage })
        expect(response).toMatchObject({ usageReported: false, usage: { requests: 1, totalTokens: 0 } })
        expect(response).not.toHaveProperty("cost")
      }
    })
  )

  it.effect("is that of the model which answered, when the one asked for is only a deployment", () =>
    Effect.gen(function* () {
      const response = yield* replyTo(chat, terra({}), { model: "my-deployment" })
      expect(response).toMatchObject({ modelName: "gpt-5.6-terra", cost: { total: "0.02" } })
    })
  )

  it.effect.each([
    { bill: { cost: 1.5e-7 }, reported: "0.00000015" },
    { bill: { cost: 0 }, reported: "0" },
    { bill: { cost_in_usd_ticks: 123_456_789 }, reported: "0.0123456789" },
    { bill: { cost: -1 }, reported: undefined },
    { bill: { cost: { total: 1 } }, reported: undefined }
  ])("has the provider's bill beside the estimate, or in place of none: $bill", ({ bill, reported }) =>
    Effect.gen(function* () {
      const { cost } = yield* replyTo(chat, terra(bill))
      const unlisted = yield* replyTo(chat, terra(bill), { vendor: "acme", baseUrl })
      expect([cost?.total, cost?.reported]).toEqual(["0.02", reported])
      expect([unlisted.cost?.total, unlisted.cost?.other]).toEqual([reported, reported])
    })
  )

  const at = (output: number) => Pricing.layer({ "openai/gpt-5.6-terra": { input: 0, output } })

  it.effect.each(placed)("follows a Pricing provided $place", ({ wire }) =>
    Effect.gen(function* () {
      const { layer } = scriptedModel(chat)
      const { events } = yield* Effect.provide(streamed, wire(layer, at(1)))
      expect(checkedResponse(events).cost?.total).toBe("0.000005")
      expect(yield* Effect.provide(ask, wire(layer, Pricing.off))).not.toHaveProperty("cost")
    })
  )

  it.effect("follows the caller's Pricing before the layer's", () =>
    Effect.gen(function* () {
      const totals = [(yield* Effect.provide(ask, at(2))).cost?.total, (yield* ask).cost?.total]
      expect(totals).toEqual(["0.00001", "0.000005"])
    }).pipe(Effect.provide(Layer.provide(scriptedModel(chat).layer, at(1))))
  )
})

describe.each(protocols)("the request guard on $name", (protocol) => {
  const blocked = { _tag: "RequestBlocked", url: expect.stringMatching(/^http:\/\/127.0.0.1:9\/v1\/[a-z/]+$/) }

  it.effect.each(placed)("stops both kinds of call before an injected client, when provided $place", ({ wire }) => {
    const { layer, sent } = scriptedModel(protocol, { baseUrl: `${baseUrl}?token=abc` })
    return Effect.gen(function* () {
      expect(yield* Effect.flip(ask)).toMatchObject(blocked)
      expect((yield* streamed).error).toMatchObject(blocked)
      expect(sent).toEqual([])
      yield* Effect.provide(ask, RequestGuard.allow)
      expect(sent).toHaveLength(1)
    }).pipe(Effect.provide(wire(layer, RequestGuard.block)))
  })

  it.effect("stops a retry once the process is blocked", () => {
    const { layer, sent } = scriptedModel(protocol, { baseUrl }, status(500))
    const blockSoon = Effect.delay(RequestGuard.blockRealModelRequests, "1 milli")
    return Effect.gen(function* () {
      const [error] = yield* hurried(Effect.all([Effect.flip(ask), blockSoon], { concurrency: 2 }))
      expect(error).toMatchObject(blocked)
      expect(sent).toHaveLength(1)
    }).pipe(Effect.scoped, Effect.provide(layer))
  })

  it.effect("gives the same error, without a retry, from the HTTP boundary", () =>
    Effect.gen(function* () {
      const http = scriptedClient(answers(protocol))
      const guarded = Layer.provide(RequestGuard.httpClient, [http.layer, RequestGuard.block])
      const layer = Layer.provide(protocol.layer({ baseUrl }), guarded)
      expect(yield* Effect.provide(Effect.flip(ask), layer)).toMatchObject(blocked)
      expect(http.sent).toEqual([])
    })
  )

  it.effect("lets an offline client through, with no key", () =>
    Effect.gen(function* () {
      const offline = Layer.succeed(HttpClient.HttpClient, markOffline(scriptedClient(answers(protocol)).client))
      const layer = Layer.provide(protocol.layer({ apiKey: undefined }), [offline, RequestGuard.block])
      expect((yield* Effect.provide(ask, layer)).finishReason).toBe("stop")
    })
  )
})

describe("a reply's cost stays right", () => {
  const costOf = (id: string, body: object, pricing = Pricing.layer({})) =>
    Effect.map(
      Effect.provide(ask, [provided(id, json(body), { protocol: "openai-chat" }).layer, pricing]),
      ({ cost }) => cost
    )

  it.effect.each([
    [{ is_byok: true, cost_details: { upstream_inference_cost: 8 } }, "8.4"],
    [{ is_byok: true }, undefined],
    [{ is_byok: false, cost_details: { upstream_inference_cost: 8 } }, "0.4"]
  ] as const)("at OpenRouter, with or without a provider key of the user's: %j", ([fields, reported]) =>
    Effect.map(
      costOf("openrouter/openai/gpt-5.6-terra", { ...chat.body(), usage: { prompt_tokens: 9, cost: 0.4, ...fields } }),
      (cost) => expect(cost?.reported).toBe(reported)
    )
  )

  it.effect.each([
    ["OpenAI/gpt-4o", "gpt-4o", true],
    ["openai/gpt-4o", "gpt-4o-2024-08-06", true],
    ["openai/gpt-4o", "gpt-4o-2024-05-13", false],
    ["openai/gpt-4o-2024-05-13", "gpt-4o", false]
  ] as const)("under a price of the user's for another date of the model: %j", ([key, model, applies]) =>
    Effect.map(costOf(`openai/${model}`, chat.body(), Pricing.layer({ [key]: { input: 0, output: 0 } })), (cost) =>
      expect(cost!.total === "0").toBe(applies)
    )
  )

  it.effect.each([
    [() => JSON.parse("{"), /It threw/],
    [() => ({ total: "1e-7" }), /cost\.total must be a decimal/]
  ] as const)("or absent, with a warning, if the user's pricing is at fault: %#", ([price, warning]) =>
    Effect.gen(function* () {
      const logs = caughtLogs()
      const faulty = Layer.succeed(Pricing.Pricing, { price: price as never })
      expect(yield* Effect.provide(costOf("openai/gpt-5.6-terra", chat.body(), faulty), logs.layer)).toBeUndefined()
      expect(String(logs.messages)).toMatch(warning)
    })
  )
})
