import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { MAX_DEPTH, MAX_VALUES } from "../../../src/programs/gateway/inbound/boundedJson.js"
import { KEY } from "../../support/provider.js"
import { as, configOf, FIVE, keyFor, row, serve, user, weather } from "./kit.js"

const gateway = Effect.suspend(() => serve(configOf([row("chat")])))
const PNG = "data:image/png;base64,iVBORw0KGgo="
const image = (url: string, detail?: string) => ({ type: "image_url", image_url: { url, detail } })

const BREACHES: ReadonlyArray<readonly [param: string, fields: object]> = [
  ["model", { model: undefined }],
  ["model", { model: "" }],
  ["models", { models: "acme/tiny" }],
  ["messages", { messages: [] }],
  ["messages", { messages: undefined }],
  ["messages[0].role", { messages: [{ role: "robot", content: "Hi" }] }],
  ["messages[0].content", { messages: [user(7)] }],
  ["messages[0].tool_call_id", { messages: [{ role: "tool", content: "Hi" }] }],
  ["messages[0].content[0].text", { messages: [user([{ type: "text" }])] }],
  ["messages[0].content[0].type", { messages: [user([{ type: "video_url" }])] }],
  ["messages[0].content[0].image_url.url", { messages: [user([{ type: "image_url" }])] }],
  ["messages[0].content[0].image_url.url", { messages: [user([{ type: "image_url", image_url: {} }])] }],
  ["messages[0].content[0].image_url.url", { messages: [user([image("gs://operators-bucket/a.png")])] }],
  ["messages[0].content[0].type", { messages: [{ role: "system", content: [image(PNG)] }] }],
  ["messages[0].content[0].file.file_id", { messages: [user([{ type: "file", file: { file_id: "file-1" } }])] }],
  ["stream", { stream: "yes" }],
  ["stream_options.include_usage", { stream_options: { include_usage: 1 } }],
  ["temperature", { temperature: 2.1 }],
  ["top_p", { top_p: -0.1 }],
  ["presence_penalty", { presence_penalty: 3 }],
  ["max_tokens", { max_tokens: 0 }],
  ["max_completion_tokens", { max_tokens: 1, max_completion_tokens: 1 }],
  ["stop", { stop: 1 }],
  ["n", { n: 0 }],
  ["n", { n: 2 }],
  ["tools[0].type", { tools: [{ type: "web_search" }] }],
  ["tools[0].function.name", { tools: [{ type: "function", function: {} }] }],
  ["tools[1].function.name", { tools: [weather, weather] }],
  ["tool_choice", { tools: [weather], tool_choice: "sometimes" }],
  ["tool_choice", { tool_choice: "required" }],
  ["tool_choice.function.name", { tools: [weather], tool_choice: { type: "function", function: { name: "clock" } } }],
  ["response_format.type", { response_format: { type: "xml" } }],
  ["response_format.json_schema", { response_format: { type: "json_schema" } }],
  ["response_format.json_schema.schema", { response_format: { type: "json_schema", json_schema: { name: "a" } } }],
  ["modalities", { modalities: ["audio"] }],
  ["route", { route: "cheapest" }],
  ["provider.sort", { provider: { sort: "name" } }],
  ["provider.max_price.prompt", { provider: { max_price: { prompt: "cheap" } } }],
  ["provider.zdr", { provider: { zdr: true } }],
  ["provider.data_collection", { provider: { data_collection: "deny" } }]
]

