import { assert, describe, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { type CompiledSchema, compileSchema } from "../../../../src/programs/agent/output/compiledSchema.js"
import { RawSchema } from "../../../../src/programs/agent/output/schema.js"
import { type Json, type JsonObject, MAX_JSON_DEPTH } from "../../../../src/schema/internal/json.js"
import { restorePartial, translate, type Translation } from "../../../../src/schema/jsonSchema/dialect/translate.js"

const KINDS = [..."abcdefgh"]
const LEVELS = MAX_JSON_DEPTH - 1
const LEAF_PATH = `$${".child".repeat(LEVELS)}`

/** Counts work. Throwing ends a run that would otherwise never finish. */
const allow = (limit: number) => () => {
  if (--limit < 0) throw new Error("Too much work")
  return true
}

/** Every read of the value's own parts spends a step. */
const watched = <A extends object>(value: A, spend: () => boolean): A =>
  new Proxy(value, { get: (target, key) => (spend(), Reflect.get(target, key)) })

const chain = (leaf: JsonObject, spend: () => boolean = () => true, levels = LEVELS): Json =>
  watched(levels === 0 ? { kind: "h", ...leaf } : { child: chain(leaf, spend, levels - 1), kind: "h" }, spend)

const problemsOf = ({ decode }: CompiledSchema, value: Json) =>
  Effect.match(decode(value), { onSuccess: (): ReadonlyArray<string> => [], onFailure: (problems) => problems })

const child = { $ref: "#" }
const note = { type: "string" }
const nodes = (fields: (kind: string) => JsonObject) =>
  KINDS.map((kind) => ({ type: "object", properties: { ...fields(kind), note }, additionalProperties: false }))
const tagLast = nodes((kind) => ({ child, kind: { const: kind } }))

describe("a raw schema reads each part of a value a bounded number of times", () => {
  const untagged = nodes((kind) => ({ child, kind: true, [kind]: note }))
  const open = { properties: { child, note } }

  it.effect.each(
    Object.entries<JsonObject>({
      "anyOf, tag first": { anyOf: nodes((kind) => ({ kind: { const: kind }, child })) },
      "anyOf, tag last": { anyOf: tagLast },
      "anyOf, no tag": { anyOf: untagged },
      "anyOf, unevaluated": { anyOf: untagged, unevaluatedProperties: false },
      oneOf: { oneOf: tagLast },
      allOf: { allOf: untagged },
      if: { if: open, then: open, else: open },
      not: { ...open, allOf: tagLast.slice(0, -1).map((node) => ({ not: node })) },
      "many schemas to a level": KINDS.concat(KINDS, KINDS).reduce<JsonObject>((inner) => ({ anyOf: [inner] }), open)
    })
  )("%s", ([, schema]) =>
    Effect.gen(function* () {
      const compiled = yield* compileSchema(new RawSchema(schema), "It")
      assert.deepEqual(yield* problemsOf(compiled, chain({}, allow(100 * LEVELS))), [])
      assert.deepEqual(yield* problemsOf(compiled, chain({ note: 1 }, allow(100 * LEVELS))), [
        `${LEAF_PATH}.note must be string`
      ])
    })
  )

  it.effect("where definitions double at each step", () =>
    Effect.gen(function* () {
      const step = (at: number) => ({ allOf: [{ $ref: `#/$defs/${at + 1}` }, { $ref: `#/$defs/${at + 1}` }] })
      const $defs = { ...Array.from({ length: 60 }, (_, at) => step(at)), 60: { properties: { note } } }
      const compiled = yield* compileSchema(new RawSchema({ $ref: "#/$defs/0", $defs }), "It")
      assert.deepEqual(yield* problemsOf(compiled, watched({ note: 1 }, allow(10))), ["$.note must be string"])
    })
  )

  it.effect("in a long list of unique items, however many such lists are around it", () =>
    Effect.gen(function* () {
      const compiled = yield* compileSchema(new RawSchema({ uniqueItems: true, items: child }), "It")
      const spend = allow(10 * 5000)
      const items: Json = Array.from({ length: 5001 }, (_, at) => watched({ id: at % 5000 }, spend))
      const nested = Array.from({ length: 200 }).reduce<Json>((inner) => [inner, 0], items)
      assert.deepEqual(yield* problemsOf(compiled, nested), [
        `$${"[0]".repeat(200)} must have no duplicates, but items 0 and 5000 are equal`
      ])
    })
  )
})

it.each([{}, { kind: "unheard of" }])("restoring a recursive union that ends in %j takes linear work", (leaf) => {
  const schema = { anyOf: tagLast }
  const { restore } = translate(schema, "openai", "output") as Translation
  const expected = JSON.stringify(chain(leaf, undefined, LEVELS - 1))
  const wrapped = () => ({ value: chain(leaf, allow(100 * LEVELS), LEVELS - 1) })
  assert.equal(JSON.stringify(restore!(wrapped())), expected)
  assert.equal(JSON.stringify(restorePartial(schema, wrapped())), expected)
})

describe("an Effect Schema decodes each part of a value a bounded number of times", () => {
  type Any = Schema.Schema.AnyNoContext
  const struct = (fields: Schema.Struct.Fields) => Schema.Struct(fields) as unknown as Any

  describe.each(
    Object.entries<(fields: Schema.Struct.Fields, child: Any) => Any>({
      structs: struct,
      defaults: (fields) => struct({ ...fields, size: Schema.optionalWith(Schema.Number, { default: () => 1 }) }),
      options: (fields, child) => struct({ ...fields, child: Schema.optionalWith(child, { as: "Option" }) }),
      classes: (fields) => Schema.Class<object>("Member")(fields) as unknown as Any,
      effects: (fields) => Schema.filterEffect(struct(fields), () => Effect.sync(() => true))
    })
  )("%s", (_, member) => {
    // Effect picks a member by its tag only where that is a single literal.
    it.effect.each([{ tags: (kind: string) => [kind] }, { tags: (kind: string) => [kind, kind + kind] }])(
      "tags %#",
      ({ tags }) =>
        Effect.gen(function* () {
          const spend = allow(100 * LEVELS)
          const Node: Any = Schema.Union(
            ...KINDS.map((kind) => {
              const child = Schema.suspend(() => Node)
              const note = Schema.optional(Schema.String.pipe(Schema.filter(spend)))
              return member({ child: Schema.optional(child), kind: Schema.Literal(...tags(kind)), note }, child)
            })
          ).annotations({ identifier: "Node" })
          const compiled = Effect.runSync(compileSchema(Node, "It"))
          assert.deepEqual(yield* problemsOf(compiled, chain({ note: "" }, allow(200 * LEVELS))), [])
          assert.deepEqual(yield* problemsOf(compiled, chain({ note: 1 }, allow(200 * LEVELS))), [
            `${LEAF_PATH}.note must be a string`
          ])
        })
    )
  })

  it.effect("and gives what Effect gives, anew each time", () =>
    Effect.gen(function* () {
      let made = 0
      const id = Schema.optionalWith(Schema.Number, { default: () => 0 })
      const size = Schema.NumberFromString.pipe(Schema.filter(() => ++made > 0, { jsonSchema: {} }))
      const next = Schema.optionalWith(
        Schema.suspend(() => Node),
        { as: "Option" }
      )
      const Node: Any = Schema.Union(struct({ next, size }), struct({ next, id })).annotations({ identifier: "Node" })
      const value = { next: { size: "2", next: { id: 3 } } }
      const { decode } = Effect.runSync(compileSchema(Node, "It"))
      const first = yield* decode(value)
      const once = made
      assert.deepEqual(yield* decode(value), first)
      assert.equal(made, 2 * once)
      assert.deepEqual(first, Schema.decodeUnknownSync(Node)(value))
    })
  )
})
