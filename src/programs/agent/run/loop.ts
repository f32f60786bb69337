import * as Effect from "effect/Effect"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Reason } from "../RunError.js"
import { admit } from "./admit.js"
import type { Checkpointer } from "./checkpoints.js"
import { withReturns } from "./history.js"
import { judge, offersOutput } from "./judge.js"
import { checkSpend, checkSteps } from "./limits.js"
import { askModel } from "./request.js"
import type { Run } from "./run.js"
import type { Node } from "./state.js"
import { runTools } from "./tools.js"

const closeReply = (run: Run): Node => {
  run.update({ messages: withReturns(run.state, "The call was not run."), returns: [] })
  return run.state.accepted === undefined ? "prepareModelRequest" : "runComplete"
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
      return Effect.as(checkSpend(limits, run.state), offersOutput(run) ? "validateOutput" : "toolCall")
    case "validateOutput":
      return Effect.map(judge(run), () => (run.state.returns.includes(null) ? "toolCall" : closeReply(run)))
    case "toolCall":
    case "toolReturn":
      return Effect.map(runTools(run, checkpointer.reached("toolReturn")), () => closeReply(run))
  }
}

/** Goes on from `resumeAt`, whose checkpoint has already been handed over, or else from the start. */
export const loop = (
  run: Run,
  resumeAt: Node | undefined,
  checkpointer: Checkpointer
): Effect.Effect<void, Reason, ModelAdapter> => {
  let node = resumeAt ?? "runStart"
  return Effect.gen(function* () {
    if (resumeAt === undefined) yield* checkpointer.reached(node)
    while (node !== "runComplete") {
      node = yield* advance(run, node, checkpointer)
      yield* checkpointer.reached(node)
    }
  }).pipe(Effect.tapErrorCause((cause) => checkpointer.failed(node, cause)))
}