describe("bad input", () => {
  it.scoped("is a 400 that names the field, and no provider is called", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* gateway
      for (const [param, fields] of BREACHES) {
        const { status, json } = yield* ask(fields)
        expect([status, json.error?.code, json.error?.metadata.param], JSON.stringify(fields)).toEqual([
          400,
          400,
          param
        ])
        expect(json.error.message.slice(0, param.length + 1)).toBe(`${param} `)
      }
      expect(sent).toEqual([])
    })
  )

  it.scoped("that is not one JSON object within the limits says which it is", () =>
    Effect.gen(function* () {
      const { post } = yield* serve(configOf([row("chat")], { maxBodyMiB: 1 }))
      const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth)
      const inArguments = {
        role: "assistant",
        tool_calls: [{ id: "a", function: { name: "f", arguments: nested(200) } }]
      }
      for (const [body, status, message] of [
        ["", 400, "not valid JSON"],
        ['{"model": "secret', 400, "not valid JSON"],
        ["{}{}", 400, "not valid JSON"],
        ["[]", 400, "one JSON object"],
        [Buffer.from([0x22, 0xff, 0x22]), 400, "UTF-8"],
        [`{"x":${nested(MAX_DEPTH)}}`, 400, `${MAX_DEPTH} levels`],
        [JSON.stringify({ model: "acme/tiny", messages: [inArguments] }), 400, "arguments is nested"],
        [`{"x":[${"0,".repeat(MAX_VALUES)}0]}`, 400, `${MAX_VALUES} JSON values`],
        [" ".repeat(2 ** 20 + 1), 413, "1 MiB"]
      ] as const) {
        const reply = yield* post(body)
        expect([reply.status, reply.json.error.message]).toEqual([status, expect.stringContaining(message)])
      }
    })
  )

  it.scoped("includes schemas that are small as sent, and huge once their references are followed", () =>
    Effect.gen(function* () {
      const { ask, sent } = yield* gateway
      const numbered = <A>(count: number, make: (at: number) => A) =>
        Object.fromEntries(Array.from({ length: count }, (_, at) => [`d${at}`, make(at)]))
      const to = (at: number) => ({ $ref: `#/$defs/d${at}` })
      const doubling = { ...to(0), $defs: numbered(13, (at) => (at === 12 ? {} : { allOf: [to(at + 1), to(at + 1)] })) }
      const copying = {
        properties: numbered(100, () => ({ ...to(0), minLength: 1 })),
        $defs: { d0: { type: "string", description: "x".repeat(100_000) } }
      }
      const toolsOf = (count: number, parameters: object) =>
        Array.from({ length: count }, (_, at) => ({ type: "function", function: { name: `f${at}`, parameters } }))
      expect((yield* ask({ tools: toolsOf(100, doubling) })).json.error.message).toMatch(
        /^tools expands to more than 50000 parts/
      )
      expect((yield* ask({ tools: toolsOf(1, copying) })).json.error.message).toMatch(
        /^tools expands to more than 8 MiB/
      )
      expect(sent).toEqual([])
      expect((yield* ask({ tools: toolsOf(2000, weather.function.parameters) })).status).toBe(200)
    })
  )

  it.scoped("is not mistaken for brackets and quotes in text, or a byte-order mark", () =>
    Effect.gen(function* () {
      const { post, sent } = yield* gateway
      const messages = [user("ends in \\"), user(`\\"${"[".repeat(500)}`)]
      expect((yield* post(`\ufeff${JSON.stringify({ model: "acme/tiny", messages })}`)).status).toBe(200)
      expect(sent[0]!.body.messages).toEqual(messages)
    })
  )
})

it.scoped("parameters reach the provider, and null counts as absent", () =>
  Effect.gen(function* () {
    const { ask, sent } = yield* gateway
    const same = {
      temperature: 0,
      top_p: 0.5,
      top_k: 3,
      seed: 7,
      presence_penalty: 1,
      logit_bias: { 5: -100 },
      user: "u"
    }
    const forced = {
      tools: [weather],
      parallel_tool_calls: false,
      tool_choice: { type: "function", function: { name: "weather" } }
    }
    const messages = [user([{ type: "input_text", text: "See" }, image("https://example.com/a.png", "low")])]
    const changed = { max_completion_tokens: 9, stop: "END", frequency_penalty: null, prompt_cache_key: "k" }
    yield* ask({ ...same, ...forced, ...changed, messages: [{ role: "developer", content: "Rules" }, ...messages] })
    expect(sent.map(({ body }) => body)).toEqual([
      {
        ...same,
        ...forced,
        ...{ model: "tiny", max_tokens: 9, stop: ["END"], prompt_cache_key: "k" },
        messages: [
          { role: "system", content: "Rules" },
          user([{ type: "text", text: "See" }, image("https://example.com/a.png", "low")])
        ]
      }
    ])
  })
)

it.scoped.each(FIVE)("tools, an image and a schema reach %s", (provider) =>
  Effect.gen(function* () {
    const { ask, sent } = yield* serve(configOf([row(provider, { supportsJsonSchemaOutput: true })]))
    const schema = { type: "object", properties: { verdict: { type: "string" } }, required: ["verdict"] }
    const response_format = { type: "json_schema", json_schema: { name: "answer", schema } }
    const reply = yield* ask({ messages: [user([image(PNG)])], tools: [weather], response_format })
    expect(reply.status).toBe(200)
    for (const piece of ["weather", "iVBORw0KGgo=", "verdict"]) expect(sent[0]!.raw).toContain(piece)
  })
)

