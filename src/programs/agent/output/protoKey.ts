import * as Effect from "effect/Effect"
import { isList, isObject, type Json, setData } from "../../../schema/internal/json.js"

const PROTO = "__proto__"
const STAND_IN = "__proto__0f3c9a7e"

const holdsProto = (value: Json | undefined): boolean =>
  typeof value === "object" && value !== null && (Object.hasOwn(value, PROTO) || Object.values(value).some(holdsProto))

const hide = (value: Json | undefined): Json | undefined => {
  if (isList(value)) return value.map((item) => hide(item) ?? null)
  if (!isObject(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key === PROTO ? STAND_IN : key, hide(item)]))
}

const restore = (value: unknown, seen: Set<unknown>): void => {
  if (typeof value !== "object" || value === null || seen.has(value)) return
  seen.add(value)
  if (value instanceof Map && value.has(STAND_IN)) value.set(PROTO, value.get(STAND_IN)).delete(STAND_IN)
  if (Object.hasOwn(value, STAND_IN)) {
    // Every key is set again, which keeps their order.
    for (const [key, item] of Object.entries(value)) {
      Reflect.deleteProperty(value, key)
      setData(value, key === STAND_IN ? PROTO : key, item)
    }
  }
  for (const inner of value instanceof Map ? value.values() : Object.values(value)) restore(inner, seen)
}

/**
 * `Schema.Record` assigns its keys, so `__proto__` would become the prototype of its result. That key goes through
 * the decoder under another name.
 */
export const keepingProtoKeys =
  <R>(decode: (value: unknown) => Effect.Effect<unknown, ReadonlyArray<string>, R>) =>
  (value: Json): Effect.Effect<unknown, ReadonlyArray<string>, R> =>
    holdsProto(value)
      ? Effect.mapBoth(decode(hide(value)), {
          onFailure: (problems) => problems.map((problem) => problem.replaceAll(STAND_IN, PROTO)),
          onSuccess: (decoded) => (restore(decoded, new Set()), decoded)
        })
      : decode(value)
