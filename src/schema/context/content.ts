import type { Message } from "../Message.js"
import type { ModelRequest } from "../ModelRequest.js"
import * as Part from "../Part.js"
import { splitInstructions } from "../request/instructions.js"

/** A part that the model sees. */
export type Block = Exclude<Part.Part, Part.CachePoint>

export const blocksOf = ({ parts }: Message): ReadonlyArray<Block> => parts.filter((part) => part.type !== "cachePoint")

const FIELDS: Record<Block["type"], object> = {
  text: Part.Text.fields,
  file: Part.File.fields,
  thinking: Part.Thinking.fields,
  toolCall: Part.ToolCall.fields,
  invalidToolCall: Part.InvalidToolCall.fields,
  toolResult: Part.ToolResult.fields,
  retryPrompt: Part.RetryPrompt.fields,
  opaque: Part.Opaque.fields
}

/** Without the ids, timestamps and other fields that an application keeps on a stored part. */
export const contentOf = (block: Block): object =>
  Object.fromEntries(Object.entries(block).filter(([name]) => Object.hasOwn(FIELDS[block.type], name)))

/** A system message further on counts as conversation, so that adding one keeps the anchors before it valid. */
export const splitSystem = (
  request: ModelRequest
): { readonly system: string; readonly conversation: ReadonlyArray<Message> } => {
  const { messages } = request
  const first = messages.findIndex(({ role }) => role !== "system")
  const start = first === -1 ? messages.length : first
  const stored = messages
    .slice(0, start)
    .flatMap(({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])))
  const { fixed, dynamic } = splitInstructions(request)
  return { system: [...stored, ...fixed, ...dynamic].join("\n\n"), conversation: messages.slice(start) }
}
