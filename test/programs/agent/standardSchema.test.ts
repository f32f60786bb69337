import { assert, describe, expectTypeOf, it } from "@effect/vitest"
import { type } from "arktype"
import { Effect, Layer } from "effect"
import * as Schema4 from "effect4/Schema"
import { inspect } from "node:util"
import * as v from "valibot"
import { z } from "zod"
import * as mini from "zod/mini"
import { z as z3 } from "zod/v3"
import {
  Agent,
  DurableAgent,
  OutputPolicy,
  type Part,
  Provider,
  Session,
  Simulator,
  TestModel,
  Tool
} from "../../../src/index.js"
import { call, eventsOf, failure, lastSent, reply, requestCount, scripted } from "./kit.js"

const MESSAGE = "a code of three letters"
const split = (tags: string) => tags.split(",")

const schemas = {
  zod: z.object({ code: z.string().length(3, MESSAGE).describe("IATA"), tags: z.string().transform(split) }),
  mini: mini.object({
    code: mini.string().check(mini.length(3, MESSAGE), mini.describe("IATA")),
    tags: mini.pipe(mini.string(), mini.transform(split))
  }),
  valibot: v.object({
    code: v.pipe(v.string(), v.length(3, MESSAGE), v.description("IATA")),
    tags: v.pipe(v.string(), v.transform(split))
  }),
  arktype: type({
    code: type("string == 3").configure({ description: "IATA", expected: MESSAGE }),
    tags: type("string").pipe(split)
  })
}

const [good, bad] = [
  { code: "CDG", tags: "a,b" },
  { code: "my secret plan", tags: "a" }
]
const decoded = { code: "CDG", tags: ["a", "b"] }

describe.each(Object.entries(schemas))("a schema of %s", (_, given) => {
  const schema = given as typeof schemas.zod

  it.effect("describes a tool's input, transforms it, and corrects the model in its own words", () =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const find = Tool.make({ name: "find", parameters: schema, run: (args) => Effect.succeed(seen.push(args)) })
      const { messages } = yield* Agent.run(Agent.make({ tools: [find] }), "?")
      const [first, second] = yield* TestModel.requests
      const { type, properties, $schema } = first!.tools![0]!.parameters as Record<string, Record<string, object>>
      assert.deepEqual([type, $schema], ["object", undefined] as never)
      assert.include(properties!.code, { type: "string", description: "IATA" })
      assert.include(properties!.tags, { type: "string" })
      assert.match(JSON.stringify(second!.messages.at(-1)), new RegExp(`\\$\\.code .*${MESSAGE}`))
      assert.deepEqual(seen, [decoded])
      assert.deepEqual((messages[3]!.parts[0] as Part.ToolCall).arguments, good)
    }).pipe(scripted(reply(call("find", bad, "1")), reply(call("find", good, "2")), "Done."))
  )

  it.effect("is an output by itself", () =>
    Effect.gen(function* () {
      const { output, json } = yield* Agent.run(Agent.make({ output: schema }), "?")
      assert.deepEqual([output, json], [decoded, good])
      assert.include(JSON.stringify(yield* lastSent), MESSAGE)
    }).pipe(scripted(JSON.stringify(bad), JSON.stringify(good)))
  )

  it.effect.each(["anthropic/claude-sonnet-5-6", "openai/gpt-5.6-terra"])("is accepted by the simulator of %s", (id) =>
    Effect.map(Agent.run(Agent.make({ output: schema }), "?"), ({ output, diagnostics }) => {
      assert.deepEqual(output, decoded)
      assert.notInclude(
        diagnostics.map(({ kind }) => kind),
        "schemaNotStrict"
      )
    }).pipe(Effect.provide(Layer.provide(Provider.layer(id), Simulator.layer({ replies: [{ json: good }] }))))
  )
})

