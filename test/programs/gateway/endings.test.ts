import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { anthropic, chat, json, responses, type Scripted, sse, status } from "../../support/provider.js"
import { configOf, type Name, row, serve, type Wire } from "./kit.js"

/** A provider's ordinary reply, plain or streamed, that ends for the reason `word`. */
const endingOf = (provider: Name, word: string, stream: boolean): Scripted => {
  const swap = (value: unknown, from: string, to = `"${word}"`) => JSON.stringify(value).replaceAll(from, to)
  const replyOf = ({ body, opening, delta, closing }: typeof chat, from: string, to?: string) =>
    stream
      ? sse([...opening, delta("ok"), ...closing("ok")].map((it) => (it === "[DONE]" ? it : swap(it, from, to))))
      : json(swap(body(), from, to))
  if (provider === "claude") return replyOf(anthropic, '"end_turn"')
  if (provider === "chat") return replyOf(chat, '"stop"')
  if (provider === "responses")
    return replyOf(responses, '"completed"', `"incomplete","incomplete_details":{"reason":"${word}"}`)
  const candidates = [{ content: { role: "model", parts: [{ text: "ok" }] }, finishReason: word }]
  if (provider === "gemini") return stream ? sse([{ candidates }]) : json({ candidates })
  return json({ output: { message: { role: "assistant", content: [{ text: "ok" }] } }, stopReason: word })
}

const choiceOf = ({ json, frames }: Wire) =>
  json?.choices[0] ?? frames.flatMap(({ choices }: Wire) => choices).find((it: Wire) => it.finish_reason)

const UNFINISHED = [
  ["claude", "pause_turn"],
  ["claude", "model_context_window_exceeded"],
  ["claude", "schema_enforcement_failed"],
  ["claude", "a_new_reason"],
  ["chat", "model_length"],
  ["responses", "reasoning_deadline_exceeded"],
  ["responses", "max_messages"],
  ["gemini", "MALFORMED_FUNCTION_CALL"],
  ["gemini", "OTHER"],
  ["converse", "malformed_tool_use"],
  ["converse", "model_context_window_exceeded"]
] as const

it.scoped.each(UNFINISHED)("%j is a reply that was cut, and is not cached", ([provider, word]) =>
  Effect.gen(function* () {
    let stream = false
    const config = configOf([row(provider)], { responseCache: {} })
    const { ask } = yield* serve(config, { [provider]: () => endingOf(provider, word, stream) })
    for (stream of [false, provider !== "converse", false]) {
      const reply = yield* ask({ stream })
      expect([reply.content, reply.headers["x-cache"], choiceOf(reply)]).toMatchObject([
        "ok",
        "MISS",
        { finish_reason: "length", native_finish_reason: word }
      ])
    }
  })
)

it.scoped.each(["eos", "eos_token", "stop_sequence", ""])("a Chat server's %j is an ordinary end", (word) =>
  Effect.gen(function* () {
    for (const stream of [false, true]) {
      const { ask } = yield* serve(configOf([row("chat")]), { chat: endingOf("chat", word, stream) })
      expect(choiceOf(yield* ask({ stream })).finish_reason).toBe("stop")
    }
  })
)

it.scoped("a reply that gives no reason and has used up its tokens was cut", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(configOf([row("chat")]), { chat: endingOf("chat", "", false) })
    expect(choiceOf(yield* ask({ max_tokens: 5 })).finish_reason).toBe("length")
  })
)

it.scoped("a reply that the token limit cut is cached as one that was cut", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(configOf([row("chat")], { responseCache: {} }), {
      chat: endingOf("chat", "length", false)
    })
    const again = yield* Effect.repeatN(ask({ max_tokens: 5 }), 1)
    expect([again.headers["x-cache"], choiceOf(again).finish_reason]).toEqual(["HIT", "length"])
  })
)

it.scoped("a reply that was filtered, or whose tool call cannot be read, is not cached", () =>
  Effect.gen(function* () {
    const call = { id: "a", type: "function", function: { name: "weather", arguments: '{"city":' } }
    const badCall = json({ choices: [{ message: { tool_calls: [call] }, finish_reason: "tool_calls" }] })
    for (const reply of [endingOf("chat", "content_filter", false), badCall]) {
      const { ask, sent } = yield* serve(configOf([row("chat")], { responseCache: {} }), { chat: reply })
      yield* Effect.repeatN(ask(), 1)
      expect(sent).toHaveLength(2)
    }
  })
)

