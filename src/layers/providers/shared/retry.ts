import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { ModelError } from "../../../schema/ModelError.js"
import type { Attempt } from "./attempt.js"

const FIRST_WAIT_MILLIS = 500
const LONGEST_BACKOFF_MILLIS = 8_000

/** A caller that is asked to wait longer would rather hear of it. */
const LONGEST_RETRY_AFTER_MILLIS = 60_000

/** Waits until it is time for the next attempt, or fails with `error` if there is to be none. */
export const waitToRetry = (
  error: ModelError,
  attempt: Attempt,
  maxRetries: number
): Effect.Effect<void, ModelError> => {
  const { attempts } = attempt.errorContext
  // A second attempt would repeat the events that the caller has already seen.
  if (error._tag !== "ApiError" || attempt.delivered || attempts > maxRetries) return Effect.fail(error)
  const advice = attempt.head?.headers["x-should-retry"]
  const asked = error.retryAfter ?? 0
  if (advice === "false" || !(error.retryable || advice === "true") || asked > LONGEST_RETRY_AFTER_MILLIS) {
    return Effect.fail(error)
  }
  const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempts - 1), LONGEST_BACKOFF_MILLIS)
  return Effect.flatMap(Random.nextRange(0.75, 1), (jitter) => Effect.sleep(Math.max(backoff * jitter, asked)))
}
