import { isList, isObject, type JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import type { FinishReason } from "../../../schema/ModelResponse.js"
import type { Decoder } from "../shared/protocol.js"
import type { Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"
import { makeCallReader } from "./calls.js"
import { readUsage } from "./usage.js"

const EXTRAS = [
  "finishMessage",
  "safetyRatings",
  "citationMetadata",
  "groundingMetadata",
  "urlContextMetadata",
  "logprobsResult"
]

/** What a part says about itself, as opposed to its content. */
const MARKS = ["thought", "thoughtSignature"]

export const decoder = (reply: Reply): Decoder => {
  const calls = makeCallReader(reply)
  /** A stream sends each delta as a part of its own, so parts of one kind in a row are one part. */
  let writing: Draft | undefined
  let sawCandidate = false

  const endText = (): void => {
    if (writing !== undefined) reply.end(writing)
    writing = undefined
  }

  const readText = (part: JsonObject, text: string): void => {
    const kind = part.thought === true ? "thinking" : "text"
    const signed = isPresent(part.thoughtSignature)
    if (text === "" && !signed) return
    // A signature goes back on the part that it came with, even an empty one, and a part holds only one.
    if (writing?.kind !== kind || (signed && (text === "" || isPresent(writing.providerData?.thoughtSignature))))
      endText()
    writing ??= reply.open(kind)
    if (signed || kind === "thinking") writing.providerData = { ...writing.providerData, ...pickPresent(part, MARKS) }
    reply.append(writing, text)
  }

  const readWhole = (part: JsonObject): void => {
    const { mimeType, data, fileUri } = objectOf(part.inlineData ?? part.fileData)
    const name = textOf(mimeType) ?? "application/octet-stream"
    const url = typeof data === "string" ? `data:${name};base64,${data}` : textOf(fileUri)
    // The sketches that an image model makes while it thinks are not its answer.
    const draft = reply.open(url === undefined || part.thought === true ? "opaque" : "file")
    if (draft.kind === "file") Object.assign(draft, { name, text: url, providerData: pickPresent(part, MARKS) })
    else Object.assign(draft, { name: Object.keys(part).find((key) => !MARKS.includes(key)), providerData: part })
    reply.end(draft)
  }

  const readPart = (part: JsonObject): void => {
    if (typeof part.text === "string") return readText(part, part.text)
    if (isPresent(part.text)) return reply.garbled("a part whose text is not a string")
    if (Object.keys(part).every((key) => MARKS.includes(key))) return readText(part, "")
    endText()
    if (isObject(part.functionCall)) calls.read(part.functionCall, pickPresent(part, ["thoughtSignature"]))
    else readWhole(part)
  }

  const stop = (raw: string, finishReason?: FinishReason): void => {
    reply.stop(raw, finishReason)
    reply.progress = "whole"
  }

  const read = (chunk: JsonObject): void => {
    if (isPresent(chunk.error)) return reply.failed(chunk)
    reply.id ??= textOf(chunk.responseId)
    reply.modelName ??= textOf(chunk.modelVersion)
    reply.metering = readUsage(objectOf(chunk.usageMetadata)) ?? reply.metering

    const blockReason = textOf(objectOf(chunk.promptFeedback).blockReason)
    if (blockReason !== undefined) {
      reply.keep({ promptFeedback: chunk.promptFeedback })
      stop(blockReason, "contentFilter")
    }
    // Further candidates come only when `candidateCount` is set.
    const candidate = objectsOf(chunk.candidates).find(({ index }) => (index ?? 0) === 0)
    if (candidate === undefined) return
    sawCandidate = true
    const { parts } = objectOf(candidate.content)
    if (isPresent(parts) && !isList(parts)) return reply.garbled("parts that are not a list")
    for (const part of objectsOf(parts)) readPart(part)
    reply.keep(pickPresent(candidate, EXTRAS))
    const raw = textOf(candidate.finishReason)
    if (raw === "CONTINUATION") reply.keep(pickPresent(candidate, ["continuationToken"]))
    if (raw !== undefined) stop(raw)
  }

  return {
    body: (body) => {
      read(body)
      if (sawCandidate || reply.progress === "whole") reply.progress = "closed"
      else reply.garbled("no candidates")
    },
    frame: read,
    finish: calls.abandon
  }
}
