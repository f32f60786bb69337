// Chat Completions has no place for the order of a reply's parts, for who made them, or for a signature on a text or a
// call. All that travels in one entry of `reasoning_details`, which clients send back as they got it.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { decodeInput } from "../../../schema/internal/decodeInput.js"
import { JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import { Protocol } from "../../../schema/ModelProfile.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { BoundedParse } from "./boundedJson.js"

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
export type Slot = typeof Slot.Type

const Envelope = Struct({ provider: Text, model: Text, protocol: Protocol, slots: Schema.Array(Slot) })
export type Envelope = typeof Envelope.Type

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
export const isEnvelope = ({ data }: JsonObject): boolean => /^heddle\.v\d+\./.test(textOf(data) ?? "")

/** A damaged one counts as absent: the conversation can go on without it. */
export const openEnvelope = (details: ReadonlyArray<JsonObject>, parse: BoundedParse): Envelope | undefined => {
  const data = textOf(details.findLast(isEnvelope)?.data)
  if (!data?.startsWith(PREFIX)) return undefined
  const json = Either.getOrUndefined(parse(Buffer.from(data.slice(PREFIX.length), "base64url").toString()))
  return Either.getOrUndefined(decodeEnvelope(json, ""))
}
