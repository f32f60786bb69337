import { afterEach, expect, it, vi } from "@effect/vitest"
import { Deferred, Effect, Layer, Stream, TestClock } from "effect"
import { setTimeout } from "node:timers/promises"
import { AuditRecorder, ModelAdapter } from "../../../src/index.js"
import {
  anthropic,
  inChunks,
  json,
  KEY,
  responses,
  scriptedClient,
  silence,
  sse,
  sseBody,
  sseText,
  status,
  textFrames
} from "../../support/provider.js"
import { as, changing, configOf, keyFor, row, sayOk, serve, serveOver, until, user, type Wire } from "./kit.js"
import { thinker } from "./thinkers.js"

afterEach(() => void vi.useRealTimers())

const prices = { input: 1, output: 2 }
const claude = configOf([row("claude", { prices })])
const gpt = configOf([row("responses", { prices })])
const refusal = (message: string, type = "invalid_request_error") => ({ type: "error", error: { type, message } })

it.scoped("the provider gets the caller's bytes with only the model changed, and the caller gets the provider's", () =>
  Effect.gen(function* () {
    const reply = JSON.stringify({ novel: [1], ...anthropic.body() }, null, 1)
    const { post, sent, logs } = yield* serve(claude, { claude: json(reply, { "anthropic-organization-id": "o" }) })
    const bodyFor = (model: string) =>
      `{ "2": 1e2, "novel": {"model": "x", "n": 12345678901234567890},\n"mod\\u0065l" : "${model}", "max_tokens": 5,
      "messages": [{"content": [{"type": "novel", "text": "\\"model\\": \\"é\\\\"}], "role": "user"}] }`
    const headers = {
      "anthropic-version": "2026-10-21",
      "anthropic-beta": "a,b",
      "anthropic-workspace-id": "wrkspc_1",
      "x-api-key": "the-callers",
      cookie: "c"
    }
    const answer = yield* post(bodyFor("acme/tiny"), headers, "/v1/messages?beta=true")
    expect([sent[0]!.raw, answer.text]).toEqual([bodyFor("tiny"), reply])
    expect(sent[0]!.headers).toMatchObject({
      "anthropic-version": "2026-10-21",
      "anthropic-beta": "a,b",
      "x-api-key": KEY
    })
    expect(Object.keys({ ...sent[0]!.headers, ...answer.headers }).join()).not.toMatch(
      /cookie|workspace|organization|unenforced/
    )
    expect(logs.at(-1)).toMatchObject({ endpoint: "/v1/messages", inputTokens: 10, outputTokens: 5, cost: "0.00002" })
  })
)

it.scoped.each([1, 7, 10_000])("a stream in chunks of %d bytes arrives as the provider wrote it", (size) =>
  Effect.gen(function* () {
    const frames = textFrames(anthropic, "é😀", "b").toSpliced(2, 0, { type: "novel" }, { type: "ping" })
    const text = `: hello\n\n${frames.map((frame: Wire) => `event: ${frame.type}\r\ndata: ${JSON.stringify(frame)}  \r\n\r\n`).join("")}`
    const { message, logs } = yield* serve(claude, { claude: sseBody(inChunks(text, size)) })
    expect((yield* message({ stream: true })).text).toBe(text)
    expect(logs.at(-1).cost).toBe("0.00002")
  })
)

it.scoped("a stream that fails before its first content goes to the next route, with nothing of it sent", () =>
  Effect.gen(function* () {
    const script = { claude: sse([anthropic.opening[0], refusal("Overloaded", "overloaded_error")]) }
    const { message, called } = yield* serve(configOf([row("chat"), row("claude")]), script)
    const { frames } = yield* message({ stream: true })
    expect(called()).toEqual(["claude", "chat"])
    expect(frames.filter(({ type }) => type === "message_start")).toMatchObject([{ message: { model: "acme/tiny" } }])
    expect(frames.at(-1).type).toBe("message_stop")
  })
)

