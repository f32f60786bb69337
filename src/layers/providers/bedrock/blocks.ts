import type { JsonObject } from "../../../schema/internal/json.js"
import type * as Part from "../../../schema/Part.js"
import { resultText } from "../../../schema/request/toolText.js"
import type { Prompt, Turn } from "../shared/protocol.js"
import { argumentsObject, encodeFile } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { cachePointBlocks } from "./cache.js"
import { makeMediaBlocks } from "./media.js"

/** Spells the turns of one request, which it must be given in order. */
export const makeBlockEncoder = (prompt: Prompt, report: Report): ((turn: Turn) => Array<JsonObject>) => {
  const mediaBlock = makeMediaBlocks()
  const fileBlock = (file: Part.File): JsonObject => encodeFile(file, prompt, report, mediaBlock, "s3") ?? {}

  const resultContent = (result: Part.ToolResult): ReadonlyArray<JsonObject> => {
    const text = resultText(result)
    const files = (result.files ?? []).map(fileBlock)
    if (text.trim() !== "") return [{ text }, ...files]
    // Neither blank text nor an empty list is taken.
    return files.length > 0 ? files : [{ text: "(no output)" }]
  }

  const blockOf = (part: Turn["parts"][number]): JsonObject => {
    const own = part.providerData?.bedrock
    switch (part.type) {
      case "text":
        return { text: part.text }
      case "file":
        return fileBlock(part)
      case "thinking":
        return { reasoningContent: { reasoningText: { text: part.text, signature: own?.signature } } }
      case "opaque":
        return own ?? {}
      case "toolCall":
        return { toolUse: { toolUseId: part.id, name: part.name, input: argumentsObject(part) } }
      case "toolResult": {
        const status = part.isError ? "error" : undefined
        return { toolResult: { toolUseId: part.toolCallId, content: resultContent(part), status } }
      }
    }
  }

  return ({ parts }) => parts.flatMap((part) => [blockOf(part), ...cachePointBlocks(part.cachePoint, prompt, report)])
}
