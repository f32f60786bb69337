import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { fromProducer, type Push } from "../../../services/internal/eventStream.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Progress, RunError } from "../RunError.js"
import type { AgentCheckpoint } from "./checkpoint.js"
import { makeCheckpointer } from "./checkpointer.js"
import type { Event, Result } from "./events.js"
import { loop } from "./loop.js"
import { type AgentConfig, makePlan } from "./plan.js"
import { progressOf, resultOf, withProgress } from "./result.js"
import { Run, type RunHooks } from "./run.js"
import { type Options, type Prompt, startOf } from "./start.js"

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
  agent: AgentConfig,
  input: Prompt | AgentCheckpoint,
  options: Options,
  hooks: RunHooks = {}
): Effect.Effect<Result<unknown>, RunError, ModelAdapter> =>
  Effect.gen(function* () {
    const { state, node, sink, suspendReason, approved, sequence, metadata, limits } = yield* startOf(input, options)
    const plan = yield* Effect.mapError(makePlan(agent, { ...options, limits }), (error) =>
      withProgress(error, progressOf(state))
    )
    const run = new Run(plan, state, yield* ModelAdapter, hooks, {
      metadata,
      limits,
      onCheckpoint: options.onCheckpoint
    })
    run.suspendReason = suspendReason
    run.approved = approved
    const progress = (): Progress => progressOf(run.state, run.startedCalls.get(run.state.runStep))
    return yield* loop(run, node, sink, makeCheckpointer(run, sequence)).pipe(
      Effect.flatMap(() => resultOf(run)),
      // So that a tool, a validator or a compaction that asks the model is on the bill too.
      Effect.provideService(ModelAdapter, run.model),
      Effect.mapError((error) => withProgress(error, progress())),
      Effect.ensuring(Effect.sync(() => run.startedCalls.size > 0 && hooks.onSideEffects?.(progress().messages))),
      traced(run)
    )
  })

/** The run stays one batch of events ahead of the consumer at most, and is interrupted when the consumer leaves. */
export const eventsOf = <A, E, R>(
  start: (emit: NonNullable<RunHooks["emit"]>) => Effect.Effect<Result<A>, E, R>
): Stream.Stream<Event<A>, E, R> =>
  fromProducer((push: Push<Event<A>>) =>
    Effect.map(
      start((events) => Effect.suspend(() => push(events) ?? Effect.void)),
      (result) => push([{ type: "result", result }])
    )
  )
