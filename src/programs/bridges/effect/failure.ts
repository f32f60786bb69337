import type { ApiError, ApiErrorKind, ModelError, SetupError } from "../../../schema/ModelError.js"

/** Why a call failed, in the distinctions that Effect's errors draw. */
export interface Failure {
  readonly kind: ApiErrorKind | "budget" | "busy" | "badInput" | "badResponse" | "badOutput"
  /** heddle's message, which holds no key and no prompt. */
  readonly description: string
  /** The provider's error. After a fallback it is the last model's. */
  readonly api?: ApiError | undefined
}

/** Anything that is not one of heddle's errors is `unknown`, and its words are left to the cause. */
export const failureOf = (thrown: unknown): Failure => {
  const error = thrown as ModelError | SetupError | undefined
  const description = error?.message ?? ""
  switch (error?._tag) {
    case "ApiError":
      return { kind: error.malformedOutput ? "badOutput" : error.kind, description, api: error }
    case "FallbackExhausted":
      return { ...failureOf(error.failures.at(-1)?.error), description }
    case "BudgetExceeded":
      return { kind: error.reason === "busy" ? "busy" : "budget", description }
    case "MappingError":
    case "ContextLimitExceeded":
      return { kind: "badInput", description }
    case "ResponseParseError":
      return { kind: "badResponse", description }
    case "SetupError":
    case "RequestBlocked":
    case "ScriptExhausted":
    case "ExtensionError":
      return { kind: "unknown", description }
    default:
      return { kind: "unknown", description: "The call failed. The reason is this error's cause." }
  }
}

/** Several of Effect's errors have no field for a cause, so it is set as on any `Error`. */
export const withCause = <E extends Error>(error: E, cause: unknown): E =>
  Object.defineProperty(error, "cause", { value: cause, configurable: true, writable: true })
