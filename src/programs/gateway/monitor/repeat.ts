import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { inRealTime } from "../../../layers/stores/realTime.js"
import { nameOfError } from "../../../services/internal/callbacks.js"
import { StoreUnavailable } from "../../../services/spendStore.js"

export const pause = (millis: number): Effect.Effect<void> => inRealTime(Effect.sleep(millis))

/** Only a store's message is known to hold no prompt. */
const describe = (cause: Cause.Cause<unknown>): string => {
  const error = Cause.squash(cause)
  return error instanceof StoreUnavailable ? error.message : nameOfError(error)
}

/** Runs `work` until the scope closes, with a pause before each time. A failure is logged once for as long as it lasts. */
export const repeatEvery = (
  millis: number,
  what: string,
  work: Effect.Effect<void, StoreUnavailable>
): Effect.Effect<void, never, Scope.Scope> => {
  let logged: string | undefined
  const once = Effect.matchCauseEffect(work, {
    onSuccess: () => Effect.sync(() => (logged = undefined)),
    onFailure: (cause) => {
      const problem = describe(cause)
      return problem === logged ? Effect.void : Effect.logWarning(`${what} failed. ${(logged = problem)}`)
    }
  })
  return Effect.zipRight(pause(millis), once).pipe(Effect.forever, Effect.interruptible, Effect.forkScoped)
}
