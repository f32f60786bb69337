import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { isString } from "effect/Predicate"
import { isList, isObject, type Json, type JsonObject } from "../../schema/internal/json.js"
import { entriesOf, listOf } from "../../schema/internal/wire.js"
import { addNote } from "../../schema/jsonSchema/dialect/write.js"
import { toRegExp } from "../../schema/jsonSchema/validator/assertions.js"
import { makeValidator, MAPS } from "../../schema/jsonSchema/validator/validator.js"

const HOLDS_SCHEMAS = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"],
  ...["additionalProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems", "contentSchema"]
])

const mapValues = (object: Json, f: (value: Json, key: string) => Json): JsonObject =>
  Object.fromEntries(entriesOf(object).map(([key, value]) => [key, f(value, key)]))

/** Applies `f` to a schema, and then to each schema inside what it gives. */
export const mapSchemas = (schema: JsonObject, f: (schema: JsonObject) => JsonObject): JsonObject => {
  const inner = (value: Json): Json =>
    isList(value) ? value.map(inner) : isObject(value) ? mapSchemas(value, f) : value
  return mapValues(f(schema), (value, keyword) =>
    MAPS.has(keyword) && isObject(value) ? mapValues(value, inner) : HOLDS_SCHEMAS.has(keyword) ? inner(value) : value
  )
}

/** Draft 4 makes a bound exclusive with a flag. */
const bound = (schema: JsonObject, inclusive: string, exclusive: string): JsonObject => {
  const flag = schema[exclusive]
  if (typeof flag !== "boolean") return {}
  return flag ? { [inclusive]: undefined, [exclusive]: schema[inclusive] } : { [exclusive]: undefined }
}

/** Says in today's keywords what older drafts, and careless servers, say in their own way. */
const modernize = (schema: JsonObject): JsonObject => {
  const { properties, required } = schema
  // Draft 3 marks a required property on the property itself.
  const marked = entriesOf(properties).flatMap(([key, it]) => (isObject(it) && it.required === true ? [key] : []))
  const names = Arr.dedupe([...listOf(required), ...marked])
  const asSchema = (it: Json): Json => (isObject(it) || typeof it === "boolean" ? it : isString(it) ? { type: it } : {})
  return {
    ...schema,
    ...bound(schema, "minimum", "exclusiveMinimum"),
    ...bound(schema, "maximum", "exclusiveMaximum"),
    ...(isObject(properties) && { properties: mapValues(properties, asSchema) }),
    required: isList(required) || names.length > 0 ? names : undefined,
    $schema: undefined
  }
}

/** Members that differ only in a hint would all match, which `oneOf` forbids. */
const withoutOneOf = ({ oneOf, ...schema }: JsonObject): JsonObject => ({
  ...schema,
  ...(schema.anyOf ? { oneOf } : { anyOf: oneOf }),
  ...(isString(schema.$ref) && { $ref: schema.$ref.replace(/\/oneOf(?=\/\d)/g, "/anyOf") })
})

const checkForm = makeValidator({ $ref: "https://json-schema.org/draft/2020-12/schema" })

/** The schemas inside `value` are not looked at, since each has its own turn. */
const isWellFormed = (keyword: string, value: Json): boolean => {
  // The validator and the provider mappings also read these two in the forms of draft 7.
  if (keyword === "$id") return isString(value)
  const alone = { [keyword === "items" && isList(value) ? "prefixItems" : keyword]: value }
  const emptied = mapSchemas(alone, (schema) => (schema === alone ? schema : {}))
  return checkForm(emptied, 1).length === 0
}

/** Servers read patterns and formats each in their own way, and providers refuse a pattern that they cannot read. */
const HINTS = ["pattern", "format", "oneOf", "maxContains"]

/** Where a hint is negated, to leave out only the hint would refuse more values, not fewer. */
const mayHoldHint = (schema: Json | undefined): boolean =>
  /"(pattern\w*|format|oneOf|\$ref)":/.test(JSON.stringify(schema ?? null))

const hintsOf = (schema: JsonObject): ReadonlyArray<string> => [
  ...HINTS,
  ...(mayHoldHint(schema.not) ? ["not"] : []),
  ...(mayHoldHint(schema.if) ? ["if", "then", "else", "unevaluatedProperties"] : []),
  ...(entriesOf(schema.patternProperties).some(([pattern]) => Either.isLeft(Either.try(() => toRegExp(pattern))))
    ? ["patternProperties", "additionalProperties", "unevaluatedProperties"]
    : [])
]

/** Go writes what is not set as `null`, and PHP writes an empty object as `[]`. */
const isUnset = (value: Json): boolean => value === null || (isList(value) && value.length === 0)

const describeUnchecked = (schema: JsonObject): JsonObject => {
  const hints = hintsOf(schema)
  const isChecked = ([keyword, value]: readonly [string, Json]) =>
    !hints.includes(keyword) && isWellFormed(keyword, value)
  const [unchecked, checked] = Arr.partition(entriesOf(schema), isChecked)
  const described = unchecked.filter(([, value]) => !isUnset(value))
  const kept = Object.fromEntries(checked)
  return described.length === 0 ? kept : addNote(kept, `Also: ${JSON.stringify(Object.fromEntries(described))}`)
}

/**
 * A server's input schema in a form that providers take, and that passes whatever the server would. A keyword that
 * cannot be checked as the server checks it moves to the description, where the model still reads it.
 */
export const repair = (given: JsonObject): JsonObject => {
  const schema = mapSchemas(given, (part) => describeUnchecked(withoutOneOf(modernize(part))))
  // OpenAI refuses a root without `properties`.
  return { ...schema, type: "object", properties: schema.properties ?? {} }
}
