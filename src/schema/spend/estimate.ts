// Fair figures, to choose a route by and to charge for a reply that came with no count. Context measuring has its own,
// which are meant to run high.
import { sumBy } from "../context/estimate.js"
import type { ModelRequest } from "../ModelRequest.js"
import type { Part } from "../Part.js"
import * as Usage from "../Usage.js"

const BYTES_PER_TOKEN = 4
const FILE_BYTES = 85 * BYTES_PER_TOKEN

const bytesOf = (value: unknown = ""): number =>
  Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value))

const partBytes = (part: Part): number => {
  switch (part.type) {
    case "text":
    case "thinking":
    case "retryPrompt":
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

export const bytesOfParts = (parts: ReadonlyArray<Part>): number => sumBy(parts, partBytes)

const toTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN)

/** Earlier reasoning is left out, as providers mostly strip it. */
export const estimateInput = ({ messages, instructions, tools, output }: ModelRequest): number =>
  toTokens(sumBy(messages, ({ parts }) => bytesOfParts(parts.filter(({ type }) => type !== "thinking")))) +
  toTokens(bytesOf(instructions) + bytesOf(tools) + bytesOf(output?.schema))

/** Completes the counts that the provider had `reported`, from the request and the bytes that the model wrote. */
export const estimateUsage = (reported: Usage.Usage, request: ModelRequest, outputBytes: number): Usage.Usage =>
  Usage.make({
    ...reported,
    requests: 1,
    inputTokens: reported.inputTokens || estimateInput(request),
    outputTokens: Math.max(reported.outputTokens, toTokens(outputBytes))
  })
