// Work on a session waits for the run that holds it, so a callback of that run must not wait for such work.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { RuntimeFiber } from "effect/Fiber"
import { SetupError } from "../../../schema/ModelError.js"
import { serviceIn } from "../../../services/internal/lookup.js"

export interface Held {
  readonly lock?: unknown
  /** Within a callback, whether the lock's holder waits for a fiber. */
  readonly waitsFor?: (fiber: RuntimeFiber<unknown, unknown>) => boolean
}

/** The session lock of the run that the present work was started from. */
export class HeldLock extends Context.Tag("heddle/HeldLock")<HeldLock, Held>() {}

const reentered = (): SetupError =>
  new SetupError({
    message:
      "A tool or a callback asked for a run, an edit or a removal of its own session, which cannot begin until the present run has ended. Do that work after the run."
  })

/** Runs `work` under `exclusive`, which takes `lock`. It fails if the lock's holder waits for it. */
export const holding =
  (lock: unknown, exclusive: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | SetupError, R> =>
    Effect.withFiberRuntime<A, E | SetupError, R>((fiber) => {
      const held = serviceIn(fiber.currentContext, HeldLock)
      return held?.lock === lock && held?.waitsFor?.(fiber)
        ? Effect.fail(reentered())
        : exclusive(Effect.provideService(work, HeldLock, { lock }))
    })

/** Runs code of the user's that a run waits for. What it forks may outlast the run, and so waits for its turn. */
export const asCallback = <A, E>(callback: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.withFiberRuntime<A, E>((own) => {
    const held = serviceIn(own.currentContext, HeldLock)
    if (held === undefined) return callback
    // The callback of an inner run, for which the holder may or may not wait.
    const marked: Held = held.waitsFor ? {} : { ...held, waitsFor: (fiber) => fiber === own }
    return Effect.provideService(callback, HeldLock, marked)
  })
