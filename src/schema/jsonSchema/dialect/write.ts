import { isList, type Json, type JsonObject } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"
import type { Dialect } from "./dialects.js"
import { admitsNull, alternativesOf, ANYTHING, type Definition, isMap, isNever, type Node } from "./node.js"
import { ANNOTATIONS } from "./read.js"
import { boundedSteps, UnsupportedSchema } from "./unsupported.js"

/** Keywords that limit the values. Any other that a dialect lacks is dropped without a report. */
const CONSTRAINT = new RegExp(
  "^(const|enum|format|pattern|multipleOf|uniqueItems|contains|propertyNames|patternProperties|allOf|not|if|then|else)$" +
    "|^(min|max|exclusive|dependen|unevaluated)"
)

export const addNote = (schema: JsonObject, note: string): JsonObject => ({
  ...schema,
  description: typeof schema.description === "string" ? `${schema.description}\n${note}` : note
})

/** Bounds on integers can be said without the exclusive keywords, and one constant as an enum. */
const equivalentKeyword = (keyword: string, value: Json, { types, keywords }: Node): readonly [string, Json] => {
  if (keyword === "const") return ["enum", [value]]
  if (typeof value === "number" && types.includes("integer") && !types.includes("number")) {
    if (keyword === "exclusiveMinimum" && keywords.minimum === undefined) return ["minimum", Math.floor(value) + 1]
    if (keyword === "exclusiveMaximum" && keywords.maximum === undefined) return ["maximum", Math.ceil(value) - 1]
  }
  return [keyword, value]
}

/** The node's own keywords in `dialect`. Those that it lacks go to `lose`, and to the model in the description. */
const writeKeywords = (node: Node, takes: Dialect["takes"], lose: (keyword: string) => void): JsonObject => {
  const kept = new Map<string, Json>()
  const described = new Map<string, Json>()
  for (const [keyword, value] of entriesOf(node.keywords)) {
    const [name, converted] = takes(keyword, value) ? [keyword, value] : equivalentKeyword(keyword, value, node)
    if (takes(name, converted)) {
      kept.set(name, converted)
    } else if (CONSTRAINT.test(keyword)) {
      lose(keyword)
      described.set(keyword, value)
      // The nearest bound that is allowed still rules out an empty list.
      if (keyword === "minItems" && typeof value === "number" && value > 1 && takes(keyword, 1)) kept.set(keyword, 1)
    } else if (ANNOTATIONS.has(keyword) && (keyword === "default" || isList(value))) {
      described.set(keyword, value)
    }
  }
  const written = Object.fromEntries(kept)
  return described.size === 0 ? written : addNote(written, `Also: ${JSON.stringify(Object.fromEntries(described))}`)
}

/** A constraint that the provider will not enforce. A definition is reported where it is first used. */
export type Lost = { readonly path: string; readonly keyword: string }

interface Written {
  readonly schema: JsonObject
  readonly lost: ReadonlyArray<Lost>
  /** Values in the written schema differ in shape from those of the original. */
  readonly reshaped: boolean
}

interface Place {
  readonly path: string
  /** The definitions entered since the last property. A loop among them passes through no property. */
  readonly entered: ReadonlyArray<Definition>
  /** Set when a reference below the last property closes a loop. */
  readonly property: { loops: boolean }
}

/** Providers refuse these at the top of a schema, even one that they do not enforce. */
const NOT_AT_ROOT = ["allOf", "not", "enum", "const"]

const orNull = ({ description, ...schema }: JsonObject): JsonObject => ({
  description,
  anyOf: [...(isList(schema.anyOf) && Object.keys(schema).length === 1 ? schema.anyOf : [schema]), { type: "null" }]
})

const entryOf = (value: JsonObject): JsonObject => ({
  type: "object",
  properties: { key: { type: "string" }, value },
  required: ["key", "value"],
  additionalProperties: false
})

const kindsOf = (node: Node): string =>
  [...new Set(alternativesOf(node).flatMap(({ types }) => types))].join(" or ") || "anything"

