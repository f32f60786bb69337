import * as Effect from "effect/Effect"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type Reason, RunSuspended, type Suspension } from "../RunError.js"
import { fitContext } from "./admit.js"
import type { Checkpointer } from "./checkpointer.js"
import { withReturns } from "./history.js"
import { callsOutputFunction, offersOutput, retryMalformed, validateOutput } from "./judge.js"
import { checkSpend, checkSteps } from "./limits.js"
import { askModel } from "./request.js"
import type { Run } from "./run.js"
import type { Start } from "./start.js"
import type { Node } from "./state.js"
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
        Effect.zipRight(checkSpend(limits, run.state)),
        Effect.zipRight(fitContext(run)),
        Effect.as("beforeModelRequest")
      )
    case "beforeModelRequest":
      return Effect.as(askModel(run), "modelResponse")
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

/** Goes on from the node `from`. */
export const loop = (
  run: Run,
  from: Node,
  sink: Start["sink"],
  checkpointer: Checkpointer
): Effect.Effect<void, Exclude<Reason, RunSuspended> | (RunSuspended & Suspension), ModelAdapter> => {
  let node = from
  const steps = Effect.gen(function* () {
    if (sink === "call") yield* checkpointer.onNode(node)
    while (node !== "runComplete") {
      node = yield* advance(run, node, checkpointer)
      yield* checkpointer.onNode(node)
    }
  }).pipe(
    Effect.tapErrorCause((cause) => checkpointer.onFailure(node, cause)),
    Effect.catchTag("RunSuspended", ({ reason }) => checkpointer.onSuspend(node, reason))
  )
  // A sink that refuses the decisions, as stale ones, must not be told next that the run has failed.
  return sink === "notify" ? Effect.zipRight(checkpointer.onDecisions(node), steps) : steps
}
