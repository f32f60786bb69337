import { describe, expect, it } from "@effect/vitest"
import { JSONSchema, Schema } from "effect"
import type { DialectName } from "../../../../src/schema/jsonSchema/dialect/dialects.js"
import { restorePartial, type SchemaUse, translate } from "../../../../src/schema/jsonSchema/dialect/translate.js"
import { UnsupportedSchema } from "../../../../src/schema/jsonSchema/dialect/unsupported.js"

const jsonOf = (schema: object) => (Schema.isSchema(schema) ? JSONSchema.make(schema) : schema)

const into = (dialect: DialectName, schema: object, use: SchemaUse = "output") => {
  const translation = translate(jsonOf(schema), dialect, use)
  if (translation instanceof UnsupportedSchema) throw translation
  return { ...translation, wire: JSON.parse(JSON.stringify(translation.schema)) }
}

const object = (properties: object, required = Object.keys(properties)) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false
})
const text = { type: "string" }
const orNull = (schema: object) => ({ anyOf: [schema, { type: "null" }] })

interface Tree {
  readonly name: string
  readonly children: ReadonlyArray<Tree>
}
const Tree: Schema.Schema<Tree> = Schema.Struct({
  name: Schema.String,
  children: Schema.Array(Schema.suspend(() => Tree))
}).annotations({ identifier: "Tree" })
const Labels = Schema.Record({ key: Schema.String, value: Schema.String })
const Address = Schema.Struct({ city: Schema.String, zip: Schema.optional(Schema.String) }).annotations({
  identifier: "shop/Address"
})
const manyOf = (count: number, schema: object) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`p${at}`, schema]))

describe("every dialect", () => {
  const dialects = ["openai", "anthropic", "gemini", "full", "unenforced"] as const

  it.each(dialects)("%s leaves a schema that it takes as it is", (dialect) => {
    const schema = object({
      a: { type: ["string", "null"], description: "A" },
      b: { type: "array", items: { type: "string", enum: ["x", "y"] } },
      c: { anyOf: [object({ d: { type: "integer" } }), text] }
    })
    expect(into(dialect, schema)).toMatchObject({ lost: [], wrapped: false })
    expect(into(dialect, schema).wire).toEqual(schema)
  })

  it.each(dialects)("%s gives a tool with no parameters an object", (dialect) => {
    expect(into(dialect, Schema.Struct({}), "arguments")).toMatchObject({
      wrapped: false,
      wire: { type: "object", properties: {} }
    })
  })

  it.each(dialects)("%s puts a named struct at the root, not a reference to it", (dialect) => {
    const { wire } = into(dialect, Address, "arguments")
    expect(Object.keys(wire.properties)).toEqual(["city", "zip"])
    expect([wire.type, wire.$ref, wire.$defs]).toEqual(["object", undefined, undefined])
  })

  it.each(dialects)("%s wraps arguments that are no object, and unwraps them", (dialect) => {
    const { wire, restore } = into(dialect, Schema.Array(Schema.String), "arguments")
    expect(wire).toEqual(object({ value: { type: "array", items: text } }))
    expect([restore?.({ value: ["a"] }), restore?.(["a"])]).toEqual([["a"], ["a"]])
  })

  it("works a schema out once, and leaves it as it was", () => {
    const schema = JSONSchema.make(Schema.Struct({ a: Address, n: Schema.Int.pipe(Schema.positive()) }))
    const before = JSON.stringify(schema)
    const first = translate(schema, "openai", "output")
    expect(translate(schema, "openai", "output")).toBe(first)
    expect(JSON.stringify(translate(JSON.parse(before), "openai", "output"))).toBe(JSON.stringify(first))
    expect(JSON.stringify(schema)).toBe(before)
  })

  it("keeps __proto__ as data in schemas and in values", () => {
    const schema = JSON.parse(
      '{"type":"object","properties":{"__proto__":{"$ref":"#/$defs/__proto__"},"constructor":{"type":"string"}},' +
        '"$defs":{"__proto__":{"type":"object","additionalProperties":false,"properties":{"a":{"type":"string"}}}}}'
    )
    const { wire, restore } = into("openai", schema)
    expect([Object.keys(wire.properties), Object.keys(wire.$defs)]).toEqual([
      ["__proto__", "constructor"],
      ["__proto__"]
    ])
    expect(JSON.stringify(restore!(JSON.parse('{"__proto__":{"a":null},"constructor":null}')))).toBe('{"__proto__":{}}')
    const map = into("anthropic", Labels).restore!({ value: [{ key: "__proto__", value: "x" }] })
    expect(JSON.stringify(map)).toBe('{"__proto__":"x"}')
  })

  const doubling = (use: (ref: object) => object) => ({
    $ref: "#/$defs/d0",
    $defs: {
      ...Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`d${at}`, use({ $ref: `#/$defs/d${at + 1}` })])),
      d30: text
    }
  })

  it.each([
    ["a reference to itself", { $ref: "#" }, "without end"],
    ["a reference to nothing", object({ a: { $ref: "#/$defs/toString" } }), "no pointer"],
    ["a reference to a URL", object({ a: { $ref: "https://example.com/a.json" } }), "no pointer"],
    ["an allOf that doubles at each level", doubling((ref) => ({ allOf: [ref, ref] })), "expands to more than"]
  ])("gives up on %s", (_, schema, why) => {
    expect(() => into("openai", schema)).toThrow(why)
  })

  it("writes a definition once, however often it is used", () => {
    const { wire } = into(
      "gemini",
      doubling((ref) => object({ a: { ...ref, description: "A" }, b: ref }))
    )
    expect(Object.keys(wire.$defs)).toHaveLength(30)
  })

  it("leaves alone a value too deep to walk", () => {
    const deep = JSON.parse(`${'{"next":'.repeat(50_000)}null${"}".repeat(50_000)}`)
    expect(into("openai", object({ next: { $ref: "#" } }, [])).restore!(deep) === deep).toBe(true)
  })
})

