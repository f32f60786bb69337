import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { Message } from "../../../schema/Message.js"
import { ExtensionError, type SetupError } from "../../../schema/ModelError.js"
import { addSpend, noSpend, type Spend, type Totals } from "../../../schema/spend/spend.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { AgentCheckpoint } from "../run/checkpoint.js"
import type { Result } from "../run/events.js"
import { type History, withoutStaleThinking } from "../run/history.js"
import { execute } from "../run/loop.js"
import type { AgentConfig } from "../run/plan.js"
import { withProgress } from "../run/result.js"
import type { Compact, RunHooks } from "../run/run.js"
import { beforeStart, isCheckpoint, type Options, type Prompt } from "../run/start.js"
import { totalsOf } from "../run/state.js"
import { type RunError, SessionConflict } from "../RunError.js"
import type { Saved, Storage, StorageError } from "./storage.js"
import { afterResume, appendTurn, isSameHistory, untilLastResults } from "./turns.js"

const checkHistory = checker(Schema.Array(Message), "ignore")

const asFailureOf =
  (source: string) =>
  (cause: StorageError): SetupError | ExtensionError =>
    cause._tag === "SetupError" ? cause : new ExtensionError({ source, cause })

/** One holder's view of a session. Others may hold the same session, so each change starts from what is stored. */
export class Conversation {
  /** What this holder last read or wrote, and so what its next change is based on. */
  #seen: Saved | undefined
  /** Spend that is not in the storage yet. */
  readonly #unsaved: Array<Spend> = []
  /** A failed save of a turn that ran a tool. It is retried before the next run. */
  #pendingSave: Effect.Effect<unknown, SetupError | ExtensionError> = Effect.void
  /** A read in the middle of a save would count the unsaved spend twice. */
  readonly #exclusive = Effect.unsafeMakeSemaphore(1).withPermits(1)

  constructor(
    private readonly agent: AgentConfig,
    private readonly id: string,
    private readonly storage: Storage,
    private readonly options: { readonly history: History; readonly compact: Compact<unknown> | undefined },
    seen?: Saved
  ) {
    this.#seen = seen
  }

  #historyOf(saved: Saved | undefined): History {
    return saved?.messages ?? this.options.history
  }

  #totalsOf(saved: Saved | undefined): Totals {
    return this.#unsaved.reduce(addSpend, totalsOf(saved ?? noSpend))
  }

  /** The getters cannot fail, so while the storage does they give what was seen last. */
  #latest<A>(view: (saved: Saved | undefined) => A): Effect.Effect<A> {
    return this.storage.read.pipe(
      Effect.catchAll(() => Effect.as(Effect.logWarning("The session could not be read again."), this.#seen)),
      Effect.map(view),
      this.#exclusive
    )
  }

  /** Saves the bill, and the history that `change` makes of the latest one. Gives whether that was still `base`. */
  #save(
    base: Saved | undefined,
    change: (latest: History, isCurrent: boolean) => History
  ): Effect.Effect<boolean, SetupError | ExtensionError> {
    return Effect.suspend(() => {
      let isCurrent = false
      let next: Saved | undefined
      let counted = 0
      const update = this.storage.update((latest) => {
        isCurrent = false
        counted = this.#unsaved.length
        // A session that was removed stays removed.
        if (latest === undefined && base !== undefined) return undefined
        isCurrent = isSameHistory(this.#historyOf(latest), this.#historyOf(base))
        return (next = { messages: change(this.#historyOf(latest), isCurrent), ...this.#totalsOf(latest) })
      })
      return Effect.map(update, () => {
        this.#unsaved.splice(0, counted)
        this.#pendingSave = Effect.void
        if (isCurrent) this.#seen = next
        return isCurrent
      })
    }).pipe(Effect.mapError(asFailureOf("Saving the session")), this.#exclusive, Effect.uninterruptible)
  }

  get history(): Effect.Effect<History> {
    return this.#latest((saved) => this.#historyOf((this.#seen = saved)))
  }

  get totals(): Effect.Effect<Totals> {
    return this.#latest((saved) => this.#totalsOf(saved))
  }

  setHistory(next: History): Effect.Effect<void, SetupError | ExtensionError | SessionConflict> {
    return checkHistory(next, "history").pipe(
      Effect.flatMap(() =>
        this.#save(this.#seen, (latest, isCurrent) => (isCurrent ? [...withoutStaleThinking(latest, next)] : latest))
      ),
      Effect.flatMap((isCurrent) => (isCurrent ? Effect.void : new SessionConflict({ id: this.id }))),
      this.storage.exclusive
    )
  }

  run(
    input: Prompt | AgentCheckpoint,
    options: Options = {},
    emit?: RunHooks["emit"]
  ): Effect.Effect<Result<unknown>, RunError, ModelAdapter> {
    const turn = (base: Saved | undefined): Effect.Effect<Result<unknown>, RunError, ModelAdapter> => {
      const history = this.#historyOf(base)
      let partialHistory: History | undefined
      /** A turn that ran a tool is always saved, even if the history has changed meanwhile. */
      const save = (messages: History | undefined): Effect.Effect<boolean, SetupError | ExtensionError> =>
        this.#save(base, (latest, isCurrent) => {
          if (messages === undefined || !(isCurrent || partialHistory)) return latest
          if (!isCheckpoint(input)) return isCurrent ? [...messages] : appendTurn(latest, messages)
          // An empty session adopts a checkpoint's history, unless that history was its own and has been cleared.
          const hasForgotten = this.storage.outlivesProcess && input.sessionId === this.id
          return latest.length === 0 && !hasForgotten ? [...messages] : afterResume(latest, input.messages, messages)
        }).pipe(Effect.tapError(() => Effect.sync(() => partialHistory && (this.#pendingSave = save(messages)))))
      const running = execute(
        this.agent,
        input,
        { ...options, history, sessionId: this.id },
        {
          emit,
          session: this.options,
          onSpend: (spend) => this.#unsaved.push(spend),
          onSideEffects: (messages) => (partialHistory = messages)
        }
      )
      return Effect.uninterruptibleMask((restore) =>
        Effect.matchCauseEffect(restore(running), {
          onFailure: (cause) =>
            save(
              partialHistory && untilLastResults(partialHistory, Option.getOrUndefined(Cause.failureOption(cause)))
            ).pipe(
              // The run's own failure matters more.
              Effect.catchAll(() => Effect.logWarning("The session could not be saved after a run that failed.")),
              Effect.zipRight(Effect.failCause(cause))
            ),
          onSuccess: (result) =>
            save(result.messages).pipe(
              Effect.filterOrFail(Boolean, () => new SessionConflict({ id: this.id })),
              Effect.mapBoth({
                onFailure: (error) =>
                  withProgress(error, { runId: result.runId, messages: result.messages, ...totalsOf(result) }),
                onSuccess: () => result
              })
            )
        })
      )
    }
    return Effect.suspend(() => this.#pendingSave).pipe(
      Effect.zipRight(Effect.mapError(this.storage.read, asFailureOf("Reading the session"))),
      Effect.mapError(beforeStart(options.runId ?? "")),
      Effect.flatMap(turn),
      this.storage.exclusive
    )
  }
}
