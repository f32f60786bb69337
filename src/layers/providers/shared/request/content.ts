import { unescape } from "node:querystring"
import { isObject, type JsonObject } from "../../../../schema/internal/json.js"
import type * as Part from "../../../../schema/Part.js"
import { exactArguments } from "../../../../schema/request/toolText.js"
import type { Prompt, SystemTurn } from "../protocol.js"
import type { Report } from "./report.js"

/** For protocols that take arguments only as an object. */
export const argumentsObject = (call: Part.ToolCall): JsonObject => {
  const value = exactArguments(call)
  return isObject(value) ? value : value === null ? {} : { value }
}

export const unlessEmpty = (fields: JsonObject): JsonObject | undefined =>
  Object.values(fields).some((value) => value !== undefined) ? fields : undefined

/** Providers refuse a cache mark on a text block with nothing in it. */
export const isBlank = (part: Part.Part): boolean => {
  const text =
    part.type === "toolResult" ? (part.files?.length ? undefined : part.content) : "text" in part && part.text
  return typeof text === "string" && text.trim() === ""
}

export const systemText = (turns: ReadonlyArray<SystemTurn>): string =>
  turns.flatMap(({ parts }) => parts.map(({ text }) => text)).join("\n\n")

/** A file part, taken apart. */
export interface Media {
  /** In lower case and without parameters. */
  readonly type: string
  readonly kind: "image" | "audio" | "video" | "text" | "document"
  readonly url: string
  /** Absent when the provider has to fetch the URL. */
  readonly base64: string | undefined
}

export const mediaTypeOf = (file: Part.File): string =>
  file.mediaType.replace(/;.*/s, "").trim().toLowerCase().replace("image/jpg", "image/jpeg")

const kindOf = (type: string): Media["kind"] => {
  const [family] = type.split("/")
  if (family === "image" || family === "audio" || family === "video" || family === "text") return family
  return /^application\/(.+\+)?(json|xml|yaml)$/.test(type) ? "text" : "document"
}

const mediaOf = (file: Part.File, storage: string | undefined): Media | undefined => {
  const type = mediaTypeOf(file)
  const kind = kindOf(type)
  const isStored = storage !== undefined && file.url.startsWith(`${storage}://`)
  if (isStored || /^https?:\/\//i.test(file.url)) return { type, kind, url: file.url, base64: undefined }
  const header = /^data:[^,]{0,256},/i.exec(file.url)?.[0]
  if (header === undefined) return undefined
  const payload = file.url.slice(header.length)
  const base64 = /;base64,$/i.test(header) ? payload : Buffer.from(unescape(payload)).toString("base64")
  return { type, kind, url: `data:${type};base64,${base64}`, base64 }
}

export const decodeText = (base64: string): string => new TextDecoder().decode(Buffer.from(base64, "base64"))

/** A file with its place in the caller's request, as in `messages[2].parts[1]`. */
export type LocatedFile = Part.File & { readonly position?: string }

/**
 * Spells a file with `spell`, or rejects the request when that finds no form for it. `storage` is the URL scheme of
 * the provider's own file store.
 */
export const encodeFile = <Block>(
  file: LocatedFile,
  { modelName, profile }: Prompt,
  report: Report,
  spell: (media: Media) => Block | undefined,
  storage?: string
): Block | undefined => {
  const media = mediaOf(file, storage)
  const refuse = (why: string): undefined => {
    const where = file.position === undefined ? "" : `${file.position}: `
    report.reject("unsupportedMedia", `${where}The file part${describe(file)} cannot be sent: ${why}.`)
    return undefined
  }
  if (media === undefined) return refuse("its url must be http(s): or data:. Part.file also takes the bytes themselves")
  if (media.kind === "image" && profile.supportsImageInput === false) return refuse(`${modelName} takes no images`)
  const form = media.base64 === undefined ? "as a URL" : "as bytes"
  return (
    spell(media) ??
    refuse(`the ${profile.protocol} protocol does not carry this type ${form}. Convert it or leave it out`)
  )
}

const describe = (file: Part.File): string => {
  const type = mediaTypeOf(file)
  // With the arguments of Part.file swapped, this field would hold the caller's data.
  return /^[\w.+-]{1,64}\/[\w.+-]{1,100}$/.test(type) ? ` of type ${type}` : ", whose mediaType is not like image/png,"
}
