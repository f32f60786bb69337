import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import type { Spend } from "../../schema/spend.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { metered } from "../../services/spend.js"
import type { Harness, Step } from "../agent/run/run.js"
import type { Reason } from "../agent/RunError.js"
import { type Attempt, attemptFormat, cancellation, type Format, raise, toFailure } from "./records.js"
import type { Journal } from "./store.js"

const FIRST_WAIT_MILLIS = 2_000
const LONGEST_BACKOFF_MILLIS = 60_000
const LONGEST_WAIT_MILLIS = 600_000

/** How long the provider asked to wait, or `undefined` if trying again is of no use. */
const askedWait = (error: Reason): number | undefined => {
  if (error._tag === "ApiError") return error.retryable ? (error.retryAfter ?? 0) : undefined
  if (error._tag !== "FallbackExhausted") return undefined
  const waits = error.failures.flatMap((failure) => askedWait(failure.error) ?? [])
  return waits.length === 0 ? undefined : Math.min(...waits)
}

const backOff = (attempt: number, asked: number): Effect.Effect<void> =>
  Effect.flatMap(Random.nextRange(0.75, 1), (jitter) => {
    const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempt - 1), LONGEST_BACKOFF_MILLIS)
    return Effect.sleep(Math.min(Math.max(backoff * jitter, asked), LONGEST_WAIT_MILLIS))
  })

const unlessCancelled = <A, R>(work: Effect.Effect<A, Reason, R>, journal: Journal): Effect.Effect<A, Reason, R> => {
  const cancelled = Effect.failSync(cancellation)
  return Effect.if(journal.isCancelled, {
    onTrue: () => cancelled,
    onFalse: () => Effect.raceFirst(work, Effect.zipRight(journal.awaitCancel, cancelled))
  })
}

/** Gives a record for every way in which the work can end, a defect included, so that a replay ends the same way. */
const tryOnce = <A>(
  work: Effect.Effect<A, Reason, ModelAdapter>,
  model: Service,
  format: Format<Attempt<A>>
): Effect.Effect<string> =>
  Effect.suspend(() => {
    const spent: Array<Spend> = []
    return work.pipe(
      Effect.provideService(ModelAdapter, metered(model, { onSpend: (spend) => spent.push(spend) })),
      Effect.matchCause({ onSuccess: (value) => ({ value }), onFailure: toFailure }),
      Effect.flatMap((ended) => format.write({ ended, spent })),
      Effect.catchAll((error) => Effect.orDie(format.write({ ended: { error }, spent })))
    )
  })

/** Each attempt has a record of its own, so the count of retries goes on after a crash. */
export const performIn =
  (journal: Journal, model: Service, retries: number): NonNullable<Harness["perform"]> =>
  <A, I>({ name, result, work, charge }: Step<A, I>): Effect.Effect<A, Reason> =>
    Effect.gen(function* () {
      const format = attemptFormat(result)
      // A validator or an output function that fails may have had effects before it did.
      const mayRetry = name.startsWith("model-")
      for (let attempt = 1; ; attempt++) {
        let replayed = true
        const live = Effect.suspend(() => {
          replayed = false
          return tryOnce(unlessCancelled(work, journal), model, format)
        })
        const { ended, spent } = yield* Effect.flatMap(journal.record(`${name}.${attempt}`, live), format.read)
        for (const spend of spent) charge(spend)
        if ("value" in ended) return ended.value
        const asked = mayRetry && attempt <= retries && "error" in ended ? askedWait(ended.error) : undefined
        if (asked === undefined) return yield* raise(ended)
        if (!replayed) yield* Effect.race(backOff(attempt, asked), journal.awaitCancel)
      }
    })
