import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import { withExit } from "../../../services/internal/exit.js"
import { type Exchange, tenantOf } from "../http/exchange.js"
import type { AttemptRecord } from "../record.js"
import type { GatewayError } from "../refusal.js"
import type { Route } from "./directory.js"
import { judge } from "./failures.js"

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
  /** What is wrong with a success that is worth giving only if no other attempt does better. */
  readonly flawOf: (answer: A) => "empty" | "malformed_output" | undefined
}

/** A code cannot be a piece of the prompt. */
const asCode = (text: string | undefined): string | undefined => (/^[\w.:-]{1,80}$/.test(text ?? "") ? text : undefined)

/** Gives what the first route to succeed gave, or the last failure. `plan` is not empty. */
export const followPlan = <A>(
  plan: ReadonlyArray<Route>,
  exchange: Exchange,
  { make, flawOf }: Attempts<A>
): Effect.Effect<A, GatewayError> => {
  type Outcome = Effect.Effect<A, GatewayError>
  const { generation, state, now, record } = exchange
  const { millis } = generation
  const tenant = tenantOf(exchange)
  const deadline = now() + millis.reply
  let waiting = [...plan]

  /** The first that is ready, or else the first. */
  const takeRoute = (): Route => {
    const at = waiting.findIndex(({ id }) => state.health.of(id).isReady(tenant, now()))
    return waiting.splice(Math.max(at, 0), 1)[0]!
  }

  const call = (route: Route): Outcome => {
    const [health, start] = [state.health.of(route.id), now()]
    const { rests } = health
    const isProbe = health.startProbe(tenant, start)
    const entry: AttemptRecord = { route: route.id, outcome: "interrupted" }
    record.attempts.push(entry)
    let begun = false
    const begin = (): void => {
      if (!begun) health.began(now() - start)
      begun = true
    }
    const next = (last: Outcome): Outcome => {
      // The model's own mistake, which it may not make again.
      if (entry.outcome === "malformed_output") waiting.push(route)
      const isOver = record.attempts.length === MAX_ATTEMPTS || now() >= deadline - TIMER_SLACK_MILLIS
      return isOver || waiting.length === 0 ? last : call(takeRoute())
    }
    return withExit(make(route, { begin, answerMillis: Math.min(deadline - start, millis.attempt) }), (exit) => {
      if (isProbe) health.endProbe()
      if (Exit.isSuccess(exit)) {
        const flaw = begun ? undefined : flawOf(exit.value)
        begin()
        health.succeeded(rests)
        entry.outcome = flaw ?? "success"
        return flaw === undefined ? Exit.succeed(exit.value) : next(Exit.succeed(exit.value))
      }
      const hasHung = !begun && now() - start >= millis.reply / 2
      const failure = Cause.failureOrCause(exit.cause)
      if (Either.isRight(failure)) {
        // The SDKs also wait ten minutes, and so hang up just before the gateway's own time runs out.
        if (hasHung) health.hung(tenant, now())
        return Exit.failCause(failure.right)
      }
      const error = failure.left
      const { refusal, fault, kind } = judge(error, route.offering.provider)
      entry.outcome = kind
      if (error._tag === "ApiError")
        Object.assign(entry, {
          status: error.statusCode,
          errorType: asCode(error.type),
          providerRequestId: asCode(error.requestId)
        })
      if (fault === "unavailable") health[hasHung ? "hung" : "failed"](tenant, now())
      if (fault !== "request" && refusal.retryAfterMillis !== undefined) health.rest(refusal.retryAfterMillis, now())
      // A refusal of the request rules out the routes after this one, but not those that it was tried in place of.
      if (fault === "request") waiting = waiting.filter((it) => plan.indexOf(it) < plan.indexOf(route))
      const logged = error._tag === "SetupError" ? Effect.logError(error.message) : Effect.void
      return Effect.flatMap(logged, () => (begun ? refusal : next(refusal)))
    })
  }

  return call(takeRoute())
}
