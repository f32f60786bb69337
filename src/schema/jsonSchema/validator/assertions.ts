import { fullFormats } from "ajv-formats/dist/formats.js"
import * as Arr from "effect/Array"
import * as Order from "effect/Order"
import { isNumber, isString } from "effect/Predicate"
import { isList, isObject, type Json, type JsonObject, memberOf } from "../../internal/json.js"
import { entriesOf, listOf } from "../../internal/wire.js"
import type { Assertion, Expectation } from "./evaluate.js"
import { findDuplicate, type Identify, isAmong, isMultiple, NUMBER_FORMATS, show, TYPES } from "./values.js"

/** Patterns in the wild hold escapes such as `\_`, which only the Unicode flag refuses. */
export const toRegExp = (pattern: string): RegExp => {
  try {
    return new RegExp(pattern, "u")
  } catch {
    return new RegExp(pattern)
  }
}

const rule =
  <A extends Json>(applies: (value: Json) => value is A, holds: (value: A) => boolean, text: string): Assertion =>
  (value, result) => {
    if (applies(value) && !holds(value)) result.fail(text)
  }

const kind =
  (holds: (value: Json, identify: Identify) => boolean, expected: Expectation): Assertion =>
  (value, result, identify) => {
    if (result.expected === undefined && !holds(value, identify)) result.expect(expected)
  }

export const never: Assertion = kind(() => false, { by: "nothing", choices: [] })

const constant = (only: Json): Assertion => kind(isAmong([only]), { by: "constant", choices: [show(only)] })

/** `nullable` is OpenAPI's. */
function* kinds({ const: only, enum: choices, type, nullable }: JsonObject): Generator<Assertion> {
  if (only !== undefined) yield constant(only)
  if (isList(choices)) {
    yield choices.length === 1
      ? constant(choices[0]!)
      : kind(isAmong(choices), { by: "enum", choices: [`one of ${show(choices)}`] })
  }
  if (type === undefined) return
  const names = Arr.union(Arr.ensure(type).filter(isString), nullable === true ? ["null"] : [])
  const tests = names.map((name) => TYPES[name]!)
  yield kind((value) => tests.some((test) => test(value)), { by: "type", choices: names })
}

/** The keyword for numbers, the one for dates and times, their words, and the orders that they allow. */
const BOUNDS: ReadonlyArray<readonly [string, string, string, (order: number) => boolean]> = [
  ["minimum", "formatMinimum", "at least", (order) => order >= 0],
  ["maximum", "formatMaximum", "at most", (order) => order <= 0],
  ["exclusiveMinimum", "formatExclusiveMinimum", "greater than", (order) => order > 0],
  ["exclusiveMaximum", "formatExclusiveMaximum", "less than", (order) => order < 0]
]

function* numbers(schema: JsonObject): Generator<Assertion> {
  for (const [keyword, , words, allows] of BOUNDS) {
    const bound = schema[keyword]
    if (isNumber(bound))
      yield rule(isNumber, (value) => allows(Order.number(value, bound)), `must be ${words} ${show(bound)}`)
  }
  const { multipleOf } = schema
  if (isNumber(multipleOf))
    yield rule(isNumber, (value) => isMultiple(value, multipleOf), `must be a multiple of ${show(multipleOf)}`)
}

const countCharacters = (text: string): number => {
  let count = 0
  for (let at = 0; at < text.length; at += text.codePointAt(at)! > 0xffff ? 2 : 1) count++
  return count
}

function* sizes(schema: JsonObject): Generator<Assertion> {
  function* limit<A extends Json>(
    name: string,
    unit: string,
    is: (value: Json) => value is A,
    size: (of: A) => number
  ) {
    const [min, max] = [schema[`min${name}`], schema[`max${name}`]]
    if (isNumber(min)) yield rule(is, (value) => size(value) >= min, `must have ${show(min)} or more ${unit}`)
    if (isNumber(max)) yield rule(is, (value) => size(value) <= max, `must have ${show(max)} or fewer ${unit}`)
  }
  yield* limit("Length", "characters", isString, countCharacters)
  yield* limit("Items", "items", isList, (items) => items.length)
  yield* limit("Properties", "properties", isObject, (object) => entriesOf(object).length)
}

type TextTest = RegExp | ((text: string) => boolean)

interface TextFormat {
  readonly type?: string
  readonly validate: TextTest
  readonly compare?: (a: string, b: string) => number | undefined
}

// This module of ajv-formats is a table of plain functions. It loads nothing of Ajv.
const FORMATS = new Map(Object.entries(fullFormats as Record<string, true | TextTest | TextFormat>))

const matches = (test: TextTest, text: string): Assertion =>
  rule(isString, test instanceof RegExp ? (value) => test.test(value) : test, text)

/** A format that is not known is an annotation, as the standard says. */
function* formats(schema: JsonObject): Generator<Assertion> {
  const { format, pattern } = schema
  if (isString(pattern)) yield matches(toRegExp(pattern), `must match pattern "${pattern}"`)
  if (!isString(format)) return
  const text = `must match format "${format}"`
  if (NUMBER_FORMATS.has(format)) yield rule(isNumber, NUMBER_FORMATS.get(format)!, text)
  const known = FORMATS.get(format) ?? true
  if (known === true) return
  const { type, validate, compare }: TextFormat = "validate" in known ? known : { validate: known }
  if (type !== "number") yield matches(validate, text)
  for (const [, keyword, words, allows] of BOUNDS) {
    const bound = schema[keyword]
    if (bound === undefined) continue
    if (compare === undefined || !isString(bound)) throw new Error(`${keyword} takes a date or a time, with its format`)
    const holds = (value: string): boolean => {
      const order = compare(value, bound)
      return order === undefined || allows(order)
    }
    yield rule(isString, holds, `must be ${words} ${show(bound)}`)
  }
}

const unique: Assertion = (value, result, identify) => {
  const pair = isList(value) ? findDuplicate(value, identify) : undefined
  if (pair !== undefined) result.fail(`must have no duplicates, but items ${pair.join(" and ")} are equal`)
}

const requires = (keys: Json, when?: string): Assertion => {
  const names = listOf(keys).filter(isString)
  const text = when === undefined ? "is missing" : `is missing, and must come with ${show(when)}`
  return (value, result) => {
    if (!isObject(value) || (when !== undefined && memberOf(value, when) === undefined)) return
    for (const name of names) if (memberOf(value, name) === undefined) result.failAt(name, text)
  }
}

/** `schema` must fit its draft's meta-schema. */
export const assertionsOf = (schema: JsonObject): ReadonlyArray<Assertion> => [
  ...kinds(schema),
  ...numbers(schema),
  ...sizes(schema),
  ...formats(schema),
  ...(schema.uniqueItems === true ? [unique] : []),
  ...(schema.required === undefined ? [] : [requires(schema.required)]),
  ...[...entriesOf(schema.dependencies), ...entriesOf(schema.dependentRequired)].flatMap(([when, keys]) =>
    isList(keys) ? [requires(keys, when)] : []
  )
]
