// What a provider needs to see again of its reply, as one opaque text that clients of any protocol send back.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { optional, String as Text, Struct } from "effect/Schema"
import { decodeInput } from "../../../schema/internal/decodeInput.js"
import { type Json, JsonObject } from "../../../schema/internal/json.js"
import { Protocol } from "../../../schema/ModelProfile.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { BoundedParse } from "./boundedJson.js"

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
export type Slot = typeof Slot.Type

const Envelope = Struct({ provider: Text, model: Text, protocol: Protocol, slots: Schema.Array(Slot) })
export type Envelope = typeof Envelope.Type

const decodeData = Schema.decodeUnknownOption(Data)
const decodeEnvelope = decodeInput(Envelope, "ignore")

export const slotsOf = (part: ModelResponse["parts"][number], protocol: Protocol): ReadonlyArray<Slot> => {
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
    case "providerToolCall":
    case "providerToolResult":
      return []
    default:
      return [{ type: "toolCall", id: part.id, data }]
  }
}

/** An item's id alone is of use only after reasoning. */
export const matters = ({ type, data }: Slot): boolean =>
  type === "thinking" || type === "redacted" || Object.keys(data ?? {}).some((key) => key !== "id")

export const seal = (envelope: Envelope): string => PREFIX + Buffer.from(JSON.stringify(envelope)).toString("base64url")

/** Of any version, so that a later release's is never sent on to a provider. */
export const isEnvelope = (data: Json | undefined): boolean => typeof data === "string" && /^heddle\.v\d+\./.test(data)

/** A damaged one counts as absent: the conversation can go on without it. */
export const openEnvelope = (data: Json | undefined, parse: BoundedParse): Envelope | undefined => {
  if (typeof data !== "string" || !data.startsWith(PREFIX)) return undefined
  const json = Either.getOrUndefined(parse(Buffer.from(data.slice(PREFIX.length), "base64url").toString()))
  return Either.getOrUndefined(decodeEnvelope(json, ""))
}

export const redacted = (providerData: Part.Opaque["providerData"]): Part.Opaque => ({
  type: "opaque",
  kind: REDACTED_THINKING,
  providerData
})

export const signed = <P extends Part.Part>(part: P, { data }: Slot, protocol: Protocol): P =>
  data ? { ...part, providerData: { [protocol]: { ...part.providerData?.[protocol], ...data } } } : part

export const reasoningIn = (slot: Slot, protocol: Protocol): ReadonlyArray<Part.Thinking | Part.Opaque> => {
  if (slot.type === "thinking") return [signed({ type: "thinking", text: slot.text }, slot, protocol)]
  // To Responses, an opaque item with an id would be a reference to a stored one.
  return slot.type === "redacted" && protocol !== "openai-responses"
    ? [signed(redacted(undefined), slot, protocol)]
    : []
}
