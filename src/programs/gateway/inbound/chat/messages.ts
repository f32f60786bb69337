// These functions throw a `GatewayError`, which the protocol's `decode` catches.
import * as Either from "effect/Either"
import { isJson } from "../../../../schema/internal/json.js"
import type { Message } from "../../../../schema/Message.js"
import * as Part from "../../../../schema/Part.js"
import { withArguments } from "../../../../schema/request/toolText.js"
import { badField, unsupported } from "../../error.js"
import type { BoundedParse } from "../boundedJson.js"
import { type Content, withReasoning } from "./reasoning.js"
import type * as Wire from "./wire.js"

const TYPES_BY_EXTENSION = new Map([
  ["png", "image/png"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["txt", "text/plain"],
  ["md", "text/markdown"],
  ["csv", "text/csv"]
])

const typeByName = (name: string): string | undefined =>
  TYPES_BY_EXTENSION.get(/^[^?#]*\.(\w{1,5})(?:[?#]|$)/.exec(name.slice(0, 4096))?.[1]?.toLowerCase() ?? "")

/** Only these two kinds of URL: a `gs:` or `s3:` one would be read with the operator's credentials. */
const fileAt = (url: string, param: string, guess: string): Part.File => {
  if (/^https?:\/\//i.test(url)) return Part.file(url, typeByName(url) ?? guess)
  const stated = /^data:([^;,]{0,128})[^,]{0,128},/i.exec(url)?.[1]
  if (stated === undefined) throw badField(param, "must be an http(s): or data: URL.")
  return Part.file(url, stated || guess)
}

const need = <A>(value: A | null | undefined, param: string): A => {
  if (value === undefined || value === null) throw badField(param, "is missing.")
  return value
}

const forOpenAi = (file: Part.File, fields: Part.JsonObject): Part.File => ({
  ...file,
  providerData: { "openai-chat": fields, "openai-responses": fields }
})

const readImage = ({ image_url: given }: Wire.Part, at: string): Part.File => {
  const { url, detail } = typeof given === "string" ? { url: given } : need(given, `${at}.image_url.url`)
  const file = fileAt(url, `${at}.image_url.url`, "image/jpeg")
  return detail ? forOpenAi(file, { detail }) : file
}

const readFile = ({ file }: Wire.Part, at: string): Part.File => {
  // An id would name a file in the operator's account, which all callers share.
  if (file?.file_id) throw unsupported(`${at}.file.file_id`, "stored files")
  const data = need(file?.file_data, `${at}.file.file_data`)
  const guess = typeByName(file?.filename ?? "") ?? "application/pdf"
  const part = fileAt(/^\w{1,16}:/.test(data) ? data : `data:${guess};base64,${data}`, `${at}.file.file_data`, guess)
  return file?.filename ? forOpenAi(part, { filename: file.filename }) : part
}

const readPart = (part: Wire.Part, at: string): Part.Text | Part.File | undefined => {
  switch (part.type) {
    case "text":
    case "input_text":
      return Part.text(need(part.text, `${at}.text`))
    case "refusal":
      return Part.text(need(part.refusal, `${at}.refusal`))
    case "image_url":
    case "input_image":
      return readImage(part, at)
    case "file":
      return readFile(part, at)
    case "document_url":
      return fileAt(need(part.document_url, `${at}.document_url`), `${at}.document_url`, "application/pdf")
    case "input_audio": {
      const { data, format } = need(part.input_audio, `${at}.input_audio`)
      return Part.file(`data:audio/${format};base64,${data}`, `audio/${format}`)
    }
    // Mistral's clients send earlier reasoning so. It is unsigned, and no provider needs it.
    case "thinking":
      return undefined
    default:
      throw unsupported(`${at}.type`, "content other than text, images, files and audio")
  }
}

const pointFor = (control: Wire.Control | null | undefined): ReadonlyArray<Part.CachePoint> =>
  control ? [Part.cachePoint({ ttl: control.ttl ?? undefined })] : []

/** `at` is the message's path. */
const readContent = ({ role, content, refusal }: Wire.Message, at: string): ReadonlyArray<Content> => {
  const given = content ?? refusal ?? []
  if (typeof given === "string") return [Part.text(given)]
  return given.flatMap((wire, index) => {
    const part = readPart(wire, `${at}.content[${index}]`)
    if (part?.type === "file" && (role === "system" || role === "developer"))
      throw badField(`${at}.content[${index}].type`, "must be text in a system message.")
    const control = wire.cache_control ?? (wire.prompt_cache_breakpoint && { type: "ephemeral" })
    return part === undefined ? [] : [part, ...pointFor(control)]
  })
}

const withName = (content: ReadonlyArray<Content>, name: string | null | undefined): ReadonlyArray<Content> => {
  const [first] = content
  if (!name || first === undefined) return content
  const { providerData } = first
  return content.with(0, {
    ...first,
    providerData: { ...providerData, "openai-chat": { ...providerData?.["openai-chat"], name } }
  })
}

/** Arguments that a model left broken come back as they were, and the library knows how to send those. */
const readCalls = ({ tool_calls: calls }: Wire.Message, at: string, parse: BoundedParse) =>
  (calls ?? []).map(({ id, function: { name, arguments: raw } }, index): Part.ToolCall | Part.InvalidToolCall => {
    const value = Either.getOrThrowWith(parse(raw?.trim() || "{}"), (problem) =>
      badField(`${at}.tool_calls[${index}].function.arguments`, problem)
    )
    return isJson(value)
      ? withArguments({ type: "toolCall", id, name }, value)
      : { type: "invalidToolCall", id, name, raw: raw ?? "", error: "The arguments are not valid JSON." }
  })

/** A result is one block to the providers, so a control anywhere in it marks its end. */
const readResult = ({ tool_call_id: id, name }: Wire.Message, content: ReadonlyArray<Content>, at: string) => {
  if (typeof id !== "string")
    throw badField(`${at}.tool_call_id`, "is missing. Give the id of the call that this answers.")
  const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
  const files = content.filter((part) => part.type === "file")
  const result = Part.toolResult({ id, name: name ?? "" }, text, files.length > 0 ? { files } : undefined)
  return [result, ...content.filter((part) => part.type === "cachePoint").slice(-1)]
}

/** One for one, so that the library's diagnostics count messages as the caller does. */
export const readMessage = (wire: Wire.Message, index: number, parse: BoundedParse): Message => {
  const at = `messages[${index}]`
  const content = readContent(wire, at)
  const end = pointFor(wire.cache_control)
  switch (wire.role) {
    case "tool":
      return { role: "tool", parts: [...readResult(wire, content, at), ...end] }
    case "user":
      return { role: "user", parts: [...withName(content, wire.name), ...end] }
    case "assistant": {
      // Clients write "" beside tool calls.
      const said = wire.content === "" ? [] : withName(content, wire.name)
      const message = withReasoning(wire, said, readCalls(wire, at, parse), parse)
      return { ...message, parts: [...message.parts, ...end] }
    }
    default:
      return { role: "system", parts: [...withName(content, wire.name).filter((part) => part.type !== "file"), ...end] }
  }
}
