// An id of 19 digits, on each way that it can take between a model, a tool and a caller.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { Agent, AuditRecorder, Message, ModelAdapter, ModelResponse, OutputPolicy, Tool } from "../src/index.js"
import { anthropicWire, responsesWire, type Wire, wires } from "./layers/providers/shared/reply/wires.js"
import { eventsOf, failure, lastSent, scripted } from "./programs/agent/kit.js"
import { configOf, FIVE, row, serve, user } from "./programs/gateway/kit.js"
import { json, type Scripted, scriptedClient, sse } from "./support/provider.js"
import { layerOf, type Model } from "./support/sending.js"

const ID = "1234567890123456789"
const ROUNDED = String(Number(ID))
const ARGS = `{"id":${ID}}`

/** The id as a bare number, in JSON or in JSON text. */
const AS_NUMBER = new RegExp(`id\\\\?":${ID}[,}]`)

/** The scripts are made with `JSON.stringify`, which has rounded it. */
const unround = (reply: Scripted): Scripted =>
  "body" in reply
    ? { ...reply, body: Stream.map(reply.body, (it) => (typeof it === "string" ? it.replaceAll(ROUNDED, ID) : it)) }
    : reply

const ways = ["plain", "stream"] as const
type Way = (typeof ways)[number]

const calling = (wire: Wire, way: Way, args = ARGS) =>
  unround(wire[way]([{ args: [args.slice(0, 12), args.slice(12)] }], wire.reasons[0]))
const saying = (wire: Wire, way: Way, text = "Done.") => wire[way]([{ text: [text] }], wire.reasons[0])

const over = (model: Model, ...script: Parameters<typeof scriptedClient>) => {
  const { sent, layer } = scriptedClient(...script)
  return { sent, provide: Effect.provide(Layer.provide(layerOf(model), layer)) }
}

const run = (agent: Agent.Agent<unknown>, way: Way) =>
  way === "plain"
    ? Agent.run(agent, "?")
    : Effect.map(eventsOf(Agent.stream(agent, "?")), (events) => events.findLast((it) => it.type === "result")!.result)

const toolTaking = (id: Schema.Schema.AnyNoContext, strict?: boolean) => {
  const got: Array<unknown> = []
  const parameters = Schema.Struct({ id, note: Schema.optional(Schema.String) })
  const tool = Tool.make({ name: "tide", parameters, strict, run: ({ id }) => Effect.sync(() => got.push(id)) })
  return { got, agent: Agent.make({ tools: [tool] }) }
}

describe.each(wires.flatMap((wire) => ways.map((way) => ({ name: wire.name, wire, way }))))(
  "$name, $way",
  ({ wire, way }) => {
    it.effect("a tool gets every digit, and so does the provider, also from a history that was stored", () =>
      Effect.gen(function* () {
        const { got, agent } = toolTaking(Schema.BigInt)
        const first = over(wire.model, calling(wire, way), saying(wire, way))
        const { messages } = yield* first.provide(run(agent, way))
        expect(got).toEqual([BigInt(ID)])
        expect(first.sent[1]!.raw).toMatch(AS_NUMBER)

        const history = Schema.decodeUnknownSync(Schema.parseJson(Schema.Array(Message.Message)))(
          JSON.stringify(messages)
        )
        for (const target of wires) {
          const later = over(target.model, saying(target, "plain"))
          yield* later.provide(Agent.run(agent, "And?", { history }))
          expect(later.sent[0]!.raw).toMatch(AS_NUMBER)
        }
      })
    )

    it.effect("a tool that takes a number is not run", () =>
      Effect.gen(function* () {
        const { got, agent } = toolTaking(Schema.Number)
        const { sent, provide } = over(wire.model, calling(wire, way), saying(wire, way))
        yield* provide(run(agent, way))
        expect(got).toEqual([])
        expect(sent[1]!.raw).toContain("too many digits")
      })
    )
  }
)

it.effect("it survives the undoing of a strict schema's dialect", () =>
  Effect.gen(function* () {
    const { got, agent } = toolTaking(Schema.String, true)
    const args = `{"id":${ID},"note":null}`
    const script = [calling(responsesWire, "plain", args), saying(responsesWire, "plain", args)] as const
    const { sent, provide } = over("openai/gpt-5.6-terra", ...script)
    const output = OutputPolicy.typed(Schema.Struct({ id: Schema.BigInt, note: Schema.optional(Schema.String) }))
    const result = yield* provide(Agent.run(agent, "?", { output }))
    expect([got, result.output, result.text, result.json]).toEqual([[ID], { id: BigInt(ID) }, ARGS, { id: ID }])
    expect(sent[1]!.raw).toMatch(AS_NUMBER)
  })
)

it.effect.each([
  OutputPolicy.typed(Schema.Struct({ id: Schema.Number })),
  OutputPolicy.typed(Schema.Struct({ id: Schema.NumberFromString })),
  OutputPolicy.structured({ schema: { properties: { id: { type: "integer" } } } })
] as Array<OutputPolicy.OutputPolicy<unknown>>)("an output that cannot hold it gets no rounded one: %#", (output) =>
  Effect.gen(function* () {
    yield* failure("OutputRetryLimitExceeded", Agent.run(Agent.make({ output }), "?"))
    expect(JSON.stringify(yield* lastSent)).toContain("too many digits")
  }).pipe(scripted(ARGS, ARGS))
)

