import { expect, it } from "@effect/vitest"
import { editAt, withFields } from "../../../src/schema/internal/editJson.js"

const text = String.raw` { "2":1, "a\u0062" : [ "x,]}\"\\", {"c":[ ], "1":12345678901234567890}, [{}] ] ,"z":{"ab":0}}`

it.each([
  ["2", "1"],
  ["ab[0]", String.raw` "x,]}\"\\"`],
  ["ab[1].c", "[ ]"],
  ["ab[1].1", "12345678901234567890"],
  ["ab[2][0]", "{}"],
  ["z.ab", "0"]
])("editAt changes the value at %s and nothing else", (path, value) => {
  const edited = editAt(text, path, (found) => `<<${found}>>`)
  expect([/<<(.*)>>/.exec(edited)![1], edited.replace(/<<|>>/g, "")]).toEqual([value, text])
})

it.each([
  ['{"2":1.0,"1":{"a":1}, "a":2}', { a: 3 }, '{"2":1.0,"1":{"a":1},"a":3}'],
  ['{"a":1,"b":2}', { a: undefined }, '{"b":2}'],
  [" { } ", { a: 1 }, '{"a":1}']
])("withFields turns %s and %j into %s", (object, fields, expected) =>
  expect(withFields(object, fields)).toBe(expected)
)
