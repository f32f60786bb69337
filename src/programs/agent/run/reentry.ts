// Work on a session waits for the run that holds it, so a callback of that run must not wait for such work.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { SetupError } from "../../../schema/ModelError.js"
import { serviceIn } from "../../../services/internal/lookup.js"

export interface HeldLock {
  readonly lock: unknown
  /** Opens when the holder's callback, from which the present work was started, has returned. */
  readonly returned?: Effect.Latch
}

/** The session locks of the runs that the present work was started from. */
export class HeldLocks extends Context.Tag("heddle/HeldLocks")<HeldLocks, ReadonlyArray<HeldLock>>() {}

export const locksIn = (context: Context.Context<never>): ReadonlyArray<HeldLock> => serviceIn(context, HeldLocks) ?? []

/** A callback may fork the work and return. Only the time that it takes tells that from one which waits. */
const PATIENCE = "3 seconds"

const reentered = (): SetupError =>
  new SetupError({
    message:
      "A tool or a callback waits for a run, an edit or a removal of its own session, which cannot begin until the present run has ended. Do that work after the run, or start it without waiting for it."
  })

/** Runs `work` under `exclusive`, which takes `lock`. It fails where it would wait for ever. */
export const holding =
  (lock: unknown, exclusive: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SetupError, R> =>
    Effect.contextWithEffect((context: Context.Context<never>): Effect.Effect<A, E | SetupError, R> => {
      const held = locksIn(context)
      const own = exclusive(
        Effect.provideService(work, HeldLocks, [...held.filter((it) => it.lock !== lock), { lock }])
      )
      const returned = held.find((it) => it.lock === lock)?.returned
      if (returned === undefined) return own
      const wait = Effect.timeoutFail(Effect.interruptible(returned.await), {
        duration: PATIENCE,
        onTimeout: reentered
      })
      return Effect.zipRight(wait, own)
    })

/** Runs code of the user's that a run waits for. */
export const asCallback = <A, E>(callback: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.contextWithEffect((context: Context.Context<never>) => {
    const held = locksIn(context)
    if (held.length === 0) return callback
    const returned = Effect.unsafeMakeLatch()
    const marked = held.map((it) => ({ returned, ...it }))
    return Effect.ensuring(Effect.provideService(callback, HeldLocks, marked), returned.open)
  })