describe("a message that quotes the value", () => {
  const shouting = z.object({
    code: z.string().refine(() => false, { error: ({ input }) => `No:\n${String(input).toUpperCase().slice(3, 9)}` })
  })

  it.effect.each([
    [v.object({ code: v.picklist(["CDG"]) }), "$.code"],
    [type({ code: type("string").narrow((code, ctx) => ctx.mustBe(`other than ${code.slice(3)}`)) }), "$.code"],
    [z.object({ code: z.string().transform(BigInt) }), "$"],
    [shouting, "$.code"],
    [z.object({ notes: z.record(z.string(), z.array(z.string())) }), '$.notes["…"][0]']
  ] as const)("reaches the model, and errors hold only the path (%#)", ([given, path]) => {
    const answer = JSON.stringify({ code: bad.code, notes: { secret: [1] } })
    return Effect.gen(function* () {
      const output = given as z.ZodType
      const error = yield* failure("OutputRetryLimitExceeded", Agent.run(Agent.make({ output }), "?"))
      assert.match(JSON.stringify((yield* lastSent).at(-1)), /secret/i)
      assert.notMatch(`${inspect(error)} ${error.message}`, /secret/i)
      assert.include(error.lastMessage, `- ${path} is not valid`)

      const result = yield* Agent.run(Agent.make({ output: z.looseObject({}) }), "?")
      const { message } = yield* failure("StructuredOutputError", Agent.structured(result, output))
      assert.equal(message, `The output does not fit the type:\n- ${path} is not valid`)
    }).pipe(scripted(answer, answer, answer))
  })

  it.effect("stays out of the error of an output function, in a durable run too", () => {
    const pick = OutputPolicy.withFunction({ name: "pick", parameters: shouting, handler: () => Effect.void })
    const agent = Agent.make({ name: "agent", output: pick(OutputPolicy.text()), outputRetries: 0 })
    return Effect.gen(function* () {
      const plain = yield* failure("OutputRetryLimitExceeded", Agent.run(agent, "?"))
      const durable = yield* failure("OutputRetryLimitExceeded", DurableAgent.run(agent, "?", { key: "k" }))
      for (const { message } of [plain, durable]) assert.match(message, /- \$\.code is not valid$/)
    }).pipe(
      Effect.provide(DurableAgent.layerMemory({ agents: [agent] })),
      scripted(reply(call("pick", bad)), reply(call("pick", bad)))
    )
  })
})

it.effect("what Valibot checks beyond JSON Schema does not keep a schema from being used", () =>
  Effect.gen(function* () {
    const output = v.object({
      at: v.pipe(
        v.string(),
        v.trim(),
        v.check((at) => at !== ""),
        v.toDate(),
        v.date()
      ),
      counts: v.record(v.picklist(["a", "b"]), v.number())
    })
    assert.deepEqual((yield* Agent.run(Agent.make({ output }), "?")).output, { at: new Date(0), counts: { a: 1 } })
  }).pipe(scripted('{"at":"1970-01-01T00:00:00Z","counts":{"a":1}}'))
)

it.effect("an async check is awaited, and a default is filled in", () =>
  Effect.gen(function* () {
    const output = z.object({
      id: z.string().refine((id) => Promise.resolve(id === "7"), "No such order."),
      n: z.number().default(1)
    })
    assert.deepEqual((yield* Agent.run(Agent.make(), "?", { output })).output, { id: "7", n: 1 })
    assert.include(JSON.stringify(yield* lastSent), "No such order.")
  }).pipe(scripted('{"id":"8"}', '{"id":"7"}'))
)

