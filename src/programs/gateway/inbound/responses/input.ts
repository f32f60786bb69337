// These functions throw a `GatewayError`, which keeps the request from routes that need it translated.
import * as Arr from "effect/Array"
import type { Message } from "../../../../schema/Message.js"
import * as Part from "../../../../schema/Part.js"
import { badField, untranslatable } from "../../error.js"
import { assistantOf, type Piece, unsignedThinking } from "../assistant.js"
import type { BoundedParse } from "../boundedJson.js"
import { callOf, type Content, documentOf, fileAt, imageAt, resultOf } from "../content.js"
import { need, reader } from "../decode.js"
import { isEnvelope, openEnvelope } from "../envelope.js"
import { isReference } from "./items.js"
import { flatName, type Tools } from "./tools.js"
import * as Wire from "./wire.js"

const readTyped = reader(Wire.Typed)
const readMessageItem = reader(Wire.MessageItem)
const readReasoningItem = reader(Wire.ReasoningItem)
const readCallItem = reader(Wire.CallItem)
const readOutputItem = reader(Wire.OutputItem)

const readPart = (part: Wire.Part, at: string): Part.Text | Part.File => {
  if (part.file_id) throw untranslatable(`${at}.file_id`, "a stored file")
  switch (part.type) {
    case "input_text":
    case "output_text":
    case "text":
      return Part.text(need(part.text, `${at}.text`))
    case "refusal":
      return Part.text(need(part.refusal, `${at}.refusal`))
    case "input_image":
      return imageAt(need(part.image_url, `${at}.image_url`), `${at}.image_url`, part.detail)
    case "input_file":
      return part.file_url
        ? fileAt(part.file_url, `${at}.file_url`, "application/pdf")
        : documentOf(need(part.file_data, `${at}.file_data`), `${at}.file_data`, part.filename)
    default:
      throw untranslatable(`${at}.type`, "content of the type", part.type)
  }
}

const readContent = (content: Wire.Content, at: string): ReadonlyArray<Content> =>
  typeof content === "string"
    ? [Part.text(content)]
    : content.flatMap((part, index) => [
        readPart(part, `${at}[${index}]`),
        ...(part.prompt_cache_breakpoint ? [Part.cachePoint()] : [])
      ])

const readReasoning = (item: unknown, at: string, parse: BoundedParse): ReadonlyArray<Piece> => {
  const { summary, content, encrypted_content: sealed } = readReasoningItem(item, at)
  if (isEnvelope(sealed)) return Arr.fromNullable(openEnvelope(sealed, parse))
  const text = (content?.length ? content : (summary ?? [])).map((block) => block.text).join("")
  if (!sealed) return unsignedThinking(text)
  const own = { summary: summary?.map(({ type, text }) => ({ type, text })) ?? [], encrypted_content: sealed }
  return [{ type: "thinking", text, providerData: { "openai-responses": own } }]
}

/** A message that is not the assistant's, or else some of the parts of one that is. */
const readItem = (item: unknown, at: string, tools: Tools, parse: BoundedParse): Message | ReadonlyArray<Piece> => {
  const type = readTyped(item, at).type ?? "message"
  if (isReference(item)) throw untranslatable(at, "an item that the provider has stored")
  switch (type) {
    case "message": {
      const { role, content } = readMessageItem(item, at)
      const parts = readContent(content, `${at}.content`)
      if (role === "assistant") return parts
      if (role === "user") return { role, parts }
      const texts = parts.filter((part) => part.type !== "file")
      if (texts.length < parts.length)
        throw badField(`${at}.content`, "must be text in a system message for this model.")
      return { role: "system", parts: texts }
    }
    case "reasoning":
      return readReasoning(item, at, parse)
    case "function_call":
    case "custom_tool_call": {
      const { call_id: id, name, namespace, arguments: raw, input } = readCallItem(item, at)
      const call = { id, name: flatName(name, namespace) }
      return type === "function_call"
        ? [callOf(call, raw, `${at}.arguments`, parse)]
        : [Part.toolCall({ ...call, arguments: { input: input ?? "" } })]
    }
    case "function_call_output":
    case "custom_tool_call_output": {
      const { call_id: id, output } = readOutputItem(item, at)
      return { role: "tool", parts: resultOf({ id, name: "" }, readContent(output, `${at}.output`)) }
    }
    case "additional_tools":
      tools.addList(item, at)
      return []
    default:
      throw untranslatable(`${at}.type`, "an item of the type", type)
  }
}

/** The model's items in a row are one message. */
export const readInput = (input: Wire.Body["input"], tools: Tools, parse: BoundedParse): ReadonlyArray<Message> => {
  if (typeof input === "string") return [{ role: "user", parts: [Part.text(input)] }]
  const messages: Array<Message> = []
  let pieces: Array<ReadonlyArray<Piece>> = []
  const endReply = (): void => {
    if (pieces.some(({ length }) => length > 0)) messages.push(assistantOf(pieces.flat()))
    pieces = []
  }
  input.forEach((item, index) => {
    const read = readItem(item, `input[${index}]`, tools, parse)
    if (!("role" in read)) return pieces.push(read)
    endReply()
    messages.push(read)
  })
  endReply()
  if (messages.length === 0) throw badField("input", "holds nothing to send.")
  return messages
}