const first = (provider: Name) => [
  row(provider, { prices: { input: 1, output: 1 } }),
  row("other", { prices: { input: 2, output: 2 } })
]

describe.each([false, true])("with stream: %s", (stream) => {
  /** A Chat reply of 50 tokens. */
  const chatReply = (message: object, reason: string | null): Scripted => {
    const usage = { prompt_tokens: 10, completion_tokens: 50, total_tokens: 60 }
    return stream
      ? sse([{ choices: [{ delta: message }] }, { choices: [{ delta: {}, finish_reason: reason }], usage }, "[DONE]"])
      : json({ choices: [{ message, finish_reason: reason }], usage })
  }

  it.scoped.each([
    ...["tool_calls", "stop", null].flatMap((said) => [
      { text: '{"a":"cu', said, limit: 50, reason: "length" },
      { text: '{"a":["}]"', said, limit: undefined, reason: "length" },
      { text: "", said, limit: 50, reason: "length" },
      { text: "", said, limit: 51, reason: "tool_calls" },
      { text: '{"a":"{"}', said, limit: 51, reason: "tool_calls" },
      { text: "{a:1}", said, limit: 51, reason: "tool_calls" }
    ]),
    { text: '{"a":1}', said: null, limit: 50, reason: "length" },
    { text: '{"a":1}', said: "tool_calls", limit: 50, reason: "tool_calls" }
  ])("a call with $text that ends with $said under the limit $limit is $reason", ({ text, said, limit, reason }) =>
    Effect.gen(function* () {
      const call = { index: 0, id: "a", type: "function", function: { name: "weather", arguments: text } }
      const { ask } = yield* serve(configOf([row("chat")]), { chat: chatReply({ tool_calls: [call] }, said) })
      expect(choiceOf(yield* ask({ stream, max_tokens: limit })).finish_reason).toBe(reason)
    })
  )

  it.scoped.each([
    { offering: { maxOutputTokens: 50 }, fields: {}, reason: "length" },
    { offering: { maxOutputTokens: 50 }, fields: { max_tokens: 99 }, reason: "length" },
    { offering: { contextWindow: 60 }, fields: {}, reason: "length" },
    { offering: { maxOutputTokens: 51, contextWindow: 61 }, fields: {}, reason: "stop" }
  ])("no reason on a route with $offering, given $fields, is $reason", ({ offering, fields, reason }) =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([row("chat", offering)]), { chat: chatReply({ content: "ok" }, null) })
      expect(choiceOf(yield* ask({ stream, ...fields })).finish_reason).toBe(reason)
    })
  )

  it.scoped.each([
    { offering: {}, fields: {} },
    { offering: { maxOutputTokens: 64_000 }, fields: {} },
    { offering: {}, fields: { reasoning: { max_tokens: 8000 } } }
  ])("no reason from Claude is a cut at the limit that it was sent: %j", ({ offering, fields }) =>
    Effect.gen(function* () {
      let spare = 0
      const { ask } = yield* serve(configOf([row("claude", offering)]), {
        claude: ({ raw }) => {
          const usage = { input_tokens: 10, output_tokens: JSON.parse(raw).max_tokens - spare }
          const end = [{ type: "message_delta", delta: {}, usage }, { type: "message_stop" }]
          return stream
            ? sse([...anthropic.opening, anthropic.delta("ok"), ...end])
            : json({ ...anthropic.body(), stop_reason: null, usage })
        }
      })
      for (spare of [0, 1])
        expect(choiceOf(yield* ask({ stream, ...fields })).finish_reason).toBe(spare ? "stop" : "length")
    })
  )

  it.scoped.each([
    { message: { content: "<think>Done</think>" }, said: "stop", reason: "stop" },
    { message: { reasoning: "Hm", content: "\n\n" }, said: "stop", reason: "stop" },
    { message: { reasoning: "Hm" }, said: "length", reason: "length" },
    { message: { content: "<think>Still going" }, said: null, reason: "length" }
  ])("reasoning alone is not cached: %j", ({ message, said, reason }) =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([row("chat")], { responseCache: {} }), { chat: chatReply(message, said) })
      const again = yield* Effect.repeatN(ask({ stream }), 1)
      expect([again.headers["x-cache"], choiceOf(again).finish_reason]).toEqual(["MISS", reason])
    })
  )

  const broken = [{ finishReason: "MALFORMED_FUNCTION_CALL" }]
  const failedCall = { type: "invalid_request_error", code: "tool_use_failed", message: "Failed to call a function." }
  const MISTAKES = [
    { provider: "chat", reply: status(400, { error: { ...failedCall, failed_generation: "<function=" } }), last: 502 },
    { provider: "gemini", reply: stream ? sse([{ candidates: broken }]) : json({ candidates: broken }), last: 200 }
  ] as const

  it.scoped.each(MISTAKES)(
    "a bad tool call on $provider is asked again of the only route",
    ({ provider, reply, last }) =>
      Effect.gen(function* () {
        const replies = [reply, reply, undefined, reply, reply, reply]
        const { ask, called } = yield* serve(configOf([row(provider)]), { [provider]: () => replies.shift() })
        expect([(yield* ask({ stream })).content, called().length]).toEqual(["ok", 3])
        const { status, text } = yield* ask({ stream })
        expect([status, called().length]).toEqual([last, 3])
        expect(text).not.toMatch(/"stop"|<function=/)
      })
  )

  it.scoped.each(MISTAKES)("a bad tool call on $provider goes to the next route, and opens no circuit", (mistake) =>
    Effect.gen(function* () {
      const { provider, reply } = mistake
      const { ask, called } = yield* serve(configOf(first(provider)), { [provider]: reply })
      for (let count = 0; count < 5; count++)
        expect([(yield* ask({ stream })).content, called()]).toEqual(["ok", [provider, "other"]])
    })
  )

  it.scoped.each([
    "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing to upgrade or purchase credits.",
    "You have reached your specified API usage limits. You will regain access on 2027-02-01 at 00:00 UTC."
  ])("the next route answers after %j, and the caller is not told of it", (message) =>
    Effect.gen(function* () {
      const claude = status(400, { type: "error", error: { type: "invalid_request_error", message } })
      const { ask, logs } = yield* serve(configOf(first("claude")), { claude })
      const [answered, alone] = [yield* ask({ stream }), yield* ask({ stream, model: "claude/tiny" })]
      expect([answered.content, alone.status, logs.at(-1).attempts[0].outcome]).toEqual(["ok", 502, "billing"])
      expect(JSON.stringify([answered, alone])).not.toMatch(/credit|usage limit|2027-02-01|billing/i)
    })
  )

  const failed = (code: string) => ({ status: "failed", output: [], error: { code, message: "No." } })
  const inResponses = (code: string) =>
    stream ? sse([{ type: "response.failed", response: failed(code) }]) : json(failed(code))
  const inChat = (code: number) =>
    (stream ? sse : ([body]: Array<unknown>) => json(body))([{ error: { code, message: "No." } }])

  it.scoped.each([
    { provider: "responses", code: "invalid_prompt", alone: 400, fallsBack: false },
    { provider: "responses", code: "invalid_image", alone: 400, fallsBack: false },
    { provider: "responses", code: "bio_policy", alone: 400, fallsBack: true },
    { provider: "responses", code: "rate_limit_exceeded", alone: 429, fallsBack: true },
    { provider: "chat", code: 400, alone: 400, fallsBack: false },
    { provider: "chat", code: 402, alone: 502, fallsBack: true },
    { provider: "chat", code: 429, alone: 429, fallsBack: true }
  ] as const)("the code $code inside a 200 is a $alone, and opens no circuit", ({ provider, code, alone, fallsBack }) =>
    Effect.gen(function* () {
      const reply = typeof code === "string" ? inResponses(code) : inChat(code)
      const { ask, called } = yield* serve(configOf(first(provider)), { [provider]: reply })
      for (let count = 0; count < 3; count++)
        expect((yield* ask({ stream, model: `${provider}/tiny` })).status).toBe(alone)
      called()
      yield* ask({ stream })
      expect(called()).toEqual(fallsBack ? [provider, "other"] : [provider])
    })
  )
})
