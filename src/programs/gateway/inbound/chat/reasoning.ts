// Chat Completions has no place for the order of a reply's parts, for who made them, or for a signature on a text or a
// call. All that travels in one entry of `reasoning_details`, which clients send back as they got it.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { decodeInput } from "../../../../schema/internal/decodeInput.js"
import { JsonObject } from "../../../../schema/internal/json.js"
import { textOf } from "../../../../schema/internal/wire.js"
import type * as Message from "../../../../schema/Message.js"
import { Protocol } from "../../../../schema/ModelProfile.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import * as Part from "../../../../schema/Part.js"
import { REDACTED_THINKING } from "../../../../schema/request/signals.js"
import type { BoundedParse } from "../boundedJson.js"
import type * as Wire from "./wire.js"

const { optional, String: Text, Struct } = Schema

/** Clients store it with their history, so its form is versioned. */
const PREFIX = "heddle.v1."

const Texts = optional(Schema.Array(Struct({ type: Text, text: Text })))

/** The fields that protocols keep for reasoning, and no others: a caller could forge any block through the rest. */
const Data = Struct({
  signature: optional(Text),
  type: optional(Schema.Literal("redacted_thinking")),
  data: optional(Text),
  reasoningContent: optional(Struct({ redactedContent: Text })),
  thought: optional(Schema.Boolean),
  thoughtSignature: optional(Text),
  id: optional(Text),
  phase: optional(Text),
  summary: Texts,
  content: Texts,
  encrypted_content: optional(Text),
  field: optional(Text),
  gap: optional(Text),
  reasoning_details: optional(Schema.Array(JsonObject)),
  extra_content: optional(Struct({ google: Struct({ thought_signature: Text }) }))
})

const slot = <Type extends string, Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Struct({ type: Schema.Literal(type), data: optional(Data), ...fields })

const Slot = Schema.Union(
  slot("thinking", { text: Text }),
  slot("redacted", {}),
  slot("text", { length: Schema.NonNegativeInt }),
  slot("toolCall", { id: Text })
)
type Slot = typeof Slot.Type

const Envelope = Struct({ provider: Text, model: Text, protocol: Protocol, slots: Schema.Array(Slot) })
type Envelope = typeof Envelope.Type

const decodeData = Schema.decodeUnknownOption(Data)
const decodeEnvelope = decodeInput(Envelope, "ignore")

const slotsOf = (part: ModelResponse["parts"][number], protocol: Protocol): ReadonlyArray<Slot> => {
  const own = part.providerData?.[protocol]
  const data = own && Option.getOrUndefined(decodeData(own))
  switch (part.type) {
    case "thinking":
      return data ? [{ type: "thinking", text: part.text, data }] : []
    case "opaque":
      return data && part.kind === REDACTED_THINKING ? [{ type: "redacted", data }] : []
    case "text":
      return [{ type: "text", length: part.text.length, data }]
    case "file":
      return []
    default:
      return [{ type: "toolCall", id: part.id, data }]
  }
}

/** An item's id alone is of use only after reasoning. */
const matters = ({ type, data }: Slot): boolean =>
  type === "thinking" || type === "redacted" || Object.keys(data ?? {}).some((key) => key !== "id")

/** The entry for a reply, if its provider needs to see any of it again. */
export const sealEnvelope = (response: ModelResponse, model: string, protocol: Protocol): JsonObject | undefined => {
  const slots = response.parts.flatMap((part) => slotsOf(part, protocol))
  if (!slots.some(matters)) return undefined
  const envelope: Envelope = { provider: response.providerName, model, protocol, slots }
  const data = PREFIX + Buffer.from(JSON.stringify(envelope)).toString("base64url")
  return { type: "reasoning.encrypted", data, format: "unknown", index: response.parts.length }
}

/** Of any version, so that a later release's is never sent on to a provider. */
const isEnvelope = ({ data }: JsonObject): boolean => /^heddle\.v\d+\./.test(textOf(data) ?? "")

/** A damaged one counts as absent: the conversation can go on without it. */
const openEnvelope = (details: ReadonlyArray<JsonObject>, parse: BoundedParse): Envelope | undefined => {
  const data = textOf(details.findLast(isEnvelope)?.data)
  if (!data?.startsWith(PREFIX)) return undefined
  const json = Either.getOrUndefined(parse(Buffer.from(data.slice(PREFIX.length), "base64url").toString()))
  return Either.getOrUndefined(decodeEnvelope(json, ""))
}

/** What a message says, apart from its reasoning and its calls. */
export type Content = Part.Text | Part.File | Part.CachePoint

type Parts = Message.Assistant["parts"]
type Calls = ReadonlyArray<Part.ToolCall | Part.InvalidToolCall>

export const CLAUDE_FORMAT = "anthropic-claude-v1"

const redacted = (providerData: Part.Opaque["providerData"]): Part.Opaque => ({
  type: "opaque",
  kind: REDACTED_THINKING,
  providerData
})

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
    const signed = <P extends Part.Part>(part: P): P =>
      slot.data ? { ...part, providerData: { [protocol]: { ...part.providerData?.[protocol], ...slot.data } } } : part
    if (slot.type === "thinking") return [signed({ type: "thinking", text: slot.text })]
    // To Responses, an opaque item with an id would be a reference to a stored one.
    if (slot.type === "redacted") return protocol === "openai-responses" ? [] : [signed(redacted(undefined))]
    if (slot.type === "text") return (pieces.next().value ?? []).map((part, at) => (at === 0 ? signed(part) : part))
    const call = byId.get(slot.id)
    return call !== undefined && unplaced.delete(call) ? [signed(call)] : []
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
  const details = (wire.reasoning_details ?? []).filter((detail) => !isEnvelope(detail))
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
  const envelope = openEnvelope(wire.reasoning_details ?? [], parse)
  if (envelope === undefined) return { role: "assistant", parts: [...fromElsewhere(wire), ...content, ...calls] }
  const { provider: providerName, model: modelName } = envelope
  return { role: "assistant", parts: fromEnvelope(envelope, content, calls), providerName, modelName }
}
