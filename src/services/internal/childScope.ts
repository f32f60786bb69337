import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"

/** Gives `acquire` a part of `parent` that closes at once if it fails, so that nothing it took waits for the rest. */
export const inChildScope = <A, E, R>(
  parent: Scope.Scope,
  acquire: (scope: Scope.CloseableScope) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Scope.fork(parent, ExecutionStrategy.sequential), (scope) =>
    Effect.onError(acquire(scope), (cause) => Scope.close(scope, Exit.failCause(cause)))
  )
