import { unescape } from "node:querystring"
import { readDataUrl } from "../../../../schema/internal/dataUrl.js"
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

export const nonEmpty = <A>(list: ReadonlyArray<A> | undefined): ReadonlyArray<A> | undefined =>
  list?.length ? list : undefined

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

const OFFICE = "application/vnd.openxmlformats-officedocument"

/** The usual extension of each type whose subtype is not that. */
export const EXTENSIONS: ReadonlyMap<string, string> = new Map([
  ["text/plain", "txt"],
  ["text/markdown", "md"],
  ["application/msword", "doc"],
  ["application/vnd.ms-excel", "xls"],
  [`${OFFICE}.wordprocessingml.document`, "docx"],
  [`${OFFICE}.spreadsheetml.sheet`, "xlsx"],
  [`${OFFICE}.presentationml.presentation`, "pptx"]
])

const mediaTypeOf = (file: Part.File): string =>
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
  const data = readDataUrl(file.url)
  if (data === undefined) return undefined
  const base64 = data.isBase64 ? data.payload : Buffer.from(unescape(data.payload)).toString("base64")
  return { type, kind, url: `data:${type};base64,${base64}`, base64 }
}

export const decodeText = (base64: string): string => new TextDecoder().decode(Buffer.from(base64, "base64"))

/** A file with its place in the caller's request, as in `messages[2].parts[1]`. */
export type LocatedFile = Part.File & { readonly position?: string }

/**
 * Encodes a file with `encode`, or rejects the request when that gives no block. `storage` is the URL scheme of
 * the provider's own file store.
 */
export const encodeFile = <Block>(
  file: LocatedFile,
  { modelName, profile }: Prompt,
  report: Report,
  encode: (media: Media) => Block | undefined,
  storage?: string
): Block | undefined => {
  const media = mediaOf(file, storage)
  const refuse = (why: string): undefined => {
    const where = file.position === undefined ? "" : `${file.position}: `
    report.reject("unsupportedMedia", `${where}The file part${describeType(file)} cannot be sent: ${why}.`)
    return undefined
  }
  if (media === undefined) return refuse("its url must be http(s): or data:. Part.file also takes the bytes themselves")
  if (media.kind === "image" && profile.supportsImageInput === false) return refuse(`${modelName} takes no images`)
  const form = media.base64 === undefined ? "as a URL" : "as bytes"
  return (
    encode(media) ??
    refuse(`the ${profile.protocol} protocol does not carry this type ${form}. Convert it or leave it out`)
  )
}

const describeType = (file: Part.File): string => {
  const type = mediaTypeOf(file)
  // With the arguments of Part.file swapped, this field would hold the caller's data.
  return /^[\w.+-]{1,64}\/[\w.+-]{1,100}$/.test(type) ? ` of type ${type}` : ", whose mediaType is not like image/png,"
}

const SIGNATURES: ReadonlyArray<readonly [type: string, start: RegExp]> = [
  ["image/png", /^\x89PNG\r\n/],
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["application/pdf", /^%PDF-/]
]

/** Any other label may be right for such bytes: text may begin like a GIF, and some formats are built on these. */
const CHECKED_TYPES = /^\s*(image\/|application\/(pdf|octet-stream))/i

/** Labels a file by its bytes. Claude and Bedrock refuse one whose label differs, and no provider minds the right one. */
export const fixMediaType = (file: Part.File, position: string, report: Report): Part.File => {
  const data = CHECKED_TYPES.test(file.mediaType) ? readDataUrl(file.url) : undefined
  if (!data?.isBase64) return file
  const bytes = Buffer.from(data.payload.slice(0, 16), "base64").toString("latin1")
  const mediaType = SIGNATURES.find(([, signature]) => signature.test(bytes))?.[0]
  if (mediaType === undefined || mediaType === mediaTypeOf(file)) return file
  report.historyRepaired("mediaType", `a file whose bytes are ${mediaType} was sent with that label`, position)
  return { ...file, mediaType }
}
