import { isList, type Json, type JsonObject } from "../../internal/json.js"
import type { Dialect } from "./dialects.js"
import { ANNOTATIONS, entriesOf } from "./flatten.js"
import type { Node } from "./node.js"

/** Keywords that limit the values. Any other that a dialect lacks is left out and missed by nobody. */
const CONSTRAINT = new RegExp(
  "^(const|enum|format|pattern|multipleOf|uniqueItems|contains|propertyNames|patternProperties|allOf|not|if|then|else)$" +
    "|^(min|max|exclusive|dependen|unevaluated)"
)

export const addNote = (schema: JsonObject, note: string): JsonObject => ({
  ...schema,
  description: typeof schema.description === "string" ? `${schema.description}\n${note}` : note
})

/** Bounds on integers can be said without the exclusive keywords, and one constant as an enum. */
const inOtherWords = (keyword: string, value: Json, { types, keywords }: Node): readonly [string, Json] => {
  if (keyword === "const") return ["enum", [value]]
  if (typeof value === "number" && types.includes("integer") && !types.includes("number")) {
    if (keyword === "exclusiveMinimum" && keywords.minimum === undefined) return ["minimum", Math.floor(value) + 1]
    if (keyword === "exclusiveMaximum" && keywords.maximum === undefined) return ["maximum", Math.ceil(value) - 1]
  }
  return [keyword, value]
}

/** The node's own keywords in `dialect`. Those that it lacks go to `lose`, and to the model in the description. */
export const writeKeywords = (node: Node, takes: Dialect["takes"], lose: (keyword: string) => void): JsonObject => {
  const kept = new Map<string, Json>()
  const unsaid = new Map<string, Json>()
  for (const [keyword, value] of entriesOf(node.keywords)) {
    const [spelled, spelledValue] = takes(keyword, value) ? [keyword, value] : inOtherWords(keyword, value, node)
    if (takes(spelled, spelledValue)) {
      kept.set(spelled, spelledValue)
    } else if (CONSTRAINT.test(keyword)) {
      lose(keyword)
      unsaid.set(keyword, value)
      // The nearest bound that is allowed still rules out an empty list.
      if (keyword === "minItems" && typeof value === "number" && value > 1 && takes(keyword, 1)) kept.set(keyword, 1)
    } else if (ANNOTATIONS.has(keyword) && (keyword === "default" || isList(value))) {
      unsaid.set(keyword, value)
    }
  }
  const written = Object.fromEntries(kept)
  return unsaid.size === 0 ? written : addNote(written, `Also: ${JSON.stringify(Object.fromEntries(unsaid))}`)
}
