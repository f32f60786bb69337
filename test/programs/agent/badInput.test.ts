import * as OldSchema from "@effect/schema/Schema"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Queue, Schema } from "effect"
import { Agent, OutputPolicy, type Part, StreamEvent, TestModel, Tool } from "../../../src/index.js"
import { Answer, call, eventsOf, failure, makeLookup, PARIS, reply, requestCount, scripted } from "./kit.js"

const { lookup } = makeLookup()
const run = () => Effect.void

describe("before the first request", () => {
  const finish = { name: "lookup", parameters: Answer, handler: Effect.succeed }
  const cases: Array<[what: string, agent: object, says: RegExp, options?: object]> = [
    ["a raw schema that is none", { output: { schema: { type: "strnig" } } }, /output schema cannot be used: .*type/],
    ["a dangling reference", { output: { schema: { $ref: "#/$defs/Gone" } } }, /cannot be used: .*Gone/],
    ["a broken pattern", { output: { schema: { pattern: "(" } } }, /cannot be used: .*regular expression/],
    ["an unknown draft", { output: { schema: { $schema: "draft-99" } } }, /Use draft 7, 2019-09 or 2020-12/],
    ["a type with no JSON form", { output: OutputPolicy.typed(Schema.BigIntFromSelf) }, /cannot be used: .*bigint/],
    ["a bad name", { output: OutputPolicy.typed(Answer, { name: "my answer" }) }, /output\.name .*1 to 64 letters/],
    ["a long name", { output: { name: "a".repeat(65), schema: {} } }, /output\.name .*1 to 64 letters/],
    ["a bare JSON Schema", { output: { type: "object" } }, /output\.(schema|type)/],
    ["an output of null", { output: null }, /^output must be/],
    ["the older package", { output: OutputPolicy.typed(OldSchema.String as never) }, /older @effect\/schema/],
    ["a mode without its schema", { output: OutputPolicy.text({ mode: "tool" }) }, /tool needs a schema/],
    ["negative retries", { output: OutputPolicy.text({ retries: -1 }) }, /output\.retries .*0 or more/],
    ["two tools of one name", { tools: [lookup, lookup] }, /"lookup" is used twice/],
    ["a tool named as the output", { tools: [lookup], output: { name: "lookup", schema: {} } }, /used twice/],
    [
      "a function named as a tool",
      { tools: [lookup], output: OutputPolicy.withFunction(OutputPolicy.text(), finish) },
      /used twice/
    ],
    [
      "parameters with no JSON form",
      { tools: [Tool.make({ name: "when", parameters: Schema.Struct({ at: Schema.DateFromSelf }), run })] },
      /parameters of when cannot be used: .*\["at"\]/
    ],
    ["a tool without run", { tools: [{ ...lookup, run: undefined }] }, /agent\.tools\[0\]\.run .*function/],
    ["a tool that is missing", { tools: [undefined] }, /agent\.tools\[0\]/],
    ["a misspelt option", { instrutions: "Hi" }, /agent\.instrutions.*instructions/],
    ["no concurrency", { toolConcurrency: 0 }, /agent\.toolConcurrency .*1 or more/],
    ["a cost in words", {}, /options\.limits\.maxCost/, { limits: { maxCost: "$5" } }],
    ["a history that is no list", {}, /options\.history/, { history: "Hi" }]
  ]

  for (const [what, agent, says, options] of cases) {
    it.effect(`${what} is a SetupError`, () =>
      Effect.gen(function* () {
        assert.match((yield* failure("SetupError", Agent.run(Agent.make(agent), "?", options))).message, says)
        assert.equal(yield* requestCount, 0)
      }).pipe(scripted(PARIS))
    )
  }
})

