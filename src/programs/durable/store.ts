import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { SetupError } from "../../schema/ModelError.js"
import type { DurableError } from "./errors.js"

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

/** Each call but `start` and `remove` fails with `unknownKey` if there is no such run. */
export interface Store {
  /** Starts the run unless its id is taken, and gives the one that has the id. */
  readonly start: (run: StoredRun) => Effect.Effect<Started, DurableError | SetupError>
  readonly poll: (id: string) => Effect.Effect<Option.Option<string>, DurableError>
  readonly await: (id: string) => Effect.Effect<string, DurableError>
  readonly cancel: (id: string) => Effect.Effect<void, DurableError>
  readonly remove: (id: string) => Effect.Effect<void, DurableError>
}

/** Where durable runs are kept. One of the layers of `DurableAgent` provides it. */
export class Runs extends Context.Tag("heddle/DurableAgent/Runs")<Runs, Store>() {}

/** What a store does for one run in progress. */
export interface Journal {
  /** Gives what is recorded under `name`, after doing `work` and recording that if nothing is. */
  readonly record: (name: string, work: Effect.Effect<string>) => Effect.Effect<string>
  readonly isCancelled: Effect.Effect<boolean>
  readonly awaitCancel: Effect.Effect<void>
}

/** What a runner does for a store. */
export interface Worker {
  readonly agents: ReadonlyArray<string>
  /** Takes a run from its start, through the steps in the journal, to its outcome. It does not fail. */
  readonly work: (run: StoredRun, journal: Journal) => Effect.Effect<string>
}
