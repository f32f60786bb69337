import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { readFileSync } from "node:fs"
import { objectsIn } from "../../formats/samples.js"
import { attribution } from "../../schema/cache/requests.js"
import { scratchFile } from "../../support/files.js"
import { answers, anthropic, chat, json, responses, sse, status, textFrames } from "../../support/provider.js"
import { as, configOf, keyFor, marked, row, serve, user, weather, type Wire } from "./kit.js"
import { REASONING, thinker } from "./thinkers.js"

const { parameters } = weather.function
const on = (provider: Parameters<typeof row>[0], fields?: object) => configOf([row(provider, fields)])
const PNG = "iVBORw0KGgo="

const chatCall = (index: number, fields: object) => ({
  choices: [{ index: 0, delta: { tool_calls: [{ index, ...fields }] } }]
})
const chatEnd = (finish_reason: string) => [{ choices: [{ index: 0, delta: {}, finish_reason }] }, "[DONE]"]

describe("a Messages client", () => {
  it.scoped("has a request like Claude Code's translated, without its attribution", () =>
    Effect.gen(function* () {
      const { message, sent } = yield* serve(on("chat", { promptCache: true }))
      const image = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } }
      const { headers } = yield* message({
        system: [attribution(1), marked("Be brief.")],
        messages: [
          user("Look"),
          { role: "assistant", content: [{ type: "tool_use", id: "t1", name: "weather", input: { city: "Oslo" } }] },
          user([
            { type: "tool_result", tool_use_id: "t1", content: [{ type: "text", text: "Snow" }, image] },
            marked("Go on")
          ])
        ],
        tools: [{ name: "weather", input_schema: parameters, defer_loading: true }],
        tool_choice: { type: "auto", disable_parallel_tool_use: true },
        thinking: { type: "adaptive" },
        output_config: { effort: "high", task_budget: {} },
        metadata: { user_id: "u".repeat(200) },
        context_management: { edits: [] }
      })
      expect(headers["x-heddle-unenforced-fields"]).toBe("context_management,output_config.task_budget")
      expect(sent[0]!.body).toMatchObject({
        reasoning_effort: "high",
        parallel_tool_calls: false,
        user: expect.stringMatching(/^.{64}$/),
        tools: [weather],
        messages: [
          { role: "system", content: [marked("Be brief.")] },
          user("Look"),
          { tool_calls: [{ id: "t1", function: { arguments: '{"city":"Oslo"}' } }] },
          { role: "tool", tool_call_id: "t1", content: "Snow" },
          user([expect.anything(), { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } }]),
          user([marked("Go on")])
        ]
      })
    })
  )

  it.scoped("gets cached tokens apart from the others, and the cost", () =>
    Effect.gen(function* () {
      const usage = { prompt_tokens: 10, completion_tokens: 5, prompt_tokens_details: { cached_tokens: 8 } }
      const prices = { input: 1, output: 2, cacheRead: 0.5 }
      const { message } = yield* serve(on("chat", { prices }), { chat: json({ ...chat.body(), usage }) })
      expect((yield* message()).json.usage).toMatchObject({
        input_tokens: 2,
        cache_read_input_tokens: 8,
        cost: 0.000016
      })
    })
  )

  it.scoped("gets calls whose arguments were interleaved one after the other, digit for digit", () =>
    Effect.gen(function* () {
      const frames = [
        chat.delta("So"),
        chatCall(0, { id: "a", function: { name: "weather", arguments: '{"n":' } }),
        chatCall(1, { id: "b", function: { name: "weather", arguments: '{"n":' } }),
        chatCall(0, { function: { arguments: "12345678901234567890}" } }),
        chatCall(1, { function: { arguments: "2}" } }),
        chatCall(2, { id: "c", function: { name: "time", arguments: "" } }),
        ...chatEnd("tool_calls")
      ]
      const { message } = yield* serve(on("chat"), { chat: sse(frames) })
      const steps = (yield* message({ stream: true })).frames
        .slice(1, -2)
        .map(
          ({ index, content_block: block, delta }) =>
            `${index} ${block?.id ?? block?.type ?? delta?.text ?? delta?.partial_json ?? "."}`
        )
      expect(steps.join("|")).toBe(
        '0 text|0 So|0 .|1 a|1 {"n":|1 12345678901234567890}|1 .|2 b|2 {"n":2}|2 .|3 c|3 {}|3 .'
      )
      expect((yield* message()).text).toContain('"input":{"n":12345678901234567890}')
    })
  )

  it.scoped.each(['{"city":"Os', "{city}", "[1]"])("is not told to run a call whose arguments are %s", (written) =>
    Effect.gen(function* () {
      const frames = [
        chatCall(0, { id: "a", function: { name: "weather", arguments: written } }),
        ...chatEnd("tool_calls")
      ]
      const { message } = yield* serve(on("chat"), { chat: sse(frames) })
      expect((yield* message()).json).toMatchObject({ content: [], stop_reason: "max_tokens" })
      expect((yield* message({ stream: true })).frames.at(-2).delta.stop_reason).toBe("max_tokens")
    })
  )

  it.scoped.each(["responses", "chat", "converse"] as const)(
    "sees no reasoning unasked, and %s still gets it back",
    (provider) =>
      Effect.gen(function* () {
        const { message, sent } = yield* serve(on(provider), thinker(provider))
        const tools = [{ name: "weather", input_schema: parameters }]
        const { content } = (yield* message({ tools })).json
        expect(content.map(({ type }: Wire) => type)).toEqual(["tool_use", "redacted_thinking"])
        const result = { type: "tool_result", tool_use_id: content[0].id, content: "Snow" }
        yield* message({ tools, messages: [user("Hi"), { role: "assistant", content }, user([result])] })
        expect(objectsIn(sent[1]!.body)).toContainEqual(expect.objectContaining(REASONING[provider]))
        expect(sent[1]!.raw).toMatch(/Hmm\..*Oslo/)
      })
  )

  it.scoped.each([true, false])("gets no block that Claude would later refuse, streamed: %s", (stream) =>
    Effect.gen(function* () {
      const calls = ["call_0", "functions.a:0", "new", "new"].map((id, at) =>
        chatCall(at, { id, function: { name: "a", arguments: `{"n":${at}}` } })
      )
      const { message } = yield* serve(on("chat"), {
        chat: sse([chat.delta("\n\n"), ...calls, ...chatEnd("tool_calls")])
      })
      const earlier = { role: "assistant", content: [{ type: "tool_use", id: "call_0", name: "a", input: {} }] }
      const { json, frames } = yield* message({ stream, messages: [user("Hi"), earlier, user("More")] })
      const ids = (json?.content ?? frames.flatMap(({ content_block: block }) => block ?? [])).map(({ id }: Wire) => id)
      const fresh = expect.stringMatching(/^call_\w{24}$/)
      expect([ids, new Set(ids).size]).toEqual([[fresh, fresh, "new", fresh], 4])
    })
  )

  it.scoped("keeps white space that leads a text, or is all of the reply", () =>
    Effect.gen(function* () {
      for (const pieces of [[" ", "a"], ["\n"]]) {
        const { message } = yield* serve(on("chat"), { chat: sse(textFrames(chat, ...pieces)) })
        expect((yield* message({ stream: true })).frames.map(({ delta }) => delta?.text ?? "").join("")).toBe(
          pieces.join("")
        )
      }
    })
  )

  it.scoped("takes Claude's own signature along to Claude on Bedrock", () =>
    Effect.gen(function* () {
      const { message, sent } = yield* serve(on("converse", { bedrockFamily: "claude" }))
      const content = [REASONING.claude, { type: "text", text: "So" }]
      yield* message({ messages: [user("Hi"), { role: "assistant", content }, user("More")] })
      expect(objectsIn(sent[0]!.body)).toContainEqual(REASONING.converse)
    })
  )

  it.scoped("has its output limit lowered to fit a small window, and hears when its prompt is too long", () =>
    Effect.gen(function* () {
      const { message, sent } = yield* serve(on("chat", { contextWindow: 8000 }))
      yield* message({ max_tokens: 32_000, messages: [user("word".repeat(1000))] })
      expect(sent[0]!.body.max_tokens).toBe(6000)
      const { status, json } = yield* message({ stream: true, messages: [user("word".repeat(9000))] })
      expect([status, json.error.message]).toEqual([400, expect.stringMatching(/^prompt is too long/)])
    })
  )
})

