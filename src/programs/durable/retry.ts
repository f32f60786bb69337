import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Reason } from "../agent/RunError.js"

const FIRST_WAIT_MILLIS = 2_000
const LONGEST_BACKOFF_MILLIS = 60_000
const LONGEST_WAIT_MILLIS = 600_000

/** How long the provider asked to wait, or `undefined` if trying again is of no use. */
const retryAfterOf = (error: Reason): number | undefined => {
  if (error._tag === "ApiError") return error.retryable ? (error.retryAfter ?? 0) : undefined
  if (error._tag !== "FallbackExhausted") return undefined
  const waits = error.failures.flatMap((failure) => retryAfterOf(failure.error) ?? [])
  return waits.length === 0 ? undefined : Math.min(...waits)
}

/** When the attempt after this failed one may start, or `undefined` if trying again is of no use. */
export const retryTime = (attempt: number, error: Reason): Effect.Effect<number | undefined> =>
  Effect.zipWith(Clock.currentTimeMillis, Random.nextRange(0.75, 1), (now, jitter) => {
    const asked = retryAfterOf(error)
    if (asked === undefined) return undefined
    const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempt - 1), LONGEST_BACKOFF_MILLIS)
    return now + Math.ceil(Math.min(Math.max(backoff * jitter, asked), LONGEST_WAIT_MILLIS))
  })

/** The time may be by another machine's clock, so the wait is bounded again. */
export const sleepUntil = (time: number): Effect.Effect<void> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    time > now ? Effect.sleep(Math.min(time - now, LONGEST_WAIT_MILLIS)) : Effect.void
  )
