// These functions throw a `GatewayError`, which keeps the request from routes that need it translated.
import * as Arr from "effect/Array"
import { isAttribution } from "../../../../schema/cache/attribution.js"
import type { Message } from "../../../../schema/Message.js"
import * as Part from "../../../../schema/Part.js"
import { withArguments } from "../../../../schema/request/toolText.js"
import { untranslatable } from "../../error.js"
import { assistantOf, type Piece, unsignedThinking } from "../assistant.js"
import type { BoundedParse } from "../boundedJson.js"
import { type Content, fileAt, pointFor, resultOf } from "../content.js"
import { need, reader } from "../decode.js"
import { isEnvelope, openEnvelope, redacted } from "../envelope.js"
import * as Wire from "./wire.js"

const readBlock = reader(Wire.Block)
const readText = reader(Wire.TextBlock)
const readMedia = reader(Wire.MediaBlock)
const readThinking = reader(Wire.ThinkingBlock)
const readToolUse = reader(Wire.ToolUseBlock)
const readToolResult = reader(Wire.ToolResultBlock)
const readToolReference = reader(Wire.ToolReferenceBlock)

/** Gives the parts of each block, and after them its cache point. */
const eachBlock = <A>(
  content: Wire.Content,
  at: string,
  read: (type: string, block: unknown, at: string) => ReadonlyArray<A>
): ReadonlyArray<A | Part.Text | Part.CachePoint> =>
  typeof content === "string"
    ? [Part.text(content)]
    : content.flatMap((block, index): ReadonlyArray<A | Part.CachePoint> => {
        const place = `${at}[${index}]`
        const { type, cache_control: control } = readBlock(block, place)
        const parts = read(type, block, place)
        return parts.length > 0 && !type.endsWith("thinking") ? [...parts, ...pointFor(control)] : parts
      })

const readSource = ({ source }: Wire.MediaBlock, guess: string, at: string): ReadonlyArray<Content> => {
  const mediaType = source.media_type ?? guess
  switch (source.type) {
    case "base64":
      return [Part.file(`data:${mediaType};base64,${need(source.data, `${at}.data`)}`, mediaType)]
    case "url":
      return [fileAt(need(source.url, `${at}.url`), `${at}.url`, guess)]
    case "text":
      return [Part.text(need(source.data, `${at}.data`))]
    case "content":
      return eachBlock(need(source.content, `${at}.content`), `${at}.content`, readContent)
    default:
      throw untranslatable(`${at}.type`, "a stored file")
  }
}

const readContent = (type: string, block: unknown, at: string): ReadonlyArray<Content> => {
  if (type === "text") return [Part.text(readText(block, at).text)]
  // Every tool is sent in full, so a reference has nothing to load.
  if (type === "tool_reference") return [Part.text(`The tool ${readToolReference(block, at).tool_name} is available.`)]
  if (type !== "image" && type !== "document") throw untranslatable(`${at}.type`, "a block of the type", type)
  const media = readMedia(block, at)
  if (media.citations?.enabled) throw untranslatable(`${at}.citations`, "citations")
  const about = [media.title, media.context].flatMap((text) => (text ? [Part.text(text)] : []))
  return [...about, ...readSource(media, type === "image" ? "image/jpeg" : "application/pdf", `${at}.source`)]
}

const readReasoning = (block: unknown, at: string, parse: BoundedParse): ReadonlyArray<Piece> => {
  const { thinking, signature, data } = readThinking(block, at)
  if (isEnvelope(signature ?? data)) return Arr.fromNullable(openEnvelope(signature ?? data, parse))
  if (data) return [redacted({ anthropic: { type: "redacted_thinking", data } })]
  const text = thinking ?? ""
  return signature ? [{ type: "thinking", text, providerData: { anthropic: { signature } } }] : unsignedThinking(text)
}

const readAssistant = (content: Wire.Content, at: string, parse: BoundedParse): Message =>
  assistantOf(
    eachBlock(content, at, (type, block, at): ReadonlyArray<Piece> => {
      if (type === "thinking" || type === "redacted_thinking") return readReasoning(block, at, parse)
      if (type !== "tool_use") return readContent(type, block, at)
      const { id, name, input } = readToolUse(block, at)
      return [withArguments({ type: "toolCall", id, name }, input)]
    })
  )

/** The results in a user's message become a message of their own, ahead of the rest. */
const readUser = (content: Wire.Content, at: string): ReadonlyArray<Message> => {
  const parts = eachBlock(content, at, (type, block, at): ReadonlyArray<Content | Part.ToolResult> => {
    if (type !== "tool_result") return readContent(type, block, at)
    const { tool_use_id: id, content, is_error: isError } = readToolResult(block, at)
    return resultOf({ id, name: "" }, eachBlock(content ?? [], `${at}.content`, readContent), isError)
  })
  const [results, said]: [Array<Part.ToolResult | Part.CachePoint>, Array<Content>] = [[], []]
  let latest: typeof results | typeof said = said
  for (const part of parts) {
    if (part.type === "cachePoint") latest.push(part)
    else if (part.type === "toolResult") (latest = results).push(part)
    else (latest = said).push(part)
  }
  const user: Message = { role: "user", parts: said }
  return results.length === 0 ? [user] : [{ role: "tool", parts: results }, ...(said.length > 0 ? [user] : [])]
}

export const readSystem = (content: Wire.Content, at: string): Message => ({
  role: "system",
  parts: eachBlock(content, at, (type, block, at) => {
    if (type !== "text") throw untranslatable(`${at}.type`, "a system block of the type", type)
    const { text } = readText(block, at)
    return isAttribution(text) ? [] : [Part.text(text)]
  })
})

export const readMessage = (
  { role, content }: Wire.Message,
  index: number,
  parse: BoundedParse
): ReadonlyArray<Message> => {
  const at = `messages[${index}].content`
  if (role === "user") return readUser(content, at)
  return [role === "system" ? readSystem(content, at) : readAssistant(content, at, parse)]
}
