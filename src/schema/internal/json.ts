import * as Schema from "effect/Schema"
import { unescape } from "node:querystring"

/** A value that survives `JSON.stringify`. A property that is `undefined` counts as absent. */
export type Json = null | boolean | number | string | ReadonlyArray<Json> | JsonObject

/** A JSON object. */
export interface JsonObject {
  readonly [key: string]: Json | undefined
}

/** Far beyond real data, and far below what overflows the stack in `JSON.stringify`. It also stops at cycles. */
export const MAX_JSON_DEPTH = 256

/** A Map, a Headers, a Date or a Promise has no fields of its own, so a schema would take it for an empty object. */
export const isPlainObject = (value: unknown): boolean => Object.prototype.toString.call(value) === "[object Object]"

const fitsDepth = (value: unknown, depthLeft: number): boolean => {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return true
  if (typeof value === "number") return Number.isFinite(value)
  if (typeof value !== "object" || depthLeft === 0) return false
  if (Array.isArray(value)) return value.every((item) => fitsDepth(item, depthLeft - 1))
  if (!isPlainObject(value)) return false
  return Object.values(value).every((item) => item === undefined || fitsDepth(item, depthLeft - 1))
}

export const isJson = (value: unknown): value is Json => fitsDepth(value, MAX_JSON_DEPTH)

/** Tells an object from the other kinds of JSON, without looking inside it. */
export const isObject = (value: Json | undefined): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const isList = (value: Json | undefined): value is ReadonlyArray<Json> => Array.isArray(value)

/** Gives `undefined` for text that is not JSON. The parser's own message is dropped, as it quotes the text. */
export const parseJson = (text: string): Json | undefined => {
  try {
    return JSON.parse(text) as Json
  } catch {
    return undefined
  }
}

/** An own property or item: an inherited name such as `constructor` is absent. */
export const memberOf = (value: Json | undefined, key: string | number): Json | undefined =>
  typeof value === "object" && value !== null && Object.hasOwn(value, key) ? (value as JsonObject)[key] : undefined

/** Sets a property as `JSON.parse` does: `__proto__` is a key like any other. */
export const setData = (target: object, key: PropertyKey, value: unknown): void => {
  if (key === "__proto__")
    Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true })
  else (target as Record<PropertyKey, unknown>)[key] = value
}

/** One step of a JSON Pointer, as the key that it stands for. */
export const pointerKey = (step: string): string => step.replaceAll("~1", "/").replaceAll("~0", "~")

export const pointerKeys = (ref: string): ReadonlyArray<string> => unescape(ref).split("/").slice(1).map(pointerKey)

/** As a spread, except that a property set to `undefined` leaves the base's value alone. */
export const overlayDefined = <A extends object>(base: A, overlay: Partial<A> = {}): A => {
  const merged = { ...base }
  for (const key of Object.keys(overlay) as Array<keyof A>) {
    const value = overlay[key]
    if (value !== undefined) setData(merged, key, value)
  }
  return merged
}

const LIMITS = `with no cycle, Date, Map, bigint or NaN, at most ${MAX_JSON_DEPTH} levels deep`

export const Json: Schema.Schema<Json> = Schema.declare(isJson, { description: `plain JSON ${LIMITS}` })

export const JsonObject: Schema.Schema<JsonObject> = Schema.declare(
  (value): value is JsonObject => isJson(value) && isObject(value),
  { description: `a plain JSON object ${LIMITS}` }
)

/** Typed as `object` because the interfaces that schema libraries return are not assignable to `Json`. */
export const JsonSchema: Schema.Schema<object> = Schema.declare(
  (value): value is object => isJson(value) && isObject(value),
  { description: "a JSON Schema object, such as JSONSchema.make returns" }
)
