import type { JsonObject } from "../../../schema/internal/json.js"
import type { GatewayError } from "../error.js"

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "permission_error",
  403: "permission_error",
  404: "not_found_error",
  405: "invalid_request_error",
  408: "invalid_request_error",
  409: "invalid_request_error",
  413: "invalid_request_error",
  415: "invalid_request_error",
  429: "rate_limit_error",
  500: "server_error",
  502: "provider_error",
  503: "service_unavailable",
  504: "service_unavailable"
} as const

export const openAiError = ({ status, message, param, code }: GatewayError): JsonObject => ({
  message,
  type: ERROR_TYPES[status],
  param: param ?? null,
  code: code ?? null
})
