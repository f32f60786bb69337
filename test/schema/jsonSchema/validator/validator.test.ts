import { assert, describe, it } from "@effect/vitest"
import type { Json, JsonObject } from "../../../../src/schema/internal/json.js"
import { makeValidator } from "../../../../src/schema/jsonSchema/validator/validator.js"

const DRAFT_7 = "http://json-schema.org/draft-07/schema#"
const DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
const STRING = { type: "string" }

const said = (schema: JsonObject, value: Json) =>
  makeValidator(schema)(value, 10).map(({ keys, text }) => `${["$", ...keys].join(".")} ${text}`)

describe("keywords", () => {
  const closed = { unevaluatedProperties: false }
  const [a, b] = [
    { properties: { a: STRING }, required: ["a"] },
    { properties: { b: STRING }, required: ["b"] }
  ]
  const tree = (reference: JsonObject) => ({ $id: "tree", properties: { next: reference } })

  it.each<[string, JsonObject, valid: Json, invalid: Json]>([
    ["decimal multiples", { multipleOf: 0.01 }, 1234567890.12, 1e-12],
    [
      "equality",
      { uniqueItems: true },
      [1, "1", [1], { 0: 1 }, [], {}],
      [
        { a: 1, b: [0] },
        { b: [-0], a: 1 }
      ]
    ],
    ["a loose escape", { pattern: "^a\\_b$" }, "a_b", "ab"],
    ["nullable", { ...STRING, nullable: true }, null, 1],
    ["bounds on dates", { format: "date", formatMinimum: "2026-01-01" }, "2026-01-01", "2025-12-31"],
    ["inherited names", { required: ["toString"], properties: { valueOf: false } }, { toString: 1 }, {}],
    ["an undefined property", { required: ["a"], maxProperties: 1 }, { a: 1, b: undefined }, { a: undefined }],
    ["an old tuple", { items: [STRING], additionalItems: false }, ["a"], ["a", "b"]],
    ["contains", { contains: STRING }, [1, "a"], []],
    ["counted contains", { contains: STRING, minContains: 0, maxContains: 1 }, [], ["a", "b"]],
    ["a keyword of a later draft", { $schema: DRAFT_7, contains: STRING, minContains: 2 }, ["a"], [1]],
    ["unevaluated after anyOf", { anyOf: [a, b], ...closed }, { a: "", b: "" }, { a: "", b: 1 }],
    ["unevaluated after if", { if: a, ...closed }, { a: "" }, { a: 1 }],
    [
      "unevaluated after not",
      { not: { not: a }, ...b, unevaluatedProperties: { minLength: 1 } },
      { a: "x", b: "" },
      { a: "", b: "" }
    ],
    ["unevaluated in a sibling", { allOf: [{ properties: { a: true } }, closed] }, {}, { a: 1 }],
    ["unevaluated items", { prefixItems: [true], contains: STRING, unevaluatedItems: false }, [1, "a"], [1, "a", 2]],
    ["an escaped pointer", { $ref: "#/$defs/a~1b%20c", $defs: { "a/b c": STRING } }, "", 1],
    [
      "a pointer past unknown keywords",
      { $ref: "#/components/schemas/a", components: { schemas: { a: STRING } } },
      "",
      1
    ],
    ["an anchor", { $ref: "#text", $defs: { const: { $anchor: "text", ...STRING } } }, "", 1],
    ["an old anchor", { $ref: "#text", definitions: { a: { $id: "#text", ...STRING } } }, "", 1],
    ["a URN", { $id: "urn:x:y", $ref: "urn:x:y#/$defs/a", $defs: { a: STRING } }, "", 1],
    [
      "a nested $id",
      { $ref: "in.json", $defs: { a: false, b: { $id: "in.json", $ref: "#/$defs/a", $defs: { a: STRING } } } },
      "",
      1
    ],
    [
      "Effect's repeated $id",
      { prefixItems: [{ $id: "/schemas/any" }, { $id: "/schemas/any", ...STRING }] },
      [1, ""],
      [1, 1]
    ],
    [
      "the meta-schema",
      { properties: { of: { $ref: DRAFT_7 } } },
      { of: { items: STRING } },
      { of: { items: { type: "text" } } }
    ],
    [
      "$dynamicRef",
      {
        $dynamicAnchor: "n",
        $ref: "tree",
        ...closed,
        $defs: { tree: { $dynamicAnchor: "n", ...tree({ $dynamicRef: "#n" }) } }
      },
      { next: { next: {} } },
      { next: { more: 1 } }
    ],
    [
      "$recursiveRef",
      {
        $schema: DRAFT_2019,
        $recursiveAnchor: true,
        $ref: "tree",
        ...closed,
        $defs: { tree: { $recursiveAnchor: true, ...tree({ $recursiveRef: "#" }) } }
      },
      { next: { next: {} } },
      { next: { more: 1 } }
    ]
  ])("%s", (_, schema, valid, invalid) => {
    assert.deepEqual(said(schema, valid), [])
    assert.isNotEmpty(said(schema, invalid))
  })
})

