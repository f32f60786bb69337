// The stored format. Runs outlive releases, so a change that an older reader would misread needs a new version.
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import { checker } from "../../schema/internal/decodeInput.js"
import { digestJson } from "../../schema/internal/digest.js"
import { parseJson } from "../../schema/internal/json.js"
import * as Message from "../../schema/Message.js"
import { ModelError, SetupError } from "../../schema/ModelError.js"
import { noSpend, Spend } from "../../schema/spend/spend.js"
import type { Agent, Result } from "../agent/Agent.js"
import { RunData } from "../agent/run/config.js"
import { type AgentConfig, makePlan } from "../agent/run/plan.js"
import { progressOf, resultOf, withProgress } from "../agent/run/result.js"
import { checkPrompt, type Prompt } from "../agent/run/start.js"
import { State, totalsFields } from "../agent/run/state.js"
import * as RunError from "../agent/RunError.js"
import { versionedReader, versionOf } from "../agent/store/record.js"
import { checkName } from "./options.js"
import { RunCancelled, type StoredRun } from "./store.js"

const Reason = Schema.Union(
  ModelError,
  SetupError,
  RunError.OutputRetryLimitExceeded,
  RunError.OutputRejected,
  RunError.ModelRefused,
  RunError.RunLimitExceeded,
  RunError.SessionConflict
)

/** Keeps the stack, since the process that reads a defect is not the one that threw it. */
const Defect = Schema.Struct({ name: Schema.String, message: Schema.String, stack: Schema.String })

const Failure = Schema.Union(
  Schema.Struct({ error: Reason }),
  Schema.Struct({ defect: Defect }),
  Schema.Struct({ cancelled: Schema.Literal(true) })
)
export type Failure = typeof Failure.Type

export const toFailure = (cause: Cause.Cause<RunError.Reason>): Failure => {
  const error = Cause.failureOption(cause)
  if (Option.isSome(error)) {
    if (error.value._tag !== "RunSuspended") return { error: error.value }
    const message = "A step of the run was suspended. Only its own tools, and agents from Agent.asTool, can wait."
    return { error: new SetupError({ message }) }
  }
  const [{ name, message, stack = "" } = new Error("A step of the run interrupted itself.")] = Cause.prettyErrors(cause)
  return { defect: { name, message, stack } }
}

/** `whenCancelled` is how a cancellation ends, since it is none of a plain run's errors. */
export const fromFailure = <E>(
  failure: Failure,
  whenCancelled: Effect.Effect<never, E>
): Effect.Effect<never, typeof Reason.Type | E> => {
  if ("defect" in failure) return Effect.die(Object.assign(new Error(failure.defect.message), failure.defect))
  return "error" in failure ? Effect.fail(failure.error) : whenCancelled
}

export interface Format<A> {
  readonly write: (content: A) => Effect.Effect<string, SetupError>
  readonly read: (text: string) => Effect.Effect<A, SetupError>
  /**
   * For a runner: on a record from a newer release, it waits for another runner to take over instead of failing the
   * run.
   */
  readonly readOrWait: (text: string) => Effect.Effect<A, SetupError>
}

/** JSON text escapes NUL and lone surrogates, so PostgreSQL keeps any string in it as it was. */
export const format = <A, I>(what: string, content: Schema.Schema<A, I>): Format<A> => {
  const record = Schema.Struct({ version: Schema.Literal(1), content })
  const encode = Schema.encode(Schema.parseJson(record))
  const decode = versionedReader(record, what)
  const read: Format<A>["read"] = (text) => Effect.map(decode(text), ({ content }) => content)
  return {
    // The parser's own error quotes the value.
    write: (content) =>
      Effect.mapError(
        encode({ version: 1, content }),
        () => new SetupError({ message: `The ${what} cannot be stored, as it does not fit its schema.` })
      ),
    read,
    readOrWait: (text) =>
      Effect.catchIf(
        read(text),
        () => versionOf(parseJson(text)) > 1,
        ({ message }) =>
          Effect.zipRight(Effect.logError(`${message} The run waits for a runner that can read it.`), Effect.never)
      )
  }
}

const RequestOptions = RunData.omit("runId")

export const requestFormat = format(
  "request",
  Schema.Struct({ prompt: Schema.Union(Schema.String, Message.User), options: RequestOptions })
)

/** One attempt at a step. What it spent is kept however it ended, so that a replayed run has the same bill. */
export interface Attempt<A> {
  readonly ended: { readonly value: A } | Failure
  readonly spent: ReadonlyArray<Spend>
  /** When the next attempt may start, in milliseconds since the epoch. Without it there is none. */
  readonly notBefore?: number | undefined
}

export const attemptFormat = <A, I>(value: Schema.Schema<A, I>): Format<Attempt<A>> =>
  format(
    "step",
    Schema.Struct({
      ended: Schema.Union(Schema.Struct({ value }), Failure),
      spent: Schema.Array(Spend),
      notBefore: Schema.optional(Schema.Finite)
    })
  )

const Progress = Schema.Struct({
  runId: Schema.String,
  ...totalsFields,
  messages: Schema.Array(Message.Message),
  /** Only if the run was compacted. */
  transcript: Schema.optionalWith(Schema.Array(Message.Message), { exact: true })
})

/** A typed output need not be JSON, so it is the state that is kept, and each reader decodes the output from that. */
const Outcome = Schema.Union(Schema.Struct({ state: State }), Schema.Struct({ failure: Failure, progress: Progress }))
export type Outcome = typeof Outcome.Type

export const failedWith = (failure: Failure, { transcript, ...progress }: RunError.Progress): Outcome => ({
  failure,
  progress: isDeepStrictEqual(transcript, progress.messages) ? progress : { ...progress, transcript }
})

export const outcomeFormat = format("outcome", Outcome)

/** The options of `Agent.run` that can be stored, and the key. */
export interface StartOptions extends Omit<RunData, "runId"> {
  /** The idempotency key, such as an order's id. An agent has one run for each. Only its hash is stored. */
  readonly key: string
}

const Key = Schema.NonEmptyString.annotations({ description: "a string that is not empty" })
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

type OutcomeError = RunError.RunError | (RunCancelled & RunError.Progress) | SetupError

/** The outcome of a run that is cancelled before any runner has begun it. */
export const cancelledBeforeStart = (runId: string): Effect.Effect<string> =>
  Effect.orDie(outcomeFormat.write({ failure: { cancelled: true }, progress: { runId, ...noSpend, messages: [] } }))

/** Succeeds or fails as the stored run did. No validator or output function runs again. */
export const readOutcome = <A>(agent: Agent<A, unknown>, text: string): Effect.Effect<Result<A>, OutcomeError> =>
  Effect.flatMap(outcomeFormat.read(text), (outcome): Effect.Effect<Result<A>, OutcomeError> =>
    "failure" in outcome
      ? Effect.mapError(fromFailure(outcome.failure, Effect.fail(new RunCancelled())), (error) =>
          withProgress(error, { transcript: outcome.progress.messages, ...outcome.progress })
        )
      : makePlan(agent, {}).pipe(
          Effect.flatMap((plan) => resultOf({ plan, state: outcome.state, output: undefined })),
          Effect.mapBoth({
            onFailure: (error) => withProgress(error, progressOf(outcome.state)),
            onSuccess: (result) => result as Result<A>
          })
        )
  )
