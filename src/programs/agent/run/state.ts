import * as Schema from "effect/Schema"
import { optional, NonNegativeInt } from "effect/Schema"
import { isDeepStrictEqual } from "node:util"
import { Cost } from "../../../schema/Cost.js"
import { isObject, Json, type JsonObject } from "../../../schema/internal/json.js"
import { type Assistant, Message, type Tool } from "../../../schema/Message.js"
import { Diagnostic, FinishReason } from "../../../schema/ModelResponse.js"
import * as Part from "../../../schema/Part.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { Usage } from "../../../schema/Usage.js"

/** What tools, validators and output functions are told about their run. */
export interface RunState extends Totals {
  readonly runId: string
  readonly conversationId: string
  readonly sessionId: string | undefined
  /** How many model requests the run has made. */
  readonly step: number
  /** How many output retries it has used. */
  readonly retries: number
  /** The history, up to and including the reply that is being handled. */
  readonly messages: ReadonlyArray<Message>
  /** The run's `metadata` option. A child agent has its parent's. */
  readonly metadata: JsonObject
}

/** How far a run got. */
export interface Progress extends Totals {
  readonly runId: string
  /** The history so far, with every tool call answered. It is not enumerable, so logs and JSON leave it out. */
  readonly messages: ReadonlyArray<Message>
  /** `messages` as they would be without compaction. It is not enumerable either. */
  readonly transcript: ReadonlyArray<Message>
}

/** The points from which a run can resume. */
export const Node = Schema.Literal(
  "runStart",
  "prepareModelRequest",
  "beforeModelRequest",
  "modelResponse",
  "validateOutput",
  "toolCall",
  "toolReturn",
  "runComplete"
)
export type Node = typeof Node.Type

export const totalsFields = { usage: Usage, cost: optional(Cost), unpricedRequests: NonNegativeInt }

/** A run's whole state, as plain JSON. Together with a node it is enough to resume. */
export const State = Schema.Struct({
  runId: Schema.NonEmptyString,
  conversationId: Schema.String,
  sessionId: optional(Schema.String),
  runStep: NonNegativeInt,
  messages: Schema.Array(Message),
  /** The transcript up to the latest compaction. It only grows. */
  archive: optional(Schema.Array(Message)),
  /** How many of `messages`, from the first, stand for `archive`. */
  compacted: optional(NonNegativeInt),
  ...totalsFields,
  outputRetries: NonNegativeInt,
  diagnostics: Schema.Array(Diagnostic),
  /** What the history does not say about the latest reply. */
  reply: optional(
    Schema.Struct({
      finishReason: FinishReason,
      outputMode: optional(Schema.String),
      /** How many replies in a row, up to this one, were malformed. */
      malformed: optional(NonNegativeInt)
    })
  ),
  /** One slot for each call of the latest reply, until all are answered and join the history. */
  returns: Schema.Array(Schema.NullOr(Schema.Union(Part.ToolResult, Part.RetryPrompt))),
  /**
   * Set once an output is accepted: the index of its call, if any, and what an output function returned, as JSON or
   * `nothing`.
   */
  accepted: optional(
    Schema.Struct({ call: optional(NonNegativeInt), value: optional(Json), nothing: optional(Schema.Boolean) })
  )
})
export interface State extends Schema.Schema.Type<typeof State> {}

export const totalsOf = ({ usage, cost, unpricedRequests }: Totals): Totals => ({
  usage,
  ...(cost && { cost }),
  unpricedRequests
})

export const toRunState = (state: State, metadata: JsonObject = {}): RunState => ({
  runId: state.runId,
  conversationId: state.conversationId,
  sessionId: state.sessionId,
  step: state.runStep,
  retries: state.outputRetries,
  messages: state.messages,
  metadata,
  ...totalsOf(state)
})

export type History = ReadonlyArray<Message>

/** A history, and what compaction has taken out of it. */
export type Conversation = Pick<State, "messages" | "archive" | "compacted">

export const transcriptOf = ({ messages, archive = [], compacted = 0 }: Conversation): History =>
  archive.length + compacted === 0 ? messages : [...archive, ...messages.slice(compacted)]

export type AnyToolCall = Part.ToolCall | Part.InvalidToolCall

export const latestReply = ({ messages }: Pick<State, "messages">): Assistant["parts"] =>
  messages.findLast((message) => message.role === "assistant")?.parts ?? []

/** The latest reply, with the paused ones which it continues. */
export const continuedReply = ({ messages }: Pick<State, "messages">): ReadonlyArray<Part.Part> => {
  const end = messages.findLastIndex(({ role }) => role === "assistant") + 1
  const start = messages.findLastIndex(({ role }, at) => at < end && role !== "assistant") + 1
  return messages.slice(start, end).flatMap(({ parts }): ReadonlyArray<Part.Part> => parts)
}

export const continuedText = (state: Pick<State, "messages">): string => visibleText(continuedReply(state))

export const visibleText = (parts: ReadonlyArray<Part.Part>): string =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("")

export const callsOf = (parts: ReadonlyArray<Part.Part>): ReadonlyArray<AnyToolCall> =>
  parts.filter((part) => part.type === "toolCall" || part.type === "invalidToolCall")

/** Calls are identified by index, since some servers give several the same id. */
export const pendingCalls = (state: State): ReadonlyArray<{ readonly call: AnyToolCall; readonly at: number }> =>
  callsOf(latestReply(state)).flatMap((call, at) => (state.returns[at] === null ? { call, at } : []))

export const skipped = (call: AnyToolCall, reason: string): Part.ToolResult =>
  Part.toolResult(call, { status: "skipped", reason })

export const isSkipped = ({ content }: Part.ToolResult): boolean => isObject(content) && content.status === "skipped"

export const interrupted = (call: AnyToolCall): Part.ToolResult =>
  Part.toolResult(call, {
    status: "interrupted",
    reason: "The run ended while this call was under way. It may have had its effect."
  })

/** Providers refuse a history with a call that has no result, so one that has none is marked as skipped. */
export const withReturns = (state: State, whySkipped: string): State["messages"] => {
  if (state.returns.length === 0) return state.messages
  const returns = callsOf(latestReply(state)).map((call, at) => state.returns[at] ?? skipped(call, whySkipped))
  return [...state.messages, { role: "tool", parts: returns } satisfies Tool]
}

export const isThinking = (part: Part.Part): boolean =>
  part.type === "thinking" || (part.type === "opaque" && part.kind === REDACTED_THINKING)

/** The index of the first message that differs, or -1. */
export const firstChange = (before: History, after: History): number =>
  after.findIndex(({ role, parts }, at) => role !== before[at]?.role || !isDeepStrictEqual(parts, before[at].parts))

export const withoutThinking = (messages: History): History =>
  messages.flatMap((message) => {
    if (message.role !== "assistant" || !message.parts.some(isThinking)) return message
    const parts = message.parts.filter((part) => !isThinking(part))
    return parts.length === 0 ? [] : { ...message, parts }
  })

/** Signed reasoning depends on everything before it, so providers reject any that follows an edit. */
export const withoutStaleThinking = (before: History, after: History): History => {
  const changed = firstChange(before, after)
  if (changed < 0 || changed >= before.length) return after
  return [...after.slice(0, changed), ...withoutThinking(after.slice(changed))]
}