it.effect.each([
  { field: Schema.String, written: "9007199254740994", output: "9007199254740994" },
  { field: Schema.BigInt, written: ROUNDED, output: BigInt(ROUNDED) },
  { field: Schema.Number, written: "10000000000000000000", output: 1e19 },
  { field: Schema.NumberFromString, written: `"${ID}"`, output: "refused" }
])("an id is never rounded, and never refused for its digits alone: $written", ({ field, written, output }) =>
  Agent.run(
    Agent.make({
      output: OutputPolicy.typed(Schema.Struct({ id: field as Schema.Schema.AnyNoContext })),
      outputRetries: 0
    }),
    "?"
  ).pipe(
    Effect.match({ onFailure: () => "refused", onSuccess: (result) => result.output.id }),
    Effect.map((id) => expect(id).toBe(output)),
    scripted(`{"id":${written}}`)
  )
)

it.effect("a partial output shows its digits", () =>
  Effect.gen(function* () {
    const agent = Agent.make({ output: OutputPolicy.typed(Schema.Struct({ id: Schema.String })) })
    const { provide } = over(responsesWire.model, saying(responsesWire, "stream", ARGS))
    const events = yield* provide(eventsOf(Agent.stream(agent, "?")))
    expect(events.findLast((it) => it.type === "partialOutput")?.value).toEqual({ id: ID })
  })
)

it.effect.each(ways)("what a provider's own tool was called with goes back as it came, %s, and is audited", (way) =>
  Effect.gen(function* () {
    const block = { type: "mcp_tool_use", id: "m1", name: "order", input: { id: Number(ID) } }
    const reply =
      way === "plain"
        ? json({ content: [block], stop_reason: "pause_turn" })
        : sse([
            { type: "message_start", message: { content: [] } },
            { type: "content_block_start", index: 0, content_block: { ...block, input: {} } },
            { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: ARGS } },
            { type: "message_delta", delta: { stop_reason: "pause_turn" } },
            { type: "message_stop" }
          ])
    const { sent, provide } = over(anthropicWire.model, unround(reply), saying(anthropicWire, way))
    const { messages } = yield* provide(run(Agent.make(), way))
    expect(sent[1]!.raw).toContain(`"input":${ARGS}`)
    expect(messages[1]!.parts[0]!.providerData?.anthropic?.input).toEqual({ id: ID })
    expect(JSON.stringify(yield* AuditRecorder.snapshots)).toContain(`"input":{"id":"${ID}"}`)
  }).pipe(Effect.provide(AuditRecorder.layerMemory({ policy: "fullPayloads" })))
)

it.effect("a long conversation, whose bytes are kept between calls, has it on every call", () =>
  Effect.gen(function* () {
    const { sent, provide } = over(anthropicWire.model, calling(anthropicWire, "plain"))
    const reply = ModelResponse.toMessage(yield* provide(ModelAdapter.request("?")))
    const messages = [...Array.from({ length: 20 }, () => Message.user("?")), reply]
    yield* provide(Effect.replicateEffect(ModelAdapter.request({ messages }), 3))
    expect(sent.slice(1).map(({ raw }) => AS_NUMBER.test(raw))).toEqual([true, true, true])
  })
)

describe.each(FIVE)("through the gateway to %s", (provider) => {
  const wire = wires.find(({ name }) => name === configOf([row(provider)]).providers![provider]!.protocol)!
  const schema = { type: "object", properties: { id: { type: "integer", enum: [Number(ID)] } }, required: ["id"] }
  const tools = (strict: boolean) => [{ type: "function", function: { name: "tide", parameters: schema, strict } }]
  const bodyOf = (fields: object, id = ID) =>
    JSON.stringify({ model: "acme/tiny", messages: [user("?")], ...fields }).replaceAll(ROUNDED, id)

  it.scopedLive.each(ways)("it is exact in a %s reply and in the history", (way) =>
    Effect.gen(function* () {
      const { post, sent } = yield* serve(configOf([row(provider)]), { [provider]: calling(wire, way) })
      const call = { id: "c0", type: "function", function: { name: "tide", arguments: ARGS } }
      const messages = [
        user("?"),
        { role: "assistant", tool_calls: [call] },
        { role: "tool", tool_call_id: "c0", content: "ok" }
      ]
      const { json, deltas } = yield* post(bodyOf({ messages, tools: tools(false), stream: way === "stream" }))
      const calls = (json ? [json.choices[0].message] : deltas).flatMap(({ tool_calls = [] }) => tool_calls)
      expect(calls.map((it) => it.function.arguments).join("")).toBe(ARGS)
      expect(sent[0]!.raw).toMatch(AS_NUMBER)
    })
  )

  it.scopedLive("it is exact in a schema, and the response cache tells it from the next id", () =>
    Effect.gen(function* () {
      const { post, sent } = yield* serve(configOf([row(provider)], { responseCache: {} }))
      const format = (strict: boolean) => ({ type: "json_schema", json_schema: { name: "order", schema, strict } })
      for (const strict of [false, true]) {
        for (const fields of [{ tools: tools(strict) }, { response_format: format(strict) }]) {
          for (const id of [ID, "1234567890123456790"]) {
            expect((yield* post(bodyOf(fields, id))).status).toBe(200)
            expect(sent.pop()?.raw).toContain(`:[${id}]`)
          }
        }
      }
    })
  )
})
