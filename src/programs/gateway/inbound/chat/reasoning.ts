// Chat Completions has no place for the order of a reply's parts, for who made them, or for a signature on a text or a
// call. All that travels in one entry of `reasoning_details`, which clients send back as they got it.
import type { JsonObject } from "../../../../schema/internal/json.js"
import { textOf } from "../../../../schema/internal/wire.js"
import type * as Message from "../../../../schema/Message.js"
import type { Protocol } from "../../../../schema/ModelProfile.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import * as Part from "../../../../schema/Part.js"
import type { BoundedParse } from "../boundedJson.js"
import type { Call, Content } from "../content.js"
import {
  type Envelope,
  isEnvelope,
  matters,
  openEnvelope,
  reasoningIn,
  redacted,
  seal,
  signed,
  slotsOf
} from "../envelope.js"
import type * as Wire from "./wire.js"

/** The entry for a reply, if its provider needs to see any of it again. */
export const sealEnvelope = (response: ModelResponse, model: string, protocol: Protocol): JsonObject | undefined => {
  const slots = response.parts.flatMap((part) => slotsOf(part, protocol))
  if (!slots.some(matters)) return undefined
  const data = seal({ provider: response.providerName, model, protocol, slots })
  return { type: "reasoning.encrypted", data, format: "unknown", index: response.parts.length }
}

const holdsEnvelope = ({ data }: JsonObject): boolean => isEnvelope(data)

type Parts = Message.Assistant["parts"]
type Calls = ReadonlyArray<Call>

export const CLAUDE_FORMAT = "anthropic-claude-v1"

/** The content as the texts that it was joined from. If the client has changed it, it all takes the first one's place. */
const splitContent = (content: ReadonlyArray<Content>, { slots }: Envelope): Array<ReadonlyArray<Content>> => {
  const lengths = slots.flatMap((slot) => (slot.type === "text" ? [slot.length] : []))
  const [first = Part.text(""), ...rest] = content
  if (first.type !== "text" || first.text.length !== lengths.reduce((sum, length) => sum + length, 0)) return [content]
  let end = 0
  const pieces: Array<ReadonlyArray<Content>> = lengths.map((length) => [
    { ...first, text: first.text.slice(end, (end += length)) }
  ])
  return pieces.length === 0 ? [content] : pieces.with(-1, [...pieces.at(-1)!, ...rest])
}

const fromEnvelope = (envelope: Envelope, content: ReadonlyArray<Content>, calls: Calls): Parts => {
  const { protocol, slots } = envelope
  const pieces = splitContent(content, envelope).values()
  const unplaced = new Set(calls)
  const byId = new Map(calls.toReversed().map((call) => [call.id, call]))
  const placed = slots.flatMap((slot): Parts => {
    if (slot.type === "thinking" || slot.type === "redacted") return reasoningIn(slot, protocol)
    if (slot.type === "text")
      return (pieces.next().value ?? []).map((part, at) => (at === 0 ? signed(part, slot, protocol) : part))
    const call = byId.get(slot.id)
    return call !== undefined && unplaced.delete(call) ? [signed(call, slot, protocol)] : []
  })
  return [...placed, ...[...pieces].flat(), ...unplaced]
}

const fromClaudeDetail = ({ type, format, text, signature, data }: JsonObject): Parts => {
  if (format !== CLAUDE_FORMAT) return []
  if (type === "reasoning.encrypted" && textOf(data))
    return [redacted({ anthropic: { type: "redacted_thinking", data } })]
  return textOf(signature)
    ? [{ type: "thinking", text: textOf(text) ?? "", providerData: { anthropic: { signature } } }]
    : []
}

/** Reasoning that came from OpenRouter or a vendor, before the conversation reached this gateway. */
const fromElsewhere = (wire: Wire.Message): Parts => {
  const details = (wire.reasoning_details ?? []).filter((detail) => !holdsEnvelope(detail))
  const text = wire.reasoning_content || wire.reasoning || ""
  if (text === "" && details.length === 0) return []
  const field = wire.reasoning_content ? "reasoning_content" : "reasoning"
  const forChat = { "openai-chat": { field, reasoning_details: details } }
  return [...details.flatMap(fromClaudeDetail), { type: "thinking", text, providerData: forChat }]
}

/** An assistant message with the reasoning that its client sent back. */
export const withReasoning = (
  wire: Wire.Message,
  content: ReadonlyArray<Content>,
  calls: Calls,
  parse: BoundedParse
): Message.Assistant => {
  const envelope = openEnvelope(wire.reasoning_details?.findLast(holdsEnvelope)?.data, parse)
  if (envelope === undefined) return { role: "assistant", parts: [...fromElsewhere(wire), ...content, ...calls] }
  const { provider: providerName, model: modelName } = envelope
  return { role: "assistant", parts: fromEnvelope(envelope, content, calls), providerName, modelName }
}
