import type { JsonObject } from "../../../schema/internal/json.js"
import type * as Part from "../../../schema/Part.js"
import { resultText } from "../../../schema/request/toolText.js"
import type { Prompt, Turn } from "../shared/protocol.js"
import { argumentsObject, decodeText, encodeFile, type Media } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { markFor } from "./cacheMarks.js"

const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"]

const mediaBlock = ({ type, kind, url, base64 }: Media): JsonObject | undefined => {
  const source = base64 === undefined ? { type: "url", url } : { type: "base64", media_type: type, data: base64 }
  if (IMAGE_TYPES.includes(type) || (type === "image/*" && base64 === undefined)) return { type: "image", source }
  if (type === "application/pdf") return { type: "document", source }
  if (kind !== "text" || base64 === undefined) return undefined
  return { type: "document", source: { type: "text", media_type: "text/plain", data: decodeText(base64) } }
}

const resultContent = (result: Part.ToolResult, prompt: Prompt, report: Report): JsonObject[string] => {
  const text = resultText(result)
  if (!result.files?.length) return text
  const files = result.files.map((file) => bareBlock(file, prompt, report))
  return text.trim() === "" ? files : [{ type: "text", text }, ...files]
}

const bareBlock = (part: Turn["parts"][number], prompt: Prompt, report: Report): JsonObject => {
  const own = part.providerData?.anthropic
  switch (part.type) {
    case "text":
      return { type: "text", text: part.text }
    case "file":
      return encodeFile(part, prompt, report, mediaBlock) ?? {}
    case "thinking":
      return { type: "thinking", thinking: part.text, signature: own?.signature }
    case "opaque":
      return own ?? {}
    case "toolCall":
      return { type: "tool_use", id: part.id, name: part.name, input: argumentsObject(part), ...own }
    case "toolResult":
      return {
        type: "tool_result",
        tool_use_id: part.toolCallId,
        content: resultContent(part, prompt, report),
        is_error: part.isError || undefined
      }
  }
}

/** A paused reply has to go back whole. Elsewhere citations are left out, as they may point at documents that are gone. */
const withCitations = (block: JsonObject, { providerData }: Part.Part): JsonObject =>
  block.type === "text" ? { ...block, citations: providerData?.anthropic?.citations } : block

export const encodeBlocks = (turn: Turn, prompt: Prompt, report: Report): Array<JsonObject> =>
  turn.parts.map((part) => {
    const bare = bareBlock(part, prompt, report)
    const block = turn.role === "assistant" && turn.paused ? withCitations(bare, part) : bare
    return part.cachePoint === undefined ? block : { ...block, cache_control: markFor(part.cachePoint) }
  })
