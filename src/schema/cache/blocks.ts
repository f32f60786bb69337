import * as Schema from "effect/Schema"
import { stringifyExact } from "../internal/exactJson.js"
import { isList, type Json, type JsonObject } from "../internal/json.js"
import { isPresent, objectOf, objectsOf, textOf } from "../internal/wire.js"
import { type Block, type Point, type Section, Ttl, type WireProtocol } from "./outline.js"

/** What the model sees of one block, whatever form the client sent it in. */
interface Content {
  readonly kind: Block["kind"]
  /** What a person would read: the text, a call's arguments, a tool's definition. */
  readonly text: string
  /** Whatever else tells it from another block: ids, names, signatures, the bytes of files. */
  readonly identity: ReadonlyArray<Json | undefined>
  readonly files: number
  readonly point: Point | undefined
  readonly toolType?: string | undefined
}

const isTtl = Schema.is(Ttl)

export const ttlOf = (value: Json | undefined): string | undefined => (isTtl(value) ? value : undefined)

/** OpenRouter converts between the two kinds of mark, so both read alike. */
export const pointOf = (holder: JsonObject): Point | undefined => {
  const mark = holder.cache_control ?? holder.prompt_cache_breakpoint
  return isPresent(mark) ? (ttlOf(objectOf(mark).ttl) ?? true) : undefined
}

/** The provider parses a block's own fields, but shows schemas and arguments to the model in the order they came. */
export const formatFields = ({ cache_control, prompt_cache_breakpoint, ...fields }: JsonObject): string =>
  stringifyExact(
    Object.fromEntries(
      Object.entries(fields)
        .filter(([, value]) => isPresent(value))
        .sort(([a], [b]) => (a < b ? -1 : 1))
    )
  )

/** A plain string is the same prompt as one text part. */
export const partsOf = (content: Json | undefined): ReadonlyArray<JsonObject> =>
  typeof content === "string" ? [{ type: "text", text: content }] : objectsOf(content)

const asText = (value: Json | undefined): string => (typeof value === "string" ? value : stringifyExact(value ?? ""))

const make = (part: JsonObject, kind: Content["kind"], text: string, ...identity: Content["identity"]): Content => ({
  kind,
  text,
  identity,
  files: 0,
  point: pointOf(part)
})

/** One block, whatever it holds. A mark inside it counts as a mark at its end. */
const readResult = (result: JsonObject, id: Json | undefined, content: Json | undefined): Content => {
  const inner = partsOf(content).map(readPart)
  return {
    kind: "toolResult",
    text: inner.map(({ text }) => text).join("\n"),
    identity: [id, result.is_error === true, ...inner.flatMap(({ identity }) => identity)],
    files: inner.reduce((sum, { files }) => sum + files, 0),
    point: pointOf(result) ?? inner.findLast(({ point }) => point)?.point
  }
}

/** Reads a content part, a Chat tool call or a Responses item. The three protocols' type names do not clash. */
const readPart = (part: JsonObject): Content => {
  switch (part.type) {
    case "text":
    case "input_text":
    case "output_text":
      return make(part, "text", asText(part.text))
    case "tool_use":
    case "server_tool_use":
      return make(part, "toolCall", asText(part.input), part.id, part.name)
    case "function":
      return make(part, "toolCall", asText(objectOf(part.function).arguments), part.id, objectOf(part.function).name)
    case "function_call":
      return make(part, "toolCall", asText(part.arguments), part.call_id, part.name)
    case "tool_result":
      return readResult(part, part.tool_use_id, part.content)
    case "function_call_output":
      return readResult(part, part.call_id, part.output)
    case "thinking":
    case "redacted_thinking":
      return make(part, "thinking", asText(part.thinking), part.signature ?? part.data)
    case "reasoning":
      return make(part, "thinking", "", part.id ?? part.encrypted_content ?? part.content)
    case "document": {
      const { type, data } = objectOf(part.source)
      if (type === "text") return make(part, "file", textOf(data) ?? "", part.title, part.context)
      return { ...make(part, "file", "", formatFields(part)), files: 1 }
    }
    case "image":
    case "image_url":
    case "input_image":
    case "image_generation_call":
    case "file":
    case "input_file":
    case "document_url":
    case "input_audio":
      return { ...make(part, "file", "", formatFields(part)), files: 1 }
    default:
      return make(part, "other", formatFields(part))
  }
}

export interface Placed {
  readonly path: string
  readonly section: Section
  readonly role: string
  readonly content: Content
}

export const placePart = (part: JsonObject, path: string, section: Section, role: string): Placed => ({
  path,
  section,
  role,
  content: readPart(part)
})

const placeParts = (parts: Json | undefined, path: string, section: Section, role: string): Array<Placed> =>
  partsOf(parts).map((part, at) => placePart(part, isList(parts) ? `${path}[${at}]` : path, section, role))

export const placeTool = (tool: JsonObject, path: string): Placed => {
  const text = formatFields({ ...tool, ...objectOf(tool.function), function: undefined })
  return { path, section: "tools", role: "", content: { ...make(tool, "tool", text), toolType: textOf(tool.type) } }
}

const isWebSearch = (tool: JsonObject): boolean => textOf(tool.type)?.startsWith("web_search_2") === true

/** A deferred tool is outside the prefix. Claude's web search comes after the others: toggling it keeps their cache. */
const placeTools = (body: JsonObject): Array<Placed> =>
  objectsOf(body.tools)
    .map((tool, at) => ({ tool, path: `tools[${at}]` }))
    .filter(({ tool }) => tool.defer_loading !== true)
    .sort((a, b) => Number(isWebSearch(a.tool)) - Number(isWebSearch(b.tool)))
    .map(({ tool, path }) => placeTool(tool, path))

const placeMessage = (message: JsonObject, path: string, section: Section): Array<Placed> => {
  const role = textOf(message.role)
  if (role === undefined) return [placePart(message, path, section, "")]
  if (role === "tool") {
    const content = readResult(message, message.tool_call_id, message.content)
    return [{ path: `${path}.content`, section, role, content }]
  }
  const placed = [
    ...placeParts(message.content === "" ? undefined : message.content, `${path}.content`, section, role),
    ...placeParts(message.tool_calls, `${path}.tool_calls`, section, role)
  ]
  // Some Chat clients mark the message itself.
  const point = pointOf(message)
  const last = placed.at(-1)
  return point && last ? placed.with(-1, { ...last, content: { ...last.content, point } }) : placed
}

/** Leading system messages are the system prompt. A later one is part of the conversation. */
const placeMessages = (messages: Json | undefined, field: string): Array<Placed> => {
  if (typeof messages === "string") return placeParts(messages, field, "messages", "user")
  let section: Section = "system"
  return (isList(messages) ? messages : []).map(objectOf).flatMap((message, at) => {
    if (message.role !== "system" && message.role !== "developer") section = "messages"
    return placeMessage(message, `${field}[${at}]`, section)
  })
}

/** The blocks of a request in the order in which the provider reads them, whatever their order in the body. */
export const placeBlocks = (protocol: WireProtocol, body: JsonObject): ReadonlyArray<Placed> => {
  const [system, messages] = protocol === "openai-responses" ? ["instructions", "input"] : ["system", "messages"]
  return [
    ...placeTools(body),
    ...placeParts(body[system] === "" ? undefined : body[system], system, "system", system),
    ...placeMessages(body[messages], messages)
  ]
}
