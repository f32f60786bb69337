import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { importPgClient, outsideTransaction } from "../../layers/stores/postgresPackage.js"
import type { SetupError } from "../../schema/ModelError.js"
import { loadOptional } from "../../services/internal/optionalPackage.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Agent, Prompt, Result } from "../agent/Agent.js"
import type { Decisions, PendingCall } from "../agent/run/decisions.js"
import type { Progress, RunError } from "../agent/RunError.js"
import { awaitPendingOf, decideOn, pendingOf } from "./decide.js"
import { makeMemoryStore } from "./memory.js"
import {
  checkClientOptions,
  checkMemoryOptions,
  checkRunnerOptions,
  type ClientOptions,
  type MemoryOptions,
  type RunnerOptions
} from "./options.js"
import { identify, makeStoredRun, readOutcome, type StartOptions } from "./records.js"
import { DurableError, durableError, RunCancelled, Runs, type Store } from "./store.js"
import { makeWorker } from "./worker.js"

export { DurableError, RunCancelled }
export type { ClientOptions, MemoryOptions, RunnerOptions, Runs, StartOptions }

/** The error that ended a run, or the reason why its result could not be had. */
export type AwaitError = RunError | (RunCancelled & Progress) | DurableError | SetupError

type AnyAgent = Agent<unknown, unknown>

type Requirements<T> = T extends Agent<unknown, infer R> ? R : never

/**
 * Stores a run for a runner to take up, and gives its `runId`. The agent must have a name. With a key that the agent
 * has had before, and the same prompt and options, it starts nothing.
 */
export const start = (
  agent: AnyAgent,
  prompt: Prompt,
  options: StartOptions
): Effect.Effect<string, DurableError | SetupError, Runs> =>
  Effect.gen(function* () {
    const run = yield* makeStoredRun(agent, prompt, options)
    const { runId, digest } = yield* (yield* Runs).start(run)
    return digest === run.digest ? runId : yield* durableError("keyInUse")
  })

const withRun = <A, E>(
  agent: AnyAgent,
  key: string,
  use: (store: Store, id: string) => Effect.Effect<A, E>
): Effect.Effect<A, E | SetupError, Runs> =>
  Effect.flatMap(Effect.all([Runs, identify(agent, key)]), ([store, { id }]) => use(store, id))

const awaitResult = <A>(agent: Agent<A, unknown>, key: string): Effect.Effect<Result<A>, AwaitError, Runs> =>
  withRun(agent, key, (store, id) => Effect.flatMap(store.await(id), (outcome) => readOutcome(agent, outcome)))

export {
  /** Waits for a run, whichever process started it, and ends as it did. Giving up on it does not stop the run. */
  awaitResult as await
}

/** `start`, and then `await`. */
export const run = <A>(
  agent: Agent<A, unknown>,
  prompt: Prompt,
  options: StartOptions
): Effect.Effect<Result<A>, AwaitError, Runs> =>
  Effect.flatMap(start(agent, prompt, options), () => awaitResult(agent, options.key))

/** As `await`, but gives `None` at once for a run that has not ended. */
export const poll = <A>(
  agent: Agent<A, unknown>,
  key: string
): Effect.Effect<Option.Option<Result<A>>, AwaitError, Runs> =>
  withRun(agent, key, (store, id) =>
    Effect.flatMap(store.poll(id), (outcome) =>
      Effect.transposeOption(Option.map(outcome, (text) => readOutcome(agent, text)))
    )
  )

/** The calls that wait for a decision now. */
export const pending = (
  agent: AnyAgent,
  key: string
): Effect.Effect<ReadonlyArray<PendingCall>, DurableError | SetupError, Runs> => withRun(agent, key, pendingOf)

/** As `pending`, but waits until there is such a call. It gives none only when the run has ended. */
export const awaitPending = (
  agent: AnyAgent,
  key: string
): Effect.Effect<ReadonlyArray<PendingCall>, DurableError | SetupError, Runs> => withRun(agent, key, awaitPendingOf)

/**
 * Stores decisions on some or all of the pending calls, and the run goes on with them. The first decision on a call
 * stands. If one is refused, none is stored.
 */
export const decide = (
  agent: AnyAgent,
  key: string,
  decisions: Decisions
): Effect.Effect<void, DurableError | SetupError, Runs> =>
  withRun(agent, key, (store, id) => decideOn(store, id, decisions))

/** Asks a run to stop. It ends with `RunCancelled`, unless it ends by itself first. One not yet begun needs no runner. */
export const cancel = (agent: AnyAgent, key: string): Effect.Effect<void, DurableError | SetupError, Runs> =>
  withRun(agent, key, (store, id) => store.cancel(id))

/** Deletes all that is stored of a run that has ended, which frees its key. Nothing else deletes a run. */
export const remove = (agent: AnyAgent, key: string): Effect.Effect<void, DurableError | SetupError, Runs> =>
  withRun(agent, key, (store, id) => store.remove(id))

const postgres = loadOptional("DurableAgent", "@effect/cluster@0.60 @effect/workflow@0.19 @effect/sql-pg@0.53", () =>
  importPgClient().then(() => import("./postgres/open.js"))
)

/** Makes this process a runner of `agents`, on PostgreSQL. It can start and await runs too. */
export const layerRunner = <T extends AnyAgent>(
  options: RunnerOptions<T>
): Layer.Layer<Runs, SetupError, ModelAdapter | Requirements<T>> =>
  Layer.scoped(
    Runs,
    Effect.gen(function* () {
      yield* checkRunnerOptions(options, "options")
      const worker = yield* makeWorker(options)
      return yield* (yield* postgres).openRunner(options, worker)
    }).pipe(outsideTransaction)
  )

/** For a process that only starts and awaits runs on PostgreSQL. It needs no model, and nothing that tools require. */
export const layerClient = (options: ClientOptions): Layer.Layer<Runs, SetupError> =>
  Layer.scoped(
    Runs,
    Effect.gen(function* () {
      yield* checkClientOptions(options, "options")
      return yield* (yield* postgres).openClient(options)
    })
  )

/** A runner for tests, which needs no database and no optional package. Its runs end with the layer. */
export const layerMemory = <T extends AnyAgent>(
  options: MemoryOptions<T>
): Layer.Layer<Runs, SetupError, ModelAdapter | Requirements<T>> =>
  Layer.scoped(
    Runs,
    Effect.flatMap(checkMemoryOptions(options, "options"), () => Effect.flatMap(makeWorker(options), makeMemoryStore))
  )
