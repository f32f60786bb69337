import type { PlatformError } from "@effect/platform/Error"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { checker } from "../../schema/internal/decodeInput.js"
import { Message } from "../../schema/Message.js"
import { ExtensionError, type SetupError } from "../../schema/ModelError.js"
import { addSpend, noSpend, type Spend, type Totals } from "../../schema/spend/spend.js"
import type * as Agent from "./Agent.js"
import type { Compact } from "./compact/compact.js"
import { type AgentCheckpoint, decodeCheckpoint } from "./run/checkpoint.js"
import { eventsOf, execute } from "./run/loop.js"
import { withProgress } from "./run/result.js"
import type { RunHooks } from "./run/run.js"
import { beforeStart, isCheckpoint, type Options as AnyOptions } from "./run/start.js"
import { type History, totalsOf, withoutStaleThinking } from "./run/state.js"
import { type RunError, SessionConflict } from "./RunError.js"
import type { Input, RunOptions, SessionRun, SessionStream } from "./session/calls.js"
import { inMemory, inStore, removeFromStore, type Saved, type Storage, type StorageError } from "./session/storage.js"
import {
  checkpointsOf,
  latestOf,
  type SuspendedRuns,
  withoutCheckpoints,
  withResumed,
  withWaiting
} from "./session/suspended.js"
import { afterResume, appendTurn, isSameHistory, untilLastResults } from "./session/turns.js"
import { checkedKey } from "./store/record.js"

export type { Compact, RunOptions }

/** A conversation with one agent. Its runs take turns. One that fails is kept only if it has run a tool. */
export interface Session<out A = string, out R = never, I = unknown> {
  readonly id: string
  /** `Agent.run` on the history so far. Given a checkpoint it resumes that run, whose turn then ends the history. */
  readonly run: SessionRun<A, R>
  /** `run` as events. */
  readonly stream: SessionStream<A, R, I>
  readonly history: Effect.Effect<History>
  /** The checkpoints of its runs that wait for decisions, oldest first. */
  readonly suspended: Effect.Effect<ReadonlyArray<AgentCheckpoint>>
  /**
   * Replaces the history between runs, unless another holder of the session has changed it since this one read it.
   * Reasoning that follows the first changed message is dropped. An empty history also forgets the suspended runs.
   */
  readonly setHistory: (history: History) => Effect.Effect<void, SetupError | ExtensionError | SessionConflict>
  /** The bill of all its runs, failed and interrupted ones included. */
  readonly totals: Effect.Effect<Totals>
}

/** How a session starts. */
export interface Options<R = never> {
  /** Random by default. */
  readonly id?: string | undefined
  readonly history?: History | undefined
  /** Called when the next request is near the model's limit. Without it, one that does not fit fails. */
  readonly compact?: Compact<R> | undefined
}

const checkHistory = checker(Schema.Array(Message), "ignore")

type Restore = <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

const isDeciding = (input: Input, { decisions }: AnyOptions): boolean =>
  isCheckpoint(input) && input.status === "suspended" && decisions !== undefined

const asFailureOf =
  (source: string) =>
  (cause: StorageError): SetupError | ExtensionError =>
    cause._tag === "SetupError" ? cause : new ExtensionError({ source, cause })

/**
 * One holder's view of a session. Others may hold the same session, so each change starts from what is stored. `seen`
 * is what this holder last read or wrote, and so what its next change is based on.
 */