describe("a model's JSON", () => {
  type Tree = ReadonlyArray<Tree>
  const Tree: Schema.Schema<Tree> = Schema.Array(Schema.suspend(() => Tree)).annotations({ identifier: "Tree" })
  const rawTree = { schema: { type: "array", items: { $ref: "#" } } }
  const policies = [OutputPolicy.typed(Tree), OutputPolicy.structured(rawTree)]
  const nested = (depth: number, inner = "") => "[".repeat(depth) + inner + "]".repeat(depth)

  const streamText = (output: OutputPolicy.OutputPolicy<unknown>, text: string) =>
    Effect.provide(
      eventsOf(Agent.stream(Agent.make({ output, outputRetries: 0 }), "?")),
      TestModel.withStreamEvents([[StreamEvent.textDelta(text), StreamEvent.finalResult(reply(text))]])
    )

  it.effect.each([
    { what: "deep", text: nested(100_000), says: "more than 256 levels deep" },
    { what: "deep and wrong", text: nested(250, "1"), says: "must be" },
    { what: "huge", text: `["${"a".repeat(2 ** 24)}"]`, says: "longer than 16777216 characters" },
    { what: "out of range", text: "[1e999]", says: "does not fit the schema" }
  ])("that is $what is a validation failure", ({ text, says }) =>
    Effect.forEach(policies, (policy) =>
      Effect.map(failure("OutputRetryLimitExceeded", streamText(policy, text)), ({ lastMessage }) =>
        assert.include(lastMessage, says)
      )
    )
  )

  it.effect("may be deep within the limit", () =>
    Effect.forEach(policies, (policy) =>
      Effect.map(streamText(policy, nested(250)), (events) =>
        assert.nestedInclude(events.at(-1), { "result.text": nested(250) })
      )
    )
  )

  const PROTO = '{"__proto__":{"admin":true},"a":{"__proto__":{"admin":true}}}'
  const Table = Schema.Record({ key: Schema.String, value: Schema.Record({ key: Schema.String, value: Schema.Any }) })

  it.effect("keeps a __proto__ key as data in outputs and drafts", () =>
    Effect.gen(function* () {
      for (const policy of [OutputPolicy.typed(Table), OutputPolicy.structured({ schema: { type: "object" } })]) {
        const values = (yield* streamText(policy, PROTO)).flatMap((event) =>
          event.type === "partialOutput" ? [event.value] : event.type === "result" ? [event.result.output] : []
        )
        assert.lengthOf(values, 2)
        for (const value of values) {
          assert.equal(JSON.stringify(value), PROTO)
          assert.notProperty(value, "admin")
        }
      }
      const error = yield* failure("OutputRetryLimitExceeded", streamText(OutputPolicy.typed(Answer), PROTO))
      assert.include(error.lastMessage, "$.__proto__ is not allowed")
    })
  )

  it.effect("keeps it in a tool's arguments and result, and takes no tool's name from a prototype", () =>
    Effect.gen(function* () {
      const echo = Tool.make({ name: "echo", parameters: Table, run: Effect.succeed })
      const { messages } = yield* Agent.run(Agent.make({ tools: [echo] }), "?")
      const [echoed, unknown] = messages[2]?.parts as ReadonlyArray<Part.ToolResult>
      assert.equal(JSON.stringify(echoed?.content), PROTO)
      assert.isTrue(unknown?.isError)
    }).pipe(scripted(reply(call("echo", JSON.parse(PROTO)), call("__proto__")), "Done."))
  )
})

it.effect.each([() => false, () => Effect.succeed(false)])("a validator that is a predicate is a defect", (validator) =>
  Agent.run(
    Agent.make({ output: OutputPolicy.withValidator(OutputPolicy.text(), validator as () => void) }),
    "Hi"
  ).pipe(
    Effect.sandbox,
    Effect.flip,
    Effect.map((cause) => assert.match(String(cause), /gave a boolean. To refuse, give OutputPolicy.retry/)),
    Effect.provide(TestModel.withText("ok"))
  )
)

it.effect("a validator whose Effect happens to end in true accepts", () =>
  Effect.gen(function* () {
    const seen = yield* Queue.unbounded<string>()
    const output = OutputPolicy.withValidator(OutputPolicy.text(), (text) => Queue.offer(seen, text))
    assert.equal((yield* Agent.run(Agent.make({ output }), "Hi")).output, yield* Queue.take(seen))
  }).pipe(Effect.provide(TestModel.withText("ok")))
)