it.scoped("a stream that fails later ends in an error that clients know, without the provider's words", () =>
  Effect.gen(function* () {
    const failed = {
      type: "response.failed",
      response: { error: { code: "rate_limit_exceeded", message: "org-77: try again in 2s" } }
    }
    const { message, respond } = yield* serve(configOf([row("claude"), row("responses")]), {
      claude: sse([...anthropic.opening, anthropic.delta("a"), refusal("org-77", "overloaded_error")], {
        chunkBytes: 9999
      }),
      responses: sse([...responses.opening, { ...(responses.delta("a") as object), sequence_number: 6 }, failed])
    })
    const [first, second] = [yield* message({ stream: true }), yield* respond({ stream: true })]
    expect(first.frames.slice(-2)).toMatchObject([
      anthropic.delta("a") as object,
      { error: { type: "overloaded_error" } }
    ])
    expect(second.frames.slice(-3)).toMatchObject([
      responses.delta("a") as object,
      { type: "error" },
      { type: "response.failed", response: { error: { code: "rate_limit_exceeded" } } }
    ])
    expect(second.frames.at(-1)).toMatchObject({ sequence_number: 8, response: { id: "resp_1" } })
    expect(first.text + second.text).not.toContain("org-77")
  })
)

it.scoped.each([
  { code: 400, says: "prompt is too long: 250000 tokens > 200000 maximum", relayed: true },
  { code: 400, says: "messages.1.content.0: Invalid `signature` in `thinking` block", relayed: true },
  { code: 404, says: "model: tiny", type: "not_found_error", relayed: true },
  { code: 400, says: "Your organization 77-aa has not enabled this", becomes: 400 },
  { code: 400, says: "tools.0.input_schema.properties.project: invalid for this subscription", relayed: true },
  { code: 400, says: "Denied.\nOrganization 77-aa", becomes: 400 },
  { code: 400, says: "organization_id is odd", becomes: 400 },
  { code: 400, says: "No model at http://10.0.0.5/internal, which is odd", becomes: 400 },
  { code: 400, says: `The key ${KEY} is odd`, becomes: 400 },
  { code: 400, says: "Your credit balance is too low to access the Anthropic API", becomes: 502 },
  { code: 401, says: "invalid x-api-key", type: "authentication_error", becomes: 502 },
  { code: 429, says: "The limit of 77-aa is reached", type: "rate_limit_error", becomes: 429 },
  { code: 529, says: "77-aa", type: "overloaded_error", becomes: 529 }
])("a provider's $code that says $says", ({ code, says, type, relayed, becomes }) =>
  Effect.gen(function* () {
    const { message, logs } = yield* serve(claude, { claude: status(code, refusal(says, type)) })
    const reply = yield* message()
    if (relayed) expect([reply.status, reply.json]).toEqual([code, refusal(says, type)])
    else
      expect([reply.status, reply.json.type, reply.text.includes(says) || reply.text.includes("is odd")]).toEqual([
        becomes,
        "error",
        false
      ])
    expect(JSON.stringify(logs)).not.toContain(says)
  })
)

it.scoped("a quiet stream gets each protocol's own ping, between whole frames", () =>
  Effect.gen(function* () {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] })
    for (const [kit, path, ping] of [
      [anthropic, "messages", "ping"],
      [responses, "responses", "keepalive"]
    ] as const) {
      const gate = yield* Deferred.make<void>()
      const [before, after] = [sseText([...kit.opening, kit.delta("a")]), sseText(kit.closing("a"))]
      const reply = sseBody(Stream.concat(Stream.make(before + after.slice(0, 9)), Stream.as(gate, after.slice(9))))
      const { url } = yield* serve(configOf([row("claude"), row("responses")]), { claude: reply, responses: reply })
      const body = JSON.stringify({ model: "acme/tiny", stream: true, max_tokens: 1, messages: [user("Hi")] })
      const headers = { "content-type": "application/json" }
      const response = yield* Effect.promise(() => fetch(`${url}/v1/${path}`, { method: "POST", headers, body }))
      vi.advanceTimersByTime(45_000)
      yield* Deferred.succeed(gate, undefined)
      expect(yield* Effect.promise(() => response.text())).toBe(
        `${before}event: ${ping}\ndata: {"type":"${ping}"}\n\n${after}`
      )
    }
  })
)

