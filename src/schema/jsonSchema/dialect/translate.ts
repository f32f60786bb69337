import { isJson, isObject, type Json, type JsonObject } from "../../internal/json.js"
import { entriesOf, listOf } from "../../internal/wire.js"
import { type Dialect, type DialectName, dialects, type Limits } from "./dialects.js"
import { alternativesOf, isMap, isObjectNode, literalsOf, type Node } from "./node.js"
import { type Document, read, resolve } from "./read.js"
import { makeRestorer, type Recall } from "./restore.js"
import { orUnsupported, UnsupportedSchema, WorkBudget } from "./unsupported.js"
import { type Lost, write } from "./write.js"

/** The size of a schema that `write` made. A definition counts once, but adds to the depth wherever it is used. */
const measure = (root: JsonObject): Required<Limits> => {
  const depths = new Map<string, number>()
  let [properties, optional, literals, characters] = [0, 0, 0, 0]

  const depthOf = (schema: Json | undefined): number => {
    if (!isObject(schema)) return 0
    const { $ref } = schema
    if (typeof $ref === "string") {
      if (!depths.has($ref)) {
        characters += $ref.length
        depths.set($ref, 0).set($ref, depthOf(resolve(root, $ref)))
      }
      return depths.get($ref)!
    }
    const fields = entriesOf(schema.properties)
    const values = literalsOf(schema) ?? []
    properties += fields.length
    optional += fields.length - listOf(schema.required).length
    literals += listOf(schema.enum).length
    for (const text of [...fields.map(([key]) => key), ...values])
      characters += typeof text === "string" ? text.length : 0
    const children = [...fields.map(([, field]) => field), schema.items, ...listOf(schema.anyOf)]
    const below = children.reduce((deepest: number, child) => Math.max(deepest, depthOf(child)), 0)
    return below + ((schema.properties ?? schema.items) === undefined ? 0 : 1)
  }

  return {
    "levels of nesting": depthOf(root),
    properties,
    "optional properties": optional,
    "enum values": literals,
    "characters in names and enum values": characters
  }
}

/** A schema as one provider takes it, and how to convert its values back. */
export interface Translation {
  readonly schema: JsonObject
  readonly lost: ReadonlyArray<Lost>
  /** The value travels as `{ "value": … }`. */
  readonly wrapped: boolean
  readonly optionalProperties: number
  /** Absent when values have the same shape on both sides. A value that is already in the original's shape passes. */
  readonly restore?: ((value: Json) => Json) | undefined
}

/** Tool arguments are an object everywhere. An output need not be. */
export type SchemaUse = "arguments" | "output"

interface Memo {
  readonly document: Document | UnsupportedSchema
  readonly translations: Map<string, Translation | UnsupportedSchema>
}

const memos = new WeakMap<object, Memo>()

const memoOf = (schema: object, budget?: WorkBudget): Memo => {
  if (!memos.has(schema))
    memos.set(schema, { document: orUnsupported(() => read(schema as JsonObject, budget)), translations: new Map() })
  return memos.get(schema)!
}

/** Reads the schemas of an untrusted request under one work budget, and gives the limit that they exceed, if any. */
export const excessOf = (schemas: ReadonlyArray<object>): string | undefined => {
  const budget = new WorkBudget()
  for (const schema of schemas) if (budget.excess === undefined) memoOf(schema, budget)
  return budget.excess
}

export const untranslated = (schema: object): Translation => ({
  schema: schema as JsonObject,
  lost: [],
  wrapped: false,
  optionalProperties: 0
})

const isWrapper = (value: Json): value is JsonObject =>
  isObject(value) && Object.keys(value).every((key) => key === "value")

const wrap = (node: Node): Node => ({
  keywords: {},
  types: ["object"],
  properties: new Map([["value", node]]),
  required: new Set(["value"]),
  values: false
})

const translateDocument = (source: JsonObject, document: Document, dialect: Dialect, use: SchemaUse): Translation => {
  const objectRoot = use === "arguments" || dialect.needsObjectRoot === true
  const plainRoot =
    source.type === "object" && ["anyOf", "oneOf", "allOf", "not", "$ref"].every((key) => !(key in source))
  if (dialect.lenient && !document.irregular && (plainRoot || !objectRoot)) return untranslated(source)

  // `{}` is how many write "no parameters".
  const untyped = objectRoot && document.root.types.length === 0 && document.root.union === undefined
  const root = untyped && use === "arguments" ? { ...document.root, types: ["object"] } : document.root
  const wrapped = objectRoot && (!isObjectNode(root) || (dialect.mapsAsEntries === true && isMap(root)))
  const { schema, lost, reshaped } = write(wrapped ? wrap(root) : root, dialect, objectRoot)

  const size = dialect.limits && measure(schema)
  for (const [what, limit] of Object.entries(dialect.limits ?? {}) as Array<[keyof Limits, number]>)
    if (size![what] > limit) throw new UnsupportedSchema(`has more than ${limit} ${what}`)

  const restore = (given: Json): Json => {
    if (!isJson(given)) return given
    const value = wrapped && isWrapper(given) && given.value !== undefined ? given.value : given
    return reshaped ? makeRestorer(true).restore(root, value) : value
  }
  return {
    schema,
    lost: wrapped ? lost.map(({ path, keyword }) => ({ path: path.replace("$.value", () => "$"), keyword })) : lost,
    wrapped,
    optionalProperties: size?.["optional properties"] ?? 0,
    restore: wrapped || reshaped ? restore : undefined
  }
}

/** Worked out once for each schema object, which must be plain JSON and must not change afterwards. */
export const translate = (schema: object, dialect: DialectName, use: SchemaUse): Translation | UnsupportedSchema => {
  const { document, translations } = memoOf(schema)
  if (document instanceof UnsupportedSchema) return document
  const key = `${dialect} ${use}`
  if (!translations.has(key))
    translations.set(
      key,
      orUnsupported(() => translateDocument(schema as JsonObject, document, dialects[dialect], use))
    )
  return translations.get(key)!
}

/**
 * Gives a value that is still streaming the shape of `schema`, whichever dialect the deltas are in: the caller need not
 * know which model answers. It is `undefined` while only a wrapper has arrived. The value is not changed, may be at most
 * `MAX_JSON_DEPTH` levels deep, and is walked once a call, so call this for the snapshots that are shown.
 */
export const restorePartial = (schema: object, partial: Json, recall?: Recall): Json | undefined => {
  const { document } = memoOf(schema)
  if (document instanceof UnsupportedSchema) return partial
  const { root } = document
  const { fits, restore } = makeRestorer(false, recall)
  const mayBeWrapped = !isObjectNode(root) || isMap(root)
  if (!mayBeWrapped || !isWrapper(partial)) return restore(root, partial)
  if (partial.value === undefined) return undefined
  const isOwnField = alternativesOf(root).every(({ types }) => types.length > 0) && fits(root, partial)
  return restore(root, isOwnField ? partial : partial.value)
}
