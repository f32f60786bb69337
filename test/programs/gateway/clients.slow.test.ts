// The simulator stands behind the gateway, and refuses a history whose signed reasoning has been lost or changed.
import { describe, expect, it } from "@effect/vitest"
import { OpenRouter } from "@openrouter/sdk"
import * as OpenRouterErrors from "@openrouter/sdk/models/errors"
import { Effect, Layer, Schema, Stream } from "effect"
import OpenAI from "openai"
import {
  Agent,
  AuditRecorder,
  Message,
  ModelAdapter,
  OpenAiChat,
  OutputPolicy,
  Part,
  Simulator,
  Tool,
  UndiciHttpClient
} from "../../../src/index.js"
import { anthropic, chat, json, sse, status } from "../../support/provider.js"
import { bearer, companyConfig } from "./company/kit.js"
import { configOf, keyFor, marked, row, serve, serveOver, weather, type Wire } from "./kit.js"

const CLAUDE = "anthropic/claude-haiku-4-5"
const MODELS = [CLAUDE, "openai/gpt-5.6-terra"]
const MANUAL = "Thread the loom. ".repeat(2000)
const apiKey = "key-of-a"

const simulated = Effect.gen(function* () {
  const bodies: Array<Wire> = []
  const recorder = Layer.succeed(AuditRecorder.AuditRecorder, {
    policy: "fullPayloads",
    record: ({ body }) => void bodies.push(body)
  })
  const keys = [keyFor("a"), keyFor("spent", { budget: { usd: 0, per: "day" } })]
  const replies: Simulator.Responder = ({ call }) =>
    call === 1 ? { thinking: "Hm", toolCalls: [{ name: "weather", arguments: { city: "Oslo" } }] } : "Snow"
  const gateway = yield* serveOver(
    { listen: 0, keys, database: "memory" },
    Layer.merge(Simulator.layer({ replies }), recorder)
  )
  return {
    ...gateway,
    sentReasoningBack: () => /"signature":"[^"]|"encrypted_content":"[^"]/.test(JSON.stringify(bodies[1]))
  }
})

const cut = Effect.suspend(() => serve(configOf([row("chat")]), { chat: sse([chat.delta("Half")]) }))
const paused = Effect.suspend(() =>
  serve(configOf([row("claude")]), { claude: json({ ...anthropic.body("Half"), stop_reason: "pause_turn" }) })
)
const hi = [{ role: "user", content: "Hi" } as const]

const withGateway = <G>(gateway: Effect.Effect<G, unknown, Wire>, use: (gateway: G) => Promise<void>) =>
  Effect.flatMap(gateway, (it) => Effect.promise(() => use(it))) as Effect.Effect<void, unknown>

describe.each(["/v1", "/api/v1"])("the openai SDK at %s", (path) => {
  const clientOf = (url: string, key = apiKey) => new OpenAI({ baseURL: url + path, apiKey: key, maxRetries: 0 })

  it.scopedLive.each(MODELS)("runs a streamed tool loop with reasoning on %s", (model) =>
    withGateway(simulated, async ({ url, sentReasoningBack }) => {
      const { completions } = clientOf(url).chat
      const request = { model, tools: [weather], reasoning_effort: "low" as const }
      const { message, finish_reason } = (await completions.stream({ ...request, messages: hi }).finalChatCompletion())
        .choices[0]!
      expect([finish_reason, message.tool_calls]).toMatchObject([
        "tool_calls",
        [{ function: { arguments: '{"city":"Oslo"}' } }]
      ])
      const result = { role: "tool", tool_call_id: message.tool_calls![0]!.id, content: "Cold" } as const
      const second = await completions.create({ ...request, messages: [...hi, message, result] })
      expect([second.choices[0]!.message.content, sentReasoningBack()]).toEqual(["Snow", true])
    })
  )

  it.scopedLive("lists models, and throws its own errors", () =>
    withGateway(simulated, async ({ url }) => {
      const { chat, models } = clientOf(url)
      expect((await models.list()).data.map(({ id }) => id)).toEqual(expect.arrayContaining(MODELS))
      await expect(clientOf(url, "wrong").models.list()).rejects.toThrow(OpenAI.AuthenticationError)
      await expect(chat.completions.create({ model: "none", messages: hi })).rejects.toThrow(OpenAI.NotFoundError)
      await expect(chat.completions.create({ model: CLAUDE, messages: [], stream: true })).rejects.toThrow(
        /^400 messages must be/
      )
    })
  )

  it.scopedLive("refuses to parse a reply that was paused", () =>
    withGateway(paused, async ({ url }) => {
      const parsed = clientOf(url).chat.completions.parse({ model: "acme/tiny", messages: hi })
      await expect(parsed).rejects.toThrow(/length limit/)
    })
  )

  it.scopedLive("throws on a stream that is cut", () =>
    withGateway(cut, async ({ url }) => {
      const stream = clientOf(url).chat.completions.stream({ model: "acme/tiny", messages: hi })
      await expect(stream.finalChatCompletion()).rejects.toThrow(/broke off its reply/)
    })
  )
})

