import { exactDigits } from "../../../schema/internal/exactJson.js"
import { type Json, type JsonObject, MAX_JSON_DEPTH, parseJson, setData } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"

/** Arguments while they are being put together. */
export type Arguments = Record<string, Json>

type Key = string | number

/** One step of an RFC 9535 path: `.name`, `[0]`, `['a name']` or `["a name"]`. */
const STEP = /\.([^.[]+)|\[(\d+)\]|\[(['"])((?:\\.|(?!\3)[^\\])*)\3\]/gy

const unquote = (quoted: string): string => {
  const asJson = quoted.replace(/\\.|"/g, (piece) => (piece === "\\'" ? "'" : piece === '"' ? '\\"' : piece))
  return textOf(parseJson(`"${asJson}"`)) ?? quoted
}

const keysOf = (path: string): ReadonlyArray<Key> => {
  const steps = [...path.slice(1).matchAll(STEP)]
  const isWhole = `$${steps.map(([step]) => step).join("")}` === path && steps.length <= MAX_JSON_DEPTH
  return isWhole ? steps.map(([, name, index, , quoted = ""]) => name ?? (index ? Number(index) : unquote(quoted))) : []
}

/** A list grows one item at a time, so a stray index cannot make a huge one. */
const takes = (holder: unknown, key: Key): holder is object =>
  typeof holder === "object" &&
  holder !== null &&
  (Array.isArray(holder) ? typeof key === "number" && key <= holder.length : typeof key === "string")

// The keys are the model's, and may be `__proto__` or `constructor`.
const get = (holder: object, key: Key): unknown => Object.getOwnPropertyDescriptor(holder, key)?.value

const valueOf = ({ stringValue, numberValue, boolValue }: JsonObject, before: unknown): Json =>
  typeof stringValue === "string"
    ? (typeof before === "string" && exactDigits(before) === undefined ? before : "") + stringValue
    : (numberValue ?? boolValue ?? null)

const VALUE_FIELDS = ["stringValue", "numberValue", "boolValue", "nullValue"]

/** Sets the value at a piece's path, or adds to the string there. False if the path makes no sense. */
export const addPartialArg = (args: Arguments, piece: JsonObject): boolean => {
  if (!VALUE_FIELDS.some((field) => field in piece)) return true
  const keys = keysOf(textOf(piece.jsonPath) ?? "")
  let holder: unknown = args
  for (const [at, key] of keys.entries()) {
    if (!takes(holder, key)) return false
    const before = get(holder, key)
    const next = keys[at + 1]
    const value = next === undefined ? valueOf(piece, before) : (before ?? (typeof next === "number" ? [] : {}))
    setData(holder, key, value)
    holder = value
  }
  return keys.length > 0
}