it.scoped.each([
  ["chat", { reasoning: { effort: "low" }, reasoning_effort: "high" }, { reasoning_effort: "low" }],
  ["chat", { reasoning: { max_tokens: 20_000 } }, { reasoning_effort: "high" }],
  ["claude", { reasoning_effort: "high" }, { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  ["claude", { reasoning: { max_tokens: 2000 } }, { thinking: { type: "enabled", budget_tokens: 2000 } }],
  ["claude", { reasoning: { enabled: false } }, { thinking: { type: "disabled" } }],
  ["responses", { reasoning: { enabled: true } }, { reasoning: { effort: "medium", summary: "auto" }, store: false }],
  [
    "gemini",
    { reasoning: { max_tokens: 500 } },
    { generationConfig: { thinkingConfig: { thinkingBudget: 500, includeThoughts: true } } }
  ]
] as const)("reasoning is asked for in the provider's own way: %j", ([provider, fields, expected]) =>
  Effect.gen(function* () {
    const { ask, sent } = yield* serve(configOf([row(provider)]))
    yield* ask(fields)
    expect(sent[0]!.body).toMatchObject(expected)
  })
)

it.scoped("Claude's default limit leaves room beside the reasoning that was asked for", () =>
  Effect.gen(function* () {
    const model = "anthropic/claude-haiku-4-5"
    const { ask, sent } = yield* serve(configOf([row("claude", { model })]))
    yield* Effect.all([ask({ model }), ask({ model, reasoning: { max_tokens: 30_000 } })])
    expect(sent.map(({ body }) => [body.max_tokens, body.thinking?.budget_tokens])).toEqual([
      [16_384, undefined],
      [46_384, 30_000]
    ])
  })
)

it.scoped.each(["chat", "responses"] as const)(
  "a file's name, and an id too long for a double, reach %s as they were",
  (provider) =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row(provider)]))
      const file = { type: "file", file: { filename: "report.pdf", file_data: "AAAA" } }
      const call = { id: "a", function: { name: "weather", arguments: '{"id":1234567890123456789}' } }
      yield* ask({ messages: [user([file]), { role: "assistant", tool_calls: [call] }] })
      expect(sent[0]!.raw).toMatch(/"report\.pdf".*data:application\/pdf;base64,AAAA.*:1234567890123456789\}/)
    })
)

it.scoped("a vendor is not sent the fields that it refuses", () =>
  Effect.gen(function* () {
    const providers = { mistral: { baseUrl: "http://127.0.0.1:1/chat", apiKey: KEY } }
    const { ask, sent } = yield* serve({ ...configOf([{ ...row("chat"), provider: "mistral" }]), providers })
    const earlier = { role: "assistant", content: "Hello", reasoning_content: "Hm" }
    yield* ask({ user: "u", messages: [{ ...user("Hi"), name: "ada" }, earlier, user("Well?")] })
    expect(sent[0]!.body).toEqual({
      model: "tiny",
      messages: [user("Hi"), { role: "assistant", content: "Hello" }, user("Well?")]
    })
  })
)

it.scoped("fields with no effect are named in a header, as plain text, and are not sent on", () =>
  Effect.gen(function* () {
    const { ask, sent } = yield* gateway
    const provider = { require_parameters: true, max_price: { image: 1 }, zdr: false }
    const reply = yield* ask({ transforms: [], min_p: 0.1, logprobs: null, "a\r\nb: é": 1, provider, base_url: "x" })
    expect(reply.headers["x-heddle-unenforced-fields"]).toBe(
      "a??b???,base_url,min_p,provider.max_price.image,provider.require_parameters,transforms"
    )
    expect(Object.keys(sent[0]!.body)).toEqual(["model", "messages"])
    expect((yield* ask()).headers).not.toHaveProperty("x-heddle-unenforced-fields")
  })
)

it.scoped("none of a caller's headers reaches the provider, and the provider's key reaches no caller", () =>
  Effect.gen(function* () {
    const { ask, sent } = yield* serve(configOf([row("chat")], { keys: [keyFor("a")] }))
    const reply = yield* ask(
      { extraHeaders: { "x-a": "1" } },
      { ...as("a"), "anthropic-beta": "b", "x-forwarded-host": "h" }
    )
    expect(sent[0]!.url).toBe("http://127.0.0.1:1/chat/chat/completions")
    expect(Object.keys(sent[0]!.headers).sort()).toEqual(["accept", "authorization", "content-length", "content-type"])
    expect(sent[0]!.headers.authorization).toBe(`Bearer ${KEY}`)
    expect(JSON.stringify(reply)).not.toContain(KEY)
  })
)

it.scoped("/v1 has OpenAI's errors and no routing fields, and still refuses a privacy demand", () =>
  Effect.gen(function* () {
    const { ask } = yield* gateway
    const v1 = (fields: object) => ask(fields, {}, "/v1/chat/completions")
    expect((yield* v1({ temperature: 9 })).json).toEqual({
      error: {
        message: "temperature must be a number from 0 to 2.",
        type: "invalid_request_error",
        param: "temperature",
        code: null
      }
    })
    const routed = yield* v1({ provider: { ignore: ["chat"] }, models: ["x"] })
    expect([routed.status, routed.headers["x-heddle-unenforced-fields"]]).toEqual([200, "models,provider"])
    expect((yield* v1({ provider: { zdr: true } })).status).toBe(400)
  })
)
