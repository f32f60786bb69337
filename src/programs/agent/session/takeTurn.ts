import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type AgentCheckpoint, decodeCheckpoint } from "../run/checkpoint.js"
import type { Result } from "../run/events.js"
import { execute } from "../run/loop.js"
import type { AgentConfig } from "../run/plan.js"
import { withProgress } from "../run/result.js"
import type { RunHooks } from "../run/run.js"
import { beforeStart, isCheckpoint, type Options } from "../run/start.js"
import { type Conversation, type Progress, totalsOf } from "../run/state.js"
import { type RunError, SessionConflict } from "../RunError.js"
import type { Input } from "./calls.js"
import { afterResume, afterRun, type Reached, toConversation } from "./conversation.js"
import type { Holder, SaveError } from "./holder.js"
import type { Saved } from "./storage.js"
import { latestOf, type SuspendedRuns, withResumed, withWaiting } from "./suspended.js"
import { lastTurn, untilLastResults } from "./turns.js"

const isDeciding = (input: Input, { decisions }: Options): boolean =>
  isCheckpoint(input) && input.status === "suspended" && decisions !== undefined

/** Of two callers who decide on one checkpoint, only the first goes on, or a call would run twice. */
const claim = (holder: Holder, base: Saved | undefined, given: AgentCheckpoint) =>
  Effect.gen(function* () {
    let latest: AgentCheckpoint | undefined = given
    const runs = (runs: SuspendedRuns) => ((latest = latestOf(runs, given)) ? withResumed(runs, latest) : runs)
    yield* holder.save({ base, extent: "whole", runs })
    return latest ?? (yield* new SessionConflict({ id: holder.id, reason: "decided" }))
  })

/** One of a session's runs, once it has ended. */
interface Ending {
  readonly input: Input
  readonly options: Options
  /** Absent if nothing of the run is to be kept. */
  readonly reached: Reached | undefined
  /** Such a turn is always saved, even if the history has changed meanwhile. */
  readonly hasSideEffects: boolean
  readonly error?: RunError | undefined
}

const runsAfter = (runs: SuspendedRuns, { input, options, error }: Ending, hasGoneOn: boolean): SuspendedRuns => {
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

const saveTurn = (holder: Holder, base: Saved | undefined, ending: Ending): Effect.Effect<boolean, SaveError> => {
  const { input, reached, hasSideEffects } = ending
  const isKept = (isCurrent: boolean): boolean => reached !== undefined && (isCurrent || hasSideEffects)
  const conversation = (latest: Conversation, isCurrent: boolean): Conversation => {
    if (reached === undefined || !isKept(isCurrent)) return latest
    if (!isCheckpoint(input)) return afterRun(latest, reached, isCurrent)
    // An empty session adopts a checkpoint's history, unless that history was its own and has been cleared.
    const hasForgotten = holder.storage.outlivesProcess && input.sessionId === holder.id
    return latest.messages.length === 0 && !hasForgotten ? toConversation(reached) : afterResume(latest, input, reached)
  }
  const extent = isCheckpoint(input) ? "whole" : "recent"
  return Effect.tapError(
    holder.save({ base, extent, conversation, runs: (runs, isCurrent) => runsAfter(runs, ending, isKept(isCurrent)) }),
    () => Effect.sync(() => hasSideEffects && (holder.pendingSave = saveTurn(holder, base, ending)))
  )
}

/** The history that the run was given may hold summaries, so only its own turn is sure to be as it was. */
const ownProgress = ({ runId, messages, transcript, ...totals }: Progress): Progress => ({
  runId,
  messages,
  transcript: lastTurn(transcript),
  ...totalsOf(totals)
})

/** Runs the agent on the latest history, and saves what comes of it, however the run ends. */
export const takeTurn = (
  holder: Holder,
  agent: AgentConfig,
  given: Input,
  options: Options,
  emit?: RunHooks["emit"]
): Effect.Effect<Result<unknown>, RunError, ModelAdapter> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const { base, input } = yield* Effect.gen(function* () {
        yield* restore(holder.pendingSave)
        const base = yield* restore(holder.read("recent"))
        if (!isDeciding(given, options)) return { base, input: given }
        return { base, input: yield* claim(holder, base, yield* decodeCheckpoint(given)) }
      }).pipe(Effect.mapError(beforeStart(options.runId ?? "")))

      let partial: Reached | undefined
      const hooks: RunHooks = {
        emit,
        isSession: true,
        onSpend: (spend) => holder.unsaved.push(spend),
        onSideEffects: (progress) => (partial = progress)
      }
      const save = (reached: Reached | undefined, error?: RunError) =>
        saveTurn(holder, base, { input, options, reached, error, hasSideEffects: partial !== undefined })
      const own = { history: holder.conversationOf(base).messages, sessionId: holder.id }

      return yield* Effect.matchCauseEffect(restore(execute(agent, input, { ...options, ...own }, hooks)), {
        onFailure: (cause) => {
          const error = Option.getOrUndefined(Cause.failureOption(cause))
          const kept = partial && {
            messages: untilLastResults(partial.messages, error),
            transcript: untilLastResults(partial.transcript, undefined)
          }
          return save(kept, error).pipe(
            // The run's own failure matters more.
            Effect.catchAll(() => Effect.logWarning("The session could not be saved after a run that failed.")),
            Effect.zipRight(Effect.failCause(Cause.map(cause, (error) => withProgress(error, ownProgress(error)))))
          )
        },
        onSuccess: (result) =>
          save(result).pipe(
            Effect.flatMap((isCurrent) => holder.failOnConflict(isCurrent)),
            Effect.mapBoth({
              onFailure: (error) => withProgress(error, ownProgress(result)),
              onSuccess: () => ({ ...result, ...ownProgress(result) })
            })
          )
      })
    })
  ).pipe(holder.storage.exclusive)
