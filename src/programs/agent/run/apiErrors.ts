import type { Reason } from "../RunError.js"

/** The error itself, or those of the models of a fallback that is exhausted. */
export const errorsIn = (error: Reason): ReadonlyArray<Reason> =>
  error._tag === "FallbackExhausted" ? error.failures.flatMap((failure) => errorsIn(failure.error)) : [error]

export const hasApiError = (error: Reason, sort: "malformedOutput" | "contextOverflow"): boolean =>
  errorsIn(error).some((one) => one._tag === "ApiError" && one[sort] === true)
