import * as Effect from "effect/Effect"
import { ExtensionError, type SetupError } from "../../../schema/ModelError.js"
import { addSpend, noSpend, type Spend, type Totals } from "../../../schema/spend/spend.js"
import { type Conversation, type History, totalsOf } from "../run/state.js"
import { SessionConflict } from "../RunError.js"
import type { Extent, Saved, Storage, StorageError } from "./storage.js"
import type { SuspendedRuns } from "./suspended.js"
import { isSameHistory } from "./turns.js"

export type SaveError = SetupError | ExtensionError

/** `isCurrent` says whether the history is still that of `base`. */
export interface Change {
  readonly base: Saved | undefined
  readonly extent: Extent
  readonly conversation?: (latest: Conversation, isCurrent: boolean) => Conversation
  readonly runs: (runs: SuspendedRuns, isCurrent: boolean) => SuspendedRuns
}

const asFailureOf =
  (source: string) =>
  (cause: StorageError): SaveError =>
    cause._tag === "SetupError" ? cause : new ExtensionError({ source, cause })

/** One holder's view of a session. Others may hold the same session, so each change starts from what is stored. */
export class Holder {
  /** Spend that is not in the storage yet. */
  readonly unsaved: Array<Spend> = []
  /** A failed save of a turn that ran a tool. It is retried before the next run. */
  pendingSave: Effect.Effect<unknown, SaveError> = Effect.void
  /** A read in the middle of a save would count the unsaved spend twice. */
  private readonly exclusive = Effect.unsafeMakeSemaphore(1).withPermits(1)

  constructor(
    readonly id: string,
    readonly storage: Storage,
    private readonly initial: History,
    /** What this holder last read or wrote, and so what its next edit is based on. */
    public seen?: Saved | undefined
  ) {}

  conversationOf(saved: Saved | undefined): Conversation {
    return saved ?? { messages: this.initial }
  }

  billOf(saved: Saved | undefined): Totals {
    return this.unsaved.reduce(addSpend, totalsOf(saved ?? noSpend))
  }

  read(extent: Extent): Effect.Effect<Saved | undefined, SaveError> {
    return Effect.mapError(this.storage.read(extent), asFailureOf("Reading the session"))
  }

  /** For the getters that cannot fail. While the storage does, they are given what was seen last. */
  view<A>(extent: Extent, pick: (saved: Saved | undefined) => A): Effect.Effect<A> {
    return this.read(extent).pipe(
      Effect.catchAll(() => Effect.as(Effect.logWarning("The session could not be read again."), this.seen)),
      Effect.map(pick),
      this.exclusive
    )
  }

  /** Saves the bill and the change. Gives the result, and whether the history was still that of `base`. */
  save({
    base,
    extent,
    conversation,
    runs
  }: Change): Effect.Effect<{ readonly saved: Saved | undefined; readonly isCurrent: boolean }, SaveError> {
    return Effect.gen(this, function* () {
      let isCurrent = false
      let next: Saved | undefined
      let counted = 0
      yield* this.storage.update(extent, (latest) => {
        isCurrent = false
        counted = this.unsaved.length
        // A session that was removed stays removed.
        if (latest === undefined && base !== undefined) return undefined
        const before = this.conversationOf(latest)
        isCurrent = isSameHistory(before.messages, this.conversationOf(base).messages)
        const suspended = runs(latest?.suspended ?? [], isCurrent)
        const { messages, archive, compacted } = conversation?.(before, isCurrent) ?? before
        return (next = { messages, archive, compacted, suspended, ...this.billOf(latest) })
      })
      this.unsaved.splice(0, counted)
      this.pendingSave = Effect.void
      if (isCurrent) this.seen = next
      return { saved: next, isCurrent }
    }).pipe(Effect.mapError(asFailureOf("Saving the session")), this.exclusive, Effect.uninterruptible)
  }

  failOnConflict(isCurrent: boolean): Effect.Effect<void, SessionConflict> {
    return isCurrent ? Effect.void : new SessionConflict({ id: this.id })
  }
}