it.effect("output functions, streams, sessions and Agent.structured take one too, with its types", () =>
  Effect.gen(function* () {
    const output = OutputPolicy.typed(schemas.valibot).pipe(
      OutputPolicy.withFunction({
        name: "pick",
        parameters: schemas.arktype,
        handler: ({ tags }) => Effect.succeed(tags.length)
      })
    )
    const picked = yield* Agent.run(Agent.make({ output }), "?")
    expectTypeOf(picked.output).toEqualTypeOf<number | { code: string; tags: Array<string> }>()
    assert.equal(picked.output, 2)

    const session = yield* Session.make(Agent.make())
    const result = yield* session.run("?", { output: schemas.arktype })
    expectTypeOf(result.output.tags).toEqualTypeOf<Array<string>>()
    assert.deepEqual(yield* Agent.structured(result, schemas.mini), decoded)
    yield* failure("StructuredOutputError", Agent.structured(result, z.number()))

    const model = Layer.provide(Provider.layer("openai/gpt-5.6-terra"), Simulator.layer({ replies: [{ json: good }] }))
    const events = yield* Effect.provide(eventsOf(Agent.stream(Agent.make({ output: schemas.zod }), "?")), model)
    const draft = events.findLast((event) => event.type === "partialOutput")!.value
    expectTypeOf(draft.tags).toEqualTypeOf<string | undefined>()
    assert.deepEqual(draft, good)
  }).pipe(scripted(reply(call("pick", good)), JSON.stringify(good)))
)

it("a tool's arguments have the schema's type, and it requires nothing", () => {
  const run = (args: { code: string; tags: Array<string> }) => Effect.succeed(args)
  expectTypeOf(Tool.make({ name: "a", parameters: schemas.zod, run })).toEqualTypeOf<Tool.Tool>()
  expectTypeOf(
    Tool.make({ name: "a", parameters: schemas.valibot, run: ({ tags }) => Effect.succeed(tags.at(0)?.length) })
  ).toEqualTypeOf<Tool.Tool>()
  expectTypeOf(
    Tool.make({ name: "a", parameters: schemas.arktype, needsApproval: ({ code }) => code.startsWith("C"), run })
  ).toEqualTypeOf<Tool.Tool>()
  // @ts-expect-error The schema has no such field.
  Tool.make({ name: "a", parameters: schemas.zod, run: ({ city }) => Effect.succeed(city) })
})

it.effect.each([
  [z.object({ at: z.date() }), /The output schema cannot be used: Date/],
  [v.object({ at: v.date() }), /The output schema cannot be used: The "date" schema/],
  [v.record(v.string(), v.pipe(v.bigint(), v.minValue(1n))), /"bigint"/],
  [z3.object({}), /this version of zod gives no JSON Schema/],
  [Schema4.toStandardSchemaV1(Schema4.Struct({})), /through Schema\.toStandardJSONSchemaV1/]
] as const)("a schema with no JSON form is refused before any request", ([output, message]) =>
  Effect.gen(function* () {
    assert.match(
      (yield* failure("SetupError", Agent.run(Agent.make({ output: output as z.ZodType }), "?"))).message,
      message
    )
    assert.equal(yield* requestCount, 0)
  }).pipe(scripted("{}"))
)

it.effect("a tool from a JSON Schema shows it as it is, and gets only arguments that fit", () =>
  Effect.gen(function* () {
    const schema = { type: "object", properties: { n: { type: "integer", minimum: 1 } }, required: ["n"] }
    const seen: Array<unknown> = []
    const count = Tool.fromJsonSchema({ name: "count", schema, run: ({ n }) => Effect.succeed(seen.push(n)) })
    yield* Agent.run(Agent.make({ tools: [count] }), "?")
    assert.deepEqual([seen, (yield* TestModel.requests)[0]!.tools], [[2], [{ name: "count", parameters: schema }]])
    assert.match(JSON.stringify((yield* lastSent)[0]), /\$\.n .*1/)

    const broken = Tool.fromJsonSchema({ name: "broken", schema: { $ref: "#/nowhere" }, run: () => Effect.void })
    assert.match(
      (yield* failure("SetupError", Agent.run(Agent.make({ tools: [broken] }), "?"))).message,
      /parameters of broken/
    )
  }).pipe(scripted(reply(call("count", { n: 0 }, "1"), call("count", { n: 2 }, "2")), "Done."))
)
