import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { SetupError } from "../../schema/ModelError.js"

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

interface Entry {
  readonly started: Started
  readonly cancelled: Deferred.Deferred<void>
  readonly outcome: Fiber.RuntimeFiber<string>
}

/** No run is ever replayed, so steps are not kept. They pass through the stored format all the same. */
const journalOf = (cancelled: Entry["cancelled"]): Journal => ({
  record: (_name, work) => work,
  isCancelled: Deferred.isDone(cancelled),
  awaitCancel: Deferred.await(cancelled)
})

export const makeMemoryStore = (worker: Worker): Effect.Effect<Store, never, Scope.Scope> =>
  Effect.map(Effect.interruptible(FiberSet.makeRuntime()), (fork) => {
    const entries = new Map<string, Entry>()
    const withEntry = <A>(id: string, use: (entry: Entry) => Effect.Effect<A>): Effect.Effect<A, DurableError> =>
      Effect.suspend(() => (entries.has(id) ? use(entries.get(id)!) : durableError("unknownKey")))

    return {
      start: (run) =>
        Effect.flatMap(Deferred.make<void>(), (cancelled) => {
          if (!worker.agents.includes(run.agent)) {
            return new SetupError({ message: `No runner has the agent "${run.agent}". Add it to the layer's agents.` })
          }
          const work = Effect.zipRight(Effect.yieldNow(), worker.work(run, journalOf(cancelled)))
          const entry = entries.get(run.id) ?? { started: run, cancelled, outcome: fork(work) }
          entries.set(run.id, entry)
          return Effect.succeed(entry.started)
        }),
      poll: (id) => withEntry(id, ({ outcome }) => Effect.flatMap(outcome.poll, Effect.transposeOption)),
      await: (id) => withEntry(id, ({ outcome }) => Effect.flatten(outcome.await)),
      cancel: (id) => withEntry(id, ({ cancelled }) => Effect.asVoid(Deferred.succeed(cancelled, undefined))),
      remove: (id) =>
        Effect.suspend(() =>
          entries.get(id)?.outcome.unsafePoll() === null
            ? durableError("stillRunning")
            : Effect.sync(() => void entries.delete(id))
        )
    }
  })
