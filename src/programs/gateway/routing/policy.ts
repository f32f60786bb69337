// What a route's failure means for the caller, and for the rest of the plan.
import type { Decision } from "../../../layers/wrappers/failover.js"
import { type ApiError, type BudgetExceeded, type ModelError, SetupError } from "../../../schema/ModelError.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import { budgetUnreadable, GatewayError, OVERFLOW } from "../error.js"
import type { InboundProtocol } from "../inbound/protocol.js"
import { upstreamOf } from "./upstream.js"

export interface RouteOutcome {
  readonly decision: Decision
  /** One of a small set of words, for logs and metrics. */
  readonly kind: string
}

export interface RouteFailure extends RouteOutcome {
  readonly error: GatewayError
}

/** Providers have no status for it, and mostly answer 400. */
const BLOCKED =
  /(content|bio|cyber)_(filter|policy)|content (management|filtering) policy|usage polic|policy_violation|(was|been) flagged/i

const classifyApiError = (error: ApiError, provider: string): RouteFailure => {
  const { kind, statusCode, retryAfter: retryAfterMillis } = error
  const detail = statusCode === undefined || statusCode < 300 ? "" : ` (HTTP ${statusCode})`
  const failure = (status: GatewayError["status"], decision: Decision, what: string, code?: string): RouteFailure => ({
    error: new GatewayError({
      ...upstreamOf(error, status),
      ...(kind === "overloaded" && { code: "server_is_overloaded" }),
      ...(code && { code }),
      status,
      retryAfterMillis,
      message: `The provider ${provider} ${what}${detail}.`
    }),
    decision,
    kind: code ?? kind
  })
  // The model's own mistake, which it may not make again.
  if (error.malformedOutput)
    return failure(502, "retry", "could not read the model's tool call or structured output", "malformed_output")
  const isRefused = kind === "invalid_request" || kind === "permission"
  if (error.contextOverflow && (isRefused || kind === "server"))
    return failure(400, "next", "found the input too long for the context window", OVERFLOW)
  if (isRefused && BLOCKED.test(`${error.type} ${error.message}`))
    return failure(400, "next", "blocked the content", "content_filter")
  switch (kind) {
    case "invalid_request":
      return failure(400, "stop", "refused the request as invalid")
    case "request_too_large":
      return failure(413, "stop", "refused the request as too large")
    case "not_found":
      return failure(404, "next", "does not have that model")
    case "rate_limit":
      return failure(429, "next", "is limiting the rate of requests")
    case "authentication":
    case "permission":
    case "billing":
      return failure(502, "next", "refused the gateway's own account")
    case "timeout":
      return failure(504, "next", "did not answer in time")
    case "transport":
      return failure(503, "next", "could not be reached, or broke off its reply")
    default:
      return failure(503, "next", kind === "overloaded" ? "is overloaded" : "failed")
  }
}

const BUSY_RETRY_MILLIS = 5_000

const classifyBudget = ({ reason, model, rate }: BudgetExceeded): Omit<RouteFailure, "kind"> => {
  if (reason === "busy") {
    const message =
      "Requests in flight have reserved what is left of this budget. Try again, or set max_tokens so that each reserves less."
    const error = new GatewayError({ status: 429, code: "budget_busy", message, retryAfterMillis: BUSY_RETRY_MILLIS })
    return { error, decision: "stop" }
  }
  const [code, message] =
    reason === "unpriced"
      ? [
          "unpriced",
          `A dollar budget cannot be kept, as a call to ${model} has no price. The gateway's config can give the model ${rate ? `the rate ${rate}` : "its prices"}.`
        ]
      : ["insufficient_quota", "A budget for this request is used up."]
  // It may be this route's alone. The key's stops the next route too, before anything is sent.
  return { error: new GatewayError({ status: 402, code, message }), decision: "next" }
}

/** After several attempts, the last one counts. */
export const lastError = (error: ModelError): ModelError => {
  const last = error._tag === "FallbackExhausted" ? error.failures.at(-1) : undefined
  return last === undefined ? error : lastError(last.error)
}

export const classifyFailure = (
  error: ModelError,
  provider: string,
  protocol: Pick<InboundProtocol, "renameFields">
): RouteFailure => {
  const failure = (status: GatewayError["status"], decision: Decision, message: string, code?: string) => ({
    error: new GatewayError({ status, message, code }),
    decision,
    kind: error._tag
  })
  const cause = error._tag === "ExtensionError" ? error.cause : undefined
  if (cause instanceof StoreUnavailable) return { error: budgetUnreadable(), decision: "stop", kind: cause._tag }
  if (cause instanceof SetupError)
    return { ...failure(502, "next", `The gateway is not set up to reach the provider ${provider}.`), kind: cause._tag }
  switch (error._tag) {
    case "ApiError":
      return classifyApiError(error, provider)
    case "MappingError": {
      const message = protocol.renameFields(error.message)
      const files = "The gateway does not support files that the provider cannot take, as it fetches and converts none."
      if (error.reason === "unsupportedMedia") return failure(400, "next", `${files} ${message}`)
      return failure(400, error.reason === "unsupportedTools" ? "next" : "stop", message)
    }
    case "ResponseParseError":
      return failure(502, "next", `The provider ${provider} sent a reply that could not be read.`)
    case "RequestBlocked":
      return failure(503, "stop", "Real model requests are blocked on this gateway, so nothing was sent.")
    case "ContextLimitExceeded":
      return failure(400, "next", "The input is too long for the context window.", OVERFLOW)
    case "BudgetExceeded":
      return { ...classifyBudget(error), kind: error._tag }
    default:
      // It may have failed after the reply, and each further route would be paid for as well.
      return failure(500, "stop", "A hook or a wrapper of the gateway failed. Its log has this request's id.")
  }
}

/** Some providers answer a prompt that they block, or a reply that went wrong, with a 200 and nothing in it. */
const isEmptyResponse = ({ parts, finishReason }: ModelResponse): boolean =>
  (finishReason === "contentFilter" || finishReason === "unknown") && parts.every(({ type }) => type === "thinking")

/** What is wrong with a response that is worth giving only if no other attempt does better. */
export const classifyResponse = (response: ModelResponse): RouteOutcome | undefined => {
  if (response.finishReason === "malformed") return { decision: "retry", kind: "malformed_output" }
  return isEmptyResponse(response) ? { decision: "next", kind: "empty" } : undefined
}
