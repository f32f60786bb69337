import { isBoolean, isNumber, isString } from "effect/Predicate"
import { isList, isObject, type Json } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"
import { fromNumber, scaleOf, toUnits } from "../../spend/decimal.js"

// Everything that the validator knows about numbers, and about when two values are equal.

export const TYPES: Readonly<Record<string, (value: Json) => boolean>> = {
  null: (value) => value === null,
  boolean: isBoolean,
  string: isString,
  number: isNumber,
  integer: Number.isInteger,
  array: isList,
  object: isObject
}

/** Divides the decimals that were written: in binary, 0.07 is no multiple of 0.01. */
export const isMultiple = (value: number, divisor: number): boolean => {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(divisor)) return value % divisor === 0
  const [a, b] = [fromNumber(value), fromNumber(divisor)]
  const scale = Math.max(scaleOf(a), scaleOf(b))
  return toUnits(a, scale) % toUnits(b, scale) === 0n
}

/** The formats that limit a number. */
export const NUMBER_FORMATS: ReadonlyMap<string, (value: number) => boolean> = new Map([
  ["int32", (value: number) => Number.isInteger(value) && value >= -(2 ** 31) && value < 2 ** 31],
  ["int64", Number.isInteger]
])

/** A value of the schema, as an error message shows it. */
export const show = (value: Json): string => JSON.stringify(value)

/** Gives equal values the same number, and no others. */
export type Identify = (value: Json) => number

/** A list or an object is read once, however many lists around it are searched for duplicates. */
export const makeIdentify = (): Identify => {
  const known = new Map<Json, number>()
  const byContent = new Map<string, number>()
  let count = 0

  const contentOf = (value: Json): string | undefined => {
    if (isList(value)) return `[${value.map(identify).join()}`
    if (!isObject(value)) return undefined
    const fields = entriesOf(value).map(([key, field]) => `${identify(key)}:${identify(field)}`)
    return `{${fields.sort().join()}`
  }

  const identify: Identify = (value) => {
    let id = known.get(value)
    if (id !== undefined) return id
    const content = contentOf(value)
    id = (content === undefined ? undefined : byContent.get(content)) ?? count++
    if (content !== undefined) byContent.set(content, id)
    known.set(value, id)
    return id
  }
  return identify
}

const isComposite = (value: Json): boolean => isList(value) || isObject(value)

export const isAmong = (choices: ReadonlyArray<Json>): ((value: Json, identify: Identify) => boolean) => {
  const all = new Set(choices)
  const composites = choices.filter(isComposite)
  return (value, identify) =>
    isComposite(value) ? composites.some((choice) => identify(choice) === identify(value)) : all.has(value)
}

/** The positions of the first two items that are equal. */
export const findDuplicate = (items: ReadonlyArray<Json>, identify: Identify): [number, number] | undefined => {
  const positions = new Map<number, number>()
  for (const [at, item] of items.entries()) {
    const id = identify(item)
    if (positions.has(id)) return [positions.get(id)!, at]
    positions.set(id, at)
  }
  return undefined
}
