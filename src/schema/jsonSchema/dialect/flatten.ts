import * as Arr from "effect/Array"
import { unescape } from "node:querystring"
import { isDeepStrictEqual } from "node:util"
import { isList, isObject, type Json, type JsonObject, pointerKey } from "../../internal/json.js"
import { listOf } from "../../internal/wire.js"
import { type Step, Unfit } from "./unfit.js"

/** Keywords that inform and do not constrain. */
export const ANNOTATIONS: ReadonlySet<string> = new Set([
  ...["title", "description", "default", "examples"],
  ...["deprecated", "readOnly", "writeOnly"]
])

const BOOKKEEPING = new Set(["$schema", "$id", "$anchor", "$comment", "$defs", "definitions"])

/** Effect writes `Schema.Struct({})` as "any object or array", where its users mean "no fields". */
const EMPTY_STRUCT = /^\/schemas\/(%7B%7D|\{\})$/

export const entriesOf = (value: Json | undefined): Array<[string, Json]> =>
  Object.entries(isObject(value) ? value : {}).filter((entry): entry is [string, Json] => entry[1] !== undefined)

export const pointerKeys = (ref: string): ReadonlyArray<string> => unescape(ref).split("/").slice(1).map(pointerKey)

export const resolve = (root: JsonObject, ref: string): Json => {
  let target: Json | undefined = /^#(\/|$)/.test(ref) ? root : undefined
  for (const key of pointerKeys(ref)) {
    target = target instanceof Object && Object.hasOwn(target, key) ? (target as JsonObject)[key] : undefined
  }
  if (target === undefined) throw new Unfit("has a $ref that is no pointer to a part of itself")
  return target
}

const mergeProperties = (a: Json, b: Json): JsonObject => {
  const merged = new Map(entriesOf(a))
  for (const [key, schema] of entriesOf(b))
    merged.set(key, merged.has(key) ? { allOf: [merged.get(key)!, schema] } : schema)
  return Object.fromEntries(merged)
}

const commonTypes = (a: Json, b: Json): Json => {
  const admits = (types: Json, type: Json): boolean =>
    Arr.ensure(types).some((other) => other === type || (other === "number" && type === "integer"))
  const common = Arr.union(Arr.ensure(a), Arr.ensure(b)).filter((type) => admits(a, type) && admits(b, type))
  return common.length === 1 ? common[0]! : common.length === 0 ? b : common
}

/** Where two values of one keyword cannot be made one, the first stays behind in `allOf`. */
const merge = (first: JsonObject, second: JsonObject): JsonObject => {
  const merged = new Map(entriesOf(first))
  const clashes: Array<Json> = []
  for (const [keyword, b] of entriesOf(second)) {
    const a = merged.get(keyword)
    merged.set(keyword, b)
    if (a === undefined || ANNOTATIONS.has(keyword) || isDeepStrictEqual(a, b)) continue
    if (keyword === "properties") merged.set(keyword, mergeProperties(a, b))
    else if (keyword === "type") merged.set(keyword, commonTypes(a, b))
    else if (keyword === "required" || keyword === "allOf")
      merged.set(keyword, [...new Set(listOf(a).concat(listOf(b)))])
    else clashes.push({ [keyword]: a })
  }
  if (clashes.length > 0) merged.set("allOf", [...listOf(merged.get("allOf")), ...clashes])
  return Object.fromEntries(merged)
}

/** One spelling for tuples and maps, which drafts and libraries write in several ways. */
const respell = (schema: JsonObject): JsonObject => {
  const { items, additionalItems, patternProperties } = schema
  const patterns = entriesOf(patternProperties)
  const anyKey = patterns.length === 1 && patterns[0]![0] === "" ? patterns[0]![1] : undefined
  const isEmptyStruct = typeof schema.$id === "string" && EMPTY_STRUCT.test(schema.$id)
  return {
    ...schema,
    additionalItems: undefined,
    ...(isList(items) && { prefixItems: items, items: additionalItems }),
    ...(anyKey !== undefined && { patternProperties: undefined, additionalProperties: anyKey }),
    ...(isEmptyStruct && { anyOf: undefined, type: "object", properties: {} })
  }
}

/** These hold schemas, which are weighed when they are read. */
const BRANCHES = new Set(["properties", "items", "prefixItems", "additionalProperties", "anyOf", "oneOf"])

/** An entry costs about as much to copy as this much text. */
const ENTRY_BYTES = 32

/** The size of what a schema says itself. It is copied to each place where a reference to it is inlined. */
export const weigh = (schema: JsonObject): number => {
  let bytes = 0
  for (const [keyword, value] of entriesOf(schema)) {
    bytes += ENTRY_BYTES + keyword.length
    if (typeof value === "string") bytes += value.length
    else if (!BRANCHES.has(keyword)) bytes += JSON.stringify(value).length
    else if (value instanceof Object) for (const key of Object.keys(value)) bytes += ENTRY_BYTES + key.length
  }
  return bytes
}

/** The keywords that apply at one place, with its `$ref` followed and its `allOf` merged. Children stay as they are. */
export const flatten = (schema: Json | undefined, root: JsonObject, step: Step): JsonObject =>
  step(() => {
    if (!isObject(schema)) return schema === false ? { not: {} } : {}
    const { $ref, allOf, ...own } = respell(schema)
    const inherited = [...(typeof $ref === "string" ? [resolve(root, $ref)] : []), ...listOf(allOf)]
    const keywords = Object.fromEntries(entriesOf(own).filter(([keyword]) => !BOOKKEEPING.has(keyword)))
    return [...inherited.map((part) => flatten(part, root, step)), keywords].reduce(merge)
  }, weigh)
