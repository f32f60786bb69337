import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { Reason } from "../agent/RunError.js"
import type { ChatRequestError } from "./request.js"

/** What a browser is told. It takes no words from the run's error, which are written for the developer. */
export interface Failure {
  readonly code: string
  readonly message: string
}

const INTERNAL: Failure = { code: "internal", message: "Something went wrong. Please try again." }
export const BUSY: Failure = { code: "busy", message: "The assistant is busy. Please try again in a moment." }
export const STALLED: Failure = { code: "stalled", message: "The connection stalled. Please reload the conversation." }
const SPENT: Failure = { code: "budget_exceeded", message: "The budget for this chat is used up." }
const TOO_LONG: Failure = { code: "too_long", message: "The conversation is too long. Please start a new one." }

const describe = (error: Reason | ChatRequestError): Failure | undefined => {
  switch (error._tag) {
    case "BudgetExceeded":
      return { usd: SPENT, tokens: SPENT, batch: SPENT, busy: BUSY, unpriced: undefined }[error.reason]
    case "ApiError":
      if (error.contextOverflow || error.kind === "request_too_large") return TOO_LONG
      return error.kind === "rate_limit" || error.kind === "overloaded" ? BUSY : undefined
    case "FallbackExhausted": {
      const [first, ...others] = error.failures.map((failure) => describe(failure.error))
      return others.every((other) => other === first) ? first : undefined
    }
    case "ContextLimitExceeded":
      return TOO_LONG
    case "MappingError":
      return error.reason === "unsupportedMedia"
        ? { code: "unsupported_file", message: "The assistant cannot read this kind of file." }
        : undefined
    case "RunLimitExceeded":
      return { code: "run_limit", message: "The assistant reached its limit for one reply." }
    case "ModelRefused":
      return { code: "refused", message: "The assistant declined to answer." }
    case "SessionConflict":
      return { code: "conflict", message: "The conversation has changed elsewhere. Please reload it." }
    case "ChatRequestError":
      return { code: "conflict", message: error.message }
    default:
      return undefined
  }
}

/** Logs the cause, which the browser will not see. An error's own cause is left out, as it may quote a prompt. */
export const reportFailure = (cause: Cause.Cause<unknown>): Effect.Effect<Failure> => {
  const error = Option.getOrUndefined(Cause.failureOption(cause))
  const defects = Cause.keepDefects(cause)
  if (Option.isSome(defects)) return Effect.as(Effect.logError("A chat failed with a defect.", defects.value), INTERNAL)
  const known = error instanceof Error && Predicate.hasProperty(error, "_tag") && describe(error as Reason)
  const text = `A chat failed. ${error instanceof Error ? `${error.name}: ${error.message}` : "Its cause was not an Error."}`
  return known ? Effect.as(Effect.logWarning(text), known) : Effect.as(Effect.logError(text), INTERNAL)
}
