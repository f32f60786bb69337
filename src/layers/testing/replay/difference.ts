import { isList, isObject, type Json } from "../../../schema/internal/json.js"

export interface Comparison {
  /** Its path, with sizes and numbers, and no text but a model's name. */
  readonly firstDifference: string | undefined
  /** It grows with all that is the same, also after the first difference. */
  readonly likeness: number
}

const sketch = (value: Json | undefined): string => {
  if (value === undefined) return "nothing"
  if (typeof value === "string") return `text of length ${value.length}`
  if (isList(value)) return "a list"
  return isObject(value) ? "an object" : String(value)
}

const commonLength = (a: string, b: string): number => {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  return at
}

const NAMES = new Set(["method", "path", "body.model"])

const describe = (old: Json | undefined, now: Json | undefined, path: string): string => {
  const sizes = `it has ${sketch(old)}, and the request has ${sketch(now)}`
  if (typeof old !== "string" || typeof now !== "string") return `${path}: ${sizes}`
  return NAMES.has(path)
    ? `${path}: it has ${old}, and the request has ${now}`
    : `${path}: from character ${commonLength(old, now)}; ${sizes}`
}

/** The order of an object's keys does not count, as it does not to a provider. */
export const compare = (recorded: Json, sent: Json): Comparison => {
  let firstDifference: string | undefined
  let likeness = 0
  const walk = (old: Json | undefined, now: Json | undefined, path: string): void => {
    if (isList(old) && isList(now)) {
      for (let at = 0; at < Math.max(old.length, now.length); at++) walk(old[at], now[at], `${path}[${at}]`)
    } else if (isObject(old) && isObject(now)) {
      const [before, after] = [new Map(Object.entries(old)), new Map(Object.entries(now))]
      for (const key of new Set([...after.keys(), ...before.keys()])) {
        walk(before.get(key), after.get(key), path === "" ? key : `${path}.${key}`)
      }
    } else {
      if (typeof old === "string" && typeof now === "string") likeness += commonLength(old, now)
      likeness += old === now ? 1 : -1
      if (old !== now) firstDifference ??= describe(old, now, path)
    }
  }
  walk(recorded, sent, "")
  return { firstDifference, likeness }
}