describe("openai", () => {
  it("makes an optional property required and nullable, and reads only that null as absent", () => {
    const { wire, restore } = into(
      "openai",
      Schema.Struct({
        optional: Schema.optional(Schema.String),
        nullable: Schema.NullOr(Schema.String),
        both: Schema.optional(Schema.NullOr(Schema.String))
      })
    )
    expect(wire).toEqual(object({ optional: orNull(text), nullable: orNull(text), both: orNull(text) }))
    expect(restore!({ optional: null, nullable: null, both: null })).toStrictEqual({ nullable: null, both: null })
    const full = { optional: "", nullable: "a", both: "b" }
    expect(restore!(full)).toBe(full)
  })

  it("shares one definition between two fields, and restores through it", () => {
    const { wire, restore } = into("openai", Schema.Struct({ home: Address, past: Schema.Array(Address) }))
    const ref = { $ref: "#/$defs/shop_Address" }
    expect(wire).toEqual({
      ...object({ home: ref, past: { type: "array", items: ref } }),
      $defs: { shop_Address: object({ city: text, zip: orNull(text) }) }
    })
    const given = { city: "Oslo", zip: null }
    expect(restore!({ home: given, past: [given] })).toStrictEqual({ home: { city: "Oslo" }, past: [{ city: "Oslo" }] })
  })

  it("restores by the member of a union that the value is", () => {
    const member = (kind: string, note: Schema.Struct.Field) =>
      Schema.Struct({ detail: Schema.Struct({ note }), kind: Schema.Literal(kind) })
    const { restore, wrapped } = into(
      "openai",
      Schema.Union(member("a", Schema.optional(Schema.String)), member("b", Schema.NullOr(Schema.String)))
    )
    const reply = (kind: string) => restore!({ value: { detail: { note: null }, kind } })
    expect(wrapped).toBe(true)
    expect(reply("a")).toStrictEqual({ detail: {}, kind: "a" })
    expect(reply("b")).toStrictEqual({ detail: { note: null }, kind: "b" })
  })

  it("keeps recursion", () => {
    const { wire } = into("openai", Tree)
    expect(wire.$defs.Tree).toEqual(
      object({ name: text, children: { type: "array", items: { $ref: "#/$defs/Tree" } } })
    )
  })

  it("merges allOf and the constraints beside a reference", () => {
    const schema = {
      allOf: [
        { $ref: "#/definitions/Base" },
        { properties: { n: { $ref: "#/definitions/N", minimum: 1 } }, required: ["n"] }
      ],
      definitions: { Base: { type: "object", properties: { id: text }, required: ["id"] }, N: { type: "integer" } }
    }
    expect(into("openai", schema).wire).toEqual(object({ id: text, n: { type: "integer", minimum: 1 } }))
  })

  it("moves the fields beside a union into its members", () => {
    const schema = { ...object({ id: text }), oneOf: [object({ a: text }), object({ b: text })] }
    const { wire, lost } = into("openai", schema)
    expect(wire.properties.value).toEqual({ anyOf: [object({ id: text, a: text }), object({ id: text, b: text })] })
    expect(lost).toEqual([{ path: "$", keyword: "oneOf" }])
  })

  it("tells the model and the caller what it cannot enforce", () => {
    const { wire, lost } = into(
      "openai",
      object({
        tags: { type: "array", items: { type: "string", pattern: "^(?!x)" }, uniqueItems: true, description: "Tags" },
        pair: jsonOf(Schema.Tuple(Schema.String, Schema.Number))
      })
    )
    expect(wire.properties).toEqual({
      tags: {
        type: "array",
        description: 'Tags\nAlso: {"uniqueItems":true}',
        items: { type: "string", description: 'Also: {"pattern":"^(?!x)"}' }
      },
      pair: {
        type: "array",
        minItems: 2,
        maxItems: 2,
        items: { anyOf: [text, { type: "number" }] },
        description: "The items, in order: string, number."
      }
    })
    expect(lost.map(({ path, keyword }) => `${path} ${keyword}`)).toEqual([
      "$.tags uniqueItems",
      "$.tags[] pattern",
      "$.pair prefixItems"
    ])
  })

  const nested = (levels: number): object => (levels === 0 ? text : object({ a: nested(levels - 1) }))

  it.each([
    ["a map", Schema.Struct({ labels: Labels }), "free keys at $.labels"],
    ["an unknown value", Schema.Struct({ data: Schema.Unknown }), "no stated type at $.data"],
    ["eleven levels", nested(11), "more than 10 levels"],
    ["5,001 properties", object(manyOf(5001, text)), "more than 5000 properties"],
    ["1,001 enum values", object({ a: { enum: Object.keys(manyOf(1001, text)) } }), "more than 1000 enum"],
    ["long enum values", object({ a: { enum: ["x".repeat(120_001)] } }), "120000 characters"]
  ])("cannot enforce %s", (_, schema, why) => {
    expect(() => into("openai", schema)).toThrow(why)
  })

  it("takes ten levels", () => {
    expect(into("openai", nested(10)).wire).toEqual(nested(10))
  })
})

