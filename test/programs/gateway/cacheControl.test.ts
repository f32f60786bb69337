import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Stream } from "effect"
import { anthropic, chat, json, status } from "../../support/provider.js"
import { configOf, FIVE, marked, row, serve, until, user, weather } from "./kit.js"

const caching = { promptCache: true }
const EPHEMERAL = { type: "ephemeral" }
const system = (content: unknown) => ({ role: "system", content })
const plain = (text: string) => ({ type: "text", text })

const conversation = (mark: (text: string) => object) => [
  system([mark("Rules")]),
  { ...user([mark("Manual"), plain("Question")]), name: "ada" },
  {
    role: "assistant",
    content: [mark("Looking")],
    tool_calls: [{ id: "call_1", type: "function", function: { name: "weather", arguments: "{}" } }]
  },
  { role: "tool", tool_call_id: "call_1", content: [mark("Snow")] }
]

describe("a control", () => {
  it.scoped("reaches Anthropic on its block, in every role, and each system message is kept", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("claude", caching)]))
      yield* ask({ messages: [system("First"), ...conversation(marked)], tools: [weather] })
      const { system: blocks, messages } = sent[0]!.body
      expect(blocks).toEqual([plain("First"), { ...plain("Rules"), cache_control: expect.objectContaining(EPHEMERAL) }])
      expect(
        messages.map(({ content }: { content: Array<object> }) => content.map((it) => "cache_control" in it))
      ).toEqual([[true, false], [true, false], [true]])
    })
  )

  it.scoped("reaches an OpenRouter-style endpoint as it was written", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("chat", caching)]))
      const messages = conversation((text) => marked(text, { ttl: "1h" }))
      yield* ask({ messages })
      expect(sent[0]!.body.messages).toEqual(messages)
    })
  )

  it.scoped.each(["chat", "responses"] as const)(
    "becomes a breakpoint with no lifetime for GPT-5.6 over %s",
    (provider) =>
      Effect.gen(function* () {
        const model = "openai/gpt-5.6-terra"
        const { ask, sent } = yield* serve(configOf([row(provider, { model, ...caching })]))
        const reply = yield* ask({ model, messages: [user([marked("Manual", { ttl: "1h" }), plain("Question")])] })
        const [{ content }] = sent[0]!.body.messages ?? sent[0]!.body.input
        expect([reply.status, content[0].prompt_cache_breakpoint]).toEqual([200, { mode: "explicit" }])
        expect(sent[0]!.raw).not.toMatch(/cache_control|ttl/)
      })
  )

  it.scoped("may sit on an image, a tool, a message or the request", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("claude", caching)]))
      const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" }, cache_control: EPHEMERAL }
      const tools = [{ ...weather, cache_control: EPHEMERAL }]
      const messages = [{ ...system("Rules"), cache_control: EPHEMERAL }, user([image, plain("What?")])]
      yield* ask({ messages, tools, cache_control: EPHEMERAL })
      const { body } = sent[0]!
      for (const holder of [body, body.tools[0], body.system[0], body.messages[0].content[0]])
        expect(holder.cache_control).toMatchObject(EPHEMERAL)
    })
  )

  it.scoped.each(FIVE.flatMap((provider) => [false, undefined].map((promptCache) => ({ provider, promptCache }))))(
    "is removed, and nothing else changes, for $provider with promptCache $promptCache",
    ({ provider, promptCache }) =>
      Effect.gen(function* () {
        const { ask, sent } = yield* serve(configOf([row(provider, { promptCache })]))
        const tools = [{ ...weather, cache_control: EPHEMERAL }]
        yield* ask({ messages: conversation(marked), tools, cache_control: EPHEMERAL })
        yield* ask({ messages: conversation(plain), tools: [weather] })
        expect(sent[0]!.raw).toBe(sent[1]!.raw)
      })
  )

  it.scoped.each([false, true])("is decided anew for each attempt of a fallback (stream: %s)", (stream) =>
    Effect.gen(function* () {
      const offerings = [row("claude", caching), row("chat", { promptCache: false })]
      for (const order of [
        ["claude", "chat"],
        ["chat", "claude"]
      ]) {
        const { ask, sent } = yield* serve(configOf(offerings), { [order[0]!]: status(503) })
        const reply = yield* ask({ stream, provider: { order }, messages: [user([marked("Manual")])] })
        expect([reply.status, reply.content]).toEqual([200, "ok"])
        expect(sent.map(({ raw }) => raw.includes("cache_control"))).toEqual(order.map((name) => name === "claude"))
      }
    })
  )

  it.scoped("of the wrong form is a 400 that names its place, and no provider is called", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("chat")]))
      const withControl = (cache_control: unknown) => [user("Hi"), user([plain("a"), { ...plain("b"), cache_control }])]
      for (const control of [
        { type: "Ephemeral" },
        { type: "" },
        {},
        { type: "persistent" },
        { ...EPHEMERAL, ttl: "2h" }
      ]) {
        const { status, json } = yield* ask({ stream: true, messages: withControl(control) })
        const param = `messages[1].content[1].cache_control.${"ttl" in control ? "ttl" : "type"}`
        expect([status, json.error.metadata]).toEqual([400, { error_type: "invalid_request_error", param }])
      }
      expect(sent).toEqual([])
      expect((yield* ask({ messages: withControl(null) })).status).toBe(200)
    })
  )

  it.scoped("beyond four is trimmed with a diagnostic, and a layout that Anthropic refuses is a 400", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("claude", caching)]))
      const trimmed = yield* ask({ messages: [user([..."abcde"].map((text) => marked(text)))] })
      expect(sent[0]!.raw.match(/cache_control/g)).toHaveLength(4)
      expect(trimmed.json.diagnostics).toMatchObject([{ kind: "cachePointDropped" }])
      const refused = yield* ask({ messages: [user([marked("a", { ttl: "5m" }), marked("b", { ttl: "1h" })])] })
      expect([refused.status, sent.length]).toEqual([400, 1])
    })
  )
})