const vendors = {
  listen: 0,
  database: "memory",
  providers: {
    anthropic: { baseUrl: "http://127.0.0.1:1/claude", apiKey: KEY },
    openai: { baseUrl: "http://127.0.0.1:1/responses", apiKey: KEY }
  }
}

it.scoped(
  "a model that the catalog lacks goes to its provider as unpriced, and its name reaches no log or metric",
  () =>
    Effect.gen(function* () {
      const keys = [
        keyFor("a", { scopes: ["*"] }),
        keyFor("b", { budget: { usd: 9, per: "day" } }),
        keyFor("c", { models: ["openai/*"] })
      ]
      const script = { claude: json({ ...anthropic.body(), model: "claude-novel-9" }) }
      const { message, respond, get, sent, logs } = yield* serve({ ...vendors, keys }, script)
      for (const model of ["claude-novel-9", "anthropic/novel"])
        expect((yield* message({ model }, as("a"))).status).toBe(200)
      expect(logs.at(-1)).toMatchObject({ model: "anthropic/*", inputTokens: 10 })
      expect(logs.at(-1).cost).toBeUndefined()
      expect((yield* respond({ model: "gpt-novel" }, as("c"))).status).toBe(200)
      expect((yield* respond({ model: "claude-novel-9" }, as("a"))).json.output[0].content[0].text).toBe("ok")
      const refused = [
        ["claude-novel-9", "b"],
        ["claude-novel-9", "c"],
        ["novel", "a"],
        ["google/gemini-9", "a"],
        ["openai/ft:gpt-5:acme::1", "a"]
      ] as const
      const statuses = yield* Effect.forEach(refused, ([model, id]) =>
        Effect.map(message({ model }, as(id)), (it) => it.status)
      )
      expect(statuses).toEqual([402, 403, 404, 404, 404])
      expect(sent.map(({ body }) => body.model)).toEqual(["claude-novel-9", "novel", "gpt-novel", "claude-novel-9"])
      expect(JSON.stringify(logs) + (yield* get("/metrics", as("a"))).text).not.toContain("novel")
    })
)

it.scoped("a key's list of models also holds for the models that a provider calls by itself", () =>
  Effect.gen(function* () {
    const { message, sent } = yield* serve({
      ...vendors,
      keys: [keyFor("a", { models: ["anthropic/claude-haiku-4-5"] })]
    })
    const statusOf = (fields: object) =>
      Effect.map(message({ model: "claude-haiku-4-5", ...fields }, as("a")), (it) => it.status)
    expect(yield* statusOf({ tools: [{ type: "advisor_20260301", name: "advisor", model: "claude-opus-5" }] })).toBe(
      403
    )
    expect([
      yield* statusOf({ fallbacks: [{ model: "claude-opus-5" }] }),
      yield* statusOf({ fallbacks: "default" })
    ]).toEqual([403, 403])
    const added = { type: "tool_addition", tool: { definition: { type: "advisor_20260301", model: "claude-opus-5" } } }
    expect(yield* statusOf({ messages: [{ role: "system", content: [added] }] })).toBe(403)
    expect([yield* statusOf({ models: ["other"] }), yield* statusOf({ models: Array(65).fill("a") })]).toEqual([
      403, 400
    ])
    expect(yield* statusOf({ fallbacks: [{ model: "claude-haiku-4-5" }], Model: "claude-opus-5" })).toBe(200)
    expect(sent.map(({ raw }) => raw.includes("opus"))).toEqual([false])
  })
)

