import * as Either from "effect/Either"
import type { Decoder, Protocol } from "../../../layers/providers/shared/protocol.js"
import { serverSentEvents } from "../../../layers/providers/shared/reply/framing.js"
import type { Reply } from "../../../layers/providers/shared/reply/reply.js"
import { type Address, addressOf } from "../../../schema/cache/address.js"
import { readBody } from "../../../schema/cache/read.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { isList, isObject, type Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { countOf, objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { decodeReply } from "./reply.js"
import { bodyOf, notATime, type Read, timeOf, withoutPrompt } from "./request.js"

/** AWS's binary event stream, whose codec is loaded on use. */
export type AwsFraming = NonNullable<Protocol["streamFraming"]>

export const isHarEntry = ({ startedDateTime, request }: JsonObject): boolean =>
  startedDateTime !== undefined && isObject(request)

const OTHER_METHODS = new Set(["GET", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE", "CONNECT", "TRACE"])

const bytesOf = (content: Json | undefined): Buffer => {
  const { text, encoding } = objectOf(content)
  return Buffer.from(textOf(text) ?? "", encoding === "base64" ? "base64" : "utf8")
}

/** InvokeModel wraps each of Claude's events in base64. */
const unwrapping = (decoder: Decoder): Decoder => ({
  ...decoder,
  frame: ({ chunk }) =>
    decoder.frame(objectOf(parseJson(bytesOf({ text: objectOf(chunk).bytes, encoding: "base64" }).toString())))
})

const readReply = (address: Address, content: JsonObject, aws: AwsFraming): Reply =>
  decodeReply(address, (decoder, reply) => {
    const bytes = bytesOf(content)
    const whole = parseJson(bytes.toString())
    if (isObject(whole)) return decoder.body(whole)
    // Without alt=sse, Gemini streams one array.
    if (isList(whole)) return objectsOf(whole).forEach((frame) => decoder.frame(frame))
    const framing = textOf(content.mimeType)?.startsWith(aws.mediaType)
      ? aws.make(address.nativeProtocol === undefined ? unwrapping(decoder) : decoder, reply)
      : serverSentEvents(decoder, reply)
    framing.push(bytes)
    framing.end()
  })

/** Headers and queries are never looked at, as they hold keys. */
export const readHarEntry = (entry: JsonObject, aws: AwsFraming): Read => {
  const [request, response] = [objectOf(entry.request), objectOf(entry.response)]
  const address = addressOf(textOf(request.url) ?? "")
  // A status of 0 is a request that was aborted, or never answered.
  const status = countOf(response.status) ?? 0
  const method = textOf(request.method)?.trim().toUpperCase() ?? ""
  if (address === undefined || OTHER_METHODS.has(method) || status >= 300) return Either.right(undefined)

  const content = objectOf(response.content)
  const reply = readReply(address, content, aws)
  const usage = reply.reported?.usage.inputTokens ? reply.reported.usage : undefined
  const sent = bytesOf(request.postData).toString()
  const body = bodyOf(sent)
  const reading = body && readBody(address, body)
  // Other services have paths such as /messages too.
  const prompt = reading?.outline.model && reading.outline.blocks.length > 0 ? reading : undefined
  if (usage === undefined && (status < 200 || reply.failure?.type === "provider")) return Either.right(undefined)
  if (usage === undefined && prompt === undefined) {
    const isLost = body === undefined && address.provider !== undefined
    return isLost
      ? Either.left("It has neither the request's body nor the reply's. Export the HAR with content.")
      : Either.right(undefined)
  }

  if (method !== "POST") return Either.left('It looks like a call to a model, but its "method" is not POST.')
  const at = timeOf(entry.startedDateTime)
  if (Number.isNaN(at)) return Either.left(notATime("startedDateTime"))
  return Either.right({
    ...(prompt ?? withoutPrompt({ ...address, model: address.model || (reply.modelName ?? "") })),
    // Calls that start together may be alike in all but their reply and their duration.
    id: sha256([at, typeof entry.time === "number" && entry.time, sent, textOf(content.text)].join()),
    at,
    usage,
    cost: undefined,
    endsInToolCall: reply.progress === "partial" ? undefined : reply.drafts.some(({ kind }) => kind === "toolCall")
  })
}
