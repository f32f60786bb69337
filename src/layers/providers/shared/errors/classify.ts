import type { ApiError, ApiErrorKind } from "../../../../schema/ModelError.js"
import { isOutOfFunds } from "./billing.js"
import { type Complaint, isNamed } from "./complaint.js"
import { isMalformedOutput } from "./malformed.js"
import { isContextOverflow } from "./overflow.js"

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

/** OpenAI names the failure of a response by a code alone. These would be 400s, had they come before it began. */
const INVALID_REQUEST_CODES = [
  "invalid_prompt",
  "invalid_value",
  "unsupported_value",
  "unsupported_parameter",
  "content_policy_violation",
  "context_length_exceeded",
  "data_residency_mismatch",
  "bio_policy",
  "cyber_policy",
  "content_filter",
  "misalignment_policy_violation",
  "invalid_image",
  "invalid_image_format",
  "invalid_image_mode",
  "invalid_image_url",
  "invalid_base64_image",
  "image_too_large",
  "image_too_small",
  "image_parse_error",
  "image_content_policy_violation",
  "image_file_too_large",
  "image_file_not_found",
  "unsupported_image_media_type",
  "empty_image_file",
  "failed_to_download_image"
]

const BY_CODE = new Map<string | undefined, ApiErrorKind>([
  ...INVALID_REQUEST_CODES.map((code) => [code, "invalid_request"] as const),
  ["invalid_api_key", "authentication"],
  ["model_not_found", "not_found"],
  ["rate_limit_exceeded", "rate_limit"],
  ["slow_down", "rate_limit"],
  ["server_is_overloaded", "overloaded"],
  ["vector_store_timeout", "timeout"]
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

const kindOf = (status: number, complaint: Complaint): ApiErrorKind => {
  if (isOutOfFunds(complaint)) return "billing"
  if (isNamed(complaint, BAD_CREDENTIALS)) return "authentication"
  if ((status === 400 || status === 403) && BAD_KEY.test(complaint.message ?? "")) return "authentication"
  const byType = BY_TYPE.get(complaint.type)
  if (status < 300) return BY_CODE.get(complaint.code) ?? byType ?? "server"
  const byStatus = BY_STATUS.get(status)
  if (byStatus !== undefined) return byStatus
  if (status >= 500) return byType === "timeout" || byType === "overloaded" ? byType : "server"
  return byType ?? (status >= 400 ? "invalid_request" : "unknown")
}

/** Servers refuse a long input or the model's output under any of these. The other kinds tell a cause of their own. */
const VAGUE_KINDS: ReadonlyArray<ApiErrorKind> = ["invalid_request", "request_too_large", "permission", "server"]

type Verdict = Pick<ApiError, "kind" | "contextOverflow" | "malformedOutput"> & { readonly retryable?: true }

export const classify = (status: number, complaint: Complaint): Verdict => {
  const kind = kindOf(status < 300 ? (complaint.status ?? status) : status, complaint)
  if (!VAGUE_KINDS.includes(kind)) return { kind, contextOverflow: false }
  if (isContextOverflow(complaint))
    return { kind: kind === "request_too_large" ? kind : "invalid_request", contextOverflow: true }
  return isMalformedOutput(complaint)
    ? { kind: "invalid_request", contextOverflow: false, malformedOutput: true, retryable: true }
    : { kind, contextOverflow: false }
}
