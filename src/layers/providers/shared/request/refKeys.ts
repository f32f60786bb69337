// In a tool result, Gemini takes a `$ref` key for the name of an attached file, and refuses one that names none.
import { isList, isObject, type Json, parseJson } from "../../../../schema/internal/json.js"
import type * as Part from "../../../../schema/Part.js"
import { resultText } from "../../../../schema/request/toolText.js"
import type { Target } from "../protocol.js"
import type { Report } from "./report.js"

const hasRefKey = (value: Json | undefined): boolean =>
  isList(value) ? value.some(hasRefKey) : isObject(value) && ("$ref" in value || Object.values(value).some(hasRefKey))

/** Sends such a result as JSON text, which the model reads as well and which loses nothing. */
export const hideRefKeys = (
  result: Part.ToolResult,
  { modelName, profile: { protocol, schemaDialect } }: Target,
  position: string,
  report: Report
): Part.ToolResult => {
  const isHosted = protocol !== "gemini"
  if (isHosted && schemaDialect !== "gemini" && !/gemini/i.test(modelName)) return result
  const { content } = result
  // A host such as OpenRouter parses the text of a result, so there the text needs an object around it.
  const isParsed = isHosted && typeof content === "string" && content.includes("$ref")
  if (!hasRefKey(isParsed ? parseJson(content) : content)) return result
  report.historyRepaired("refKey", position, "a result with a $ref key was sent as JSON text")
  return { ...result, content: isHosted ? { output: resultText(result) } : resultText(result) }
}
