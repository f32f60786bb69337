import * as Effect from "effect/Effect"
import { isList, isObject, type Json, setData } from "../../../schema/internal/json.js"

const PROTO = "__proto__"
const PROTO_ALIAS = "__proto__0f3c9a7e"

const holdsProto = (value: Json | undefined): boolean =>
  typeof value === "object" && value !== null && (Object.hasOwn(value, PROTO) || Object.values(value).some(holdsProto))

const aliasProtoKeys = (value: Json | undefined): Json | undefined => {
  if (isList(value)) return value.map((item) => aliasProtoKeys(item) ?? null)
  if (!isObject(value)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key === PROTO ? PROTO_ALIAS : key, aliasProtoKeys(item)])
  )
}

const restoreProtoKeys = (value: unknown, seen: Set<unknown>): void => {
  if (typeof value !== "object" || value === null || seen.has(value)) return
  seen.add(value)
  if (value instanceof Map && value.has(PROTO_ALIAS)) value.set(PROTO, value.get(PROTO_ALIAS)).delete(PROTO_ALIAS)
  if (Object.hasOwn(value, PROTO_ALIAS)) {
    // Every key is set again, which keeps their order.
    for (const [key, item] of Object.entries(value)) {
      Reflect.deleteProperty(value, key)
      setData(value, key === PROTO_ALIAS ? PROTO : key, item)
    }
  }
  for (const inner of value instanceof Map ? value.values() : Object.values(value)) restoreProtoKeys(inner, seen)
}

/**
 * `Schema.Record` assigns its keys, so `__proto__` would become the prototype of its result. That key goes through
 * the decoder under another name.
 */
export const preserveProtoKeys =
  <R>(decode: (value: unknown) => Effect.Effect<unknown, ReadonlyArray<string>, R>) =>
  (value: Json): Effect.Effect<unknown, ReadonlyArray<string>, R> =>
    holdsProto(value)
      ? Effect.mapBoth(decode(aliasProtoKeys(value)), {
          onFailure: (problems) => problems.map((problem) => problem.replaceAll(PROTO_ALIAS, PROTO)),
          onSuccess: (decoded) => (restoreProtoKeys(decoded, new Set()), decoded)
        })
      : decode(value)
