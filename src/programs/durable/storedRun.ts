import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { checker } from "../../schema/internal/decodeInput.js"
import { digestJson } from "../../schema/internal/digest.js"
import { SetupError } from "../../schema/ModelError.js"
import { noSpend } from "../../schema/spend/spend.js"
import type { Agent, Result } from "../agent/Agent.js"
import type { RunData } from "../agent/run/config.js"
import { type AgentConfig, makePlan } from "../agent/run/plan.js"
import { progressOf, resultOf, withProgress } from "../agent/run/result.js"
import { checkPrompt, type Prompt } from "../agent/run/start.js"
import type { Progress, RunError } from "../agent/RunError.js"
import { RunCancelled } from "./errors.js"
import { AgentName } from "./options.js"
import { fromFailure, outcomeFormat, requestFormat, RequestOptions } from "./records.js"
import type { StoredRun } from "./store.js"

/** The options of `Agent.run` that can be stored, and the key. */
export interface StartOptions extends Omit<RunData, "runId"> {
  /** The idempotency key, such as an order's id. An agent has one run for each. Only its hash is stored. */
  readonly key: string
}

const Key = Schema.NonEmptyString.annotations({ description: "a string that is not empty" })
const checkName = checker(AgentName)
const checkKey = checker(Key)
const checkOptions = checker(Schema.Struct({ key: Key, ...RequestOptions.fields }))

export const identify = (agent: AgentConfig, key: string): Either.Either<Pick<StoredRun, "id" | "agent">, SetupError> =>
  Either.zipWith(checkName(agent.name, "agent.name"), checkKey(key, "key"), (name) => ({
    id: digestJson([name, key]),
    agent: name
  }))

/** Validates a run in the process that starts it, so that an invalid one does not use up its key. */
export const makeStoredRun = (
  agent: AgentConfig,
  input: Prompt,
  given: StartOptions
): Effect.Effect<StoredRun, SetupError> =>
  Effect.gen(function* () {
    const prompt = yield* checkPrompt(input, "prompt")
    const { key, ...options } = yield* checkOptions(given, "options")
    if (options.settings?.extraHeaders !== undefined) {
      return yield* new SetupError({
        message: "options.settings.extraHeaders would be stored, and may hold keys. Set it on the agent or the model."
      })
    }
    const identity = yield* identify(agent, key)
    yield* makePlan(agent, options)
    const request = yield* requestFormat.write({ prompt, options })
    return { ...identity, runId: randomUUID(), request, digest: digestJson({ prompt, options }) }
  })

type OutcomeError = RunError | (RunCancelled & Progress) | SetupError

/** The outcome of a run that is cancelled before any runner has begun it. */
export const cancelledBeforeStart = (runId: string): Effect.Effect<string> =>
  Effect.orDie(outcomeFormat.write({ failure: { cancelled: true }, progress: { runId, ...noSpend, messages: [] } }))

/** Succeeds or fails as the stored run did. No validator or output function runs again. */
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