const open = <A, R, I>(
  agent: Agent.Agent<unknown, unknown>,
  { id = randomUUID(), history: initial = [], compact }: Options<unknown>,
  storage: Storage,
  seen?: Saved
): Session<A, R, I> => {
  /** Spend that is not in the storage yet. */
  const unsaved: Array<Spend> = []
  /** A failed save of a turn that ran a tool. It is retried before the next run. */
  let pendingSave: Effect.Effect<unknown, SetupError | ExtensionError> = Effect.void
  /** A read in the middle of a save would count the unsaved spend twice. */
  const exclusive = Effect.unsafeMakeSemaphore(1).withPermits(1)

  const historyOf = (saved: Saved | undefined): History => saved?.messages ?? initial
  const billOf = (saved: Saved | undefined): Totals => unsaved.reduce(addSpend, totalsOf(saved ?? noSpend))

  /** The getters cannot fail, so while the storage does they give what was seen last. */
  const readLatest = Effect.catchAll(storage.read, () =>
    Effect.as(Effect.logWarning("The session could not be read again."), seen)
  )

  /** Saves the bill, and the history that `change` makes of the latest one. Gives whether that was still `base`. */
  const save = (
    base: Saved | undefined,
    change: (latest: History, isCurrent: boolean) => History,
    changeRuns: (runs: SuspendedRuns, isCurrent: boolean) => SuspendedRuns
  ) =>
    Effect.gen(function* () {
      let isCurrent = false
      let next: Saved | undefined
      let counted = 0
      yield* storage.update((latest) => {
        isCurrent = false
        counted = unsaved.length
        // A session that was removed stays removed.
        if (latest === undefined && base !== undefined) return undefined
        isCurrent = isSameHistory(historyOf(latest), historyOf(base))
        const suspended = changeRuns(latest?.suspended ?? [], isCurrent)
        return (next = { messages: change(historyOf(latest), isCurrent), suspended, ...billOf(latest) })
      })
      unsaved.splice(0, counted)
      pendingSave = Effect.void
      if (isCurrent) seen = next
      return isCurrent
    }).pipe(Effect.mapError(asFailureOf("Saving the session")), exclusive, Effect.uninterruptible)

  const failOnConflict = (isCurrent: boolean): Effect.Effect<void, SessionConflict> =>
    isCurrent ? Effect.void : new SessionConflict({ id })

  /** Of two callers who decide on one checkpoint, only the first goes on, or a call would run twice. */
  const claim = (base: Saved | undefined, given: AgentCheckpoint) =>
    Effect.gen(function* () {
      let latest: AgentCheckpoint | undefined = given
      yield* save(base, identity, (runs) => ((latest = latestOf(runs, given)) ? withResumed(runs, latest) : runs))
      return latest ?? (yield* new SessionConflict({ id, reason: "decided" }))
    })

  const takeTurn = (
    base: Saved | undefined,
    input: Input,
    options: AnyOptions,
    emit: RunHooks["emit"],
    restore: Restore
  ) => {
    let partialHistory: History | undefined
    const runsAfter = (runs: SuspendedRuns, hasGoneOn: boolean, error?: RunError): SuspendedRuns => {
      if (error?._tag === "RunSuspended") {
        // Resuming without decisions fails with the checkpoint that it was given, which may be an old one.
        const latest = isCheckpoint(input) ? latestOf(runs, error.checkpoint) : error.checkpoint
        return latest ? withWaiting(runs, latest) : runs
      }
      if (!isCheckpoint(input)) return runs
      if (hasGoneOn) return runs.some(({ runId }) => runId === input.runId) ? withResumed(runs, input) : runs
      // Nothing came of the decisions, so they can be given again.
      return isDeciding(input, options) ? withWaiting(runs, input) : runs
    }
    /** A turn that ran a tool is always saved, even if the history has changed meanwhile. */
    const saveTurn = (
      messages: History | undefined,
      error?: RunError
    ): Effect.Effect<boolean, SetupError | ExtensionError> =>
      save(
        base,
        (latest, isCurrent) => {
          if (messages === undefined || !(isCurrent || partialHistory)) return latest
          if (!isCheckpoint(input)) return isCurrent ? [...messages] : appendTurn(latest, messages)
          // An empty session adopts a checkpoint's history, unless that history was its own and has been cleared.
          const hasForgotten = storage.outlivesProcess && input.sessionId === id
          return latest.length === 0 && !hasForgotten ? [...messages] : afterResume(latest, input.messages, messages)
        },
        (runs, isCurrent) => runsAfter(runs, messages !== undefined && (isCurrent || !!partialHistory), error)
      ).pipe(Effect.tapError(() => Effect.sync(() => partialHistory && (pendingSave = saveTurn(messages, error)))))
    const hooks: RunHooks = {
      emit,
      isSession: true,
      onSpend: (spend) => unsaved.push(spend),
      onSideEffects: (messages) => (partialHistory = messages)
    }
    const own = { compact: options.compact ?? compact, history: historyOf(base), sessionId: id }
    return Effect.matchCauseEffect(restore(execute(agent, input, { ...options, ...own }, hooks)), {
      onFailure: (cause) => {
        const error = Option.getOrUndefined(Cause.failureOption(cause))
        return saveTurn(partialHistory && untilLastResults(partialHistory, error), error).pipe(
          // The run's own failure matters more.
          Effect.catchAll(() => Effect.logWarning("The session could not be saved after a run that failed.")),
          Effect.zipRight(Effect.failCause(cause))
        )
      },
      onSuccess: (result) =>
        saveTurn(result.messages).pipe(
          Effect.flatMap(failOnConflict),
          Effect.mapError((error) =>
            withProgress(error, { runId: result.runId, messages: result.messages, ...totalsOf(result) })
          ),
          Effect.as(result)
        )
    })
  }

  const run = (input: Input, options: AnyOptions = {}, emit?: RunHooks["emit"]) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        yield* restore(pendingSave)
        const base = yield* restore(Effect.mapError(storage.read, asFailureOf("Reading the session")))
        return { base, start: isDeciding(input, options) ? yield* claim(base, yield* decodeCheckpoint(input)) : input }
      }).pipe(
        Effect.mapError(beforeStart(options.runId ?? "")),
        Effect.flatMap(({ base, start }) => takeTurn(base, start, options, emit, restore))
      )
    ).pipe(storage.exclusive)

  return {
    id,
    run: (input: Input, options?: AnyOptions) => run(input, options),
    stream: (input: Input, options?: AnyOptions) => eventsOf((emit) => run(input, options, emit)),
    history: exclusive(Effect.map(readLatest, (saved) => historyOf((seen = saved)))),
    suspended: exclusive(Effect.map(readLatest, (saved) => checkpointsOf(saved?.suspended ?? []))),
    setHistory: (next) =>
      checkHistory(next, "history").pipe(
        Effect.flatMap(() =>
          save(
            seen,
            (latest, isCurrent) => (isCurrent ? [...withoutStaleThinking(latest, next)] : latest),
            (runs, isCurrent) => (isCurrent && next.length === 0 ? withoutCheckpoints(runs) : runs)
          )
        ),
        Effect.flatMap(failOnConflict),
        storage.exclusive
      ),
    totals: exclusive(Effect.map(readLatest, billOf))
  } as Session<A, R, I>
}

/** A session that is kept in memory. */
export const make = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  options: Options<CompactR> = {}
): Effect.Effect<Session<A, R | CompactR, I>> => Effect.sync(() => open(agent, options, inMemory()))

/**
 * The session of this id in the store, or else a new one. Each run starts from the stored history and saves it again,
 * so an id may be opened any number of times at once.
 */
export const stored = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  id: string,
  options: Omit<Options<CompactR>, "id"> = {}
): Effect.Effect<Session<A, R | CompactR, I>, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const storage = yield* Effect.flatMap(checkedKey("session", id), inStore)
    return open(agent, { ...options, id }, storage, yield* storage.read)
  })

/** Deletes a stored session, after any run on it that is under way in this process. */
export const remove = (id: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("session", id), removeFromStore)
