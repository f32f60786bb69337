import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { isDeepStrictEqual } from "node:util"
import { isJson, parseJson } from "../../schema/internal/json.js"
import type { ModelProfile } from "../../schema/ModelProfile.js"
import * as Part from "../../schema/Part.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import * as Tool from "../agent/Tool.js"

const TEXT = /^text\/|^application\/(.+\+)?(json|xml|yaml)$|^image\/svg\+xml$/

/** A file that the provider refuses would stay in the history, and fail every later request. */
const canRead = (type: string, profile: ModelProfile | undefined): boolean => {
  if (/^image\/(png|jpe?g|gif|webp)$/.test(type)) return profile?.supportsImageInput !== false
  if (profile === undefined || type === "application/pdf") return true
  if (profile.protocol === "openai-chat") return /^audio\/(wav|x-wav|mpeg|mp3)$/.test(type)
  return profile.protocol === "gemini" && /^(audio|video)\//.test(type)
}

type Piece = string | Part.File

const fromBytes = (base64: string, mimeType: string | undefined, isWanted: (type: string) => boolean): Piece => {
  const type = mimeType?.replace(/;.*/s, "").trim().toLowerCase() || "application/octet-stream"
  const bytes = Buffer.from(base64, "base64")
  if (TEXT.test(type)) return bytes.toString()
  return bytes.length > 0 && isWanted(type)
    ? Part.file(bytes, type)
    : `[A file of type ${type}, ${bytes.length} bytes, which cannot be shown here.]`
}

const piecesOf = (block: ContentBlock, isWanted: (type: string) => boolean): ReadonlyArray<Piece> => {
  switch (block.type) {
    case "text":
      return [block.text]
    case "image":
    case "audio":
      return [fromBytes(block.data, block.mimeType, isWanted)]
    case "resource_link":
      return [`Resource ${block.uri} (${[block.name, block.mimeType, block.description].filter(Boolean).join(", ")})`]
    case "resource": {
      const { resource } = block
      const body = "text" in resource ? resource.text : fromBytes(resource.blob, resource.mimeType, isWanted)
      return [`Resource ${resource.uri}:`, body]
    }
  }
}

/** Whether `text` says the same as `value`, as it is or as JSON. */
const repeats = (text: string, value: unknown): boolean =>
  text === value || (value !== undefined && isDeepStrictEqual(parseJson(text), value))

/** Servers wrap what is no object in one, as in `{ result: [1, 2] }`, and write a text for each item of a list. */
const wrapsOnly = (structured: unknown, content: ReadonlyArray<ContentBlock>): boolean => {
  const values: ReadonlyArray<unknown> = Object.values(structured ?? {})
  if (values.length !== 1 || content.length === 0) return false
  const isSame = (block: ContentBlock, value: unknown) =>
    isDeepStrictEqual(block, value) || (block.type === "text" && repeats(block.text, value))
  const isAll = (items: unknown) =>
    Array.isArray(items) && items.length === content.length && content.every((block, at) => isSame(block, items[at]))
  return isAll(values) || isAll(values[0])
}

/** Parsing has rounded such a number in the structured result, and the text still has all its digits. */
const LONG_NUMBER = /\d{16}/

/** Servers are told to repeat a structured result as text. The model gets one of the two. */
const withoutRepeats = ({ content, structuredContent: structured }: CallToolResult) => {
  if (structured === undefined || wrapsOnly(structured, content)) return { content, structured: undefined }
  const copy = content.find((block) => block.type === "text" && repeats(block.text, structured))
  return copy?.type === "text" && LONG_NUMBER.test(copy.text)
    ? { content, structured: undefined }
    : { content: content.filter((block) => block !== copy), structured }
}

/** What a tool returns for `result`, or the text that it fails with. */
export const toToolValue = (result: CallToolResult, hide: (text: string) => string): Effect.Effect<unknown, string> =>
  Effect.flatMap(Effect.serviceOption(ModelAdapter), (model) => {
    const { content, structured } = withoutRepeats(result)
    const isWanted = (type: string) => !result.isError && canRead(type, Option.getOrUndefined(model)?.profile)
    const pieces = content.flatMap((block) => piecesOf(block, isWanted))
    const texts = pieces.filter((piece) => typeof piece === "string")
    const files = pieces.filter((piece) => typeof piece !== "string")
    const text = [...texts, ...(structured === undefined ? [] : [JSON.stringify(structured)])].join("\n")
    if (result.isError) return Effect.fail(hide(text) || "The call failed, and the server gave no reason.")
    const value = texts.length === 0 && isJson(structured) ? structured : text
    return Effect.succeed(files.length === 0 ? value : Tool.withFiles(value, ...files))
  })
