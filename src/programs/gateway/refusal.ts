import * as Data from "effect/Data"
import type { JsonObject } from "../../schema/internal/json.js"

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "permission_error",
  403: "permission_error",
  404: "not_found_error",
  405: "invalid_request_error",
  408: "invalid_request_error",
  413: "invalid_request_error",
  415: "invalid_request_error",
  429: "rate_limit_error",
  500: "server_error",
  502: "provider_error",
  503: "service_unavailable",
  504: "service_unavailable"
} as const

/** An error reply. Its message is the gateway's own: it holds no provider's body, no URL and no credential. */
export class GatewayError extends Data.TaggedError("Refusal")<{
  readonly status: keyof typeof ERROR_TYPES
  readonly message: string
  /** The field at fault. */
  readonly param?: string | undefined
  /** OpenAI's word for it, where its clients look for one. */
  readonly code?: string | undefined
  readonly retryAfterMillis?: number | undefined
}> {}

export const badField = (param: string, problem: string): GatewayError =>
  new GatewayError({ status: 400, param, message: `${param} ${problem}` })

/** `feature` is named as in the list of docs/reference/gateway-api.md. */
export const unsupported = (param: string, feature: string): GatewayError =>
  badField(param, `asks for ${feature}, which this gateway does not support.`)

/** `/api/v1` speaks OpenRouter's, and `/v1` OpenAI's. */
export type Dialect = "openrouter" | "openai"

export const errorBody = ({ status, message, param, code }: GatewayError, dialect: Dialect): JsonObject =>
  dialect === "openai"
    ? { message, type: ERROR_TYPES[status], param: param ?? null, code: code ?? null }
    : { code: status, message, metadata: { error_type: ERROR_TYPES[status], param } }
