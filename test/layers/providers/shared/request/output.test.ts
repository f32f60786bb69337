import { describe, expect, it } from "@effect/vitest"
import { Chunk, Effect, JSONSchema, Layer, Schema, Stream } from "effect"
import { Message, ModelAdapter, type ModelRequest, ModelResponse, Part } from "../../../../../src/index.js"
import {
  answers,
  anthropic,
  chat,
  json,
  type Options,
  type ProtocolKit,
  protocols,
  responses,
  scriptedModel,
  type Step
} from "../../../../support/provider.js"

const answer = {
  type: "object",
  properties: { answer: { type: "string" } },
  required: ["answer"],
  additionalProperties: false
}
const lookup = { name: "lookup", parameters: answer }
const city = JSONSchema.make(Schema.Struct({ name: Schema.NonEmptyString, zip: Schema.optional(Schema.String) }))
const labels = JSONSchema.make(Schema.Struct({ labels: Schema.Record({ key: Schema.String, value: Schema.String }) }))
const names = JSONSchema.make(Schema.Array(Schema.String))
const chain = { type: "object", properties: { next: { $ref: "#" } } }
const messages = [Message.user("Hi")]

const ask = (
  kit: ProtocolKit,
  request: Partial<ModelRequest.ModelRequest>,
  options: Options = {},
  ...script: Array<Step>
) => {
  const { sent, layer } = scriptedModel(kit, options, ...script)
  return ModelAdapter.request({ messages, ...request }).pipe(
    Effect.map((response) => ({
      response,
      body: sent[0]!.body,
      raw: sent[0]!.raw,
      mode: response.metadata?.outputMode,
      noted: (kind: string) => response.diagnostics.find((diagnostic) => diagnostic.kind === kind)
    })),
    Effect.provide(layer)
  )
}

const chatCall = (name: string, args: unknown) =>
  json({
    choices: [
      {
        message: {
          tool_calls: [{ id: "call_1", type: "function", function: { name, arguments: JSON.stringify(args) } }]
        },
        finish_reason: "tool_calls"
      }
    ]
  })

const withoutNative = { profile: { supportsJsonSchemaOutput: false } }