describe("a Responses client", () => {
  const patch = {
    type: "custom",
    name: "apply_patch",
    format: { type: "grammar", syntax: "lark", definition: "start: /.+/" }
  }

  it.scoped.each([true, false])("uses a custom tool in a namespace on Claude, streamed: %s", (stream) =>
    Effect.gen(function* () {
      const { respond, sent } = yield* serve(on("claude"), thinker("claude", "edit__apply_patch", { input: "*** a\n" }))
      const tools = [{ type: "namespace", name: "edit", description: "Files.", tools: [patch] }]
      const { json, frames } = yield* respond({ stream, tools, store: false, instructions: "Be brief." })
      const { output } = json ?? frames.at(-1).response
      expect(output[1]).toMatchObject({
        type: "custom_tool_call",
        name: "apply_patch",
        namespace: "edit",
        input: "*** a\n"
      })
      expect(sent[0]!.body).toMatchObject({
        system: "Be brief.",
        tools: [{ name: "edit__apply_patch", description: expect.stringMatching(/Files[^]*start: /) }]
      })
      if (stream) {
        expect(frames.map(({ sequence_number }) => sequence_number)).toEqual([...frames.keys()])
        expect(frames.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item)).toEqual(
          output
        )
        expect(frames.find(({ type }) => type === "response.custom_tool_call_input.delta").delta).toBe("*** a\n")
      }
      // Codex sends no ids back.
      const history = output.map(({ id, ...item }: Wire) => item)
      yield* respond({
        tools,
        input: [user("Hi"), ...history, { type: "custom_tool_call_output", call_id: "toolu_1", output: "Snow" }]
      })
      expect(sent[1]!.body.messages.slice(1)).toMatchObject([
        { content: [REASONING.claude, { name: "edit__apply_patch", input: { input: "*** a\n" } }] },
        { content: [{ tool_use_id: "toolu_1", content: "Snow" }] }
      ])
    })
  )

  it.scoped("gets Claude's cache unasked, and the same room for output in a window that is half full", () =>
    Effect.gen(function* () {
      const { respond, sent } = yield* serve(
        on("claude", { promptCache: true, contextWindow: 200_000, maxOutputTokens: 64_000 })
      )
      yield* respond({ input: "word".repeat(100_000), tools: [patch] })
      expect(sent[0]!.body).toMatchObject({
        max_tokens: 16_384,
        messages: [{ content: [{ cache_control: { type: "ephemeral" } }] }]
      })
    })
  )

  it.scoped("gets a custom tool's input that the model gave under another name", () =>
    Effect.gen(function* () {
      const { respond } = yield* serve(on("claude"), thinker("claude", "apply_patch", { patch: "*** a" }))
      expect((yield* respond({ tools: [patch] })).json.output[1]).toMatchObject({ input: "*** a", status: "completed" })
    })
  )

  it.scoped("gets a cached reply with the ids that it had, so that its items are kept once", () =>
    Effect.gen(function* () {
      const { respond } = yield* serve({ ...on("claude"), responseCache: {} })
      const [first, second] = [yield* respond(), yield* respond()]
      expect([second.headers["x-cache"], second.json.output]).toEqual(["HIT", first.json.output])
    })
  )

  it.scoped("gets an unfinished reply as incomplete", () =>
    Effect.gen(function* () {
      const { respond } = yield* serve(on("chat"), { chat: sse([chat.delta("Half"), ...chatEnd("length")]) })
      expect((yield* respond({ stream: true })).frames.at(-1)).toMatchObject({
        type: "response.incomplete",
        response: { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
      })
    })
  )

  it.scoped("hears of an overflow and of a rate limit as Codex reads them", () =>
    Effect.gen(function* () {
      const script = {
        claude: status(400, { type: "error", error: { type: "invalid_request_error", message: "prompt is too long" } })
      }
      const { respond } = yield* serve(on("claude", { contextWindow: 8000 }), script)
      for (const input of ["Hi", "word".repeat(9000)]) {
        expect(yield* respond({ input })).toMatchObject({
          status: 400,
          json: { error: { code: "context_length_exceeded" } }
        })
        const { frames } = yield* respond({ input, stream: true })
        expect([frames[0].type, frames.at(-1).response.error.code]).toEqual([
          "response.created",
          "context_length_exceeded"
        ])
      }
      script.claude = status(429, {}, { "retry-after": "2" })
      expect((yield* respond()).json.error).toMatchObject({
        code: "rate_limit_exceeded",
        message: expect.stringContaining("try again in 2s")
      })
    })
  )

  it.scoped("can refer to the items of a reply for 30 days, across a restart, and nobody else can read them", () =>
    Effect.gen(function* () {
      const database = yield* scratchFile("heddle.db")
      const config = { ...on("claude"), database, keys: [keyFor("a"), keyFor("b")] }
      const referenceTo = (fields: object) =>
        Effect.flatMap(serve(config, { claude: answers(anthropic, "A secret") }), ({ respond }) =>
          respond(fields, as("a"))
        ).pipe(
          Effect.map(({ json }) => ({
            input: [user("Hi"), { type: "item_reference", id: json.output[0].id }, user("More")]
          })),
          Effect.scoped
        )
      const [kept, unkept] = [yield* referenceTo({}), yield* referenceTo({ store: false })]
      expect(readFileSync(database, "latin1")).not.toMatch(new RegExp(`A secret|${(kept.input[1] as Wire).id}`))
      const { respond, sent } = yield* serve(config)
      const statusOf = (fields: object, id: string) => Effect.map(respond(fields, as(id)), (it) => it.status)
      expect([yield* statusOf(kept, "a"), yield* statusOf(kept, "b"), yield* statusOf(unkept, "a")]).toEqual([
        200, 404, 404
      ])
      expect(sent.map(({ body }) => body.messages[1].content)).toEqual([[{ type: "text", text: "A secret" }]])
      yield* TestClock.adjust("30 days")
      expect(yield* statusOf(kept, "a")).toBe(404)
    })
  )
})

