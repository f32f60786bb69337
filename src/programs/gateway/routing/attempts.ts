import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { withExit } from "../../../layers/providers/client/observe/exit.js"
import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import type { Exchange } from "../http/exchange.js"
import type { AttemptRecord } from "../record.js"
import { Refusal } from "../refusal.js"
import type { Route } from "./directory.js"
import { judge } from "./failures.js"
import type { Health } from "./health.js"

const MAX_ATTEMPTS = 3

/** A timer may fire a little early, which must not leave the next route a moment in which to fail. */
const TIMER_SLACK_MILLIS = 20

/** What an attempt is told. */
export interface Turn {
  /** To be called at its first streamed event, after which no other route can take over. */
  readonly begin: () => void
  /** How long it has until the reply or that event. */
  readonly answerMillis: number
}

/** Gives what the first route to succeed gave, or the last failure. */
export const followPlan = <A>(
  plan: ReadonlyArray<Route>,
  { generation: { millis }, state, now, record }: Exchange,
  attempt: (route: Route, turn: Turn) => Effect.Effect<A, ModelError | SetupError>
): Effect.Effect<A, Refusal> => {
  const deadline = now() + millis.reply
  const routes = plan.values()
  let wait = Infinity

  const call = (route: Route, health: Health, isProbe: boolean, start: number): Effect.Effect<A, Refusal> => {
    const entry: AttemptRecord = { route: route.id, outcome: "interrupted", status: undefined }
    record.attempts.push(entry)
    let begun = false
    const begin = (): void => {
      if (!begun) health.began(now() - start)
      begun = true
    }
    return withExit(attempt(route, { begin, answerMillis: Math.min(deadline - start, millis.attempt) }), (exit) => {
      if (isProbe) health.endProbe()
      if (Exit.isSuccess(exit)) {
        begin()
        health.succeeded()
        entry.outcome = "success"
        return Exit.succeed(exit.value)
      }
      const failure = Cause.failureOrCause(exit.cause)
      if (Either.isRight(failure)) return Exit.failCause(failure.right)
      const error = failure.left
      const { refusal, fault, kind } = judge(error, route.offering.provider)
      entry.outcome = kind
      entry.status = error._tag === "ApiError" ? error.statusCode : undefined
      if (fault === "unavailable") health.failed(now())
      const logged = error._tag === "SetupError" ? Effect.logError(error.message) : Effect.void
      return Effect.flatMap(logged, () => (begun || fault === "request" ? refusal : next(refusal)))
    })
  }

  const next = (last: Refusal | undefined): Effect.Effect<A, Refusal> => {
    const start = now()
    if (last !== undefined && (record.attempts.length === MAX_ATTEMPTS || start >= deadline - TIMER_SLACK_MILLIS))
      return last
    for (const route of routes) {
      const health = state.health.of(route.id)
      const admission = health.admit(start)
      if (admission !== undefined) return call(route, health, admission === "probe", start)
      wait = Math.min(wait, health.waitMillis(start))
    }
    const message = "Every provider of that model has been failing, and is left alone for a moment."
    return last ?? new Refusal({ status: 503, message, retryAfterMillis: wait })
  }

  return next(undefined)
}
