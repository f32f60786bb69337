import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { SetupError } from "../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { isPrompt } from "../compact/steps.js"
import { type AgentCheckpoint, decodeCheckpoint } from "../run/checkpoint.js"
import type { Decisions } from "../run/decisions.js"
import type { Result } from "../run/events.js"
import { execute } from "../run/loop.js"
import type { AgentConfig } from "../run/plan.js"
import { withProgress } from "../run/result.js"
import type { RunHooks } from "../run/run.js"
import { beforeStart, isCheckpoint, type Options } from "../run/start.js"
import { type Conversation, type Progress, totalsOf } from "../run/state.js"
import { type RunError, SessionConflict } from "../RunError.js"
import type { Input } from "./calls.js"
import { afterEdit, afterResume, afterRun, type Reached, toConversation } from "./conversation.js"
import type { Change, Holder, SaveError } from "./holder.js"
import { asDecided, asWaiting } from "./standIns.js"
import type { Saved } from "./storage.js"
import { latestOf, type SuspendedRuns, withResumed, withWaiting } from "./suspended.js"
import { isSameHistory, lastTurn, untilLastResults } from "./turns.js"

export interface TurnOptions extends Options {
  readonly rewindTo?: number | undefined
}

const isDeciding = (input: Input, { decisions }: Options): boolean =>
  isCheckpoint(input) && input.status === "suspended" && decisions !== undefined

/** Of two callers who decide on one checkpoint, only the first goes on, or a call would run twice. */
const claim = (holder: Holder, base: Saved | undefined, given: AgentCheckpoint, decisions: Decisions) =>
  Effect.gen(function* () {
    let input: AgentCheckpoint | undefined = given
    const { saved } = yield* holder.save({
      base,
      extent: "whole",
      runs: (runs) => ((input = latestOf(runs, given)) ? withResumed(runs, input) : runs),
      conversation: (latest) => (input ? asDecided(latest, input, decisions) : latest)
    })
    return input ? { base: saved ?? base, input } : yield* new SessionConflict({ id: holder.id, reason: "decided" })
  })

/** The index is of the history that this holder has read, so no turn is dropped unseen. */
const checkRewind = (holder: Holder, base: Saved | undefined, input: Input, at: number) =>
  Effect.gen(function* () {
    if (isCheckpoint(input))
      return yield* new SetupError({ message: "options.rewindTo needs a prompt, not a checkpoint." })
    const { messages } = holder.conversationOf(base)
    yield* holder.failOnConflict(isSameHistory(messages, holder.conversationOf(holder.seen).messages))
    if (at !== messages.length && !(messages[at] && isPrompt(messages[at])))
      return yield* new SetupError({ message: "options.rewindTo must be the index of a prompt in the history." })
  })

/** One of a session's runs, once it has ended. */
interface Ending {
  readonly input: Input
  readonly options: TurnOptions
  /** Absent if nothing of the run is to be kept. */
  readonly reached: Reached | undefined
  /** Such a turn is always saved, even if the history has changed meanwhile. */
  readonly hasSideEffects: boolean
  /** Where calls of the run still wait for a decision. */
  readonly waiting: AgentCheckpoint | undefined
}

const runsAfter = (runs: SuspendedRuns, { input, options, waiting }: Ending, hasGoneOn: boolean): SuspendedRuns => {
  if (waiting) {
    // Resuming without decisions fails with the checkpoint that it was given, which may be an old one.
    const latest = isCheckpoint(input) ? latestOf(runs, waiting) : waiting
    return latest ? withWaiting(runs, latest) : runs
  }
  if (!isCheckpoint(input)) return runs
  if (hasGoneOn) return runs.some(({ runId }) => runId === input.runId) ? withResumed(runs, input) : runs
  // Nothing came of the decisions, so they can be given again.
  return isDeciding(input, options) ? withWaiting(runs, input) : runs
}

const saveTurn = (holder: Holder, base: Saved | undefined, ending: Ending): Effect.Effect<boolean, SaveError> => {
  const { input, options, reached, hasSideEffects } = ending
  const { rewindTo } = options
  const isKept = (isCurrent: boolean): boolean => reached !== undefined && (isCurrent || hasSideEffects)
  const conversation = (latest: Conversation, isCurrent: boolean): Conversation => {
    if (reached === undefined || !isKept(isCurrent))
      return isCheckpoint(input) && isDeciding(input, options) ? asWaiting(latest, input) : latest
    if (!isCheckpoint(input)) {
      const rewinds = isCurrent && rewindTo !== undefined
      return afterRun(rewinds ? afterEdit(latest, latest.messages.slice(0, rewindTo)) : latest, reached, isCurrent)
    }
    // An empty session adopts a checkpoint's history, unless that history was its own and has been cleared.
    const hasForgotten = holder.storage.outlivesProcess && input.sessionId === holder.id
    return latest.messages.length === 0 && !hasForgotten ? toConversation(reached) : afterResume(latest, input, reached)
  }
  const extent = isCheckpoint(input) || rewindTo !== undefined ? "whole" : "recent"
  const runs: Change["runs"] = (runs, isCurrent) => runsAfter(runs, ending, isKept(isCurrent))
  return holder.save({ base, extent, conversation, runs }).pipe(
    Effect.map(({ isCurrent }) => isCurrent),
    Effect.tapError(() => Effect.sync(() => hasSideEffects && (holder.pendingSave = saveTurn(holder, base, ending))))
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
  options: TurnOptions,
  emit?: RunHooks["emit"]
): Effect.Effect<Result<unknown>, RunError, ModelAdapter> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const { rewindTo, ...runOptions } = options
      const { base, input } = yield* Effect.gen(function* () {
        yield* restore(holder.pendingSave)
        const base = yield* restore(holder.read("recent"))
        if (rewindTo !== undefined) yield* checkRewind(holder, base, given, rewindTo)
        if (!isDeciding(given, options)) return { base, input: given }
        return yield* claim(holder, base, yield* decodeCheckpoint(given), options.decisions!)
      }).pipe(Effect.mapError(beforeStart(options.runId ?? "")))

      let partial: Reached | undefined
      let leftWaiting: AgentCheckpoint | undefined
      const hooks: RunHooks = {
        emit,
        isSession: true,
        onSpend: (spend) => holder.unsaved.push(spend),
        onSideEffects: (...ending) => ([partial, leftWaiting] = ending)
      }
      const save = (reached: Reached | undefined, error?: RunError) => {
        const waiting = error?._tag === "RunSuspended" ? error.checkpoint : leftWaiting
        return saveTurn(holder, base, { input, options, reached, waiting, hasSideEffects: partial !== undefined })
      }
      const own = { history: holder.conversationOf(base).messages.slice(0, rewindTo), sessionId: holder.id }

      return yield* Effect.matchCauseEffect(restore(execute(agent, input, { ...runOptions, ...own }, hooks)), {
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
  ).pipe(
    holder.storage.exclusive,
    Effect.mapError((error) => ("runId" in error ? error : beforeStart(options.runId ?? "")(error)))
  )
