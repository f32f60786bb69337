import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"

export const errorOf = <E>(exit: Exit.Exit<unknown, E>): E | undefined =>
  Exit.isFailure(exit) ? Option.getOrUndefined(Cause.failureOption(exit.cause)) : undefined

/** `Effect.exit` and `flatMap` in one step. */
export const withExit = <A, E, R, B, E2>(
  effect: Effect.Effect<A, E, R>,
  next: (exit: Exit.Exit<A, E>) => Effect.Effect<B, E2>
): Effect.Effect<B, E2, R> =>
  Effect.matchCauseEffect(effect, {
    onSuccess: (value) => next(Exit.succeed(value)),
    onFailure: (cause) => next(Exit.failCause(cause))
  })
