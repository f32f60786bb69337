import { isJson, isObject, type Json, type JsonObject } from "../../internal/json.js"
import { type Dialect, type DialectName, dialects } from "./dialects.js"
import { measure, passedLimit } from "./limits.js"
import { alternativesOf, isMap, isObjectNode, type Node } from "./node.js"
import { type Document, read } from "./read.js"
import { makeRestorer, type Recall } from "./restore.js"
import { Allowance, orUnfit, Unfit } from "./unfit.js"
import { type Lost, write } from "./write.js"

/** A schema as one provider takes it, and the way back for its values. */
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
export type Use = "arguments" | "output"

interface Memo {
  readonly document: Document | Unfit
  readonly translations: Map<string, Translation | Unfit>
}

const memos = new WeakMap<object, Memo>()

const memoOf = (schema: object, allowance?: Allowance): Memo => {
  if (!memos.has(schema))
    memos.set(schema, { document: orUnfit(() => read(schema as JsonObject, allowance)), translations: new Map() })
  return memos.get(schema)!
}

/** Reads the schemas of a request that nobody vouches for, under one allowance, and gives the limit that they pass. */
export const excessOf = (schemas: ReadonlyArray<object>): string | undefined => {
  const allowance = new Allowance()
  for (const schema of schemas) if (allowance.excess === undefined) memoOf(schema, allowance)
  return allowance.excess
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

const translateDocument = (source: JsonObject, document: Document, dialect: Dialect, use: Use): Translation => {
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
  const passed = size && passedLimit(size, dialect.limits)
  if (passed !== undefined) throw new Unfit(passed)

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
export const translate = (schema: object, dialect: DialectName, use: Use): Translation | Unfit => {
  const { document, translations } = memoOf(schema)
  if (document instanceof Unfit) return document
  const key = `${dialect} ${use}`
  if (!translations.has(key))
    translations.set(
      key,
      orUnfit(() => translateDocument(schema as JsonObject, document, dialects[dialect], use))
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
  if (document instanceof Unfit) return partial
  const { root } = document
  const { fits, restore } = makeRestorer(false, recall)
  const mayBeWrapped = !isObjectNode(root) || isMap(root)
  if (!mayBeWrapped || !isWrapper(partial)) return restore(root, partial)
  if (partial.value === undefined) return undefined
  const isOwnField = alternativesOf(root).every(({ types }) => types.length > 0) && fits(root, partial)
  return restore(root, isOwnField ? partial : partial.value)
}
