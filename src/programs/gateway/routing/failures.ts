import type { ApiError, MappingError, ModelError, SetupError } from "../../../schema/ModelError.js"
import { GatewayError } from "../refusal.js"

/** What a failed attempt means for the caller, for the plan and for the route's circuit. */
export interface Verdict {
  readonly refusal: GatewayError
  /** `unavailable` also counts against the circuit. */
  readonly fault: "request" | "route" | "unavailable"
  /** One of a small set of words, for logs and metrics. */
  readonly kind: string
}

/** Providers have no status for it, and mostly answer 400. */
const BLOCKED =
  /(content|bio|cyber)_(filter|policy)|content (management|filtering) policy|usage polic|policy_violation|(was|been) flagged/i

/** The gateway gave up waiting, and the model may well have been at work. */
export const isOwnTimeout = (error: ModelError | SetupError | undefined): boolean =>
  error?._tag === "ApiError" && error.kind === "timeout" && error.statusCode === undefined && error.cause === undefined

const ofApiError = (error: ApiError, provider: string): Verdict => {
  const { kind, statusCode, retryAfter: retryAfterMillis } = error
  const detail = statusCode === undefined || statusCode < 300 ? "" : ` (HTTP ${statusCode})`
  const verdict = (status: GatewayError["status"], fault: Verdict["fault"], what: string, code?: string): Verdict => ({
    refusal: new GatewayError({
      status,
      code,
      retryAfterMillis,
      message: `The provider ${provider} ${what}${detail}.`
    }),
    fault,
    kind: code ?? kind
  })
  if (error.malformedOutput)
    return verdict(502, "route", "could not read the model's tool call or structured output", "malformed_output")
  const isRefused = kind === "invalid_request" || kind === "permission"
  if (error.contextOverflow && (isRefused || kind === "server"))
    return verdict(400, "route", "found the input too long for the context window", "context_length_exceeded")
  if (isRefused && BLOCKED.test(`${error.type} ${error.message}`))
    return verdict(400, "route", "blocked the content", "content_filter")
  switch (kind) {
    case "invalid_request":
      return verdict(400, "request", "refused the request as invalid")
    case "request_too_large":
      return verdict(413, "request", "refused the request as too large")
    case "not_found":
      return verdict(404, "route", "does not have that model")
    case "rate_limit":
      return verdict(429, "route", "is limiting the rate of requests")
    case "authentication":
    case "permission":
    case "billing":
      return verdict(502, "route", "refused the gateway's own account")
    case "timeout":
      return verdict(504, "unavailable", "did not answer in time")
    case "transport":
      return verdict(503, "unavailable", "could not be reached, or broke off its reply")
    default:
      return verdict(503, "unavailable", kind === "overloaded" ? "is overloaded" : "failed")
  }
}

/** The library counts a cache point as a part, and has names of its own for fields. */
const inChatTerms = ({ message }: MappingError): string =>
  message
    .replace(/\.parts\[\d+\](\.files\[\d+\])?/g, "")
    .replace(/(request\.)?settings\.toolChoice/g, "tool_choice")
    .replace(/settings\.\w+CacheToolDefinitions/g, "tools")
    .replace(/(settings\.anthropicCache|extraBody\.cache_control)\b/g, "cache_control")
    .replace(/\brequest\.(?=\w)/g, "")

export const judge = (error: ModelError | SetupError, provider: string): Verdict => {
  const verdict = (status: GatewayError["status"], fault: Verdict["fault"], message: string): Verdict => ({
    refusal: new GatewayError({ status, message }),
    fault,
    kind: error._tag
  })
  switch (error._tag) {
    case "ApiError":
      return ofApiError(error, provider)
    case "MappingError":
      if (error.reason === "unsupportedMedia") {
        const refusal =
          "The gateway does not support files that the provider cannot take, as it fetches and converts none."
        return verdict(400, "route", `${refusal} ${inChatTerms(error)}`)
      }
      return verdict(400, error.reason === "unsupportedTools" ? "route" : "request", inChatTerms(error))
    case "ResponseParseError":
      return verdict(502, "unavailable", `The provider ${provider} sent a reply that could not be read.`)
    case "RequestBlocked":
      return verdict(503, "request", "Real model requests are blocked on this gateway, so nothing was sent.")
    default:
      return verdict(502, "route", `The gateway is not set up to reach the provider ${provider}.`)
  }
}