describe("a union is faulted as the member that was meant", () => {
  const object = (properties: JsonObject) => ({
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false
  })
  const list = { items: STRING }
  const tagged = [object({ of: list, kind: { const: "a" } }), object({ of: true, kind: { const: "b" } })]

  it.each<[ReadonlyArray<Json>, Json, ReadonlyArray<string>]>([
    [[STRING, { type: "null" }], 1, ["$ must be string or null"]],
    [[{ type: "null" }, { ...STRING, maxLength: 1 }], "SECRET", ["$ must have 1 or fewer characters"]],
    [tagged, { of: [1, 2], kind: "a" }, ["$.of.0 must be string", "$.of.1 must be string"]],
    [tagged, { of: [1], kind: "SECRET" }, ['$.kind must be "a" or "b"']],
    [tagged, { of: [] }, ["$.kind is missing"]],
    [[object({ b: true }), object({ a: list })], { a: [1, 2, 3] }, [0, 1, 2].map((at) => `$.a.${at} must be string`)],
    [
      [
        object({ unit: { enum: ["g", "kg"] }, kind: { const: "a" } }),
        object({ unit: { enum: ["m", "km"] }, kind: { const: "b" } })
      ],
      { unit: "SECRET", kind: "b" },
      ['$.unit must be one of ["m","km"]']
    ]
  ])("%#", (members, value, expected) => {
    assert.deepEqual(said({ anyOf: members }, value), expected)
    assert.deepEqual(said({ oneOf: members, unevaluatedProperties: false }, value), expected)
  })
})

describe("a schema is refused, with the cause", () => {
  const self = { $ref: "#" }
  const LOOP = /leads back to itself/

  it.each<[JsonObject, RegExp]>([
    [{ properties: { a: { type: "text" } } }, /^#\/properties\/a\/type must be one of/],
    [{ required: "a" }, /^#\/required must be array/],
    [{ $ref: "#/x/a", x: { a: { minimum: "1" } } }, /^#\/x\/a\/minimum must be number/],
    [{ pattern: "(" }, /regular expression/],
    [{ $schema: "mine" }, /\$schema is not known/],
    [{ $ref: "#/$defs/a" }, /"#\/\$defs\/a" names no part/],
    [{ $ref: "other.json" }, /names no part/],
    [{ $ref: "a", $defs: { a: { $id: "a" }, b: { $id: "a", ...STRING } } }, /names several/],
    [self, LOOP],
    [{ anyOf: [STRING, self] }, LOOP],
    [{ not: self }, LOOP],
    [{ if: STRING, else: self }, LOOP],
    [{ dependentSchemas: { a: self } }, LOOP],
    [{ $dynamicAnchor: "a", $dynamicRef: "#a" }, LOOP],
    [{ items: { $ref: "#/$defs/a" }, $defs: { a: { $ref: "#/$defs/b" }, b: { allOf: [{ $ref: "#/$defs/a" }] } } }, LOOP]
  ])("%#", (schema, cause) => assert.throws(() => makeValidator(schema), cause))
})
