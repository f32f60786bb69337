import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import type { Spend } from "../../schema/spend/spend.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { onSpend } from "../../services/spend.js"
import type { RunHooks, Step } from "../agent/run/run.js"
import type { Reason } from "../agent/RunError.js"
import { type Attempt, attemptFormat, type Failure, fromFailure, toFailure } from "./records.js"
import { retryTime, sleepUntil } from "./retry.js"
import type { Journal } from "./store.js"

/** The steps of one run. */
export interface Steps {
  readonly perform: NonNullable<RunHooks["perform"]>
  /**
   * Interrupts the steps under way, and waits until each is recorded and charged. They record `failure` as their own,
   * so a replay ends the same way whichever it reads first.
   */
  readonly end: (failure: Failure) => Effect.Effect<void>
}

const unlessStopped = <A, R>(
  work: Effect.Effect<A, Reason, R>,
  journal: Journal,
  runEnded: Deferred.Deferred<Failure>
): Effect.Effect<A, Reason, R> =>
  Effect.gen(function* () {
    const cancelled = fromFailure({ cancelled: true })
    const ended = Effect.flatMap(Deferred.await(runEnded), fromFailure)
    if (yield* journal.isCancelled) return yield* cancelled
    if (yield* Deferred.isDone(runEnded)) return yield* ended
    return yield* Effect.raceFirst(work, Effect.raceFirst(ended, Effect.zipRight(journal.awaitCancel, cancelled)))
  })

/** Gives a record for every way in which the work can end, a defect included, so that a replay ends the same way. */
const tryOnce = <A, I>({ name, result, work }: Step<A, I>, attempt: number, model: Service): Effect.Effect<string> =>
  Effect.gen(function* () {
    const { write } = attemptFormat(result)
    const spent: Array<Spend> = []
    const ended: Attempt<A>["ended"] = yield* work.pipe(
      Effect.provideService(ModelAdapter, onSpend(model, { onSpend: (spend) => spent.push(spend) })),
      Effect.matchCause({ onSuccess: (value) => ({ value }), onFailure: toFailure })
    )
    // A validator or an output function that fails may have had effects before it did.
    const notBefore = name.startsWith("model-") && "error" in ended ? yield* retryTime(attempt, ended.error) : undefined
    return yield* Effect.catchAll(write({ ended, spent, notBefore }), (error) =>
      Effect.orDie(write({ ended: { error }, spent }))
    )
  })

/** Closing the scope is not `end`: a run that moves leaves its steps under way to the journal. */
export const makeSteps = (
  journal: Journal,
  model: Service,
  retries: number
): Effect.Effect<Steps, never, Scope.Scope> =>
  Effect.zipWith(Deferred.make<Failure>(), FiberSet.make(), (runEnded, inFlight) => {
    /** In a fiber of its own, since the loop interrupts the siblings of a step that fails. */
    const recordAttempt = <A, I>(step: Step<A, I>, attempt: number): Effect.Effect<Attempt<A>, Reason> => {
      const live = tryOnce({ ...step, work: unlessStopped(step.work, journal, runEnded) }, attempt, model)
      const charged = journal.record(`${step.name}.${attempt}`, live).pipe(
        Effect.flatMap(attemptFormat(step.result).readOrWait),
        Effect.tap(({ spent }) => spent.forEach((spend) => step.charge(spend)))
      )
      const fork = Effect.uninterruptible(FiberSet.run(inFlight, Effect.interruptible(Effect.exit(charged))))
      return Effect.flatten(Effect.flatMap(fork, Fiber.join))
    }

    return {
      // Each attempt has a record of its own, so the count of retries and the wait go on after a crash.
      perform: (step) =>
        Effect.gen(function* () {
          for (let attempt = 1; ; attempt++) {
            const { ended, notBefore } = yield* recordAttempt(step, attempt)
            if ("value" in ended) return ended.value
            if (notBefore === undefined || attempt > retries) return yield* fromFailure(ended)
            yield* Effect.race(sleepUntil(notBefore), journal.awaitCancel)
          }
        }),
      end: (failure) => Effect.zipRight(Deferred.succeed(runEnded, failure), FiberSet.awaitEmpty(inFlight))
    }
  })
