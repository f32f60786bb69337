// A run that has work to lose does not end because a server is down, or because one runner lacks a setting.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { SetupError } from "../../schema/ModelError.js"
import { inChildScope } from "../../services/internal/childScope.js"
import type { Reopening } from "../agent/run/reopen.js"
import { fromTools } from "../agent/tools/fromTools.js"
import type { Toolset } from "../agent/tools/toolset.js"
import type { Journal } from "./store.js"

const LONGEST_WAIT_MILLIS = 60_000

const keepTrying = <A, E, R>(what: string, attempt: Effect.Effect<A, E, R>): Effect.Effect<A, never, R> =>
  Effect.gen(function* () {
    for (let failures = 0; ; failures++) {
      const exit = yield* Effect.exit(attempt)
      if (Exit.isSuccess(exit)) return exit.value
      const error = Cause.squash(exit.cause)
      // Other errors may quote what they were given.
      const why = error instanceof SetupError ? ` ${error.message}` : ""
      yield* Effect.logError(`A durable run could not ${what}, and waits until it can.${why}`)
      yield* Effect.sleep(Math.min(1000 * 2 ** failures, LONGEST_WAIT_MILLIS))
    }
  })

const openAndList = ({ open }: Toolset<unknown>): Toolset<unknown>["open"] =>
  Effect.scope.pipe(
    Effect.flatMap((parent) =>
      inChildScope(parent, (scope) => Effect.tap(Scope.extend(open, scope), ({ tools }) => tools))
    ),
    Effect.mapError((error) => (error._tag === "SetupError" ? error : new SetupError({ message: error.message })))
  )

export const reopening: Reopening = {
  toolset: (toolset) => ({ open: keepTrying("open a toolset", openAndList(toolset)) }),
  model: (build) => keepTrying("build a child agent's model", build)
}

/** A cancelled run starts no step, so it needs no tools to replay the recorded ones and count their cost. */
export const reopeningUntilCancelled = (toolset: Toolset<unknown>, journal: Journal): Toolset<unknown> => ({
  open: Effect.raceFirst(reopening.toolset(toolset).open, Effect.as(journal.awaitCancel, fromTools([])))
})
