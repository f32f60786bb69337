import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import { checker } from "../../../schema/checker.js"
import { overlayDefined } from "../../../schema/json.js"
import * as Message from "../../../schema/Message.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { noSpend } from "../../../schema/spend.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import { fromProducer, type Push } from "../../../services/producer.js"
import { type AgentCheckpoint, decode, type Sink } from "../AgentCheckpoint.js"
import type { RunError } from "../RunError.js"
import { makeCheckpointer } from "./checkpoints.js"
import type { Event, Result } from "./events.js"
import { loop } from "./loop.js"
import { type Config, makePlan, type Overrides } from "./plan.js"
import { progressOf, resultOf, withProgress } from "./result.js"
import { type Harness, Run } from "./run.js"
import type { Node, State } from "./state.js"

/** What the user says: text, or a message with files and cache points. */
export type Prompt = string | Message.User

export interface Options extends Overrides {
  readonly onCheckpoint?: Sink<unknown> | undefined
}

interface Start {
  readonly state: State
  readonly resumeAt?: Node | undefined
  readonly sequence: number
  readonly metadata: Options["metadata"]
  readonly limits: Options["limits"]
}

export const checkPrompt = checker(
  Schema.Union(Schema.String, Message.User).annotations({ description: "a string, or a message from Message.user" }),
  "ignore"
)
// The model checks each message, and remembers those that it has seen.
const checkHistory = checker(Schema.UndefinedOr(Schema.Array(Schema.Object)))

const begin = (prompt: Prompt, options: Options, runId: string): Start => {
  const { history = [], sessionId, conversationId = sessionId ?? runId, metadata, limits } = options
  const messages = [...history, typeof prompt === "string" ? Message.user(prompt) : prompt]
  const ids = { runId, conversationId, ...(sessionId !== undefined && { sessionId }) }
  const state = { ...ids, runStep: 0, messages, ...noSpend, outputRetries: 0, diagnostics: [], returns: [] }
  return { state, sequence: 0, metadata, limits }
}

const resume = (checkpoint: AgentCheckpoint, options: Options): Start => {
  const { version, checkpointId, sequence, node, status, resumeAt, pendingToolCalls, metadata, limits, ...state } =
    checkpoint
  return {
    state,
    resumeAt: node === "runFailed" ? resumeAt : node,
    sequence: sequence + 1,
    metadata: options.metadata ?? (Object.keys(metadata).length > 0 ? metadata : undefined),
    limits: limits ? overlayDefined(limits, options.limits) : options.limits
  }
}

const startOf = (input: Prompt | AgentCheckpoint, options: Options, runId: string): Either.Either<Start, SetupError> =>
  typeof input === "object" && input !== null && "version" in input
    ? Either.map(decode(input), (checkpoint) => resume(checkpoint, options))
    : Either.map(Either.all([checkPrompt(input, "prompt"), checkHistory(options.history, "options.history")]), () =>
        begin(input, options, runId)
      )

const traced = (run: Run): (<A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>) => {
  const { name } = run.plan
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    ...(name !== undefined && { "gen_ai.agent.name": name }),
    "gen_ai.conversation.id": run.state.conversationId,
    "heddle.run.id": run.state.runId
  }
  const annotate = Effect.suspend(() =>
    Effect.annotateCurrentSpan({
      "gen_ai.usage.input_tokens": run.state.usage.inputTokens,
      "gen_ai.usage.output_tokens": run.state.usage.outputTokens,
      "heddle.run.steps": run.state.runStep,
      ...(run.state.cost && { "heddle.cost.usd": run.state.cost.total })
    })
  )
  const spanName = name === undefined ? "invoke_agent" : `invoke_agent ${name}`
  return (work) => Effect.withSpan(Effect.ensuring(work, annotate), spanName, { attributes, captureStackTrace: false })
}

/** One run from start to finish. Plain runs, streams, sessions and workflows all come through here. */
export const execute = (
  agent: Config,
  input: Prompt | AgentCheckpoint,
  options: Options,
  harness: Harness = {}
): Effect.Effect<Result<unknown>, RunError, ModelAdapter> =>
  Effect.gen(function* () {
    const runId = options.runId ?? randomUUID()
    const { state, resumeAt, sequence, metadata, limits } = yield* Either.mapLeft(
      startOf(input, options, runId),
      (error) => withProgress(error, { runId, ...noSpend, messages: [] })
    )
    const plan = yield* Effect.mapError(makePlan(agent, { ...options, limits }), (error) =>
      withProgress(error, progressOf(state))
    )
    const run = new Run(plan, state, yield* ModelAdapter, harness, {
      metadata,
      limits,
      onCheckpoint: options.onCheckpoint
    })
    return yield* loop(run, resumeAt, makeCheckpointer(run, sequence)).pipe(
      Effect.flatMap(() => resultOf(run)),
      // So that a tool, a validator or a compaction that asks the model is on the bill too.
      Effect.provideService(ModelAdapter, run.model),
      Effect.mapError((error) => withProgress(error, progressOf(run.state))),
      traced(run)
    )
  })

/** The run stays one batch of events ahead of the consumer at most, and is interrupted when the consumer leaves. */
export const eventsOf = <A, E, R>(
  start: (emit: NonNullable<Harness["emit"]>) => Effect.Effect<Result<A>, E, R>
): Stream.Stream<Event<A>, E, R> =>
  fromProducer((push: Push<Event<A>>) =>
    Effect.map(
      start((events) => Effect.suspend(() => push(events) ?? Effect.void)),
      (result) => push([{ type: "result", result }])
    )
  )
