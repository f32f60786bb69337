import type * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Random from "effect/Random"
import type * as Scope from "effect/Scope"
import type { Spend } from "../../schema/spend/spend.js"
import { withSpendScope } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { inSpendScope } from "../../services/spendScope.js"
import { errorsIn } from "../agent/run/apiErrors.js"
import { Reopen } from "../agent/run/reopen.js"
import type { RunHooks, Step } from "../agent/run/run.js"
import type { Reason } from "../agent/RunError.js"
import { type Attempt, attemptFormat, type Failure, fromFailure, toFailure } from "./records.js"
import { reopening } from "./reopen.js"
import type { Journal } from "./store.js"

const FIRST_WAIT_MILLIS = 2_000
const LONGEST_BACKOFF_MILLIS = 60_000
const LONGEST_WAIT_MILLIS = 600_000

/** How long the provider asked to wait, or `undefined` if trying again is of no use. */
const retryAfterOf = (error: Reason): number | undefined => {
  const waits = errorsIn(error).flatMap((one) =>
    one._tag === "ApiError" && one.retryable ? (one.retryAfter ?? 0) : []
  )
  return waits.length === 0 ? undefined : Math.min(...waits)
}

/** When the attempt after this failed one may start, or `undefined` if trying again is of no use. */
const retryTime = (attempt: number, error: Reason): Effect.Effect<number | undefined> =>
  Effect.zipWith(Clock.currentTimeMillis, Random.nextRange(0.75, 1), (now, jitter) => {
    const asked = retryAfterOf(error)
    if (asked === undefined) return undefined
    const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempt - 1), LONGEST_BACKOFF_MILLIS)
    return now + Math.ceil(Math.min(Math.max(backoff * jitter, asked), LONGEST_WAIT_MILLIS))
  })

/** The time may be by another machine's clock, so the wait is bounded again. */
const sleepUntil = (time: number): Effect.Effect<void> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    time > now ? Effect.sleep(Math.min(time - now, LONGEST_WAIT_MILLIS)) : Effect.void
  )

const CANCELLED: Failure = { cancelled: true }

const unlessStopped = <A, R>(
  work: Effect.Effect<A, never, R>,
  journal: Journal,
  runEnded: Deferred.Deferred<Failure>
): Effect.Effect<A | Failure, never, R> =>
  Effect.gen(function* () {
    const ended = Deferred.await(runEnded)
    if (yield* journal.isCancelled) return CANCELLED
    if (yield* Deferred.isDone(runEnded)) return yield* ended
    return yield* Effect.raceFirst(work, Effect.raceFirst(ended, Effect.as(journal.awaitCancel, CANCELLED)))
  })

/** Gives a record for every way in which the work can end, a defect included, so that a replay ends the same way. */
const tryOnce = <A, I>(
  { name, result, work }: Step<A, I>,
  attempt: number,
  model: Service,
  guard: (work: Effect.Effect<Attempt<A>["ended"]>) => Effect.Effect<Attempt<A>["ended"]>
): Effect.Effect<string> =>
  Effect.gen(function* () {
    const { write } = attemptFormat(result)
    const spent: Array<Spend> = []
    const listeners = [{ onSpend: (spend: Spend) => spent.push(spend) }]
    const ended = yield* inSpendScope(work, listeners).pipe(
      Effect.provideService(ModelAdapter, withSpendScope(model, listeners)),
      Effect.provideService(Reopen, reopening),
      Effect.matchCause({ onSuccess: (value) => ({ value }), onFailure: toFailure }),
      guard
    )
    // A validator or an output function that fails may have had effects before it did.
    const notBefore =
      /^(model|compact)-/.test(name) && "error" in ended ? yield* retryTime(attempt, ended.error) : undefined
    return yield* Effect.catchAll(write({ ended, spent, notBefore }), (error) =>
      Effect.orDie(write({ ended: { error }, spent }))
    )
  })

export interface Steps {
  readonly perform: NonNullable<RunHooks["perform"]>
  /**
   * Interrupts the steps under way, waits until each is recorded and charged, and gives the run's failure. They record
   * it as their own, so a replay ends the same way whichever it reads first.
   */
  readonly end: (cause: Cause.Cause<Reason>) => Effect.Effect<Failure>
}

/**
 * The steps of one run. Closing the scope does not call `end`: when a run moves to another runner, the journal finishes
 * its steps in flight.
 */
export const makeSteps = (
  journal: Journal,
  model: Service,
  retries: number
): Effect.Effect<Steps, never, Scope.Scope> =>
  Effect.zipWith(Deferred.make<Failure>(), FiberSet.make(), (runEnded, inFlight) => {
    /** In a fiber of its own, since the loop interrupts the siblings of a step that fails. */
    const recordAttempt = <A, I>(step: Step<A, I>, attempt: number): Effect.Effect<Attempt<A>, Reason> => {
      const live = tryOnce(step, attempt, model, (work) => unlessStopped(work, journal, runEnded))
      const charged = journal.record(`${step.name}.${attempt}`, live).pipe(
        Effect.flatMap(attemptFormat(step.result).readOrWait),
        Effect.tap(({ spent }) => spent.forEach((spend) => step.charge(spend)))
      )
      const fork = Effect.uninterruptible(FiberSet.run(inFlight, Effect.interruptible(Effect.exit(charged))))
      return Effect.flatten(Effect.flatMap(fork, Fiber.join))
    }

    // To the loop a cancellation is an interruption, which nothing in it can take for an error or a suspension.
    const cancel = Effect.zipRight(Deferred.succeed(runEnded, CANCELLED), Effect.interrupt)

    return {
      // Each attempt has a record of its own, so the count of retries and the wait go on after a crash.
      perform: <A, I>(step: Step<A, I>): Effect.Effect<A, Reason> =>
        Effect.gen(function* () {
          for (let attempt = 1; ; attempt++) {
            const { ended, notBefore } = yield* recordAttempt(step, attempt)
            if ("value" in ended) return ended.value
            if (notBefore === undefined || attempt > retries) return yield* fromFailure(ended, cancel)
            yield* Effect.race(sleepUntil(notBefore), journal.awaitCancel)
          }
        }),
      end: (cause) =>
        Deferred.succeed(runEnded, toFailure(cause)).pipe(
          Effect.zipRight(FiberSet.awaitEmpty(inFlight)),
          Effect.zipRight(Deferred.await(runEnded))
        )
    }
  })
