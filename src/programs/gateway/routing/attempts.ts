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
import { isOwnTimeout, judge } from "./failures.js"

const MAX_ATTEMPTS = 3

/** A timer may fire a little early, which must not leave the next route a moment in which to fail. */
const TIMER_SLACK_MILLIS = 20

/** What an attempt is told. */
export interface Terms {
  /** To be called at its first streamed event, after which no other route can take over. */
  readonly begin: () => void
  /** How long it has until the reply or that event. */
  readonly answerMillis: number
}

export interface Attempts<A> {
  readonly make: (route: Route, terms: Terms) => Effect.Effect<A, ModelError | SetupError>
  /** A success that is worth giving only if no other route does better. */
  readonly isDud: (answer: A) => boolean
  readonly areStreams: boolean
}

/** A code cannot be a piece of the prompt. */
const asCode = (text: string | undefined): string | undefined => (/^[\w.:-]{1,80}$/.test(text ?? "") ? text : undefined)

/** Gives what the first route to succeed gave, or the last failure. */
export const followPlan = <A>(
  plan: ReadonlyArray<Route>,
  { generation: { millis }, state: { health: board }, now, record }: Exchange,
  { make, isDud, areStreams }: Attempts<A>
): Effect.Effect<A, Refusal> => {
  type Outcome = Effect.Effect<A, Refusal>
  const deadline = now() + millis.reply
  const routes = plan.values()

  const call = (route: Route, isProbe: boolean): Outcome => {
    const [health, start] = [board.of(route.id), now()]
    const entry: AttemptRecord = { route: route.id, outcome: "interrupted" }
    record.attempts.push(entry)
    let begun = false
    const begin = (): void => {
      if (!begun) health.began(now() - start)
      begun = true
    }
    return withExit(make(route, { begin, answerMillis: Math.min(deadline - start, millis.attempt) }), (exit) => {
      if (isProbe) health.endProbe()
      if (Exit.isSuccess(exit)) {
        const mayDoBetter = !begun && isDud(exit.value)
        begin()
        health.succeeded()
        entry.outcome = mayDoBetter ? "empty" : "success"
        return mayDoBetter ? next(Exit.succeed(exit.value)) : Exit.succeed(exit.value)
      }
      const failure = Cause.failureOrCause(exit.cause)
      if (Either.isRight(failure)) return Exit.failCause(failure.right)
      const error = failure.left
      const { refusal, fault, kind } = judge(error, route.offering.provider)
      entry.outcome = kind
      if (error._tag === "ApiError")
        Object.assign(entry, {
          status: error.statusCode,
          errorType: asCode(error.type),
          providerRequestId: asCode(error.requestId)
        })
      if (fault === "unavailable") health.failed(now(), !areStreams && isOwnTimeout(error))
      const logged = error._tag === "SetupError" ? Effect.logError(error.message) : Effect.void
      return Effect.flatMap(logged, () => (begun || fault === "request" ? refusal : next(refusal)))
    })
  }

  const whenAllAreOpen = (): Outcome => {
    const slow = plan.find(({ id }) => board.of(id).isOnlySlow)
    if (slow !== undefined) return call(slow, false)
    const retryAfterMillis = Math.min(...plan.map(({ id }) => board.of(id).waitMillis(now())))
    const message = "Every provider of that model has been failing, and is left alone for a moment."
    return new Refusal({ status: 503, message, retryAfterMillis })
  }

  const next = (last: Outcome | undefined): Outcome => {
    if (last && (record.attempts.length === MAX_ATTEMPTS || now() >= deadline - TIMER_SLACK_MILLIS)) return last
    for (const route of routes) {
      const admission = board.of(route.id).admit(now())
      if (admission !== undefined) return call(route, admission === "probe")
    }
    return last ?? whenAllAreOpen()
  }

  return next(undefined)
}
