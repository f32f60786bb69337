import type { Json, JsonObject } from "../../../../src/schema/internal/json.js"

/** Schemas and values from so few names and numbers that they often meet. The same seed gives the same ones. */
export const makeRandom = (seed: number, without: ReadonlyArray<string>) => {
  const below = (limit: number): number => (seed = (seed * 48271) % 2147483647) % limit
  const pick = <A>(choices: ReadonlyArray<A>): A => choices[below(choices.length)]!
  const some = <A>(min: number, make: () => A): Array<A> => Array.from({ length: min + below(3) }, make)
  const key = () => pick(["a", "b", "c", "ab"])
  const keys = () => [...new Set(some(0, key))]
  const record = (make: () => Json): JsonObject => Object.fromEntries(some(0, () => [key(), make()] as const))
  const type = () => pick(["null", "boolean", "string", "number", "integer", "array", "object"])

  const value = (depth = 3): Json => {
    const kind = depth === 0 ? 0 : below(3)
    if (kind === 0) return pick([null, true, false, 0, 1, 2, 1.5, -3, "", "a", "ab", "😀", "1", "2026-02-28"])
    return kind === 1 ? some(0, () => value(depth - 1)) : record(() => value(depth - 1))
  }

  /** A reference comes only below a property or an item, where it cannot loop. */
  const schema = (depth: number, mayRefer: boolean): Json => {
    if (below(10) === 0) return below(3) > 0
    const here = () => schema(depth - 1, mayRefer)
    const inner = () => schema(depth - 1, true)
    const each = (names: string, make: () => Json) => names.split(" ").map((name) => () => ({ [name]: make() }))
    const flat: ReadonlyArray<() => JsonObject> = [
      ...each("type type", () => (below(2) === 0 ? type() : [...new Set(some(1, type))])),
      ...each("const", () => value(1)),
      ...each("enum", () => [...new Map(some(1, () => value(0)).map((item) => [item, item])).values(), [value(1)]]),
      ...each("minimum maximum exclusiveMinimum exclusiveMaximum", () => pick([0, 1, 1.5])),
      ...each("minLength maxLength minItems maxItems minProperties maxProperties", () => below(3)),
      ...each("multipleOf", () => pick([2, 0.5])),
      ...each("pattern", () => pick(["^a", "^.$"])),
      ...each("format", () => pick(["date", "int32", "unheard-of"])),
      ...each("uniqueItems", () => true),
      ...each("required", keys),
      ...each("dependentRequired dependencies", () => record(keys)),
      ...(mayRefer ? each("$ref $ref $ref", () => pick(["#", "#/definitions/other"])) : [])
    ]
    const nesting: ReadonlyArray<() => JsonObject> = [
      ...each("allOf anyOf oneOf", () => some(1, here)),
      ...each("not", here),
      ...each("properties properties patternProperties", () => record(inner)),
      ...each("dependentSchemas dependencies", () => record(here)),
      ...each("additionalProperties propertyNames items contains unevaluatedProperties unevaluatedItems", inner),
      ...each("prefixItems", () => some(1, inner)),
      () => ({ additionalItems: inner(), items: some(1, inner) }),
      () => ({ contains: inner(), minContains: below(3), maxContains: 2 }),
      () => ({ if: here(), [pick(["then", "else"])]: here(), [pick(["then", "else"])]: here() })
    ]
    const parts = some(1, () => pick(depth > 0 && below(3) > 0 ? nesting : flat)())
    const allowed = parts.filter((part) => !without.some((keyword) => keyword in part))
    return Object.fromEntries(allowed.flatMap((part) => Object.entries(part)))
  }

  return { value, schema: (): JsonObject => ({ allOf: [schema(3, false)], definitions: { other: schema(2, false) } }) }
}
