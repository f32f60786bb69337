import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Agent, Mcp, type Part, Provider, Simulator } from "../../../src/index.js"
import { httpServer, opened, text, tool } from "./kit.js"

type Arguments = Part.ToolCall["arguments"]

const object = (properties: object, rest?: object) => ({ type: "object", properties, ...rest })
const string = { type: "string" }

/** A server with one tool, which answers with its arguments. */
const serving = (schema: object, options?: Mcp.Options) =>
  httpServer({
    list: () => ({ tools: [tool("echo", schema)] }),
    call: (_, { args }) => ({ content: [text(JSON.stringify(args))] })
  }).pipe(Effect.flatMap(({ url }) => Mcp.http({ url, ...options })))

const shown = (schema: object) =>
  Effect.gen(function* () {
    const run = yield* opened(yield* serving(schema))
    return { ...run, parameters: (yield* run.tools)[0]!.parameters }
  })

/** Gives the tool's schema as it went to the provider, and the arguments as they reached the server. */
const callThrough = (model: string, schema: object, args: Arguments, options?: Mcp.Options) =>
  Effect.gen(function* () {
    let sent: Array<Partial<Record<"input_schema" | "parameters", Record<string, object>>>> = []
    const simulator = Simulator.layer({
      replies: [
        ({ body }) => ((sent = body.tools as typeof sent), { toolCalls: [{ name: "echo", arguments: args }] }),
        ({ toolResults }) => toolResults.join()
      ]
    })
    const { output } = yield* Agent.run(Agent.make({ toolsets: [yield* serving(schema, options)] }), "Go").pipe(
      Effect.provide(Layer.provide(Provider.layer(model), simulator))
    )
    return { sent: sent[0]!.input_schema ?? sent[0]!.parameters!, output }
  })

const CLAUDE = "anthropic/claude-sonnet-5-6"
const FILTER = "_filter_0c097d40"

describe.each([CLAUDE, "openai/gpt-5.6-terra"])("the root that %s gets is a plain object with valid names", (model) => {
  const filtered = object({ $filter: string }, { required: ["$filter"], additionalProperties: false })

  it.scoped.each([
    ["no properties", { type: "object" }, {}, {}],
    ["a refused name", filtered, { [FILTER]: "x" }, { $filter: "x" }],
    ["allOf", { type: "object", allOf: [filtered] }, { [FILTER]: "x" }, { $filter: "x" }],
    ["$ref", { type: "object", $ref: "#/$defs/A", $defs: { A: filtered } }, { [FILTER]: "x" }, { $filter: "x" }],
    [
      "anyOf",
      object({ $filter: string, id: string }, { anyOf: [{ required: ["$filter"] }, { required: ["id"] }] }),
      { [FILTER]: "x" },
      { $filter: "x" }
    ],
    [
      "oneOf",
      { type: "object", oneOf: [filtered, object({ id: string })] },
      { value: { $filter: "x" } },
      { $filter: "x" }
    ]
  ] as const)("for a schema with %s", ([, schema, written, received]) =>
    Effect.gen(function* () {
      const { sent, output } = yield* callThrough(model, schema, written)
      expect(Object.keys(sent).filter((keyword) => /Of$|\$ref/.test(keyword))).toEqual([])
      expect(Object.keys(sent.properties!).filter((name) => !/^[\w.-]{1,64}$/.test(name))).toEqual([])
      expect(JSON.parse(output)).toEqual(received)
    })
  )
})

describe("a renamed argument", () => {
  it.scoped("is found by references and in a recursion, and other names stay", () =>
    Effect.gen(function* () {
      const { call } = yield* shown(
        object({
          $filter: object({ $eq: string }, { required: ["$eq"] }),
          same: { $ref: "#/properties/%24filter" },
          or: { type: "array", items: { $ref: "#" } }
        })
      )
      const { content } = yield* call("echo", { same: { $eq: "a" }, or: [{ [FILTER]: { $eq: "b" } }] })
      expect(JSON.parse(content as string)).toEqual({ same: { $eq: "a" }, or: [{ $filter: { $eq: "b" } }] })
      expect((yield* call("echo", { same: {} })).content).toContain("$.same.$eq is missing")
    })
  )

  it.scoped("has the server's name in an approval rule", () =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const needsApproval = (call: Part.ToolCall) => (seen.push(call.arguments), false)
      const { sent } = yield* callThrough(CLAUDE, object({ $filter: string }), { [FILTER]: "x" }, { needsApproval })
      expect(seen).toEqual([{ $filter: "x" }])
      expect(sent.properties).toEqual({ [FILTER]: { type: "string", description: 'Stands for "$filter".' } })
    })
  )
})

it.scoped.each([
  [{ type: "string", pattern: "^[a-f]+$" }, "ABC"],
  [{ type: "string", pattern: "(?i)^(?P<x>abc)\\Z" }, "ABC"],
  [{ type: "array", items: [{ format: "uri" }] }, ["https://a.example/ü"]],
  [{ oneOf: [{ format: "date" }, { format: "email" }] }, "a@b.example"],
  [{ oneOf: [string, { type: "array", items: { $ref: "#/properties/a/oneOf/0" } }] }, ["x"]],
  [{ not: { pattern: "^-" } }, "x"],
  [{ if: { pattern: "^-" }, then: { maxLength: 1 } }, "long"],
  [{ patternProperties: { "(?P<x>.)": string }, additionalProperties: false }, { b: "x" }],
  [{ type: "int", minimum: "1", examples: {} }, 1]
] as const)("a call that the server takes is sent, however loosely it reads its schema (%#)", ([a, value]) =>
  Effect.gen(function* () {
    const { content } = yield* (yield* shown(object({ a }))).call("echo", { a: value })
    expect(content).toBe(JSON.stringify({ a: value }))
  })
)

it.scoped("old and careless forms are repaired, and still checked", () =>
  Effect.gen(function* () {
    const { parameters, call } = yield* shown(
      object(
        {
          n: { minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false, required: true },
          pattern: { type: "string", description: "A date.", format: "date", enum: null, required: false },
          format: { type: "object", description: null, properties: [], default: null, const: { pattern: null } },
          short: "string",
          unset: null
        },
        { $schema: "http://json-schema.org/draft-04/schema#", required: null, additionalProperties: null }
      )
    )
    expect(parameters).toEqual(
      object(
        {
          n: { exclusiveMinimum: 0, maximum: 9 },
          pattern: { type: "string", description: 'A date.\nAlso: {"format":"date"}' },
          format: { type: "object", default: null, const: { pattern: null } },
          short: string,
          unset: {}
        },
        { required: ["n"] }
      )
    )
    expect((yield* call("echo", { n: 0 })).content).toContain("$.n must be greater than 0")
  })
)
