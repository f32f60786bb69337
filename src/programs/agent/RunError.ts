import * as Schema from "effect/Schema"
import type { ModelError, SetupError } from "../../schema/ModelError.js"
import { DecimalText } from "../../schema/spend/decimal.js"
import type { AgentCheckpoint } from "./run/checkpoint.js"
import type { PendingCall } from "./run/decisions.js"
import type { Progress } from "./run/state.js"

/** The model gave no valid output, and the retry budget is spent. */
export class OutputRetryLimitExceeded extends Schema.TaggedError<OutputRetryLimitExceeded>()(
  "OutputRetryLimitExceeded",
  {
    retries: Schema.Int,
    /** What was wrong with the last attempt. */
    lastMessage: Schema.String,
    /** The last attempt as the model wrote it. It may echo the prompt, so it is kept out of logs. */
    lastOutput: Schema.Redacted(Schema.String)
  }
) {
  override get message(): string {
    const retries = `${this.retries} ${this.retries === 1 ? "retry" : "retries"}`
    return `The model gave no valid output after ${retries}. Raise outputRetries, or simplify the output. The last error: ${this.lastMessage}`
  }
}

/** A validator or an output function ended the run with `OutputPolicy.fail`. */
export class OutputRejected extends Schema.TaggedError<OutputRejected>()("OutputRejected", {
  message: Schema.String
}) {}

/** The run went past one of its `limits`. */
export class RunLimitExceeded extends Schema.TaggedError<RunLimitExceeded>()("RunLimitExceeded", {
  limit: Schema.Literal("maxSteps", "maxInputTokens", "maxOutputTokens", "maxTotalTokens", "maxCost"),
  allowed: DecimalText,
  /** Absent when `maxCost` cannot be kept, because a request had no known price. */
  used: Schema.optional(DecimalText)
}) {
  override get message(): string {
    const limit = `limits.${this.limit} is ${this.allowed}`
    if (this.used === undefined) {
      return `${limit}, but a request had no known price. Give the model one with Pricing.layer, or limit tokens instead.`
    }
    return this.limit === "maxSteps"
      ? `${limit}, and the model has still not answered. Raise the limit to go on.`
      : `${limit}, and the run has used ${this.used}. Raise the limit to go on.`
  }
}

/** The model, or its provider's filter, refused to answer. The reply is not added to the history. */
export class ModelRefused extends Schema.TaggedError<ModelRefused>()("ModelRefused", {
  /** The provider's own word for it. */
  rawStopReason: Schema.optional(Schema.String),
  /** What the model wrote until it stopped. It may echo the prompt, so it is kept out of logs. */
  text: Schema.Redacted(Schema.String)
}) {
  override get message(): string {
    return "The model refused to answer, or a content filter stopped it. Change the prompt, or use another model."
  }
}

/** A stored session was changed from elsewhere after its history had been read. That change stands. */
export class SessionConflict extends Schema.TaggedError<SessionConflict>()("SessionConflict", {
  id: Schema.String,
  /** `decided`: the checkpoint that was to be resumed has been resumed already. */
  reason: Schema.optional(Schema.Literal("decided"))
}) {
  override get message(): string {
    if (this.reason === "decided") return "The run has had its decisions and gone on, so nothing was run again."
    return "The session was changed from elsewhere in the meantime, and nothing was overwritten. Try again on its new history."
  }
}

/** A call needs approval, or a checkpoint sink paused the run. It goes on when it is resumed with `decisions`. */
export class RunSuspended extends Schema.TaggedError<RunSuspended>()("RunSuspended", { reason: Schema.String }) {
  override get message(): string {
    return `The run was suspended: ${this.reason}`
  }
}

/** What a run adds to its `RunSuspended`. Neither field is enumerable, so logs and JSON leave them out. */
export interface Suspension {
  readonly checkpoint: AgentCheckpoint
  /** The calls that wait for a decision. */
  readonly pending: ReadonlyArray<PendingCall>
}

/** A result holds no structured value, or one that does not fit the type asked for. */
export class StructuredOutputError extends Schema.TaggedError<StructuredOutputError>()("StructuredOutputError", {
  message: Schema.String
}) {}

/** Why a run can fail. More reasons may be added. */
export type Reason =
  | ModelError
  | SetupError
  | OutputRetryLimitExceeded
  | OutputRejected
  | ModelRefused
  | RunLimitExceeded
  | RunSuspended
  | SessionConflict

export type { Progress }

/** The error that ended a run, with its own class and tag, and with the run's progress added. */
export type RunError = (Exclude<Reason, RunSuspended> | (RunSuspended & Suspension)) & Progress
