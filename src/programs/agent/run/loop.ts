import * as Effect from "effect/Effect"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type Reason, RunSuspended, type Suspension } from "../RunError.js"
import { admit } from "./admit.js"
import type { Checkpointer } from "./checkpointer.js"
import { withReturns } from "./history.js"
import { askAfterMalformed, callsOutputFunction, judge, offersOutput } from "./judge.js"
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

const unlessHeld = (run: Run): Effect.Effect<void, RunSuspended> =>
  Effect.suspend(() => (run.hold === undefined ? Effect.void : new RunSuspended({ reason: run.hold })))

const afterReply = (run: Run): Effect.Effect<Node, Reason> => {
  const { reply, returns } = run.state
  if (reply?.malformed) {
    // None of its calls will run, so there is nothing to wait for.
    run.hold = undefined
    return Effect.as(askAfterMalformed(run, reply.malformed), "prepareModelRequest")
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
        Effect.zipRight(admit(run)),
        Effect.as("beforeModelRequest")
      )
    case "beforeModelRequest":
      return Effect.as(askModel(run), "modelResponse")
    case "modelResponse":
      return Effect.flatMap(checkSpend(limits, run.state), () => afterReply(run))
    case "validateOutput":
      return unlessHeld(run).pipe(
        // The output's call may have been denied since.
        Effect.zipRight(offersOutput(run) ? judge(run) : Effect.void),
        Effect.map(() => (run.state.returns.includes(null) ? "toolCall" : closeReply(run)))
      )
    case "toolCall":
    case "toolReturn":
      if (run.state.returns.length > 0 && offersOutput(run)) return Effect.succeed("validateOutput")
      return runTools(run, checkpointer.reached("toolReturn")).pipe(
        Effect.zipRight(unlessHeld(run)),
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
    if (sink === "ask") yield* checkpointer.reached(node)
    while (node !== "runComplete") {
      node = yield* advance(run, node, checkpointer)
      yield* checkpointer.reached(node)
    }
  }).pipe(
    Effect.tapErrorCause((cause) => checkpointer.failed(node, cause)),
    Effect.catchTag("RunSuspended", ({ reason }) => checkpointer.suspended(node, reason))
  )
  // A sink that refuses the decisions, as stale ones, must not be told next that the run has failed.
  return sink === "tell" ? Effect.zipRight(checkpointer.decided(node), steps) : steps
}
