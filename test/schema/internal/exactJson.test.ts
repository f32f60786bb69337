import { expect, it } from "@effect/vitest"
import {
  fromStored,
  parseExact,
  parseUnrounded,
  stringifyExact,
  toStored
} from "../../../src/schema/internal/exactJson.js"

const ID = "1234567890123456789"

it.each([
  [ID, ID],
  ["-9007199254740993", "-9007199254740993"],
  ["12345678901234567.89", "12345678901234567.89"],
  ["1.234567890123456789E+18", "1.234567890123456789E+18"],
  [`1${"0".repeat(400)}1`, `1${"0".repeat(400)}1`],
  ["1e400", "1e400"],
  ["1e-400", 0],
  ["9007199254740991", 9007199254740991],
  ["9007199254740992", 2 ** 53],
  ["10000000000000000000", 1e19],
  ["0.30000000000000004", 0.1 + 0.2],
  ["3.14159265358979323846", Math.PI]
])("a number is written again as it came, and is plain JSON without a lost unit: %#", (literal, plain) => {
  const text = `{"a":[${literal}],"__proto__":{"b":${literal}}}`
  expect(stringifyExact(parseExact(text)!)).toBe(text)
  expect(JSON.stringify(parseUnrounded(text))).toBe(text.replaceAll(literal, JSON.stringify(plain)))
})

it("digits in a string, and text that is not JSON, stay what they are", () => {
  const strings = [ID, `"${ID}`, `\\`, `:${ID},`]
  const text = JSON.stringify(strings).replace(/]$/, `,${ID}]`)
  expect(stringifyExact(parseExact(text)!)).toBe(text)
  for (const broken of [`{${ID}:1}`, `[0${ID}]`, `[${ID}.1.2]`, `["${ID}]`]) expect(parseExact(broken)).toBeUndefined()
})

it("a number may have millions of digits", () => {
  const text = `[${"7".repeat(10_000_000)}]`
  expect(stringifyExact(parseExact(text)!) === text).toBe(true)
})

it("with keys, only what stands under them is exact", () => {
  const exact = parseExact(`{"id":${ID},"call":{"input":{"id":${ID}}}}`, new Set(["input"]))!
  expect(stringifyExact(exact)).toBe(`{"id":${Number(ID)},"call":{"input":{"id":${ID}}}}`)
})

it("a number stays one in JSON text that is itself written as a string", () => {
  const schema = parseExact(`{"enum":[${ID}]}`)!
  expect(JSON.parse(stringifyExact({ prompt: `Use ${JSON.stringify(schema)}` }))).toEqual({
    prompt: `Use {"enum":[${ID}]}`
  })
})

it("the stored form tells a number from a string of the same digits, until it is edited", () => {
  const text = `{"id":${ID},"id_str":"${ID}"}`
  const { plain, raw } = toStored(parseExact(text)!)
  expect(plain).toEqual({ id: ID, id_str: ID })
  expect(stringifyExact(fromStored({ id_str: ID, id: ID }, raw))).toBe(text)
  expect(stringifyExact(fromStored({ id: "[redacted]" }, raw))).toBe('{"id":"[redacted]"}')
  expect(toStored({ id: 7 })).toEqual({ plain: { id: 7 } })
})
