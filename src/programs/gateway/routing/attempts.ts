import * as Effect from "effect/Effect"
import { ApiError, type ModelError, type SetupError } from "../../../schema/ModelError.js"
import type { Exchange } from "../http/exchange.js"
import { Refusal } from "../refusal.js"
import type { Route } from "./directory.js"
import { judge } from "./failures.js"

const MAX_ATTEMPTS = 3

/** One call to a route. It calls `begin` at its first streamed event, after which no other route can take over. */
export type Attempt<A> = (route: Route, begin: () => void) => Effect.Effect<A, ModelError | SetupError>

const late = Effect.suspend(() => new ApiError({ kind: "timeout", message: "The gateway's time limit passed." }))

/** Gives what the first route to succeed gave, or the last failure. */
export const followPlan = <A>(
  plan: ReadonlyArray<Route>,
  exchange: Exchange,
  attempt: Attempt<A>
): Effect.Effect<A, Refusal> =>
  Effect.gen(function* () {
    const { generation, state, now, record } = exchange
    const deadline = now() + generation.millis.reply
    let refusal: Refusal | undefined
    let wait = Infinity

    for (const route of plan) {
      const start = now()
      if (record.attempts.length === MAX_ATTEMPTS || start >= deadline) break
      const health = state.health.of(route.id)
      const admission = health.admit(start)
      if (admission === undefined) {
        wait = Math.min(wait, health.waitMillis(start))
        continue
      }
      const entry: (typeof record.attempts)[number] = { route: route.id, outcome: "interrupted" }
      record.attempts.push(entry)
      let begun = false
      const begin = (): void => {
        if (!begun) health.began(now() - start)
        begun = true
      }
      const timer = Effect.flatMap(Effect.sleep(Math.min(deadline - start, generation.millis.attempt)), () =>
        begun ? Effect.never : late
      )
      const outcome = yield* Effect.raceFirst(attempt(route, begin), timer).pipe(
        Effect.ensuring(admission === "probe" ? Effect.sync(() => health.endProbe()) : Effect.void),
        Effect.either
      )
      if (outcome._tag === "Right") {
        begin()
        health.succeeded()
        entry.outcome = "success"
        return outcome.right
      }
      const error = outcome.left
      const verdict = judge(error, route.offering.provider)
      Object.assign(entry, { outcome: verdict.kind }, error._tag === "ApiError" && { status: error.statusCode })
      if (error._tag === "SetupError") yield* Effect.logError(error.message)
      if (verdict.fault === "unavailable") health.failed(now())
      refusal = verdict.refusal
      if (begun || verdict.fault === "request") break
    }
    const message = "Every provider of that model has been failing, and is left alone for a moment."
    return yield* refusal ?? new Refusal({ status: 503, message, retryAfterMillis: wait })
  })
