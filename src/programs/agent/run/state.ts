import * as Schema from "effect/Schema"
import { Cost } from "../../../schema/Cost.js"
import { Json } from "../../../schema/internal/json.js"
import { Message } from "../../../schema/Message.js"
import { Diagnostic, FinishReason } from "../../../schema/ModelResponse.js"
import * as Part from "../../../schema/Part.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { Usage } from "../../../schema/Usage.js"

const { optional, NonNegativeInt } = Schema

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

export const toRunState = (state: State): RunState => ({
  runId: state.runId,
  conversationId: state.conversationId,
  sessionId: state.sessionId,
  step: state.runStep,
  retries: state.outputRetries,
  messages: state.messages,
  ...totalsOf(state)
})
