import { isList, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { listOf, objectOf } from "../../../../schema/internal/wire.js"
import { numberOf } from "../endpoint.js"
import { resolveRef } from "../schemaNodes.js"
import { sampleNumber, sampleString } from "./scalars.js"

/** Values, and characters that are asked for. A few definitions that refer to each other can demand billions. */
const BUDGET = 100_000
const MAX_DEPTH = 64

/** A schema that asks for what both do, as far as one keyword can hold both demands. */
const both = (a: JsonObject, b: JsonObject): JsonObject => {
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
  let budget = BUDGET

  /** `within` holds the references that were followed to get here. */
  const make = (given: Json | undefined, variant: number, within: ReadonlyArray<Json>): Json | undefined => {
    const { $ref, allOf, anyOf, oneOf, ...schema } = objectOf(given)
    budget -= 1 + Math.max(0, numberOf(schema.minLength) ?? 0) + Math.max(0, numberOf(schema.minItems) ?? 0)
    if (given === false || budget < 0 || within.length > MAX_DEPTH) return undefined
    if ($ref !== undefined) {
      const target = resolveRef(root, $ref)
      if (target === undefined || within.includes($ref)) return undefined
      return make(both({ ...schema, allOf, anyOf, oneOf }, objectOf(target)), variant, [...within, $ref])
    }
    if (isList(allOf)) {
      const members = allOf.map(objectOf).map((member) => both(objectOf(resolveRef(root, member.$ref)), member))
      const merged = members.map(({ $ref, ...member }) => member).reduce(both, { ...schema, anyOf, oneOf })
      return make(merged, variant, [...within, "allOf"])
    }
    const branches = anyOf ?? oneOf
    if (isList(branches)) return firstOf(branches, (branch) => make(both(schema, objectOf(branch)), variant, within))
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