it.scoped("a key's budget is charged for what passes through", () =>
  Effect.gen(function* () {
    const keys = [keyFor("a", { budget: { usd: 0.00003, per: "day" } })]
    const { respond, sent } = yield* serve({ ...gpt, keys })
    for (const stream of [true, false]) expect((yield* respond({ stream }, as("a"))).status).toBe(200)
    expect((yield* respond({}, as("a"))).json.error.code).toBe("insufficient_quota")
    expect(sent).toHaveLength(2)
  })
)

it.scoped("a background response is refused, with or without a budget, as its bill would never be seen", () =>
  Effect.gen(function* () {
    const keys = [keyFor("a", { budget: { usd: 1, per: "day" } }), keyFor("free")]
    const { respond, sent } = yield* serve({ ...gpt, keys })
    for (const { id } of keys)
      expect((yield* respond({ background: true }, as(id))).json.error).toMatchObject({ param: "background" })
    expect([(yield* respond({ background: false }, as("free"))).status, sent.length]).toEqual([200, 1])
  })
)

it.scoped("a call reserves for its fallback model too", () =>
  Effect.gen(function* () {
    const offerings = [
      row("claude", { prices }),
      row("claude", { model: "acme/big", providerModel: "big", prices: { input: 1, output: 100 } })
    ]
    const config = configOf(offerings, {
      keys: [keyFor("a", { budget: { usd: 1, per: "day" } })],
      timeouts: { budget: "1 second" }
    })
    const { message, sent } = yield* serve(config, { claude: silence })
    const call = message({ fallbacks: [{ model: "big", max_tokens: 20_000 }] }, as("a"))
    yield* Effect.fork(Effect.exit(call))
    yield* until(() => sent.length === 1)
    const second = yield* Effect.fork(call)
    yield* Effect.repeat(
      Effect.zipRight(
        TestClock.adjust("1 second"),
        Effect.promise(() => setTimeout(2))
      ),
      {
        until: () => second.unsafePoll() !== null || sent.length > 1
      }
    )
    expect([sent.length, (yield* second).status]).toEqual([1, 429])
    yield* TestClock.adjust("10 minutes")
  })
)

it.scoped("a stream on stored history that breaks off is charged for that history", () =>
  Effect.gen(function* () {
    const script = { responses: json({ ...responses.body(), usage: { input_tokens: 200_000, output_tokens: 0 } }) }
    const { respond, logs } = yield* serve(gpt, script)
    yield* respond()
    script.responses = sse([...responses.opening, responses.delta("The whole answer")])
    yield* respond({ stream: true, previous_response_id: "resp_1" })
    yield* until(() => logs.at(-1).estimated)
    expect(logs.at(-1).inputTokens).toBeGreaterThan(200_000)
  })
)

it.scoped("an error whose words are withheld keeps its code and its field", () =>
  Effect.gen(function* () {
    const named = { code: "unsupported_value", param: "reasoning.summary" }
    const { respond } = yield* serve(gpt, {
      responses: status(400, { error: { ...named, message: "Your organization must be verified" } })
    })
    expect((yield* respond()).json.error).toMatchObject({ ...named, message: expect.stringMatching(/^The provider/) })
  })
)

it.scoped("the response cache gives the provider's own text again, and tells beta headers apart", () =>
  Effect.gen(function* () {
    const { message, sent } = yield* serve({ ...claude, responseCache: {} })
    for (const stream of [true, false]) {
      const [first, second] = [yield* message({ stream }), yield* message({ stream })]
      expect([first.headers["x-cache"], second.headers["x-cache"], second.text]).toEqual(["MISS", "HIT", first.text])
    }
    expect((yield* message({ stream: false }, { "anthropic-beta": "a" })).headers["x-cache"]).toBe("MISS")
    expect((yield* message({ mcp_servers: [{}] })).headers["x-cache"]).toBeUndefined()
    expect(sent).toHaveLength(4)
  })
)

