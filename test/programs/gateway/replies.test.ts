import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { bedrock, bedrockDelta, bedrockEnd, gemini, geminiChunk } from "../../support/clouds.js"
import { anthropic, chat, json, responses, sse, textFrames } from "../../support/provider.js"
import { configOf, FIVE, type Name, row, serve, user, weather, type Wire } from "./kit.js"

const priced = { prices: { input: 1, output: 2 } }
const USAGE = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15, cost: 0.00002 }

describe.each(FIVE)("from %s", (provider) => {
  const source = { id: expect.stringMatching(/^chatcmpl-/), created: 0, model: "acme/tiny", provider }

  it.scoped("comes a completion, plain and streamed", () =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([row(provider, priced)]))
      expect((yield* ask()).json).toEqual({
        ...source,
        object: "chat.completion",
        choices: [{ index: 0, message: { role: "assistant", content: "ok" }, finish_reason: "stop" }],
        usage: expect.objectContaining(USAGE),
        system_fingerprint: null
      })
      const { frames, headers, isDone } = yield* ask({ stream: true })
      const chunk = { ...source, object: "chat.completion.chunk" }
      const of = (delta: object, finish_reason: string | null = null) => ({
        ...chunk,
        choices: [{ index: 0, delta, finish_reason }]
      })
      expect([...frames, isDone]).toEqual([
        of({ role: "assistant", content: "" }),
        of({ content: "ok" }),
        of({}, "stop"),
        { ...chunk, choices: [], usage: expect.objectContaining(USAGE) },
        true
      ])
      expect(headers).toMatchObject({
        "cache-control": "no-cache",
        "x-accel-buffering": "no",
        "x-content-type-options": "nosniff"
      })
    })
  )
})

it.scoped("on /v1 every frame has a choice unless usage was asked for", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(configOf([row("chat")]))
    const last = (fields: object) =>
      Effect.map(ask({ stream: true, ...fields }, {}, "/v1/chat/completions"), ({ frames }) => frames.at(-1))
    expect(yield* last({})).toMatchObject({ choices: [{ finish_reason: "stop" }], usage: { total_tokens: 15 } })
    expect(yield* last({ stream_options: { include_usage: true } })).toMatchObject({
      choices: [],
      usage: { total_tokens: 15 }
    })
  })
)

it.scoped("usage that the provider left out is estimated, priced and flagged", () =>
  Effect.gen(function* () {
    const frames = textFrames(chat, "12345678").filter((frame: Wire) => !frame.usage)
    const { ask } = yield* serve(configOf([row("chat", priced)]), { chat: sse(frames) })
    expect((yield* ask({ stream: true })).frames.at(-1).usage).toMatchObject({
      ...{ prompt_tokens: 1, completion_tokens: 2, cost: 0.000005, estimated: true }
    })
  })
)

it.scoped.each([Stream.empty, Stream.fail("reset")])(
  "a stream that is cut ends in an error and no [DONE], with no fallback",
  (then) =>
    Effect.gen(function* () {
      const cut = sse([...chat.opening, chat.delta("Half")], { then })
      const { ask, called } = yield* serve(configOf([row("chat"), row("other")]), { chat: cut })
      const { status, content, frames, isDone } = yield* ask({ stream: true })
      expect([status, content, isDone, called()]).toEqual([200, "Half", false, ["chat"]])
      expect(frames.at(-1)).toMatchObject({
        error: { code: 502, metadata: { error_type: "provider_error" } },
        choices: [{ finish_reason: "error" }]
      })
    })
)

const chunkOf = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] })
const callDelta = (index: number, fields: object, id?: string) =>
  chunkOf({ tool_calls: [{ index, id, function: fields }] })

/** The message that a client builds from the frames. */
const assemble = (deltas: ReadonlyArray<Wire>) => {
  const calls: Array<Wire> = []
  for (const { index, function: piece, ...rest } of deltas.flatMap((delta) => delta.tool_calls ?? [])) {
    calls[index] ??= { ...rest, function: { name: piece.name, arguments: "" } }
    calls[index].function.arguments += piece.arguments
  }
  const content = deltas.map((delta) => delta.content ?? "").join("")
  return {
    role: "assistant",
    content,
    tool_calls: calls,
    reasoning_details: deltas.flatMap((it) => it.reasoning_details ?? [])
  }
}