describe("what a route cannot carry", () => {
  const block = (fields: object) => ({ messages: [user([fields])] })

  it.scoped.each([
    ["message", { tools: [{ type: "web_search_20260318", name: "web_search" }] }, '"web_search_20260318"'],
    ["message", { mcp_servers: [{}] }, "mcp_servers"],
    ["message", { inference_geo: "us" }, "inference_geo"],
    ["message", block({ type: "compaction" }), 'messages[0].content[0].type asks for a block of the type "compaction"'],
    ["message", block({ type: "image", source: { type: "file", file_id: "f" } }), "a stored file"],
    [
      "message",
      block({ type: "document", source: { type: "text", data: "a" }, citations: { enabled: true } }),
      "citations"
    ],
    ["respond", { tools: [{ type: "web_search" }] }, 'tools[0].type asks for a tool of the type "web_search"'],
    ["respond", { previous_response_id: "resp_1" }, "previous_response_id"],
    ["respond", { input: [{ type: "compaction", encrypted_content: "a" }] }, '"compaction"'],
    ["respond", { input: [{ id: "msg_1" }] }, "input[0] asks for an item that the provider has stored"]
  ] as const)("is refused by name, or goes to the route that can: %s %j", ([call, fields, says]) =>
    Effect.gen(function* () {
      const own = call === "message" ? "claude" : "responses"
      const gateway = yield* serve(
        configOf([row("chat", { prices: { input: 0, output: 0 } }), row(own), row("gemini", { model: "acme/other" })])
      )
      const refused = yield* gateway[call]({ ...fields, model: "acme/other" })
      expect([refused.status, refused.json.error.message]).toEqual([400, expect.stringContaining(says)])
      expect([(yield* gateway[call](fields)).status, gateway.called()]).toEqual([200, [own]])
    })
  )

  it.scoped("a forced tool goes to the next route or is refused, in Chat too", () =>
    Effect.gen(function* () {
      const unable = row("claude", { supportsForcedTool: false, prices: { input: 0, output: 0 } })
      const { ask, respond, called } = yield* serve(
        configOf([unable, row("chat"), { ...unable, model: "acme/one", providerModel: "one" }])
      )
      const forced = { tools: [weather], tool_choice: "required" }
      expect([(yield* ask(forced)).status, called()]).toEqual([200, ["chat"]])
      const tools = [{ type: "function", name: "weather", parameters }]
      for (const reply of [
        yield* ask({ ...forced, model: "acme/one" }),
        yield* respond({ ...forced, tools, model: "acme/one" })
      ])
        expect([reply.status, reply.json.error.message]).toEqual([
          400,
          expect.stringMatching(/^tool_choice asks for a forced tool/)
        ])
      expect(called()).toEqual([])
    })
  )

  it.scoped("a forced tool wins over the thinking that would rule it out", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(on("claude", { thinkingModes: ["enabled"] }))
      const { json } = yield* ask({ tools: [weather], tool_choice: "required", reasoning_effort: "low" })
      expect([sent[0]!.body.tool_choice, sent[0]!.body.thinking]).toEqual([{ type: "any" }, undefined])
      expect(json.diagnostics).toContainEqual(
        expect.objectContaining({ kind: "settingDropped", data: { setting: "thinking" } })
      )
    })
  )

  it.scoped.each([true, false])("a stop sequence ends GPT's text, streamed: %s", (stream) =>
    Effect.gen(function* () {
      const { ask, message } = yield* serve(on("responses"), { responses: answers(responses, "one END two") })
      expect((yield* ask({ stream, stop: "END" })).content).toBe("one ")
      const { json, frames, text } = yield* message({ stream, stop_sequences: ["END"] })
      expect(json ?? frames.at(-2).delta).toMatchObject({ stop_reason: "stop_sequence", stop_sequence: "END" })
      expect(text).not.toContain("two")
    })
  )

  it.scoped("Chat's log probabilities come from a provider that has them, and are named as unenforced elsewhere", () =>
    Effect.gen(function* () {
      const content = [{ token: "ok", logprob: -0.5 }]
      const choices = [{ index: 0, message: { content: "ok" }, logprobs: { content }, finish_reason: "stop" }]
      const offerings = [row("chat"), row("claude", { model: "acme/claude" })]
      const { ask, sent } = yield* serve(configOf(offerings), { chat: json({ choices }) })
      const asked = { logprobs: true, top_logprobs: 2 }
      const [plain, streamed, other] = yield* Effect.forEach([{}, { stream: true }, { model: "acme/claude" }], (it) =>
        ask({ ...asked, ...it })
      )
      expect([plain!.json.choices[0].logprobs.content, streamed!.frames.at(-2).choices[0].logprobs.content]).toEqual([
        content,
        content
      ])
      expect(sent[0]!.body).toMatchObject(asked)
      expect([plain, other].map((it) => it!.headers["x-heddle-unenforced-fields"])).toEqual([
        undefined,
        "logprobs,top_logprobs"
      ])
    })
  )
})

