import * as Effect from "effect/Effect"
import { longNumbersIn, toPlainJson } from "../../../schema/exactJson.js"
import type { Json } from "../../../schema/json.js"
import { problemAt, type Shape } from "./shape.js"

const TOO_LONG = problemAt(
  [],
  "holds a number with too many digits, which fits only where a string does. Do not round or shorten it."
)

const holdsAny = (value: unknown, numbers: ReadonlySet<unknown>, seen = new Set<unknown>()): boolean => {
  if (typeof value !== "object" || value === null || seen.has(value)) return numbers.has(value)
  seen.add(value)
  const inner = Symbol.iterator in value ? [...(value as Iterable<unknown>)] : Object.values(value)
  return inner.some((item) => holdsAny(item, numbers, seen))
}

/** Decodes exact JSON. A long number goes in as the string of its digits, and must not come out rounded. */
export const decodeExact = (shape: Shape, exact: Json): ReturnType<Shape["decode"]> => {
  const long = longNumbersIn(exact)
  const decoded = shape.decode(toPlainJson(exact))
  if (long.length === 0) return decoded
  return decoded.pipe(
    Effect.mapError((problems) => [...problems, TOO_LONG]),
    // As `Schema.NumberFromString` would round it.
    Effect.filterOrFail(
      (value) => !holdsAny(value, new Set(long.map(Number))),
      () => [TOO_LONG]
    )
  )
}
