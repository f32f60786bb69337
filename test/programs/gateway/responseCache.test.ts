import { expect, it } from "@effect/vitest"
import { Effect, Either, TestClock } from "effect"
import { openAiChat } from "../../../src/programs/gateway/inbound/chat/protocol.js"
import { cacheKeyFor } from "../../../src/programs/gateway/pipeline/responseCache.js"
import { measure } from "../../../src/programs/gateway/routing/plan.js"
import { sha256 } from "../../../src/schema/internal/digest.js"
import { anthropic, chat, json, sse, status } from "../../support/provider.js"
import { as, configOf, keyFor, marked, row, type Script, serve, user, type Wire } from "./kit.js"

const priced = row("chat", { prices: { input: 1, output: 2 } })
const cached = configOf([priced], { responseCache: {} })
const verdictOf = ({ headers }: { headers: Record<string, string> }) => headers["x-cache"]

it.scoped("is off until the config has its block", () =>
  Effect.gen(function* () {
    const { ask, sent } = yield* serve(configOf([priced]))
    expect([verdictOf(yield* ask()), verdictOf(yield* ask()), sent.length]).toEqual([undefined, undefined, 2])
  })
)

it.scoped.each([false, true])(
  "serves plain calls and streams from one entry, at no cost, for an hour (stored by a stream: %s)",
  (stream) =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(cached)
      const miss = yield* ask({ stream })
      expect([verdictOf(miss), miss.headers["x-cache-age"]]).toEqual(["MISS", undefined])
      const plain = yield* ask()
      expect(plain).toMatchObject({
        content: "ok",
        headers: { "x-cache": "HIT", "x-cache-age": "0" },
        json: { usage: { total_tokens: 15, cost: 0 } }
      })
      yield* TestClock.adjust(3_599_900)
      const streamed = yield* ask({ stream: true, stream_options: { include_usage: true } })
      expect(streamed).toMatchObject({ isDone: true, headers: { "x-cache": "HIT", "x-cache-age": "3599" } })
      expect(streamed.frames).toMatchObject([
        { choices: [{ delta: { role: "assistant" } }] },
        { choices: [{ delta: { content: "ok" } }] },
        { choices: [{ finish_reason: "stop" }] },
        { usage: { total_tokens: 15 } }
      ])
      yield* TestClock.adjust(100)
      expect([verdictOf(yield* ask()), sent.length]).toEqual(["MISS", 2])
    })
)

it.scoped("tells requests apart by all but the order of keys, of only and of ignore", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(cached)
    const provider = { only: ["chat", "b"], order: ["chat", "b"] }
    yield* ask({ provider, seed: 1 })
    expect(verdictOf(yield* ask({ seed: 1, provider: { ...provider, only: ["b", "chat"] } }))).toBe("HIT")
    for (const change of [
      { seed: 2 },
      { user: "u" },
      { min_p: 1 },
      { provider: { ...provider, order: ["b", "chat"] } },
      { messages: [user([marked("Hi")])] }
    ])
      expect(verdictOf(yield* ask({ provider, seed: 1, ...change })), JSON.stringify(change)).toBe("MISS")
  })
)

it.each(["100", "9223372036854775807", "9223372036854775806"])(
  "makes a key from the request's text alone, so that replicas share it: maximum %s",
  (maximum) => {
    const context: Wire = { snapshot: { id: "g", config: cached }, headers: {}, holders: [] }
    const tools = `[{"function":{"parameters":{"type":"integer","maximum":${maximum}},"name":"f"}}]`
    const body = `{"tools":${tools},"model":"m","messages":[{"role":"user","content":"Hi"}]}`
    const sorted = `[{"function":{"name":"f","parameters":{"maximum":${maximum},"type":"integer"}}}]`
    const fields = `{"messages":[{"content":"Hi","role":"user"}],"model":"m","provider":{},"tools":${sorted}}`
    expect(cacheKeyFor(context, openAiChat, measure(Either.getOrThrow(openAiChat.decode(body))), [])).toBe(
      sha256(`[2,"","g",null,"/v1/chat/completions",${fields}]`)
    )
  }
)

it.scoped("shares nothing between keys or generations", () =>
  Effect.gen(function* () {
    let config = { ...cached, keys: [keyFor("a"), keyFor("b")] }
    const { ask, reload } = yield* serve(Effect.sync(() => config))
    const verdicts = Effect.forEach(["a", "a", "b"], (id) => Effect.map(ask({}, as(id)), verdictOf))
    expect(yield* verdicts).toEqual(["MISS", "HIT", "MISS"])
    yield* reload
    expect(yield* verdicts).toEqual(["HIT", "HIT", "HIT"])
    config = { ...config, offerings: [row("chat")] }
    yield* reload
    expect(yield* verdicts).toEqual(["MISS", "HIT", "MISS"])
    expect((yield* ask()).status).toBe(401)
  })
)

it.scoped("is passed by for a header, a remote image, a skipped model or a temperature", () =>
  Effect.gen(function* () {
    const responseCache = { deterministicOnly: true, skipModels: ["other/*"] }
    const { ask } = yield* serve(configOf([priced, row("other", { model: "acme/live" })], { responseCache }))
    const messages = [user([{ type: "image_url", image_url: { url: "https://example.com/now.png" } }])]
    for (const [fields, headers] of [
      [{}, { "x-cache-control": "no-cache" }],
      [{}, { "cache-control": "max-age=0, no-store" }],
      [{ messages }],
      [{ model: "acme/live" }],
      [{ temperature: undefined }]
    ]) {
      const reply = yield* ask({ temperature: 0, ...fields }, headers)
      expect([reply.status, verdictOf(reply)]).toEqual([200, undefined])
    }
    expect(verdictOf(yield* ask({ temperature: 0 }))).toBe("MISS")
  })
)

it.scoped("keeps no error, cut stream, empty reply or entry over 1 MiB", () =>
  Effect.gen(function* () {
    const script: Script = {}
    const { ask } = yield* serve(cached, script)
    for (const reply of [
      status(400),
      sse([chat.delta("Half")]),
      json(chat.body("")),
      json(chat.body("x".repeat(2 ** 20))),
      status(400)
    ]) {
      script.chat = reply
      expect(verdictOf(yield* ask({ stream: true }))).toBe("MISS")
    }
  })
)

it.scoped("calls a read of the provider's own cache a miss, and gives a hit no cost headers", () =>
  Effect.gen(function* () {
    const offering = row("claude", { promptCache: true, prices: { input: 1, output: 1, cacheRead: 1 } })
    const reply = json({
      ...anthropic.body(),
      usage: { input_tokens: 1, output_tokens: 1, cache_read_input_tokens: 9 }
    })
    const { ask } = yield* serve(configOf([offering], { responseCache: {} }), { claude: reply })
    const seen = Effect.map(ask({ messages: [user([marked("Hi")])] }), (it) => [
      verdictOf(it),
      it.headers["x-cache-read-cost"]
    ])
    expect([yield* seen, yield* seen]).toEqual([
      ["MISS", "0.000009"],
      ["HIT", undefined]
    ])
  })
)
