// These functions throw a `GatewayError`, which the protocol's `decode` catches.
import type { Message } from "../../../../schema/Message.js"
import * as Part from "../../../../schema/Part.js"
import { badField, unsupported } from "../../error.js"
import type { BoundedParse } from "../boundedJson.js"
import { type Call, callOf, type Content, documentOf, fileAt, imageAt, pointFor, resultOf } from "../content.js"
import { need, reader } from "../decode.js"
import { withReasoning } from "./reasoning.js"
import * as Wire from "./wire.js"

const readWire = reader(Wire.Message)

const readImage = ({ image_url: given }: Wire.Part, at: string): Part.File => {
  const { url, detail } = typeof given === "string" ? { url: given } : need(given, `${at}.image_url.url`)
  return imageAt(url, `${at}.image_url.url`, detail)
}

const readFile = ({ file }: Wire.Part, at: string): Part.File => {
  // An id would name a file in the operator's account, which all callers share.
  if (file?.file_id) throw unsupported(`${at}.file.file_id`, "stored files")
  const param = `${at}.file.file_data`
  return documentOf(need(file?.file_data, param), param, file?.filename)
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

const readCalls = ({ tool_calls: calls }: Wire.Message, at: string, parse: BoundedParse): ReadonlyArray<Call> =>
  (calls ?? []).map(({ id, function: { name, arguments: raw } }, index) =>
    callOf({ id, name }, raw, `${at}.tool_calls[${index}].function.arguments`, parse)
  )

const readResult = ({ tool_call_id: id, name }: Wire.Message, content: ReadonlyArray<Content>, at: string) => {
  if (typeof id !== "string")
    throw badField(`${at}.tool_call_id`, "is missing. Give the id of the call that this answers.")
  return resultOf({ id, name: name ?? "" }, content)
}

/** One for one, so that the library's diagnostics count messages as the caller does. */
export const readMessage = (given: unknown, index: number, parse: BoundedParse): Message => {
  const at = `messages[${index}]`
  const wire = readWire(given, at)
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
