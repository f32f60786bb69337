// The parts of a message that the protocols have in common. These functions throw a `GatewayError`.
import * as Either from "effect/Either"
import { readDataUrl } from "../../../schema/internal/dataUrl.js"
import { isJson } from "../../../schema/internal/json.js"
import * as Part from "../../../schema/Part.js"
import { withArguments } from "../../../schema/request/toolText.js"
import { badField } from "../error.js"
import type { BoundedParse } from "./boundedJson.js"
import type { Control } from "./fields.js"
import type { CacheControl } from "./protocol.js"

/** What a message says, apart from its reasoning and its calls. */
export type Content = Part.Text | Part.File | Part.CachePoint

export type Call = Part.ToolCall | Part.InvalidToolCall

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
export const fileAt = (url: string, param: string, guess: string): Part.File => {
  if (/^https?:\/\//i.test(url)) return Part.file(url, typeByName(url) ?? guess)
  const stated = readDataUrl(url)?.mediaType
  if (stated === undefined) throw badField(param, "must be an http(s): or data: URL.")
  return Part.file(url, stated || guess)
}

const forOpenAi = (file: Part.File, fields: Part.JsonObject): Part.File => ({
  ...file,
  providerData: { "openai-chat": fields, "openai-responses": fields }
})

export const imageAt = (url: string, param: string, detail?: string | null): Part.File => {
  const file = fileAt(url, param, "image/jpeg")
  return detail ? forOpenAi(file, { detail }) : file
}

/** `data` is a URL, or base64 alone. */
export const documentOf = (data: string, param: string, filename: string | null | undefined): Part.File => {
  const guess = typeByName(filename ?? "") ?? "application/pdf"
  const file = fileAt(/^\w{1,16}:/.test(data) ? data : `data:${guess};base64,${data}`, param, guess)
  return filename ? forOpenAi(file, { filename }) : file
}

export const readControl = (control: Control | null | undefined): CacheControl | undefined =>
  control ? { ttl: control.ttl ?? undefined } : undefined

export const pointFor = (control: Control | null | undefined): ReadonlyArray<Part.CachePoint> =>
  control ? [Part.cachePoint(readControl(control))] : []

/** Arguments that a model left broken come back as they were, and the library knows how to send those. */
export const callOf = (
  { id, name }: Pick<Call, "id" | "name">,
  raw: string | null | undefined,
  param: string,
  parse: BoundedParse
): Call => {
  const value = Either.getOrThrowWith(parse(raw?.trim() || "{}"), (problem) => badField(param, problem))
  return isJson(value)
    ? withArguments({ type: "toolCall", id, name }, value)
    : { type: "invalidToolCall", id, name, raw: raw ?? "", error: "The arguments are not valid JSON." }
}

/** A result is one block to the providers, so a cache point anywhere in it marks its end. */
export const resultOf = (
  call: Pick<Call, "id" | "name">,
  content: ReadonlyArray<Content>,
  isError?: boolean | null
): ReadonlyArray<Part.ToolResult | Part.CachePoint> => {
  const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
  const files = content.filter((part) => part.type === "file")
  const result = Part.toolResult(call, text, { ...(files.length > 0 && { files }), ...(isError && { isError }) })
  return [result, ...content.filter((part) => part.type === "cachePoint").slice(-1)]
}
