import type { Reason } from "../RunError.js"

/** Whether the provider, or any of a fallback's providers, gave an error of this sort. */
export const hasApiError = (error: Reason, sort: "malformedOutput" | "contextOverflow"): boolean =>
  error._tag === "FallbackExhausted"
    ? error.failures.some((failure) => hasApiError(failure.error, sort))
    : error._tag === "ApiError" && error[sort] === true
