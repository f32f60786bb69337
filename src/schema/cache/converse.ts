import type { Json, JsonObject } from "../internal/json.js"
import { isPresent, objectOf, objectsOf, textOf } from "../internal/wire.js"
import { type Placed, placePart, placeTool, ttlOf } from "./blocks.js"
import type { Section } from "./outline.js"

const asMessagesPart = (block: JsonObject): JsonObject => {
  const { text, json, toolUse, toolResult, reasoningContent, image, document, video } = block
  if (isPresent(text ?? json)) return { type: "text", text: text ?? json }
  if (isPresent(image ?? document ?? video)) return { type: "file", ...block }
  if (isPresent(reasoningContent)) {
    const { reasoningText, redactedContent } = objectOf(reasoningContent)
    const { text: thinking, signature = redactedContent } = objectOf(reasoningText)
    return { type: "thinking", thinking, signature }
  }
  const { toolUseId: id, name, input, content, status } = objectOf(toolUse ?? toolResult)
  if (isPresent(toolUse)) return { type: "tool_use", id, name, input }
  if (!isPresent(toolResult)) return block
  const parts = objectsOf(content).map(asMessagesPart)
  return { type: "tool_result", tool_use_id: id, content: parts, is_error: status === "error" }
}

/** The blocks of a Converse request. A `cachePoint` is no block of its own: it marks the one before it. */
export const placeConverseBlocks = ({ toolConfig, system, messages }: JsonObject): ReadonlyArray<Placed> => {
  const placed: Array<Placed> = []
  const add = (list: Json | undefined, path: string, place: (block: JsonObject, path: string) => Placed): void =>
    objectsOf(list).forEach((block, at) => {
      if (!isPresent(block.cachePoint)) return void placed.push(place(block, `${path}[${at}]`))
      const last = placed.pop()
      const point = ttlOf(objectOf(block.cachePoint).ttl) ?? true
      if (last !== undefined) placed.push({ ...last, content: { ...last.content, point } })
    })
  const addContent = (list: Json | undefined, path: string, section: Section, role: string): void =>
    add(list, path, (block, path) => placePart(asMessagesPart(block), path, section, role))

  add(objectOf(toolConfig).tools, "toolConfig.tools", (tool, path) => placeTool(objectOf(tool.toolSpec ?? tool), path))
  addContent(system, "system", "system", "system")
  objectsOf(messages).forEach(({ role, content }, at) =>
    addContent(content, `messages[${at}].content`, "messages", textOf(role) ?? "user")
  )
  return placed
}
