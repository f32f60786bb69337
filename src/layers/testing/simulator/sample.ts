import * as Either from "effect/Either"
import * as FastCheck from "effect/FastCheck"
import { isList, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { listOf, objectOf, textOf } from "../../../schema/internal/wire.js"
import { numberOf } from "./endpoint.js"
import { resolveRef } from "./strictSchema.js"

/** Throughout, `variant` tells apart the items of a list, which may have to be unique. */
const day = (variant: number): string => new Date(Date.UTC(2026, 0, 1 + variant)).toISOString().slice(0, 10)

const FORMATS = new Map<unknown, (variant: number) => string>([
  ["date", day],
  ["date-time", (variant) => `${day(variant)}T00:00:00Z`],
  ["time", (variant) => new Date(variant * 1000).toISOString().slice(11)],
  ["duration", (variant) => `P${variant + 1}D`],
  ["email", (variant) => `simulated${variant}@example.com`],
  ["hostname", (variant) => `simulated${variant}.example.com`],
  ["uri", (variant) => `https://example.com/${variant}`],
  ["ipv4", (variant) => `192.0.2.${variant % 256}`],
  ["ipv6", (variant) => `2001:db8::${variant}`],
  ["uuid", (variant) => `00000000-0000-4000-8000-${String(variant).padStart(12, "0")}`]
])

/** Effect's transformations say what they take in a description only. */
const DECODED = new Map<unknown, ((variant: number) => string) | undefined>([
  ["Date", FORMATS.get("date-time")],
  ["DateTime", FORMATS.get("date-time")],
  ["URL", FORMATS.get("uri")],
  ...["number", "bigint", "BigDecimal"].map((name) => [name, (variant: number) => String(variant + 1)] as const)
])

const PATTERN_TRIES = 50

/** None for a pattern that the generator cannot read, such as one with lookaround. */
const matchesOf = (pattern: string, seed: number): ReadonlyArray<string> =>
  Either.getOrElse(
    Either.try(() => FastCheck.sample(FastCheck.stringMatching(new RegExp(pattern)), { seed, numRuns: PATTERN_TRIES })),
    () => []
  )

const sampleString = (schema: JsonObject, variant: number): string | undefined => {
  const [min, max] = [numberOf(schema.minLength) ?? 0, numberOf(schema.maxLength) ?? Infinity]
  const plain = `${variant || ""}simulated`.padEnd(min, "x").slice(0, max)
  const target = /decoded into an? (\w+)/.exec(textOf(schema.description) ?? "")?.[1]
  const text = (FORMATS.get(schema.format) ?? DECODED.get(target))?.(variant) ?? plain
  const pattern = textOf(schema.pattern)
  if (pattern === undefined || Either.getOrUndefined(Either.try(() => new RegExp(pattern, "u").test(text)))) return text
  return matchesOf(pattern, variant).find(({ length }) => length >= min && length <= max)
}

const sampleNumber = (schema: JsonObject, isInteger: boolean, variant: number): number | undefined => {
  const [above, below] = [numberOf(schema.exclusiveMinimum) ?? -Infinity, numberOf(schema.exclusiveMaximum) ?? Infinity]
  const [low, high] = [
    Math.max(above, numberOf(schema.minimum) ?? above),
    Math.min(below, numberOf(schema.maximum) ?? below)
  ]
  const step = numberOf(schema.multipleOf)
  const unit = step ?? 1
  const nearest = Math.round(Math.min(Math.max(1, low), high) / unit)
  const multiples = [variant, variant + 1, -variant - 1, 0].map((offset) => (nearest + offset) * unit)
  const between = step === undefined ? [low + (high - low) / (variant + 2)] : []
  return [...multiples, ...between].find(
    (value) =>
      value >= low && value <= high && value > above && value < below && (!isInteger || Number.isInteger(value))
  )
}

/** Counts the values and characters to generate. A few definitions that refer to each other can demand billions. */
const MAX_WORK = 100_000
const MAX_DEPTH = 64

/** A schema that requires what both do. Where one keyword cannot say both, the second wins. */
const intersect = (a: JsonObject, b: JsonObject): JsonObject => {
  const [ofA, ofB] = [objectOf(a.properties), objectOf(b.properties)]
  const properties = Object.keys({ ...ofA, ...ofB }).map((name) => [
    name,
    { allOf: [ofA[name] ?? {}, ofB[name] ?? {}] }
  ])
  const required = [...listOf(a.required), ...listOf(b.required)]
  return {
    ...a,
    ...b,
    ...(a.properties && b.properties && { properties: Object.fromEntries(properties) as JsonObject }),
    required
  }
}

const typesOf = ({ type, properties, items }: JsonObject): ReadonlyArray<Json> =>
  isList(type) ? type : [type ?? (properties ? "object" : items ? "array" : "string")]

/** Null is the last resort, since a reply full of nulls tests little. */
const nullLast = (choices: ReadonlyArray<Json>): ReadonlyArray<Json> => {
  const isNull = (choice: Json) => Number(choice === "null" || objectOf(choice).type === "null")
  return choices.toSorted((a, b) => isNull(a) - isNull(b))
}

const firstOf = (choices: ReadonlyArray<Json>, make: (choice: Json) => Json | undefined): Json | undefined => {
  for (const choice of nullLast(choices)) {
    const value = make(choice)
    if (value !== undefined) return value
  }
  return undefined
}

/**
 * A small value that fits the schema, the same each time, or `undefined` if none was found. It has every property and
 * one item in each list, except where that would recurse.
 */
export const sample = (root: Json): Json | undefined => {
  let workLeft = MAX_WORK

  /** `within` holds the references that were followed to get here. */
  const make = (given: Json | undefined, variant: number, within: ReadonlyArray<Json>): Json | undefined => {
    const { $ref, allOf, anyOf, oneOf, ...schema } = objectOf(given)
    workLeft -= 1 + Math.max(0, numberOf(schema.minLength) ?? 0) + Math.max(0, numberOf(schema.minItems) ?? 0)
    if (given === false || workLeft < 0 || within.length > MAX_DEPTH) return undefined
    if ($ref !== undefined) {
      const target = resolveRef(root, $ref)
      if (target === undefined || within.includes($ref)) return undefined
      return make(intersect({ ...schema, allOf, anyOf, oneOf }, objectOf(target)), variant, [...within, $ref])
    }
    if (isList(allOf)) {
      const members = allOf.map(objectOf).map((member) => intersect(objectOf(resolveRef(root, member.$ref)), member))
      const merged = members.map(({ $ref, ...member }) => member).reduce(intersect, { ...schema, anyOf, oneOf })
      return make(merged, variant, [...within, "allOf"])
    }
    const branches = anyOf ?? oneOf
    if (isList(branches))
      return firstOf(branches, (branch) => make(intersect(schema, objectOf(branch)), variant, within))
    if (schema.const !== undefined) return schema.const
    if (isList(schema.enum)) return schema.enum[variant % schema.enum.length]
    return firstOf(typesOf(schema), (type) => makeTyped(type, schema, variant, within))
  }

  const makeTyped = (type: Json, schema: JsonObject, variant: number, within: ReadonlyArray<Json>) => {
    if (type === "object") return makeObject(schema, variant, within)
    if (type === "array") return makeList(schema, variant, within)
    if (type === "number" || type === "integer") return sampleNumber(schema, type === "integer", variant)
    if (type === "boolean") return variant % 2 === 0
    return type === "null" ? null : sampleString(schema, variant)
  }

  const makeObject = (schema: JsonObject, variant: number, within: ReadonlyArray<Json>): Json | undefined => {
    const properties = objectOf(schema.properties)
    const required = new Set(listOf(schema.required).filter((name) => typeof name === "string"))
    const entries = [...new Set([...Object.keys(properties), ...required])].map(
      (name) => [name, make(properties[name] ?? schema.additionalProperties, variant, within)] as const
    )
    if (entries.some(([name, value]) => value === undefined && required.has(name))) return undefined
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined))
  }

  const makeList = (schema: JsonObject, variant: number, within: ReadonlyArray<Json>): Json | undefined => {
    const [leading, rest] = isList(schema.items)
      ? [schema.items, schema.additionalItems]
      : [listOf(schema.prefixItems), schema.items]
    const least = numberOf(schema.minItems) ?? 0
    const length = Math.min(Math.max(least, leading.length, 1), numberOf(schema.maxItems) ?? Infinity)
    const items: Array<Json> = []
    for (let at = 0; at < length; at++) {
      const item = make(leading[at] ?? rest, variant + at, within)
      if (item === undefined) return at < least ? undefined : items
      items.push(item)
    }
    return items
  }

  return make(root, 0, [])
}
