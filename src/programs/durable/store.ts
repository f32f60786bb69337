import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { SetupError } from "../../schema/ModelError.js"

const MESSAGES = {
  unknownKey: "This agent has no run with that key. It was never started, or it has been removed.",
  keyInUse: "This agent already has a run with that key, and another prompt or other options. Use a new key.",
  stillRunning: "The run has not ended, so it cannot be removed. Cancel it and await it first."
}

/** A call on a durable run could not be done. The run itself, if there is one, is not affected. */
export class DurableError extends Schema.TaggedError<DurableError>()("DurableError", {
  /** `unavailable`: the database did not answer, and the same call may succeed later. More reasons may be added. */
  reason: Schema.Literal("unavailable", "unknownKey", "keyInUse", "stillRunning", "notPending", "alreadyDecided"),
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

/** A run as it is stored. Stores see text only, and `records.ts` says what is in it. */
export interface StoredRun {
  /** Equal for one agent and key. */
  readonly id: string
  /** New for each start, so that a key that is used again after `remove` repeats no tool's idempotency key. */
  readonly runId: string
  readonly agent: string
  readonly request: string
  /** Equal for equal requests. */
  readonly digest: string
}

export type Started = Pick<StoredRun, "runId" | "digest">

/** What is stored of a run's latest suspension. `approvals.ts` says what is in it. */
export interface Pause {
  readonly approvals: string
  readonly checkpoint: string
}

export interface Standing {
  /** `null` if the run has never been suspended. */
  readonly approvals: string | null
  readonly cancelled: boolean
  readonly ended: boolean
}

/** Each call but `start` and `remove` fails with `unknownKey` if there is no such run. */
export interface Store {
  /** Starts the run unless its id is taken, and gives the one that has the id. */
  readonly start: (run: StoredRun) => Effect.Effect<Started, DurableError | SetupError>
  readonly poll: (id: string) => Effect.Effect<Option.Option<string>, DurableError>
  readonly await: (id: string) => Effect.Effect<string, DurableError>
  readonly standing: (id: string) => Effect.Effect<Standing, DurableError>
  /** Waits until the run has ended, or its approvals are other than `seen`. */
  readonly awaitChange: (id: string, seen: Standing["approvals"]) => Effect.Effect<Standing, DurableError>
  /** Replaces the approvals and wakes the run, both or neither. It gives `false` if they are no longer `before`. */
  readonly decide: (id: string, before: string, after: string) => Effect.Effect<boolean, DurableError>
  readonly cancel: (id: string) => Effect.Effect<void, DurableError>
  readonly remove: (id: string) => Effect.Effect<void, DurableError>
}

/** Where durable runs are kept. One of the layers of `DurableAgent` provides it. */
export class Runs extends Context.Tag("heddle/DurableAgent/Runs")<Runs, Store>() {}

/** What a store does for one run in progress. */
export interface Journal {
  /** Whether a runner has worked on the run before, so that steps may be recorded. */
  readonly isReplay: boolean
  /** Gives what is recorded under `name`, after doing `work` and recording that if nothing is. */
  readonly record: (name: string, work: Effect.Effect<string>) => Effect.Effect<string>
  readonly isCancelled: Effect.Effect<boolean>
  readonly awaitCancel: Effect.Effect<void>
  readonly pause: Effect.Effect<Pause | undefined>
  /** Gives `false`, and stores nothing, if the stored approvals are no longer `before`. */
  readonly setPause: (before: string | undefined, after: Pause) => Effect.Effect<boolean>
}

/** What a runner does for a store. */
export interface Worker {
  readonly agents: ReadonlyArray<string>
  /**
   * Takes a run from its start or its latest suspension, through the steps in the journal, to its outcome. With `None`
   * the run waits for approval, and the store calls again after a decision or a cancellation.
   */
  readonly work: (run: StoredRun, journal: Journal) => Effect.Effect<Option.Option<string>>
}