it.scopedLive.each([1, 2])(
  "a prompt that draws a 500 through all the openai SDK's retries costs other keys nothing (routes: %i)",
  (routes) => {
    const offerings = [row("chat"), row("other")].slice(0, routes)
    const poisoned = ({ raw }: { raw: string }) => (raw.includes("Poison") ? status(500) : undefined)
    const gateway = serve(configOf(offerings, { keys: [keyFor("a"), keyFor("b")] }), {
      chat: poisoned,
      other: poisoned
    })
    return withGateway(gateway, async ({ url, called }) => {
      const ask = (id: string, content: string, options: object = { maxRetries: 0 }) =>
        new OpenAI({ baseURL: `${url}/api/v1`, apiKey: `key-of-${id}`, ...options }).chat.completions.create({
          model: "chat/tiny",
          messages: [{ role: "user", content }],
          ...{ models: ["acme/tiny"] }
        })
      await expect(ask("a", "Poison", {})).rejects.toMatchObject({ status: 503 })
      expect(called()).toHaveLength(3 * routes)
      expect([await ask("b", "Hi"), await ask("a", "Hi")]).toMatchObject([{ provider: "chat" }, { provider: "chat" }])
    })
  }
)

describe("OpenRouter's SDK", () => {
  const clientOf = (url: string, key = apiKey) =>
    new OpenRouter({ serverURL: `${url}/api/v1`, apiKey: key, retryConfig: { strategy: "none" } })
  it.scoped("manages keys, and reads a key's own limit", () =>
    Effect.flatMap(serve(companyConfig({ teams: { search: null } })), ({ url, ask }) =>
      Effect.promise(async () => {
        const { apiKeys } = clientOf(url, "key-of-root")
        const expiresAt = new Date("2030-01-01")
        const settings = { name: "Night job", limit: 5, limitReset: "daily", workspaceId: "search", expiresAt } as const
        const { key, data } = await apiKeys.create({ requestBody: settings })
        const { hash } = data
        expect(data).toMatchObject({ ...settings, disabled: false, usage: 0 })
        await Effect.runPromise(ask({}, bearer(key)))
        const own = await clientOf(url, key).apiKeys.getCurrentKeyMetadata()
        expect(own.data).toMatchObject({ limit: 5, limitRemaining: 4, usageDaily: 1, isManagementKey: false })
        await apiKeys.update({ hash, requestBody: { limit: null, disabled: true } })
        expect((await apiKeys.get({ hash })).data).toMatchObject({ limit: null, disabled: true, usage: 1 })
        expect((await apiKeys.list({ includeDisabled: true })).data.map(({ name }) => name)).toEqual([
          "Night job",
          "root"
        ])
        expect(await apiKeys.delete({ hash })).toEqual({ deleted: true })
        await expect(apiKeys.get({ hash })).rejects.toThrow(OpenRouterErrors.NotFoundResponseError)
      })
    )
  )

  const send = (url: string, chatRequest: Wire, key?: string): Promise<Wire> =>
    clientOf(url, key).chat.send({ chatRequest })
  const chunksOf = async (stream: Promise<AsyncIterable<Wire>>) => {
    const chunks = []
    for await (const chunk of await stream) chunks.push(chunk)
    return chunks
  }

  it.scopedLive.each(MODELS)("runs a tool loop with reasoning and a cache point on %s", (model) =>
    withGateway(simulated, async ({ url, sentReasoningBack }) => {
      const { cache_control: cacheControl, ...text } = marked(MANUAL)
      const messages = [{ role: "user", content: [{ ...text, cacheControl }] }]
      const request = { model, tools: [weather], reasoning: { effort: "low" } }
      const { message } = (await send(url, { ...request, messages })).choices[0]
      const result = { role: "tool", toolCallId: message.toolCalls[0].id, content: "Cold" }
      const chunks = await chunksOf(send(url, { ...request, stream: true, messages: [...messages, message, result] }))
      expect([chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join(""), sentReasoningBack()]).toEqual([
        "Snow",
        true
      ])
      const { cost, promptTokensDetails } = chunks.at(-1).usage
      expect([cost > 0, promptTokensDetails.cachedTokens > 4000]).toEqual([true, true])
    })
  )

  it.scopedLive("reads the listings, and throws its own errors", () =>
    withGateway(simulated, async ({ url }) => {
      const { models, endpoints, providers } = clientOf(url)
      const name = { author: "anthropic", slug: "claude-haiku-4-5" }
      expect((await models.list()).result.data.map(({ id }) => id)).toEqual(expect.arrayContaining(MODELS))
      expect((await models.get(name)).data.pricing).toMatchObject({ prompt: "0.000001", inputCacheRead: "0.0000001" })
      expect((await endpoints.list(name)).data.endpoints[0]).toMatchObject({ providerName: "anthropic" })
      expect((await providers.list()).data).toHaveLength(2)
      const request = { model: CLAUDE, messages: hi }
      await expect(send(url, request, "wrong")).rejects.toThrow(OpenRouterErrors.UnauthorizedResponseError)
      await expect(send(url, request, "key-of-spent")).rejects.toThrow(OpenRouterErrors.PaymentRequiredResponseError)
      await expect(send(url, { ...request, temperature: 3 })).rejects.toThrow(OpenRouterErrors.BadRequestResponseError)
    })
  )

  it.scopedLive("sees that a paused reply is unfinished", () =>
    withGateway(paused, async ({ url }) => {
      expect((await send(url, { model: "acme/tiny", messages: hi })).choices).toMatchObject([
        { finishReason: "length" }
      ])
    })
  )

  it.scopedLive("sees the error of a stream that is cut", () =>
    withGateway(cut, async ({ url }) => {
      const chunks = await chunksOf(send(url, { model: "acme/tiny", messages: hi, stream: true }))
      expect(chunks.at(-1)).toMatchObject({ error: { code: 502 }, choices: [{ finishReason: "error" }] })
    })
  )
})

