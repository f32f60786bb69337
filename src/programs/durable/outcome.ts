import * as Effect from "effect/Effect"
import type { SetupError } from "../../schema/ModelError.js"
import { noSpend } from "../../schema/spend/spend.js"
import type { Agent, Result } from "../agent/Agent.js"
import { makePlan } from "../agent/run/plan.js"
import { progressOf, resultOf, withProgress } from "../agent/run/result.js"
import type { Progress, RunError } from "../agent/RunError.js"
import { RunCancelled } from "./failure.js"
import { fromFailure, outcomeFormat } from "./records.js"

type OutcomeError = RunError | (RunCancelled & Progress) | SetupError

/** The outcome of a run that is cancelled before any runner has begun it. */
export const cancelledBeforeStart = (runId: string): Effect.Effect<string> =>
  Effect.orDie(outcomeFormat.write({ failure: { cancelled: true }, progress: { runId, ...noSpend, messages: [] } }))

/** Ends as the stored run did. No validator or output function runs again. */
export const readOutcome = <A>(agent: Agent<A, unknown>, text: string): Effect.Effect<Result<A>, OutcomeError> =>
  Effect.flatMap(outcomeFormat.read(text), (outcome): Effect.Effect<Result<A>, OutcomeError> =>
    "failure" in outcome
      ? Effect.mapError(fromFailure(outcome.failure), (error) =>
          withProgress(error._tag === "RunSuspended" ? new RunCancelled() : error, outcome.progress)
        )
      : makePlan(agent, {}).pipe(
          Effect.flatMap((plan) => resultOf({ plan, state: outcome.state, output: undefined })),
          Effect.mapBoth({
            onFailure: (error) => withProgress(error, progressOf(outcome.state)),
            onSuccess: (result) => result as Result<A>
          })
        )
  )