describe("anthropic", () => {
  it("keeps optional properties, closes objects and moves bounds to the description", () => {
    const { wire, lost, restore } = into("anthropic", {
      type: "object",
      properties: {
        age: { type: "integer", minimum: 0 },
        tags: { type: "array", items: { type: "string", pattern: "^[a-z]+$" }, minItems: 2 }
      },
      required: ["age"]
    })
    expect(wire).toEqual(
      object(
        {
          age: { type: "integer", description: 'Also: {"minimum":0}' },
          tags: {
            type: "array",
            items: { ...text, pattern: "^[a-z]+$" },
            minItems: 1,
            description: 'Also: {"minItems":2}'
          }
        },
        ["age"]
      )
    )
    expect([lost.map(({ keyword }) => keyword), restore]).toEqual([["minimum", "minItems"], undefined])
  })

  it("sends a map as entries, and reads it back", () => {
    const { wire, restore } = into(
      "anthropic",
      Schema.Struct({ byRoom: Schema.Record({ key: Schema.String, value: Labels }) })
    )
    expect(wire.properties.byRoom.items.properties.value).toMatchObject({
      type: "array",
      items: object({ key: text, value: text })
    })
    const entries = [
      { key: "hall", value: [{ key: "door", value: "red" }] },
      { key: "attic", value: [] }
    ]
    expect(restore!({ byRoom: entries })).toEqual({ byRoom: { hall: { door: "red" }, attic: {} } })
  })

  it("reports the rule for a map's keys", () => {
    const { lost } = into("anthropic", Schema.Record({ key: Schema.NonEmptyString, value: Schema.Number }))
    expect(lost).toEqual([{ path: "$", keyword: "propertyNames" }])
  })

  it.each([
    ["recursion", Tree, "is recursive"],
    ["25 optional properties", object(manyOf(25, text), []), "more than 24 optional"]
  ])("cannot enforce %s", (_, schema, why) => {
    expect(() => into("anthropic", schema)).toThrow(why)
  })
})

