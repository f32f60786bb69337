import * as Effect from "effect/Effect"
import { estimateRequest } from "../../../schema/context/estimate.js"
import type { GatewayError } from "../error.js"
import type { InboundProtocol } from "../inbound/protocol.js"
import { measure, orderPlan } from "../routing/plan.js"
import { classifyFailure } from "../routing/policy.js"
import { type GatewayReply, jsonReply, type RequestContext, tenantOf } from "./context.js"
import { fitToRoute, nativeOf } from "./fitToRoute.js"
import { placeCall } from "./handle.js"
import { recordRoute } from "./requestLog.js"
import { accountsFor } from "./routedCall.js"

/** A count is wanted at once, and an estimate will do. */
const COUNT_MILLIS = 20_000

/** Asks the provider of the call's first route, and gives an estimate where that has no count to give. */
export const handleCount = (
  context: RequestContext,
  protocol: InboundProtocol,
  readBody: Effect.Effect<string, GatewayError>
): Effect.Effect<GatewayReply, GatewayError> =>
  Effect.gen(function* () {
    const { state, record, headers, replyHeaders, now } = context
    // A prompt that is too long for the model still has a count.
    const call = {
      ...measure(yield* Effect.flatMap(readBody, (body) => protocol.decode(body, headers))),
      inputTokens: 0
    }
    const { candidates, accountId } = yield* placeCall(context, call)
    const history = { sticky: undefined, circuits: state.circuits, tenant: tenantOf(context), now: now() }
    const route = orderPlan(candidates, call, history)[0]!
    recordRoute(record, route)

    const estimate = Effect.sync(() => {
      replyHeaders["X-Heddle-Estimated"] = String((record.estimated = true))
      return JSON.stringify({ input_tokens: estimateRequest(call.request) })
    })
    const provider = yield* route.counter(accountsFor(context, call, route, accountId)[0]!)
    if (provider === undefined) return jsonReply(yield* estimate)
    const timeouts = { firstEventTimeoutMillis: COUNT_MILLIS }
    const fitted = fitToRoute(call.request, call, provider.model, route.offering, timeouts)
    const body = yield* Effect.matchEffect(
      Effect.interruptible(provider.count({ ...fitted, native: nativeOf(call, route.offering) })),
      {
        onSuccess: ({ inputTokens, native }) => Effect.succeed(native ?? JSON.stringify({ input_tokens: inputTokens })),
        onFailure: (failure) => {
          const { error } = classifyFailure(failure, route.offering.provider, protocol)
          return error.upstream?.status === 400 ? error : estimate
        }
      }
    )
    return jsonReply(body)
  })