/** Writes `root` in `dialect`. Throws `UnsupportedSchema`. */
export const write = (root: Node, dialect: Dialect, objectRoot: boolean): Written => {
  const step = boundedSteps()
  const lost: Array<Lost> = []
  const written = new Map<Definition, { readonly schema: JsonObject; readonly loops: boolean } | "begun">()
  let reshaped = false

  const writeReference = (definition: Definition, { path, entered, property }: Place): JsonObject => {
    if (!written.has(definition)) {
      written.set(definition, "begun")
      const inner = { loops: false }
      const schema = writeNode(definition.node, { path, entered: [...entered, definition], property: inner })
      written.set(definition, { schema, ...inner })
    }
    const state = written.get(definition)!
    if (state === "begun" && dialect.recursion === "none") throw new UnsupportedSchema("is recursive")
    if (entered.includes(definition) && dialect.recursion === "optionalOnly")
      throw new UnsupportedSchema("is recursive through something other than a property")
    property.loops ||= state === "begun" || state.loops
    return { $ref: `#/$defs/${definition.name}` }
  }

  const writeStruct = (node: Node, place: Place): JsonObject => {
    const required = new Set(node.required)
    let filled = false
    const properties = new Map<string, JsonObject>()
    for (const [key, child] of node.properties ?? []) {
      if (isNever(child.keywords) && !required.has(key) && !dialect.lenient) continue
      const inner = { path: `${place.path}.${key}`, entered: [], property: { loops: false } }
      let schema = writeNode(child, inner)
      if (dialect.nullForAbsent && !required.has(key)) {
        filled = true
        reshaped ||= !admitsNull(child)
        if (!admitsNull(child)) schema = orNull(schema)
      } else if (dialect.recursion === "optionalOnly" && inner.property.loops && required.delete(key)) {
        lost.push({ path: inner.path, keyword: "required" })
        schema = addNote(schema.$ref === undefined ? schema : { anyOf: [schema] }, "Always give this property.")
      }
      properties.set(key, schema)
    }
    return {
      properties: node.properties && Object.fromEntries(properties),
      required: filled ? [...properties.keys()] : node.required && [...required]
    }
  }

  const writeObject = (node: Node, place: Place, own: JsonObject): JsonObject => {
    const { properties, values, keywords, required = [] } = node
    const writeValues = (of: Node): JsonObject => writeNode(of, { ...place, path: `${place.path}.*` })
    const hasPatterns = keywords.patternProperties !== undefined
    if (!dialect.closed) {
      const additionalProperties = typeof values === "object" ? writeValues(values) : values
      // Without its patterns, a closed object would refuse the very keys that they allow.
      const lostPatterns = hasPatterns && own.patternProperties === undefined
      return { ...own, ...writeStruct(node, place), ...(!lostPatterns && { additionalProperties }) }
    }
    const listsKeys = !hasPatterns && [...required].every((key) => properties?.has(key))
    if (listsKeys && (values === false || (values === undefined && properties !== undefined))) {
      const struct = writeStruct({ ...node, properties: properties ?? new Map() }, place)
      return {
        ...own,
        ...struct,
        ...(dialect.nullForAbsent && { required: struct.required ?? [] }),
        additionalProperties: false
      }
    }
    if (!(dialect.mapsAsEntries && listsKeys && isMap(node)))
      throw new UnsupportedSchema(`has an object with free keys at ${place.path}`)
    reshaped = true
    const type = node.types.includes("null") ? ["array", "null"] : "array"
    const entries = { ...own, type, default: undefined, items: entryOf(writeValues(node.values)) }
    return addNote(entries, "A map, as a list of entries with distinct keys.")
  }

  const writeArray = ({ prefixItems, items }: Node, place: Place, own: JsonObject): JsonObject => {
    const writeItem = (item: Node): JsonObject => writeNode(item, { ...place, path: `${place.path}[]` })
    const length = prefixItems?.length ?? 0
    const bounded = items === false && dialect.takes("maxItems", length) ? { maxItems: length, ...own } : own
    if (!dialect.closed) {
      const rest = items ? writeItem(items) : dialect.needsItems ? {} : undefined
      return { ...bounded, prefixItems: prefixItems?.map(writeItem), items: rest }
    }
    if (!prefixItems?.length) return { ...bounded, items: writeItem(items || ANYTHING) }
    lost.push({ path: place.path, keyword: "prefixItems" })
    const members = [...prefixItems, ...(items ? [items] : [])].map(writeItem)
    const distinct = [...new Map(members.map((member) => [JSON.stringify(member), member])).values()]
    const order = [...prefixItems.map(kindsOf), ...(items ? [`then any number of ${kindsOf(items)}`] : [])]
    const schema = { ...bounded, items: distinct.length === 1 ? distinct[0] : { anyOf: distinct } }
    return addNote(schema, `The items, in order: ${order.join(", ")}.`)
  }

  const writeNode = (node: Node, place: Place): JsonObject =>
    step(() => {
      const { definition, union, types } = node
      const { path } = place
      const takes: Dialect["takes"] = (keyword, value) =>
        dialect.takes(keyword, value) && !(objectRoot && node === root && NOT_AT_ROOT.includes(keyword))
      const keywords = writeKeywords(node, takes, (keyword) => lost.push({ path, keyword }))
      if (definition !== undefined) {
        const reference = writeReference(definition, place)
        return Object.keys(keywords).length === 0 ? reference : { ...keywords, anyOf: [reference] }
      }
      if (union !== undefined) {
        const keyword = dialect.lenient ? union.keyword : "anyOf"
        if (keyword !== union.keyword) lost.push({ path, keyword: union.keyword })
        return { ...keywords, [keyword]: union.members.map((member) => writeNode(member, place)) }
      }
      if (types.length === 0 && dialect.closed) throw new UnsupportedSchema(`has a value of no stated type at ${path}`)
      let schema: JsonObject = { type: types.length > 1 ? types : types[0], ...keywords }
      if (types.includes("array")) schema = writeArray(node, place, schema)
      return types.includes("object") || (types.length === 0 && node.required)
        ? writeObject(node, place, schema)
        : schema
    })

  const body = writeNode(root, { path: "$", entered: [], property: { loops: false } })
  const $defs = [...written].flatMap(([{ name }, state]) => (state === "begun" ? [] : [[name, state.schema] as const]))
  return { schema: { ...body, $defs: $defs.length > 0 ? Object.fromEntries($defs) : undefined }, lost, reshaped }
}