describe("output modes", () => {
  it.effect("a native schema goes in each protocol's own field, beside that field's other settings", () =>
    Effect.gen(function* () {
      const output = { name: "reply", description: "The reply", schema: answer }
      expect((yield* ask(chat, { output })).body.response_format).toEqual({
        type: "json_schema",
        json_schema: { ...output, strict: true }
      })
      const verbose = { openAiResponses: { textVerbosity: "low" as const } }
      expect((yield* ask(responses, { output, settings: verbose })).body.text).toEqual({
        format: { type: "json_schema", ...output, strict: true },
        verbosity: "low"
      })
      const thinking = { mode: "adaptive", effort: "high" }
      expect((yield* ask(anthropic, { output, settings: { thinking } })).body.output_config).toEqual({
        format: { type: "json_schema", schema: answer },
        effort: "high"
      })
    })
  )

  it.effect.each(protocols)("text adds nothing on $name", (kit) =>
    Effect.gen(function* () {
      const plain = yield* ask(kit, {})
      for (const output of [{}, { mode: "text", schema: answer }, { mode: "toolOrText" }] as const)
        expect((yield* ask(kit, { output })).raw).toBe(plain.raw)
    })
  )

  it.effect("auto takes a forced tool where there is no native schema, and an instruction where there is neither", () =>
    Effect.gen(function* () {
      const output = { name: "reply", schema: answer }
      const tool = yield* ask(anthropic, { output }, withoutNative)
      expect([tool.mode, tool.body.tool_choice]).toEqual(["tool", { type: "tool", name: "reply" }])
      expect(tool.body.tools).toEqual([{ name: "reply", input_schema: answer }])

      const prompted = yield* ask(chat, { output }, { model: "unheard-of" })
      expect([prompted.mode, prompted.body.tools, prompted.body.response_format]).toEqual([
        "prompted",
        undefined,
        undefined
      ])
      expect(prompted.body.messages[0].content).toContain(JSON.stringify(answer))
    })
  )

  it.effect("with tools and thinking, no tool is forced and the tool list stays the same from step to step", () =>
    Effect.gen(function* () {
      const call = Part.toolCall({ id: "a", name: "lookup", arguments: { answer: "?" } })
      const later = [...messages, Message.assistant(call), Message.tool(Part.toolResult(call, "found"))]
      const request = { tools: [lookup], output: { schema: city }, settings: { thinking: { budgetTokens: 2000 } } }
      for (const [options, mode] of [
        [{ model: "claude-sonnet-5-6" }, "nativeJsonSchema"],
        [{ model: "claude-haiku-4-5", ...withoutNative }, "prompted"]
      ] as const) {
        const first = yield* ask(anthropic, request, options)
        const second = yield* ask(anthropic, { ...request, messages: later }, options)
        expect([first.mode, first.body.tool_choice, first.body.tools.length]).toEqual([mode, undefined, 1])
        expect(JSON.stringify({ ...second.body, messages: 0 })).toBe(JSON.stringify({ ...first.body, messages: 0 }))
      }
    })
  )

  it.effect("tool requires some call, toolOrText does not, and a model that refuses force is not forced", () =>
    Effect.gen(function* () {
      const request = (mode: "tool" | "toolOrText") => ({ tools: [lookup], output: { mode, schema: answer } })
      const forced = yield* ask(responses, request("tool"))
      expect([forced.body.tool_choice, forced.body.tools[1]]).toEqual([
        "required",
        { type: "function", name: "output", parameters: answer, strict: true }
      ])
      expect((yield* ask(responses, request("toolOrText"))).body.tool_choice).toBeUndefined()
      const refused = yield* ask(anthropic, request("tool"), { model: "claude-sonnet-5-6" })
      expect([refused.body.tool_choice, refused.body.tools.length]).toEqual([{ type: "auto" }, 2])
    })
  )

  it.effect("a model whose JSON mode shuts out tools gets the output as a tool when it has others", () =>
    Effect.gen(function* () {
      const options = { profile: { supportsJsonOutputWithTools: false } }
      const output = { schema: answer }
      expect((yield* ask(responses, { output }, options)).mode).toBe("nativeJsonSchema")
      expect((yield* ask(responses, { output, tools: [lookup] }, options)).mode).toBe("tool")
    })
  )

  it.effect("the JSON object mode adds the instruction, and falls back to it alone", () =>
    Effect.gen(function* () {
      const output = { mode: "nativeJsonObject", schema: { ...answer, description: "$& $1" } } as const
      const options = { profile: { promptedOutputTemplate: "Use {schema}." } }
      const native = yield* ask(chat, { output }, options)
      expect(native.body.response_format).toEqual({ type: "json_object" })
      expect(native.body.messages[0].content).toBe(`Use ${JSON.stringify(output.schema)}.`)
      const lacking = yield* ask(anthropic, { output })
      expect(lacking.noted("outputModeFallback")?.data).toEqual({ requested: "nativeJsonObject", selected: "prompted" })
      expect(JSON.stringify(lacking.body.system)).toContain("answer")
    })
  )

  it.effect("images are asked for once where the profile has them, and fall back to text elsewhere", () =>
    Effect.gen(function* () {
      const output = { mode: "image" } as const
      const able = yield* ask(responses, { output }, { profile: { supportsImageOutput: true } })
      expect(able.body.tools).toEqual([{ type: "image_generation" }])
      const unable = yield* ask(anthropic, { output })
      expect(unable.body.tools).toBeUndefined()
      expect(unable.noted("imageOutputFallback")?.data).toEqual({
        requested: "image",
        selected: "text",
        reason: "unsupportedByModelProfile",
        protocol: "anthropic"
      })
    })
  )

  it.effect("an output that has a tool's name, or a mode without its schema, is refused", () =>
    Effect.gen(function* () {
      const clash = { tools: [lookup], output: { mode: "tool", name: "lookup", schema: answer } } as const
      expect((yield* Effect.flip(ask(responses, clash))).message).toContain("Rename one")
      expect((yield* Effect.flip(ask(chat, { output: { mode: "tool" } }))).message).toContain("schema is missing")
    })
  )
})