describe("counting tokens", () => {
  const PATH = "/v1/messages/count_tokens"
  const request = { max_tokens: undefined, system: "Be brief.", messages: [user("word".repeat(9000))] }

  it.scoped.each([
    [
      "claude",
      "/claude/v1/messages/count_tokens",
      { input_tokens: 7, novel: 1 },
      { model: "tiny", system: "Be brief." }
    ],
    [
      "responses",
      "/responses/responses/input_tokens",
      { input_tokens: 7 },
      { model: "tiny", instructions: "Be brief." }
    ],
    [
      "gemini",
      "/gemini/v1beta/models/tiny:countTokens",
      { totalTokens: 7 },
      { generateContentRequest: { model: "models/tiny" } }
    ],
    [
      "converse",
      "/converse/model/tiny/count-tokens",
      { inputTokens: 7 },
      { input: { converse: { system: [{ text: "Be brief." }] } } }
    ]
  ] as const)("asks %s, also about a prompt that is too long, and costs nothing", ([provider, path, reply, body]) =>
    Effect.gen(function* () {
      const { message, sent, logs } = yield* serve(on(provider, { contextWindow: 100 }), { [provider]: json(reply) })
      const counted = yield* message(request, {}, PATH)
      expect(counted.json).toEqual(provider === "claude" ? reply : { input_tokens: 7 })
      expect(sent).toMatchObject([{ url: `http://127.0.0.1:1${path}`, body }])
      expect([sent[0]!.body.max_tokens, logs.at(-1).inputTokens, counted.headers["x-heddle-estimated"]]).toEqual([
        undefined,
        undefined,
        undefined
      ])
    })
  )

  it.scoped.each([
    ["chat", 200],
    ["claude", 404],
    ["claude", 429],
    ["gemini", 200]
  ] as const)("gives an estimate where %s answers %d with no count", ([provider, code]) =>
    Effect.gen(function* () {
      const { message } = yield* serve(on(provider), { [provider]: status(code, {}) })
      const { json, headers } = yield* message(request, {}, PATH)
      expect([json.input_tokens >= 9000, headers["x-heddle-estimated"]]).toEqual([true, "true"])
    })
  )
})