const counting = (write: number, read: number, more: object = {}) => ({
  ...anthropic.body(),
  usage: {
    input_tokens: 10,
    output_tokens: 5,
    cache_creation_input_tokens: write,
    cache_read_input_tokens: read,
    ...more
  }
})
const priced = (cache: object) => ({ ...caching, prices: { input: 3, output: 15, ...cache } })
const costsIn = ({ headers }: { headers: Record<string, string> }) =>
  ["write", "read", "total"].map((name) => headers[`x-cache-${name}-cost`])
const NONE = [undefined, undefined, undefined]
const BOTH = { cacheWrite: 3.75, cacheRead: 0.3 }
const withControl = { messages: [user([marked("Manual")])] }

describe("the cost headers", () => {
  it.scoped.each([
    { cache: BOTH, reply: counting(2000, 8000), costs: ["0.007500", "0.002400", "0.009900"] },
    { cache: BOTH, reply: counting(0, 8000), costs: ["0.000000", "0.002400", "0.002400"] },
    { cache: { cacheRead: 0.3 }, reply: counting(0, 8000), costs: [undefined, "0.002400", "0.002400"] },
    { cache: { cacheRead: 0.3 }, reply: counting(2000, 8000), costs: [undefined, "0.002400", undefined] },
    { cache: {}, reply: counting(0, 0), costs: NONE },
    { cache: { cacheWrite: 0, cacheRead: 0 }, reply: counting(5, 5), costs: ["0.000000", "0.000000", "0.000000"] },
    { cache: BOTH, reply: counting(1, 1), costs: ["0.000004", "0.000001", "0.000005"] },
    { cache: BOTH, reply: anthropic.body(), costs: NONE },
    {
      cache: { ...BOTH, cacheWrite1h: 6 },
      reply: counting(3000, 0, {
        cache_creation: { ephemeral_5m_input_tokens: 2000, ephemeral_1h_input_tokens: 1000 }
      }),
      costs: ["0.013500", "0.000000", "0.013500"]
    }
  ])("are $costs at $cache", ({ cache, reply, costs }) =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([row("claude", priced(cache))]), { claude: json(reply) })
      expect(costsIn(yield* ask(withControl))).toEqual(costs)
    })
  )

  it.scoped("take the tier of the whole input, and usage.cost has all of the bill", () =>
    Effect.gen(function* () {
      const prices = [
        { maxInputTokens: 1000, input: 1, output: 1, cacheRead: 1 },
        { input: 2, output: 2, cacheRead: 0.5 }
      ]
      const { ask } = yield* serve(configOf([row("claude", { ...caching, prices })]), {
        claude: json(counting(0, 8000))
      })
      const reply = yield* ask(withControl)
      expect([costsIn(reply)[1], reply.json.usage.cost]).toEqual(["0.004000", 0.00403])
    })
  )

  it.scoped("are absent with no control, on a stream, and when the route that answered does not cache", () =>
    Effect.gen(function* () {
      const usage = { prompt_tokens: 100, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 50 } }
      const offerings = [row("claude", priced(BOTH)), row("chat", { ...priced(BOTH), promptCache: false })]
      const { ask } = yield* serve(configOf(offerings), {
        claude: json(counting(1, 1)),
        chat: json({ ...chat.body(), usage })
      })
      const only = (name: string) => ({ provider: { only: [name] } })
      for (const fields of [
        only("claude"),
        { ...withControl, ...only("claude"), stream: true },
        { ...withControl, ...only("chat") }
      ]) {
        const reply = yield* ask(fields)
        expect([reply.status, costsIn(reply)]).toEqual([200, NONE])
      }
    })
  )
})

it.scoped("a catalog swap in mid-request changes nothing for that request, and all for the next", () =>
  Effect.gen(function* () {
    let config = configOf([row("chat"), row("claude", priced(BOTH))])
    const released = yield* Deferred.make<void>()
    const { ask, get, sent, reload } = yield* serve(
      Effect.sync(() => config),
      {
        chat: { status: 503, headers: {}, body: Stream.as(Deferred.await(released), "") },
        claude: json(counting(2000, 8000))
      }
    )
    const request = { ...withControl, provider: { order: ["chat", "claude"] } }
    const before = (yield* get("/api/v1/catalog")).json.data.generation
    const running = yield* Effect.fork(ask(request))
    yield* until(() => sent.length === 1)
    config = configOf([row("chat"), row("claude", { promptCache: false, prices: { input: 30, output: 150 } })])
    expect(yield* reload).not.toBe(before)
    yield* Deferred.succeed(released, undefined)

    expect(costsIn(yield* Fiber.join(running))).toEqual(["0.007500", "0.002400", "0.009900"])
    expect(costsIn(yield* ask(request))).toEqual(NONE)
    expect(sent.map(({ raw }) => raw.includes("cache_control"))).toEqual([false, true, false, false])
  })
)