describe("schema dialects", () => {
  it.effect.each([
    { kit: chat, schema: city, wire: '{"name":"Oslo","zip":null}', text: '{"name":"Oslo"}' },
    { kit: responses, schema: names, wire: '{"value":["a"]}', text: '["a"]' },
    { kit: anthropic, schema: labels, wire: '{"labels":[{"key":"a","value":"b"}]}', text: '{"labels":{"a":"b"}}' },
    { kit: chat, schema: city, wire: '{ "name": "Oslo", "zip": "1" }', text: '{ "name": "Oslo", "zip": "1" }' },
    { kit: chat, schema: names, wire: '{"value":["a', text: '{"value":["a' }
  ])("$kit.name gives $wire back as $text, plain or streamed", ({ kit, schema, wire, text }) =>
    Effect.gen(function* () {
      const request = { messages, output: { schema } }
      const response = yield* ModelAdapter.request(request)
      expect(ModelResponse.text(response)).toBe(text)
      const events = Chunk.toArray(yield* Stream.runCollect(ModelAdapter.stream(request)))
      expect(events.at(-1)).toEqual({ type: "finalResult", response })
    }).pipe(Effect.provide(Layer.suspend(() => scriptedModel(kit, {}, answers(kit, wire)).layer)))
  )

  it.effect("a value that is split over text parts is restored whole", () =>
    Effect.gen(function* () {
      const content = ['{"value":', '["a"]}'].map((text) => ({ type: "text", text }))
      const { response } = yield* ask(
        anthropic,
        { output: { schema: names } },
        {},
        json({ ...anthropic.body(), content })
      )
      expect(ModelResponse.text(response)).toBe('["a"]')
    })
  )

  it.effect("lost constraints are reported", () =>
    Effect.gen(function* () {
      const { noted } = yield* ask(anthropic, { output: { schema: city } })
      expect(noted("schemaConstraintsLost")).toMatchObject({
        message: "The output's schema has constraints that the provider does not enforce: minLength at $.name.",
        data: { dialect: "anthropic", constraints: [{ path: "$.name", keyword: "minLength" }] }
      })
    })
  )

  it.effect("on OpenAI a schema that cannot qualify goes as it is, without strict", () =>
    Effect.gen(function* () {
      const tools = [{ name: "tag", parameters: labels, strict: true }]
      const { body, response } = yield* ask(responses, { tools, output: { schema: labels } })
      expect(body.text.format).toEqual({ type: "json_schema", name: "output", schema: labels, strict: false })
      expect(body.tools[0]).toMatchObject({ parameters: labels, strict: false })
      expect(response.diagnostics.map(({ kind, data }) => [kind, data])).toEqual([
        ["schemaNotStrict", { dialect: "openai" }],
        ["schemaNotStrict", { dialect: "openai", tool: "tag" }]
      ])
    })
  )

  it.effect("strict: false keeps the caller's schema, and its nulls", () =>
    Effect.gen(function* () {
      const { body, response } = yield* ask(
        chat,
        { output: { schema: city, strict: false } },
        {},
        answers(chat, '{"zip":null}')
      )
      expect(body.response_format.json_schema).toEqual({ name: "output", schema: city, strict: false })
      expect([ModelResponse.text(response), response.diagnostics]).toEqual(['{"zip":null}', []])
    })
  )

  it.effect("on Anthropic a recursive output is asked for in another mode", () =>
    Effect.gen(function* () {
      const output = { schema: chain }
      const older = yield* ask(anthropic, { output })
      expect([older.body.output_config, older.body.tools]).toEqual([
        undefined,
        [{ name: "output", input_schema: chain }]
      ])
      const newer = yield* ask(anthropic, { output }, { model: "claude-sonnet-5-6" })
      expect(newer.noted("outputModeFallback")?.data).toEqual({ requested: "auto", selected: "prompted" })
      expect(newer.body.output_config?.format).toBeUndefined()
    })
  )

  it.effect("Anthropic's limit on optional properties holds for the whole request", () =>
    Effect.gen(function* () {
      const tools = Array.from({ length: 25 }, (_, at) => ({ name: `t${at}`, parameters: city, strict: true }))
      const { body } = yield* ask(anthropic, { tools })
      expect(body.tools[0].strict).toBe(true)
      expect(body.tools.at(-1)).toEqual({ name: "t24", input_schema: city })
    })
  )

  it.effect("the profile picks the dialect", () =>
    Effect.gen(function* () {
      const { body } = yield* ask(chat, { output: { schema: labels } }, { profile: { schemaDialect: "full" } })
      expect(body.response_format.json_schema).toEqual({ name: "output", schema: labels, strict: true })
    })
  )

  it.effect("a strict tool's arguments are restored, also under a stand-in name", () =>
    Effect.gen(function* () {
      const tools = [{ name: "find.city", parameters: city, strict: true }]
      const reply: Step = ({ body }) => chatCall(body.tools[0].function.name, { name: "Oslo", zip: null })
      const { body, response } = yield* ask(chat, { tools }, {}, reply)
      expect(body.tools[0].function.parameters.required).toEqual(["name", "zip"])
      expect(ModelResponse.toolCalls(response)[0]?.arguments).toStrictEqual({ name: "Oslo" })
    })
  )

  it.effect("a wrapped call is replayed as the model made it", () =>
    Effect.gen(function* () {
      const output = { mode: "tool", schema: names } as const
      const { response } = yield* ask(chat, { output }, {}, chatCall("output", { value: ["a"] }))
      const [call] = ModelResponse.toolCalls(response)
      expect(call?.arguments).toEqual(["a"])
      const history = [...messages, ModelResponse.toMessage(response), Message.tool(Part.toolResult(call!, "ok"))]
      const { body } = yield* ask(chat, { output, messages: history })
      expect(body.messages[1].tool_calls[0].function.arguments).toBe('{"value":["a"]}')
    })
  )
})

it.effect.each([
  { output: { schema: names }, provisional: true },
  { output: { schema: answer }, provisional: undefined }
])("a streamed part is provisional only where its schema was reshaped: $provisional", ({ output, provisional }) =>
  Effect.gen(function* () {
    const events = yield* Stream.runCollect(ModelAdapter.stream({ messages, output }))
    expect(Chunk.unsafeHead(events)).toEqual({ type: "partStart", index: 0, partKind: "text", provisional })
  }).pipe(Effect.provide(scriptedModel(anthropic).layer))
)
