import * as Effect from "effect/Effect"
import { asCallback } from "./reentry.js"

/** Calls the user's code. The type of the run has already made the caller provide what that code requires. */
export const callUserEffect = <A>(
  who: string,
  call: () => Effect.Effect<A, unknown, unknown>
): Effect.Effect<A, unknown> =>
  Effect.suspend(() => {
    const result = call()
    return Effect.isEffect(result)
      ? asCallback(result as Effect.Effect<A, unknown>)
      : Effect.dieMessage(
          `${who} must return an Effect. Wrap a value in Effect.succeed, or a promise in Effect.tryPromise.`
        )
  })
