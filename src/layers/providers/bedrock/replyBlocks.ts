// A block of a plain reply is read as a stream would send it: its start, then deltas.
import { parseExact } from "../../../schema/internal/exactJson.js"
import { isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"

/** One content block while it arrives. */
export interface Block {
  readonly add: (delta: JsonObject) => void
  readonly close: () => void
}

const block = (reply: Reply, draft: Draft, add: Block["add"], complete: () => Partial<Draft>): Block => ({
  add,
  close: () => reply.end(Object.assign(draft, complete()))
})

const append = (reply: Reply, draft: Draft, text: Json | undefined): void => {
  if (typeof text === "string") reply.append(draft, text)
  else if (isPresent(text)) reply.garbled("a content block whose text is not a string")
}

/** Each piece is base64 of its own, with its own padding. */
const joinBase64 = (pieces: ReadonlyArray<Json | undefined>): string =>
  Buffer.concat(pieces.map((piece) => Buffer.from(textOf(piece) ?? "", "base64"))).toString("base64")

const textBlock = (reply: Reply): Block => {
  const draft = reply.open("text")
  const citations: Array<Json> = []
  const add = ({ text, citation }: JsonObject): void =>
    isPresent(citation) ? void citations.push(citation) : append(reply, draft, text)
  return block(reply, draft, add, () => ({ providerData: pickPresent({ citations }, ["citations"]) }))
}

const thinkingBlock = (reply: Reply): Block => {
  const draft = reply.open("thinking")
  let signature = ""
  const add = ({ reasoningContent }: JsonObject): void => {
    const piece = objectOf(objectOf(reasoningContent).reasoningText ?? reasoningContent)
    append(reply, draft, piece.text)
    signature += textOf(piece.signature) ?? ""
  }
  // Reasoning without a signature would be refused, so nothing is kept for its replay.
  return block(reply, draft, add, () => ({ providerData: signature === "" ? undefined : { signature } }))
}

const callBlock = (reply: Reply, { toolUseId, name }: JsonObject): Block => {
  const draft = reply.open("toolCall")
  reply.identifyCall(draft, textOf(toolUseId), textOf(name))
  const add = ({ toolUse }: JsonObject): void => {
    const { input } = objectOf(toolUse)
    if (typeof input === "string") reply.append(draft, input)
    else if (isPresent(input)) reply.appendJson(draft, input)
  }
  return block(reply, draft, add, () => ({}))
}

/** A block that is of use only when it is whole. `complete` gets what each delta held under `field`. */
const gathered = (
  reply: Reply,
  kind: Draft["kind"],
  field: string,
  complete: (pieces: Array<Json>) => Partial<Draft>
): Block => {
  const pieces: Array<Json> = []
  return block(
    reply,
    reply.open(kind),
    (delta) => void pieces.push(delta[field] ?? null),
    () => complete(pieces)
  )
}

const imageBlock = (reply: Reply, { format }: JsonObject): Block =>
  gathered(reply, "file", "image", (pieces) => {
    const name = `image/${textOf(format) ?? "png"}`
    const sources = pieces.map((piece) => objectOf(objectOf(piece).source))
    const stored = textOf(objectOf(sources[0]?.s3Location).uri)
    return { name, text: stored ?? `data:${name};base64,${joinBase64(sources.map(({ bytes }) => bytes))}` }
  })

const opaqueBlock = (
  reply: Reply,
  field: string,
  whole: (pieces: Array<Json>) => Json | undefined,
  name = field
): Block => gathered(reply, "opaque", field, (pieces) => ({ name, providerData: { [field]: whole(pieces) } }))

const redacted = (pieces: ReadonlyArray<Json>): Json => ({
  redactedContent: joinBase64(pieces.map((piece) => objectOf(piece).redactedContent))
})

const inputOf = (pieces: ReadonlyArray<Json>): Json =>
  parseExact(pieces.map((piece) => textOf(objectOf(piece).input) ?? "").join("")) ?? {}

/** `first` is a block's start, its first delta or all of it: the three name their kind alike. */
export const openBlock = (reply: Reply, first: JsonObject): Block => {
  const { text, citation, citationsContent, reasoningContent, toolUse, toolResult, image } = first
  if (isPresent(text ?? citation ?? citationsContent)) return textBlock(reply)
  if (isObject(image)) return imageBlock(reply, image)
  if (isObject(reasoningContent)) {
    return isPresent(reasoningContent.redactedContent)
      ? opaqueBlock(reply, "reasoningContent", redacted, REDACTED_THINKING)
      : thinkingBlock(reply)
  }
  if (isObject(toolUse)) {
    // Bedrock runs such a tool itself, and its result follows in the same reply.
    return toolUse.type === "server_tool_use"
      ? opaqueBlock(reply, "toolUse", (pieces) => ({ ...toolUse, input: toolUse.input ?? inputOf(pieces) }))
      : callBlock(reply, toolUse)
  }
  if (isObject(toolResult)) {
    return opaqueBlock(reply, "toolResult", (pieces) => ({
      ...toolResult,
      content: toolResult.content ?? pieces.flat()
    }))
  }
  const field = Object.keys(first).find((key) => key !== "type") ?? "unknown"
  return opaqueBlock(reply, field, (pieces) => pieces.at(-1) ?? first[field])
}

export const deltasOf = (whole: JsonObject): ReadonlyArray<JsonObject> => {
  if (!isObject(whole.citationsContent)) return [whole]
  const { content, citations } = whole.citationsContent
  return [...objectsOf(content), ...objectsOf(citations).map((citation) => ({ citation }))]
}
