import { isList, isObject, type Json } from "../../../../schema/json.js"
import type { ApiErrorKind } from "../../../../schema/ModelError.js"
import { objectOf, objectsOf, textOf } from "../../../../schema/wire.js"

/** What an error body says, in whichever of the providers' shapes it came. */
export interface Complaint {
  readonly message: string | undefined
  readonly type: string | undefined
  readonly code: string | undefined
  readonly requestId: string | undefined
  /** The wait that the body asks for, in milliseconds. */
  readonly retryAfter?: number | undefined
}

/** Google's `details` is a list of records, among them `RetryInfo` and `ErrorInfo`. */
const googleDetail = (details: Json | undefined, field: string): string | undefined =>
  textOf(objectsOf(details).find((detail) => field in detail)?.[field])

const millisOf = (duration = ""): number | undefined =>
  (/^\d{1,9}(\.\d+)?s$/.test(duration) && Math.ceil(parseFloat(duration) * 1000)) || undefined

export const readComplaint = (json: Json | undefined): Complaint => {
  const body = objectOf(isList(json) ? json[0] : json)
  const error = isObject(body.error) ? body.error : body
  const message = textOf(error.message ?? error.Message) ?? textOf(body.error) ?? textOf(body.detail)
  // OpenRouter says only "Provider returned error", and keeps the provider's own words here.
  const upstream = textOf(objectOf(error.metadata).raw)
  return {
    message: message && upstream ? `${message}: ${upstream}` : message,
    type: error.type === "error" ? undefined : (textOf(error.type) ?? textOf(error.status)),
    code: textOf(objectOf(error.details).error_code) ?? googleDetail(error.details, "reason") ?? textOf(error.code),
    requestId: textOf(body.request_id),
    retryAfter: millisOf(googleDetail(error.details, "retryDelay"))
  }
}

/** These come as 429s, but no amount of waiting pays the bill. */
const OUT_OF_FUNDS = ["insufficient_quota", "enforced_spend_limit_reached", "contract_spend_limit_reached"]

const BY_STATUS = new Map<number, ApiErrorKind>([
  [401, "authentication"],
  [402, "billing"],
  [403, "permission"],
  [404, "not_found"],
  [408, "timeout"],
  [409, "conflict"],
  [413, "request_too_large"],
  [429, "rate_limit"],
  [504, "timeout"],
  [529, "overloaded"]
])

const BY_TYPE = new Map<string | undefined, ApiErrorKind>([
  ["invalid_request_error", "invalid_request"],
  ["authentication_error", "authentication"],
  ["billing_error", "billing"],
  ["permission_error", "permission"],
  ["not_found_error", "not_found"],
  ["conflict_error", "conflict"],
  ["rate_limit_error", "rate_limit"],
  ["timeout_error", "timeout"],
  ["overloaded_error", "overloaded"],
  ["request_too_large", "request_too_large"],
  ["api_error", "server"],
  // Google's and Amazon's names.
  ["INVALID_ARGUMENT", "invalid_request"],
  ["FAILED_PRECONDITION", "invalid_request"],
  ["UNAUTHENTICATED", "authentication"],
  ["PERMISSION_DENIED", "permission"],
  ["NOT_FOUND", "not_found"],
  ["RESOURCE_EXHAUSTED", "rate_limit"],
  ["DEADLINE_EXCEEDED", "timeout"],
  ["UNAVAILABLE", "overloaded"],
  ["ValidationException", "invalid_request"],
  ["ThrottlingException", "rate_limit"],
  ["ModelTimeoutException", "timeout"],
  ["ServiceUnavailableException", "overloaded"],
  ["ModelErrorException", "server"],
  ["ModelStreamErrorException", "server"]
])

/** Google answers a bad key with a 400, and Amazon with a 403. */
const BAD_CREDENTIALS = [
  "API_KEY_INVALID",
  "UnrecognizedClientException",
  "InvalidSignatureException",
  "ExpiredTokenException"
]

/** xAI's and Bedrock's API keys get no code of their own. */
const BAD_KEY = /^(Incorrect API key|Authentication failed)/

const OVERFLOW = new RegExp(
  [
    "context_length_exceeded|exceed_context_size|context_window_exceeded",
    "(prompt|input) (is )?too (long|large)",
    "exceed\\w* .{0,40}context (window|length|size|limit)",
    "(maximum|max) (context|prompt) (length|window)",
    "context (window|length|size) .{0,20}exceeded",
    "input token count.{0,40}exceeds",
    "reduce the length of the messages"
  ].join("|"),
  "i"
)

export const isContextOverflow = ({ type, code, message }: Complaint): boolean =>
  OVERFLOW.test(`${type} ${code} ${message?.slice(0, 2000)}`)

export const classify = (status: number, complaint: Complaint): ApiErrorKind => {
  const { type, code } = complaint
  if (OUT_OF_FUNDS.some((name) => name === type || name === code)) return "billing"
  if (BAD_CREDENTIALS.some((name) => name === type || name === code)) return "authentication"
  if ((status === 400 || status === 403) && BAD_KEY.test(complaint.message ?? "")) return "authentication"
  const byType = BY_TYPE.get(type)
  if (status < 300) return byType ?? (isContextOverflow(complaint) ? "invalid_request" : "server")
  const byStatus = BY_STATUS.get(status)
  if (byStatus !== undefined) return byStatus
  if (status >= 500) return byType === "timeout" || byType === "overloaded" ? byType : "server"
  return byType ?? (status >= 400 ? "invalid_request" : "unknown")
}
