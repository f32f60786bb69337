import * as Arr from "effect/Array"
import { isDeepStrictEqual } from "node:util"
import { isList, isObject, type Json, type JsonObject, memberOf, pointerKeys } from "../../internal/json.js"
import { entriesOf, listOf } from "../../internal/wire.js"
import { ANYTHING, type Definition, literalsOf, type Node, typeOf } from "./node.js"
import { boundedSteps, type Step, UnsupportedSchema, WorkBudget } from "./unsupported.js"

/** Keywords that inform and do not constrain. */
export const ANNOTATIONS: ReadonlySet<string> = new Set([
  ...["title", "description", "default", "examples"],
  ...["deprecated", "readOnly", "writeOnly"]
])

const BOOKKEEPING = new Set(["$schema", "$id", "$anchor", "$comment", "$defs", "definitions"])

/** Effect writes `Schema.Struct({})` as "any object or array", where its users mean "no fields". */
const EMPTY_STRUCT = /^\/schemas\/(%7B%7D|\{\})$/

export const resolve = (root: JsonObject, ref: string): Json => {
  const target = pointerKeys(ref).reduce<Json | undefined>(memberOf, /^#(\/|$)/.test(ref) ? root : undefined)
  if (target === undefined) throw new UnsupportedSchema("has a $ref that is no pointer to a part of itself")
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

/** One form for tuples and maps, which drafts and libraries write in several ways. */
const normalize = (schema: JsonObject): JsonObject => {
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
const weigh = (schema: JsonObject): number => {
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
const flatten = (schema: Json | undefined, root: JsonObject, step: Step): JsonObject =>
  step(() => {
    if (!isObject(schema)) return schema === false ? { not: {} } : {}
    const { $ref, allOf, ...own } = normalize(schema)
    const inherited = [...(typeof $ref === "string" ? [resolve(root, $ref)] : []), ...listOf(allOf)]
    const keywords = Object.fromEntries(entriesOf(own).filter(([keyword]) => !BOOKKEEPING.has(keyword)))
    return [...inherited.map((part) => flatten(part, root, step)), keywords].reduce(merge)
  }, weigh)

export interface Document {
  readonly root: Node
  /** It has something that providers refuse even where they enforce nothing. */
  readonly irregular: boolean
}

const typesOf = (flat: JsonObject): ReadonlyArray<string> => {
  if (flat.type !== undefined) return Arr.ensure(flat.type).filter((type) => typeof type === "string")
  if ((flat.properties ?? flat.additionalProperties) !== undefined) return ["object"]
  if ((flat.items ?? flat.prefixItems) !== undefined) return ["array"]
  return [...new Set(literalsOf(flat)?.map(typeOf))]
}

const splitAnnotations = (schema: JsonObject): readonly [annotations: JsonObject, rest: JsonObject] => {
  const [rest, annotations] = Arr.partition(entriesOf(schema), ([keyword]) => ANNOTATIONS.has(keyword))
  return [Object.fromEntries(annotations), Object.fromEntries(rest)]
}

/** Turns a JSON Schema of any draft into nodes. Throws `UnsupportedSchema`. */
export const read = (source: JsonObject, budget: WorkBudget = new WorkBudget()): Document => {
  const step = boundedSteps(budget)
  const flat = (schema: Json | undefined): JsonObject => flatten(schema, source, step)
  const definitions = new Map<string, Definition>()
  const names = new Set<string>()
  let irregular = false

  const define = (ref: string): Definition => {
    const stem = (pointerKeys(ref).at(-1) || "root").replace(/[^\w-]/g, "_")
    let name = stem
    for (let suffix = names.size; names.has(name); suffix++) name = `${stem}_${suffix}`
    names.add(name)
    const definition = { name, node: ANYTHING }
    definitions.set(ref, definition)
    return definition
  }

  /** No dialect takes a union beside other constraints, so they move into each member. */
  const readUnion = (schema: JsonObject, keyword: "anyOf" | "oneOf"): Node => {
    const { [keyword]: choices, ...others } = schema
    const [keywords, shared] = splitAnnotations(others)
    const members = listOf(choices)
    const { properties } = shared
    const addsFields = (member: Json): boolean =>
      entriesOf(flat(member).properties).some(([key]) => !Object.hasOwn(properties as JsonObject, key))
    // Members that only say which fields go together are a rule about one object.
    if (isObject(properties) && !members.some(addsFields))
      return readFlat({ ...others, allOf: [...listOf(others.allOf), { [keyword]: members }] })
    const whole = (member: Json): Json => (Object.keys(shared).length === 0 ? member : { allOf: [shared, member] })
    return { keywords, types: [], union: { keyword, members: members.map((member) => readNode(whole(member))) } }
  }

  const readFlat = (schema: JsonObject): Node => {
    const keyword = (["anyOf", "oneOf"] as const).find((name) => isList(schema[name]))
    if (keyword !== undefined) return readUnion(schema, keyword)
    const { type, properties, required, additionalProperties: values, prefixItems, items, ...keywords } = schema
    const types = typesOf(schema)
    irregular ||= types.includes("array") && items === undefined
    return {
      keywords: { ...keywords, propertyNames: keywords.propertyNames && flat(keywords.propertyNames) },
      types,
      properties: isObject(properties)
        ? new Map(entriesOf(properties).map(([key, property]) => [key, readNode(property)]))
        : undefined,
      required: isList(required) ? new Set(required.filter((key) => typeof key === "string")) : undefined,
      values: values === undefined || typeof values === "boolean" ? values : readNode(values),
      prefixItems: isList(prefixItems) ? prefixItems.map((item) => readNode(item)) : undefined,
      items: items === undefined || items === false ? items : readNode(items)
    }
  }

  const readNode = (schema: Json, inline = false): Node =>
    step(() => {
      if (!isObject(schema)) return readFlat(flat(schema))
      // Effect repeats one `$id` wherever it means "unknown", and a list in `items` is no longer valid.
      irregular ||= (schema !== source && schema.$id !== undefined) || isList(schema.items)
      const [keywords, { $ref, ...rest }] = splitAnnotations(schema)
      const [only, ...more] = listOf(rest.allOf)
      if (only !== undefined && more.length === 0 && isObject(only) && Object.keys(rest).length === 1 && !$ref)
        return readNode({ ...only, ...keywords }, inline)
      if (inline || typeof $ref !== "string" || Object.keys(rest).length > 0) return readFlat(flat(schema))
      budget.spend(0, weigh(keywords))
      return { keywords, types: [], definition: definitions.get($ref) ?? define($ref) }
    })

  const root = readNode(source, true)
  // A Map's iterator also visits what is added meanwhile.
  for (const [ref, definition] of definitions) definition.node = readNode(resolve(source, ref))
  return { root, irregular }
}