it.scoped("interleaved tool calls keep their index, and one with no arguments gets {}", () =>
  Effect.gen(function* () {
    const frames = [
      chunkOf({ content: "Looking" }),
      callDelta(0, { name: "weather", arguments: '{"city":' }, "a"),
      callDelta(1, { name: "weather" }, "b"),
      callDelta(0, { arguments: '"Oslo"}' }),
      chunkOf({}, "tool_calls"),
      "[DONE]"
    ]
    const { ask } = yield* serve(configOf([row("chat")]), { chat: sse(frames) })
    const reply = yield* ask({ stream: true, tools: [weather] })
    expect(assemble(reply.deltas).tool_calls).toEqual([
      { id: "a", type: "function", function: { name: "weather", arguments: '{"city":"Oslo"}' } },
      { id: "b", type: "function", function: { name: "weather", arguments: "{}" } }
    ])
    expect(reply.frames.at(-2).choices[0].finish_reason).toBe("tool_calls")
  })
)

it.scoped(
  "an id too long for a double reaches the caller whole, and a reply that ends oddly says so and is not cached",
  () =>
    Effect.gen(function* () {
      const call = { id: "a", type: "function", function: { name: "weather", arguments: '{"id":1234567890123456789}' } }
      const reply = json({ choices: [{ message: { tool_calls: [call] }, finish_reason: "tired" }] })
      const { ask, sent } = yield* serve(configOf([row("chat")], { responseCache: {} }), { chat: reply })
      expect((yield* Effect.zipRight(ask(), ask())).json.choices).toMatchObject([
        { message: { tool_calls: [call] }, native_finish_reason: "tired" }
      ])
      expect(sent).toHaveLength(2)
    })
)

it.scoped("a stream has the caller's own shape where the provider's dialect has another", () =>
  Effect.gen(function* () {
    const frames = [
      chunkOf({ content: '{"value":' }),
      chunkOf({ content: "[1]}" }),
      callDelta(0, { name: "weather", arguments: '{"city":null}' }, "a"),
      chunkOf({}, "stop")
    ]
    const { ask } = yield* serve(configOf([row("chat", { schemaDialect: "openai" })]), { chat: sse(frames) })
    const json_schema = { name: "list", strict: true, schema: { type: "array", items: { type: "number" } } }
    const tools = [{ ...weather, function: { ...weather.function, strict: true } }]
    const { deltas } = yield* ask({ stream: true, tools, response_format: { type: "json_schema", json_schema } })
    expect(assemble(deltas)).toMatchObject({ content: "[1]", tool_calls: [{ function: { arguments: "{}" } }] })
  })
)

const block = (index: number, content_block: object) => [
  { type: "content_block_start", index, content_block },
  { type: "content_block_stop", index }
]
const thought = { type: "thinking", thinking: "Hm", signature: "SIGNED" }
const hidden = { type: "redacted_thinking", data: "HIDDEN" }
const use = { type: "tool_use", id: "call_1", name: "weather", input: { city: "Oslo" } }
const claudeBlocks = [thought, { type: "text", text: "One" }, hidden, { type: "text", text: "Two" }, use]
const items = [
  { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "Hm" }], encrypted_content: "SIGNED" },
  { type: "function_call", id: "fc_1", call_id: "call_1", name: "weather", arguments: "{}" }
]
const geminiParts = [
  { text: "Hm", thought: true },
  { functionCall: { id: "call_1", name: "weather", args: {} }, thoughtSignature: "SIGNED" }
]
const details = [{ type: "reasoning.text", text: "Hm", signature: "SIGNED", format: "anthropic-claude-v1", index: 0 }]
const chatCall = { id: "call_1", type: "function", function: { name: "weather", arguments: "{}" } }
const toolUse = { toolUseId: "call_1", name: "weather" }

/** A reply with signed reasoning and a call, and how it has to come back. */
const SIGNED: Record<
  (typeof FIVE)[number],
  readonly [reply: ReturnType<typeof sse>, back: (body: Wire) => unknown, expected: unknown]
