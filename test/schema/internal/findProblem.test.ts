import { expect, it } from "@effect/vitest"
import { Either, FastCheck as fc, Schema } from "effect"
import { decodeInput } from "../../../src/schema/internal/decodeInput.js"
import { findProblem } from "../../../src/schema/internal/findProblem.js"

const Item = Schema.Union(
  Schema.Struct({ type: Schema.Literal("a"), text: Schema.String }),
  Schema.Struct({ type: Schema.Literal("b"), text: Schema.optional(Schema.NonEmptyString) })
)
const Input = Schema.Struct({
  items: Schema.Array(Item),
  pair: Schema.optional(Schema.Tuple(Schema.String, Schema.String)),
  record: Schema.optional(Schema.Record({ key: Schema.String, value: Item }))
})

const agree = (input: unknown, onExcess: "error" | "ignore") => {
  const decoded = Either.getOrUndefined(Either.flip(decodeInput(Input, onExcess)(input, "input")))
  expect(findProblem(Input, onExcess)(input, () => "input")).toEqual(decoded)
  return decoded === undefined
}

const word = fc.constantFrom("a", "b", "", undefined, null, 1, [], { toString: 0 })
const item = fc.oneof(word, fc.record({ type: word, text: word, more: word }, { requiredKeys: [] }))
const items = fc.array(fc.oneof(item, fc.constant({ type: "a", text: "" })), { maxLength: 2 })

it.each(["error", "ignore"] as const)("finds what decoding finds, with excess fields as %s", (onExcess) => {
  const inputs = fc.record(
    { items, pair: fc.array(word, { maxLength: 3 }), record: fc.record({ key: item }), more: word },
    { requiredKeys: ["items"] }
  )
  const verdicts = fc.sample(inputs, { numRuns: 3000, seed: 1 }).map((input) => agree(input, onExcess))
  expect(new Set(verdicts)).toEqual(new Set([true, false]))
})

it.each([
  ["a list with a hole", { items: new Array(1) }, false],
  ["a list for an object", Object.assign([], { items: [] }), false],
  ["an inherited tag", { items: [Object.create({ type: "b" })] }, false],
  ["an inherited field", Object.create({ items: [] }), true],
  ["a symbol for a key", { items: [], [Symbol()]: 1 }, false]
])("judges %s as decoding does", (_, input, isSound) => {
  expect(agree(input, "error")).toBe(isSound)
})

it("obeys the options that a schema carries", () => {
  const Closed = Schema.Struct({ item: Item }).annotations({ parseOptions: { onExcessProperty: "error" } })
  const problem = findProblem(Schema.Array(Closed), "ignore")([{ item: { type: "b", more: 1 } }], () => "input")
  expect(problem?.path).toBe("input[0].item.more")
})