describe("gemini", () => {
  it("respells constants, integer bounds and tuples, and keeps maps and any root", () => {
    const { wire, lost, restore } = into("gemini", {
      type: "array",
      items: [
        { const: "a" },
        { type: "integer", exclusiveMinimum: 0 },
        jsonOf(Labels),
        { type: "string", maxLength: 3 }
      ],
      additionalItems: false
    })
    expect(wire).toEqual({
      type: "array",
      maxItems: 4,
      prefixItems: [
        { type: "string", enum: ["a"] },
        { type: "integer", minimum: 1 },
        { type: "object", properties: {}, required: [], additionalProperties: text },
        { type: "string", description: 'Also: {"maxLength":3}' }
      ]
    })
    expect([lost, restore]).toEqual([[{ path: "$[]", keyword: "maxLength" }], undefined])
  })

  it("puts nothing beside a reference", () => {
    const { wire } = into("gemini", { ...object({ a: { $ref: "#/$defs/A", description: "A" } }), $defs: { A: text } })
    expect(wire.properties.a).toEqual({ description: "A", anyOf: [{ $ref: "#/$defs/A" }] })
  })

  it("loops only through properties that are not required", () => {
    const { wire, lost } = into("gemini", Tree)
    expect([wire.required, wire.$defs.Tree.required]).toEqual([["name", "children"], ["name"]])
    expect(lost).toEqual([{ path: "$.children[].children", keyword: "required" }])
    expect(() => into("gemini", { type: "array", items: { $ref: "#" } })).toThrow("recursive through")
  })
})

describe("where nothing is enforced", () => {
  it("sends the caller's own object", () => {
    const schema = JSONSchema.make(Schema.Struct({ a: Address, labels: Labels, n: Schema.Positive }))
    expect(into("unenforced", schema, "arguments").schema).toBe(schema)
  })

  it("repairs repeated ids and old tuples, and keeps every constraint", () => {
    const schema = Schema.Struct({
      a: Schema.Unknown,
      b: Schema.Unknown,
      c: Schema.Tuple(Schema.Number.pipe(Schema.multipleOf(2)))
    })
    const { wire, lost } = into("unenforced", schema, "arguments")
    expect(JSON.stringify(wire)).not.toContain("$id")
    expect(wire.properties.c).toMatchObject({ prefixItems: [{ multipleOf: 2 }], items: {}, maxItems: 1 })
    expect(lost).toEqual([])
  })

  it("keeps an object's shape when only a rule at its root has to go", () => {
    const schema = { ...object({ a: text, b: text }, []), oneOf: [{ required: ["a"] }, { required: ["b"] }] }
    const { wire, wrapped, lost } = into("unenforced", schema, "arguments")
    expect([Object.keys(wire.properties), wire.oneOf, wire.allOf, wrapped]).toEqual([
      ["a", "b"],
      undefined,
      undefined,
      false
    ])
    expect(lost).toHaveLength(1)
  })
})

describe("restorePartial", () => {
  const list = jsonOf(Schema.Array(Schema.Struct({ zip: Schema.optional(Schema.String), labels: Labels })))
  const either = jsonOf(Schema.Union(Schema.Struct({ value: Schema.String }), Schema.Struct({ n: Schema.Number })))

  it.each([
    ["a bare wrapper", list, {}, undefined],
    ["a null for absent", list, { value: [{ zip: null }] }, [{}]],
    [
      "an unfinished entry",
      list,
      { value: [{ labels: [{ key: "a", value: "b" }, { key: "c" }] }] },
      [{ labels: { a: "b" } }]
    ],
    ["a value in the original shape", list, [{ labels: { a: "b" } }], [{ labels: { a: "b" } }]],
    ["a field that is called value", either, { value: "a" }, { value: "a" }],
    ["that field in a wrapper", either, { value: { value: "a" } }, { value: "a" }]
  ])("reads %s", (_, schema, partial, expected) => {
    expect(restorePartial(schema, partial)).toStrictEqual(expected)
  })
})
