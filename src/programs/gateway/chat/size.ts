// Rough figures, to choose a route by and to charge for a reply that came with no count.
import { sumBy } from "../../../schema/context/estimate.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { Part } from "../../../schema/Part.js"

const BYTES_A_TOKEN = 4
const FILE_BYTES = 85 * BYTES_A_TOKEN

const bytesOf = (value: unknown): number => Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value))

const partBytes = (part: Part): number => {
  switch (part.type) {
    case "text":
    case "thinking":
      return bytesOf(part.text)
    case "file":
      return FILE_BYTES
    case "toolCall":
      return bytesOf(part.arguments)
    case "invalidToolCall":
      return bytesOf(part.raw)
    case "toolResult":
      return bytesOf(part.content) + FILE_BYTES * (part.files?.length ?? 0)
    default:
      return 0
  }
}

export const tokensOfBytes = (bytes: number): number => Math.ceil(bytes / BYTES_A_TOKEN)

export const estimateParts = (parts: ReadonlyArray<Part>): number => tokensOfBytes(sumBy(parts, partBytes))

/** Earlier reasoning is left out, as providers mostly strip it. */
export const estimateInput = (parts: ReadonlyArray<Part>, tools: ModelRequest["tools"]): number =>
  estimateParts(parts.filter(({ type }) => type !== "thinking")) + tokensOfBytes(bytesOf(tools ?? ""))
