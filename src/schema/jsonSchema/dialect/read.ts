import * as Arr from "effect/Array"
import { isList, isObject, type Json, type JsonObject } from "../../internal/json.js"
import { listOf } from "../../internal/wire.js"
import { ANNOTATIONS, entriesOf, flatten, pointerKeys, resolve, weigh } from "./flatten.js"
import { ANYTHING, type Definition, literalsOf, type Node, typeOf } from "./node.js"
import { Allowance, boundedSteps } from "./unfit.js"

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

/** Turns a JSON Schema of any draft into nodes. Throws `Unfit`. */
export const read = (source: JsonObject, allowance: Allowance = new Allowance()): Document => {
  const step = boundedSteps(allowance)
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
      allowance.spend(0, weigh(keywords))
      return { keywords, types: [], definition: definitions.get($ref) ?? define($ref) }
    })

  const root = readNode(source, true)
  // A Map's iterator also visits what is added meanwhile.
  for (const [ref, definition] of definitions) definition.node = readNode(resolve(source, ref))
  return { root, irregular }
}
