import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Cost } from "./Cost.js"
import { Json, JsonObject } from "./internal/json.js"
import { REPLY_PARTS } from "./internal/replyParts.js"
import type * as Message from "./Message.js"
import * as Part from "./Part.js"
import { shifted } from "./request/citations.js"
import * as Usage from "./Usage.js"

/** Something that heddle dropped, repaired or downgraded. It holds no prompt text and no secret. */
export const Diagnostic = Schema.Struct({ kind: Schema.String, message: Schema.String, data: optional(Json) })
export interface Diagnostic extends Schema.Schema.Type<typeof Diagnostic> {}

/**
 * Why the model stopped. `paused`: the provider wants the reply sent back, to go on with it. `malformed`: the provider
 * could not read the model's tool call or structured output. More reasons may be added.
 */
export const FinishReason = Schema.Literal(
  "stop",
  "length",
  "toolCalls",
  "contentFilter",
  "paused",
  "malformed",
  "unknown"
)
export type FinishReason = typeof FinishReason.Type

/** A whole reply. */
export const ModelResponse = Schema.Struct({
  parts: Schema.Array(Schema.Union(...REPLY_PARTS)),
  finishReason: FinishReason,
  /** The provider's own word for why it stopped. */
  rawStopReason: optional(Schema.String),
  /** As the reply names it, which may be more exact than the name asked for. */
  modelName: Schema.String,
  providerName: Schema.String,
  id: optional(Schema.String),
  usage: Usage.Usage,
  /** False when the provider sent no counts: the zeros in `usage` then mean "not known". */
  usageReported: optional(Schema.Boolean),
  /** Whether the provider sent any cache counter. */
  cacheUsageReported: optional(Schema.Boolean),
  /** Absent when the price is not known. */
  cost: optional(Cost),
  diagnostics: Schema.Array(Diagnostic),
  metadata: optional(JsonObject),
  /** Where `request.native` was sent: the provider's own body, or the rest of its stream after the `native` events. */
  native: optional(Schema.Struct({ body: Schema.String }))
})
export interface ModelResponse extends Schema.Schema.Type<typeof ModelResponse> {}

const joined = (response: ModelResponse, type: "text" | "thinking"): string =>
  response.parts.map((part) => (part.type === type ? part.text : "")).join("")

/** The visible text. */
export const text = (response: ModelResponse): string => joined(response, "text")

/** The readable reasoning. */
export const thinking = (response: ModelResponse): string => joined(response, "thinking")

/** The calls that are whole and safe to run. The others are `invalidToolCall` parts. */
export const toolCalls = (response: ModelResponse): ReadonlyArray<Part.ToolCall> =>
  response.parts.filter((part) => part.type === "toolCall")

/** The sources of a reply or a message, with offsets in the whole of its visible text. */
export const citations = ({ parts }: { readonly parts: ReadonlyArray<Part.Part> }): ReadonlyArray<Part.Citation> => {
  let end = 0
  return parts.flatMap((part) => {
    if (part.type !== "text") return []
    const start = end
    end += part.text.length
    return (part.citations ?? []).map((citation) => shifted(citation, start))
  })
}

/** The reply as the next message of the history, with all that its provider needs to see again. */
export const toMessage = ({ parts, providerName, modelName }: ModelResponse): Message.Assistant => ({
  role: "assistant",
  parts,
  providerName,
  modelName
})

/** A reply for tests and adapters of your own. Without `usage` in `fields`, budgets count it as free. */
export const fromParts = (parts: ModelResponse["parts"], fields?: Partial<ModelResponse>): ModelResponse => ({
  parts,
  finishReason: parts.some((part) => part.type === "toolCall") ? "toolCalls" : "stop",
  modelName: "test",
  providerName: "test",
  usage: Usage.zero,
  diagnostics: [],
  ...fields
})

/** A reply that is one text part. */
export const fromText = (text: string, fields?: Partial<ModelResponse>): ModelResponse =>
  fromParts([Part.text(text)], fields)
