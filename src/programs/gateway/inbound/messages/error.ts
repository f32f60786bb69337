import { parseJson } from "../../../../schema/internal/json.js"
import { objectOf, textOf } from "../../../../schema/internal/wire.js"
import { type GatewayError, OVERFLOW } from "../../error.js"
import type { ErrorReply } from "../protocol.js"

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  405: "invalid_request_error",
  408: "timeout_error",
  409: "invalid_request_error",
  413: "request_too_large",
  415: "invalid_request_error",
  429: "rate_limit_error",
  500: "api_error",
  502: "api_error",
  503: "api_error",
  504: "timeout_error",
  529: "overloaded_error"
} as const

/** The words on which Claude Code compacts its conversation. */
const TOO_LONG = "prompt is too long"

/** Claude Code also reads the numbers in this one, and asks again for less output. */
const KNOWN_OVERFLOW = new RegExp(`${TOO_LONG}|exceed context limit`, "i")

export const encodeError = (error: GatewayError, requestId: string): ErrorReply => {
  const { upstream, code } = error
  const theirs = objectOf(upstream && parseJson(upstream.body))
  const said = textOf(objectOf(theirs.error).message) ?? error.message
  const isUnclear = code === OVERFLOW && !KNOWN_OVERFLOW.test(said)
  if (upstream !== undefined && theirs.type === "error" && !isUnclear) return upstream
  const status = code === "server_is_overloaded" ? 529 : error.status
  const details = { type: ERROR_TYPES[status], message: isUnclear ? `${TOO_LONG}. ${said}` : said }
  return {
    status,
    body: JSON.stringify({ type: "error", error: details, request_id: requestId }),
    headers: status === 402 ? { "X-Should-Retry": "false" } : undefined
  }
}
