import * as Channel from "effect/Channel"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Circuit } from "../../../layers/wrappers/circuitBreaker.js"
import { type Calls, failover, type Member } from "../../../layers/wrappers/failover.js"
import { ExtensionError, type ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { withSpendScope } from "../../../services/spendScope.js"
import type { GatewayError } from "../error.js"
import type { InboundProtocol, ReplyHead } from "../inbound/protocol.js"
import type { Route } from "../routing/directory.js"
import type { MeasuredCall } from "../routing/plan.js"
import { classifyFailure, classifyResponse, lastError, type RouteFailure } from "../routing/policy.js"
import { chargeToKey } from "./authorize.js"
import { type RequestContext, tenantOf } from "./context.js"
import { fitToRoute } from "./fitToRoute.js"
import { type AttemptRecord, recordFailure, recordSpend } from "./requestLog.js"

const MAX_ATTEMPTS = 3

/** A request's routes as one model. */
export interface RoutedModel extends Calls {
  /** That of the latest attempt. */
  readonly route: () => Route
  readonly head: () => ReplyHead
  /** What the caller is told of the error that ended the call. */
  readonly toGatewayError: (error: ModelError) => GatewayError
}

/** Tries the routes of `plan`, which is not empty. Each attempt is fitted to its route, logged and charged to the key. */
export const callRoutes = (
  context: RequestContext,
  protocol: InboundProtocol,
  call: MeasuredCall,
  plan: ReadonlyArray<Route>
): RoutedModel => {
  const { state, record, now } = context
  const { millis } = context.snapshot
  const deadline = now() + millis.reply
  const key = chargeToKey(context)
  let current = plan[0]!
  let spoken = current.protocol
  let attempt: AttemptRecord
  let lastSpend: Spend | undefined

  const begin = (route: Route, given: ModelRequest) => {
    const { id, offering } = (current = route)
    record.attempts.push((attempt = { route: id, outcome: "interrupted" }))
    record.model = offering.model
    record.provider = offering.provider
    const onSpend = (spend: Spend): void => {
      recordSpend(record, (lastSpend = spend))
      state.metrics.spent(tenantOf(context), id, spend)
    }
    return Effect.mapBoth(route.model(), {
      onFailure: (cause) => new ExtensionError({ source: `The route ${id}`, cause }),
      onSuccess: (model) => {
        spoken = model.profile.protocol
        const request = fitToRoute(given, call, model, offering, {
          firstEventTimeoutMillis: Math.max(1, Math.min(deadline - now(), millis.attempt)),
          // An operator who limits each attempt wants the next route by then, pings or not.
          waitWhilePinged: call.stream && millis.attempt === Infinity
        })
        return { model: withSpendScope(model, [key, { onSpend }], state.services), request }
      }
    })
  }

  const toMember = (route: Route): Member => ({
    modelName: route.offering.providerModel,
    providerName: route.offering.provider,
    get circuit() {
      return state.circuits.get(route.id) ?? state.circuits.set(route.id, new Circuit()).get(route.id)
    },
    request: (given) => Effect.flatMap(begin(route, given), ({ model, request }) => model.request(request)),
    stream: (given) =>
      Stream.fromChannel(
        Channel.flatMap(Channel.fromEffect(begin(route, given)), ({ model, request }) =>
          Stream.toChannel(model.stream(request))
        )
      )
  })

  const classify = (given: ModelError): RouteFailure => {
    const error = lastError(given)
    const failure = classifyFailure(error, current.offering.provider, protocol)
    recordFailure(attempt, failure.kind, error)
    return failure
  }

  /** Where the provider gave no count, the caller is shown what its key was charged. */
  const finish = (response: ModelResponse): ModelResponse => {
    if (attempt.outcome === "interrupted") attempt.outcome = "success"
    const { estimate, cost } = lastSpend ?? {}
    return estimate === undefined || response.usage.totalTokens > 0
      ? response
      : { ...response, usage: estimate, usageReported: false, cost }
  }

  const calls = failover(plan.map(toMember), {
    onError: (error) => classify(error).decision,
    onResponse: (response) => {
      const outcome = classifyResponse(response)
      attempt.outcome = outcome?.kind ?? attempt.outcome
      return outcome?.decision
    },
    finish,
    maxAttempts: MAX_ATTEMPTS,
    deadline,
    // The SDKs also wait ten minutes, and so hang up just before the gateway's own time runs out.
    hangMillis: millis.reply / 2,
    tenant: tenantOf(context)
  })
  return {
    request: calls.request,
    stream: calls.stream,
    route: () => current,
    head: () => {
      const { model, provider, providerModel } = current.offering
      return { requestId: record.requestId, createdAt: now(), model, provider, providerModel, protocol: spoken }
    },
    toGatewayError: (error) => classify(error).error
  }
}