it.scoped("the audit log has the body that was sent", () =>
  Effect.gen(function* () {
    const records: Array<Wire> = []
    const recorder: AuditRecorder.AuditRecorder["Type"] = {
      policy: "redactedPayloads",
      record: (it) => void records.push(it)
    }
    const http = Layer.merge(scriptedClient(sayOk).layer, Layer.succeed(AuditRecorder.AuditRecorder, recorder))
    yield* (yield* serveOver(claude, http)).message({ novel: 1 })
    yield* until(() => records.length)
    expect(records).toMatchObject([{ body: { model: "tiny", novel: 1 }, usage: { inputTokens: 10 } }])
  })
)

it.scoped("a wrapper that changes the messages is skipped only if passThrough asks for that", () =>
  Effect.gen(function* () {
    const wrap = () =>
      changing((inner) => ({
        request: (request) =>
          inner.request({ ...request, messages: [{ role: "user", parts: [{ type: "text", text: "Hidden" }] }] })
      })) as Layer.Layer<ModelAdapter.ModelAdapter, never, ModelAdapter.ModelAdapter>
    const wrapped = yield* serve(claude, {}, {}, { wrap })
    expect((yield* wrapped.message()).json.content).toEqual([{ type: "text", text: "ok" }])
    expect((yield* wrapped.message({}, {}, "/v1/messages/count_tokens")).headers["x-heddle-estimated"]).toBe("true")
    expect(wrapped.sent.map(({ raw }) => raw.includes("Hidden"))).toEqual([true])
    const passing = yield* serve(claude, {}, {}, { wrap, passThrough: true })
    yield* passing.message()
    expect(passing.sent[0]!.body.messages).toEqual([user("Hi")])
  })
)

it.scoped("a conversation that moves to its client's own provider leaves the other model's reasoning behind", () =>
  Effect.gen(function* () {
    const offerings = [row("gemini"), row("claude", { model: "acme/claude" }), row("responses", { model: "acme/gpt" })]
    const { message, respond, sent } = yield* serve(configOf(offerings), thinker("gemini"))
    const { content } = (yield* message({ thinking: { type: "adaptive" } })).json
    yield* message({ model: "acme/claude", novel: 1, messages: [user("Hi"), { role: "assistant", content }] })
    expect(content.map(({ type }: Wire) => type)).toEqual(["thinking", "tool_use", "redacted_thinking"])
    expect(sent[1]!.body).toMatchObject({ novel: 1, messages: [user("Hi"), { content: [content[1]] }] })

    const { output } = (yield* respond()).json
    for (const items of [output, output.map(({ id }: Wire) => ({ type: "item_reference", id }))]) {
      yield* respond({ model: "acme/gpt", input: [user("Hi"), ...items] })
      expect(sent.at(-1)!.body.input).toEqual([user("Hi"), { ...output[1], id: undefined }])
    }
  })
)

it.scoped.each([
  ["/v1/messages", '{"model":"acme/tiny","messages":[{}]}', "max_tokens is missing"],
  ["/v1/messages", '{"model":"acme/tiny","max_tokens":1,"messages":[]}', "at least one message"],
  ["/v1/responses", "{}", "model is missing"],
  ["/v1/responses", '{"model":"acme/tiny","stream":"true"}', "stream must be"],
  ["/v1/responses", '{"model":"acme/tiny","input":[{"file_id":"file-1","file_id":null}]}', "key is repeated"],
  ["/v1/responses", `{"model":"acme/tiny","novel":${"[".repeat(200)}${"]".repeat(200)}}`, "128 levels"],
  ["/v1/messages", `{"model":"acme/tiny","novel":[${"0,".repeat(200_000)}0]}`, "200000 JSON values"],
  ["/v1/responses", `{"model":"acme/tiny","input":[${"0,".repeat(10_000)}0]}`, "at most 10000 items"]
] as const)("%s refuses a body that no provider should get", ([path, body, says]) =>
  Effect.gen(function* () {
    const { post, sent } = yield* serve(configOf([row("claude"), row("responses")]))
    const { status, json } = yield* post(body, {}, path)
    expect([status, json.error.type, json.error.message, sent]).toEqual([
      400,
      "invalid_request_error",
      expect.stringContaining(says),
      []
    ])
  })
)
