// A framework's prompt as heddle's messages. Both versions of Effect's prompt fit `Turn` as they are.
import type { Json } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { Assistant, Message } from "../../../schema/Message.js"
import * as Part from "../../../schema/Part.js"
import { invalidRequest } from "../../../schema/request/input.js"
import { type MarkedParts, restore } from "../marks.js"
import { type Ignored, type ProviderOptions, readOptions, type Take } from "./options.js"
import { PROVIDER_TOOL_PREFIX } from "./tools.js"
import { cachePoints, fileFields, itemData, joinSummaries, reasoning, vendorOutcome } from "./vendorParts.js"

interface Of<Type extends string> {
  readonly type: Type
  readonly options?: ProviderOptions
}

/** Visible text. */
export interface TextItem extends Of<"text"> {
  readonly text: string
}

/** A string is base64, or a URL. */
export interface FileItem extends Of<"file"> {
  readonly data: string | Uint8Array | URL
  readonly mediaType: string
  readonly fileName?: string | undefined
}

interface CallItem extends Of<"tool-call"> {
  readonly id: string
  readonly name: string
  readonly params: unknown
  readonly providerExecuted?: boolean | undefined
}

/** The answer to a tool call. */
export interface ResultItem extends Of<"tool-result"> {
  readonly id: string
  readonly name: string
  readonly result: unknown
  readonly isFailure: boolean
  /** What the model is shown in place of `result`. */
  readonly modelOutput?: ReadonlyArray<TextItem | FileItem> | undefined
}

/** A part of a message. Approvals are the framework's own business, and no model sees them. */
export type Item =
  | TextItem
  | FileItem
  | CallItem
  | ResultItem
  | (Of<"reasoning"> & { readonly text: string })
  | Of<"tool-approval-request" | "tool-approval-response">

/** A message of a framework's prompt. */
export interface Turn {
  readonly role: Message["role"]
  readonly content: string | ReadonlyArray<Item>
  readonly options?: ProviderOptions
}

/** Tools give values that their schema has decoded, such as dates, or nothing at all. */
const toJson = (value: unknown): Json => {
  try {
    const text = JSON.stringify(value, (_, inner: unknown) => (typeof inner === "bigint" ? String(inner) : inner))
    return JSON.parse(text ?? "null") as Json
  } catch {
    throw invalidRequest("The arguments or the result of a tool in the prompt cannot be written as JSON.")
  }
}

const toFile = ({ data, mediaType, fileName }: FileItem, take: Take): Part.File => {
  const isBase64 = typeof data === "string" && !/^[a-z][\w+.-]{0,15}:/i.test(data)
  const type = mediaType.includes("/") ? mediaType : `${mediaType}/*`
  return { ...Part.file(isBase64 ? `data:${type};base64,${data}` : data, type), ...fileFields(fileName, take) }
}

const toResult = (item: ResultItem, ignored: Ignored): ReadonlyArray<Part.Part> => {
  const isError = item.isFailure || undefined
  if (item.modelOutput === undefined) return [Part.toolResult(item, toJson(item.result), { isError })]
  const shown = item.modelOutput.flatMap((inner) => toParts(inner, "user", ignored).parts)
  const text = shown.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
  const files = shown.filter((part) => part.type === "file")
  return [
    Part.toolResult(item, text, { isError, files: files.length > 0 ? files : undefined }),
    ...shown.filter((part) => part.type === "cachePoint").slice(-1)
  ]
}

const providerToolName = (name: string): string =>
  name.startsWith(PROVIDER_TOOL_PREFIX) ? name.slice(PROVIDER_TOOL_PREFIX.length) : name

const toProviderResult = ({ id, name, result, isFailure }: ResultItem, isOurs: boolean): Part.ProviderToolResult => ({
  ...(isOurs ? objectOf(toJson(result)) : vendorOutcome(toJson(result), isFailure)),
  type: "providerToolResult",
  toolCallId: id,
  name: providerToolName(name)
})

const convert = (item: Item, role: Turn["role"], take: Take, ignored: Ignored): ReadonlyArray<Part.Part> => {
  const providerData = itemData(take)
  switch (item.type) {
    case "text":
      return [{ type: "text", text: item.text, providerData }]
    case "reasoning":
      return [reasoning(item.text, take)]
    case "file":
      return [toFile(item, take)]
    case "tool-call": {
      const call = { id: item.id, arguments: toJson(item.params) }
      return item.providerExecuted
        ? [{ type: "providerToolCall", ...call, name: providerToolName(item.name) }]
        : [{ type: "toolCall", ...call, name: item.name, providerData }]
    }
    case "tool-result":
      return role === "assistant"
        ? [toProviderResult(item, take("heddle.reply") !== undefined)]
        : toResult(item, ignored)
    default:
      return []
  }
}

const MARK_PATHS = ["reply", "index", "providerName", "modelName", "fields", "rest"].map((name) => `heddle.${name}`)

const toParts = (
  item: Item,
  role: Turn["role"],
  ignored: Ignored
): { readonly parts: ReadonlyArray<Part.Part>; readonly mark: Json | undefined } =>
  readOptions(item.options, ignored, (take) => {
    take(...MARK_PATHS)
    const mark = item.options?.heddle as Json | undefined
    return { parts: [...convert(item, role, take, ignored), ...cachePoints(take)], mark }
  })

/** An item's id means something only to the host that gave it out. */
const hostOf = (items: ReadonlyArray<Item>): string | undefined =>
  ["openai", "azure"].find((host) =>
    items.some(({ options }) => objectOf(options?.[host] as Json | undefined).itemId !== undefined)
  )

const toAssistant = (items: ReadonlyArray<Item>, marked: ReadonlyArray<MarkedParts>): Assistant => {
  const message = restore(marked)
  return { ...message, parts: joinSummaries(message.parts), providerName: message.providerName ?? hostOf(items) }
}

const toMessage = ({ role, content, options }: Turn, ignored: Ignored): Message => {
  const items: ReadonlyArray<Item> = typeof content === "string" ? [{ type: "text", text: content }] : content
  const converted = items.map((item) => toParts(item, role, ignored))
  // Each framework allows a role the kinds of part that heddle does, and the request is validated in any case.
  const message = (
    role === "assistant"
      ? toAssistant(items, converted as ReadonlyArray<MarkedParts>)
      : { role, parts: converted.flatMap(({ parts }) => parts) }
  ) as Message
  // Effect 4 notes a reply's usage on its message.
  const points = readOptions(options, ignored, (take) => (take("effect/ai"), cachePoints(take)))
  const isMarked = message.parts.at(-1)?.type === "cachePoint"
  return isMarked || points.length === 0 ? message : ({ ...message, parts: [...message.parts, ...points] } as Message)
}

/** Throws a `MappingError` for what no message can hold. */
export const toMessages = (turns: ReadonlyArray<Turn>, ignored: Ignored): ReadonlyArray<Message> =>
  turns.map((turn) => toMessage(turn, ignored)).filter(({ parts }) => parts.length > 0)
