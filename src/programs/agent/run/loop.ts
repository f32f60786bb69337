import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { fromProducer, type Push } from "../../../services/internal/eventStream.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type Progress, type Reason, type RunError, RunSuspended, type Suspension } from "../RunError.js"
import type { AgentCheckpoint } from "./checkpoint.js"
import { type Checkpointer, makeCheckpointer } from "./checkpointer.js"
import { askOrCompact, fitContext } from "./compaction.js"
import type { Event, Result } from "./events.js"
import { checkBudget, checkSpend, checkSteps } from "./limits.js"
import { callsOutputFunction, offersOutput, retryMalformed, validateOutput } from "./output.js"
import { type AgentConfig, makePlan } from "./plan.js"
import { progressOf, resultOf, withProgress } from "./result.js"
import { Run, type RunHooks } from "./run.js"
import { type Options, type Prompt, startOf } from "./start.js"
import { type Node, withReturns } from "./state.js"
import { runTools } from "./tools.js"

const closeReply = (run: Run): Node => {
  run.update({ messages: withReturns(run.state, "The call was not run."), returns: [] })
  return run.state.accepted === undefined ? "prepareModelRequest" : "runComplete"
}

const failIfSuspended = (run: Run): Effect.Effect<void, RunSuspended> =>
  Effect.suspend(() =>
    run.suspendReason === undefined ? Effect.void : new RunSuspended({ reason: run.suspendReason })
  )

const afterReply = (run: Run): Effect.Effect<Node, Reason> => {
  const { reply, returns } = run.state
  if (reply?.malformed) {
    // None of its calls will run, so there is nothing to wait for.
    run.suspendReason = undefined
    return Effect.as(retryMalformed(run, reply.malformed), "prepareModelRequest")
  }
  // The provider goes on with a paused reply when that is the last message.
  if (reply?.finishReason === "paused" && returns.length === 0) return Effect.succeed("prepareModelRequest")
  // An output function has effects as a tool does, so a sink that guards tools sees it first.
  return Effect.succeed(offersOutput(run) && !callsOutputFunction(run) ? "validateOutput" : "toolCall")
}

/** Does the work that follows `node`, and gives the next one. It depends on the state alone, so a run resumes anywhere. */
const advance = (
  run: Run,
  node: Exclude<Node, "runComplete">,
  checkpointer: Checkpointer
): Effect.Effect<Node, Reason, ModelAdapter> => {
  const { limits } = run.plan
  switch (node) {
    case "runStart":
      return Effect.succeed("prepareModelRequest")
    case "prepareModelRequest":
      return checkSteps(limits, run.state.runStep).pipe(
        // Tools and validators may have called the model too.
        Effect.zipRight(checkBudget(limits, run.state)),
        Effect.zipRight(run.listTools),
        Effect.zipRight(fitContext(run)),
        Effect.as("beforeModelRequest")
      )
    case "beforeModelRequest":
      return Effect.as(askOrCompact(run), "modelResponse")
    case "modelResponse":
      return Effect.flatMap(checkSpend(limits, run.state), () => afterReply(run))
    case "validateOutput":
      return failIfSuspended(run).pipe(
        // The output's call may have been denied since.
        Effect.zipRight(offersOutput(run) ? validateOutput(run) : Effect.void),
        Effect.map(() => (run.state.returns.includes(null) ? "toolCall" : closeReply(run)))
      )
    case "toolCall":
    case "toolReturn":
      if (run.state.returns.length > 0 && offersOutput(run)) return Effect.succeed("validateOutput")
      return runTools(run, checkpointer.onNode("toolReturn")).pipe(
        Effect.zipRight(failIfSuspended(run)),
        Effect.map(() => closeReply(run))
      )
  }
}

/** Runs until the run completes. */
const loop = (
  run: Run,
  checkpointer: Checkpointer
): Effect.Effect<void, Exclude<Reason, RunSuspended> | (RunSuspended & Suspension), ModelAdapter> => {
  const { sink, denials = [] } = run.start
  let { node } = run.start
  // An attempt that the run's own limit stops fails as any budget's would.
  const asRunLimit = (error: Reason) => Effect.zipRight(checkBudget(run.plan.limits, run.state), Effect.fail(error))
  const steps = Effect.gen(function* () {
    if (sink === "call") yield* checkpointer.onNode(node)
    run.hasScreened ||= denials.length > 0
    for (const event of denials) yield* run.emit(event)
    while (node !== "runComplete") {
      node = yield* Effect.catchTag(advance(run, node, checkpointer), "BudgetExceeded", asRunLimit)
      yield* checkpointer.onNode(node)
    }
  }).pipe(
    Effect.tapErrorCause((cause) => checkpointer.onFailure(node, cause)),
    Effect.catchTag("RunSuspended", ({ reason }) => checkpointer.onSuspend(node, reason))
  )
  // If the sink rejects the decisions as stale, it must not then be handed a failed checkpoint.
  return sink === "notify" ? Effect.zipRight(checkpointer.onDecisions(node), steps) : steps
}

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
  options: Options = {},
  hooks: RunHooks = {}
): Effect.Effect<Result<unknown>, RunError, ModelAdapter> =>
  Effect.scopedWith((scope) =>
    Effect.gen(function* () {
      const start = yield* startOf(input, options)
      const plan = yield* Effect.mapError(makePlan(agent, { ...options, limits: start.limits }), (error) =>
        withProgress(error, progressOf(start.state))
      )
      const run = new Run(plan, start, yield* ModelAdapter, hooks, scope)
      const progress = (): Progress => progressOf(run.state, run.started, run.waiting)
      const checkpointer = makeCheckpointer(run, options.onCheckpoint)
      return yield* run.openTools.pipe(
        Effect.zipRight(loop(run, checkpointer)),
        Effect.flatMap(() => resultOf(run)),
        // Model calls made by tools, validators and compaction count towards the run's cost too.
        Effect.provideService(ModelAdapter, run.model),
        (work) => run.inScope(work),
        Effect.mapError((error) => withProgress(error, progress())),
        Effect.ensuring(
          Effect.sync(() => run.hasSideEffects && hooks.onSideEffects?.(progress(), checkpointer.leftWaiting()))
        ),
        traced(run)
      )
    })
  )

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
