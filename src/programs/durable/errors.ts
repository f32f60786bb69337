import * as Schema from "effect/Schema"

const MESSAGES = {
  unknownKey: "This agent has no run with that key. It was never started, or it has been removed.",
  keyInUse: "This agent already has a run with that key, and another prompt or other options. Use a new key.",
  stillRunning: "The run has not ended, so it cannot be removed. Cancel it and await it first."
}

/** A call on a durable run could not be done. The run itself, if there is one, is not affected. */
export class DurableError extends Schema.TaggedError<DurableError>()("DurableError", {
  /** `unavailable`: the database did not answer, and the same call may succeed later. More reasons may be added. */
  reason: Schema.Literal("unavailable", "unknownKey", "keyInUse", "stillRunning"),
  message: Schema.String
}) {}

export const durableError = (reason: keyof typeof MESSAGES): DurableError =>
  new DurableError({ reason, message: MESSAGES[reason] })

/** `cancel` ended the run. As with any error that ends a run, the run's progress is added to it. */
export class RunCancelled extends Schema.TaggedError<RunCancelled>()("RunCancelled", {}) {
  override get message(): string {
    return "The run was cancelled."
  }
}
