import { isList, type Json, type JsonObject } from "../internal/json.js"
import { entriesOf, isPresent, objectOf, objectsOf, textOf } from "../internal/wire.js"
import { type Placed, placePart, placeTool } from "./blocks.js"
import type { Section } from "./outline.js"

/** Google takes each field in snake case too. Schemas and arguments lie deeper, and keep their spelling. */
export const camelCased = (fields: Json | undefined): JsonObject =>
  Object.fromEntries(
    entriesOf(fields).map(([name, value]) => [
      name.replace(/_([a-z])/g, (_, first: string) => first.toUpperCase()),
      value
    ])
  )

/** It also takes one object in place of a list. */
export const itemsOf = (value: Json | undefined): ReadonlyArray<JsonObject> =>
  objectsOf(isList(value) ? value : [value ?? null]).map(camelCased)

const asMessagesPart = (part: JsonObject): JsonObject => {
  const { text, thought, thoughtSignature, functionCall, functionResponse, inlineData, fileData } = part
  if (thought === true) return { type: "thinking", thinking: text, signature: thoughtSignature }
  if (isPresent(text)) return { type: "text", text }
  if (isPresent(inlineData ?? fileData)) return { type: "file", ...camelCased(inlineData ?? fileData) }
  const { id, name, args, response } = objectOf(functionCall ?? functionResponse)
  if (isPresent(functionCall)) return { type: "tool_use", id, name, input: args }
  if (isPresent(functionResponse))
    return { type: "tool_result", tool_use_id: id ?? name, content: JSON.stringify(response ?? {}) }
  return part
}

const placeContent = ({ parts }: JsonObject, path: string, section: Section, role: string): Array<Placed> =>
  itemsOf(parts).map((part, at) => placePart(asMessagesPart(part), `${path}.parts[${at}]`, section, role))

/** The blocks of a `generateContent` request whose own fields are in camel case. */
export const placeGeminiBlocks = ({ tools, systemInstruction, contents }: JsonObject): ReadonlyArray<Placed> => [
  ...itemsOf(tools).flatMap(({ functionDeclarations, ...builtIn }, at) => [
    ...itemsOf(functionDeclarations).map((tool, index) =>
      placeTool(tool, `tools[${at}].functionDeclarations[${index}]`)
    ),
    ...(Object.keys(builtIn).length > 0 ? [placeTool(builtIn, `tools[${at}]`)] : [])
  ]),
  ...placeContent(objectOf(systemInstruction), "systemInstruction", "system", "system"),
  ...itemsOf(contents).flatMap((turn, at) =>
    placeContent(turn, `contents[${at}]`, "messages", textOf(turn.role) ?? "user")
  )
]