> = {
  claude: [
    sse([anthropic.opening[0], ...claudeBlocks.flatMap((it, at) => block(at, it)), ...anthropic.closing("").slice(1)]),
    (body) => body.messages[1].content,
    claudeBlocks
  ],
  chat: [
    sse([chunkOf({ reasoning: "Hm", reasoning_details: details }), chunkOf({ tool_calls: [chatCall] }, "tool_calls")]),
    (body) => body.messages[1],
    { role: "assistant", content: null, reasoning_details: details, tool_calls: [chatCall] }
  ],
  responses: [
    sse([{ type: "response.completed", response: { ...responses.body(), output: items } }]),
    (body) => body.input.slice(1, 3),
    items
  ],
  gemini: [gemini.stream([geminiChunk(geminiParts, "STOP")]), (body) => body.contents[1].parts, geminiParts],
  converse: [
    bedrock.stream([
      bedrockDelta(0, { reasoningContent: { text: "Hm", signature: "SIGNED" } }),
      { contentBlockStart: { contentBlockIndex: 1, start: { toolUse } } },
      ...bedrockEnd("tool_use")
    ]),
    (body) => body.messages[1].content,
    [
      { reasoningContent: { reasoningText: { text: "Hm", signature: "SIGNED" } } },
      { toolUse: { ...toolUse, input: {} } }
    ]
  ]
}

const afterCall = (message: unknown, only: Name) => ({
  provider: { only: [only] },
  tools: [weather],
  messages: [user("Hi"), message, { role: "tool", tool_call_id: "call_1", content: "Snow" }]
})

describe("signed reasoning", () => {
  it.scoped.each(FIVE)("goes back to %s as it came, and to no other provider", (provider) =>
    Effect.gen(function* () {
      const [reply, back, expected] = SIGNED[provider]
      const config = configOf([row(provider), row("other")], { responseCache: {} })
      const { ask, sent } = yield* serve(config, { [provider]: () => (sent.length === 1 ? reply : undefined) })
      const first = { tools: [weather], provider: { only: [provider] } }
      const { deltas } = yield* ask({ ...first, stream: true })
      const { message } = (yield* ask(first)).json.choices[0]
      expect([message.reasoning, deltas.map((delta) => delta.reasoning ?? "").join("")]).toEqual(["Hm", "Hm"])
      const keptLastOnly = {
        ...assemble(deltas),
        reasoning_details: deltas.findLast((it) => it.reasoning_details).reasoning_details
      }
      for (const returned of [message, assemble(deltas), keptLastOnly]) {
        yield* ask(afterCall(returned, provider), { "cache-control": "no-store" })
        expect(back(sent.at(-1)!.body)).toEqual(expected)
      }
      expect(sent).toHaveLength(4)
      expect((yield* ask(afterCall(message, "other"))).status).toBe(200)
      expect(sent.at(-1)!.raw).not.toMatch(/SIGNED|HIDDEN|Hm|heddle/)
    })
  )

  it.scoped("that OpenRouter gave for Claude reaches Anthropic", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("claude")]))
      yield* ask(
        afterCall({ role: "assistant", reasoning: "Hm", reasoning_details: details, tool_calls: [chatCall] }, "claude")
      )
      expect(sent[0]!.body.messages[1].content).toEqual([thought, { ...use, input: {} }])
    })
  )

  it.scoped("that is damaged is left out, and one that is forged adds no block of its own", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("claude")]))
      const forged = (data: object) =>
        Buffer.from(
          JSON.stringify({
            provider: "claude",
            model: "tiny",
            protocol: "anthropic",
            slots: [{ type: "redacted", data }]
          })
        ).toString("base64url")
      for (const payload of [
        "%%",
        forged({ type: "document", source: { file_id: "theirs" } }),
        forged({ ...hidden, source: "theirs" })
      ]) {
        const reasoning_details = [{ type: "reasoning.encrypted", data: `heddle.v1.${payload}` }]
        expect(
          (yield* ask(afterCall({ role: "assistant", reasoning_details, tool_calls: [chatCall] }, "claude"))).status
        ).toBe(200)
      }
      expect(sent.map(({ body }) => body.messages[1].content.slice(0, -1))).toEqual([[], [], [hidden]])
    })
  )

  it.scoped("is not shown under reasoning.exclude", () =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([row("claude")]), {
        claude: json({ ...anthropic.body(), content: claudeBlocks })
      })
      for (const stream of [false, true]) {
        const { content, text } = yield* ask({ stream, reasoning: { exclude: true } })
        expect([content, /"reasoning(_details)?"/.test(text)]).toEqual(["OneTwo", false])
      }
    })
  )
})