describe("OpenAiChat.layer", () => {
  const through = (url: string, model: string) =>
    Effect.provide(
      Layer.provide(
        OpenAiChat.layer({ vendor: "openrouter", baseUrl: `${url}/api/v1`, apiKey, model }),
        UndiciHttpClient.layer
      )
    )

  it.scopedLive.each(MODELS)("runs a streamed agent with reasoning on %s", (model) =>
    Effect.gen(function* () {
      const { url, sentReasoningBack } = yield* simulated
      const tool = Tool.make({
        name: "weather",
        parameters: Schema.Struct({ city: Schema.String }),
        run: () => Effect.succeed("Cold")
      })
      const agent = Agent.make({ tools: [tool], settings: { thinking: { effort: "low" } } })
      const last = yield* Stream.runLast(Agent.stream(agent, "Hi")).pipe(Effect.flatten, through(url, model))
      expect([last, sentReasoningBack()]).toMatchObject([{ result: { output: "Snow" } }, true])
    })
  )

  it.scopedLive.each(MODELS)("reads the cache, gets typed output and is told the bill on %s", (model) =>
    Effect.gen(function* () {
      const { url } = yield* serveOver({ listen: 0 }, Simulator.layer())
      const ask = (question: string) =>
        ModelAdapter.request({ messages: [Message.user(MANUAL, Part.cachePoint(), question)] })
      const { usage, cost } = yield* Effect.zipRight(ask("One?"), ask("Two?")).pipe(through(url, model))
      expect([usage.cacheReadTokens > 4000, Number(cost?.reported) > 0]).toEqual([true, true])
      const agent = Agent.make({ output: OutputPolicy.typed(Schema.Struct({ cold: Schema.Boolean })) })
      expect((yield* Agent.run(agent, "Hi").pipe(through(url, model))).output).toEqual({ cold: expect.any(Boolean) })
    })
  )

  it.scopedLive("fails on a stream that is cut", () =>
    Effect.gen(function* () {
      const error = yield* Stream.runDrain(ModelAdapter.stream("Hi")).pipe(
        through((yield* cut).url, "acme/tiny"),
        Effect.flip
      )
      expect(error).toMatchObject({ _tag: "ApiError", message: expect.stringContaining("broke off its reply") })
    })
  )
})
