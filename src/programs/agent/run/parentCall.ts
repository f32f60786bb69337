import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { Reason } from "../RunError.js"
import { type AgentCheckpoint, childAt } from "./checkpoint.js"
import { Reopen } from "./reopen.js"
import type { Run, RunHooks } from "./run.js"
import type { AnyToolCall } from "./state.js"

/** What a child agent gets from the tool call that runs it. It passes through any toolset that wraps the tool. */
export class ParentCall extends Context.Tag("heddle/ParentCall")<
  ParentCall,
  {
    /** Where the child goes on from, with its decisions applied. */
    readonly child: AgentCheckpoint | undefined
    readonly emit: RunHooks["emit"]
    /** Puts the child's progress into the parent's checkpoint. */
    readonly keep: (child: AgentCheckpoint) => Effect.Effect<void, Reason>
    /** Builds a layer once for the parent's run. */
    readonly build: <A, E, R>(layer: Layer.Layer<A, E, R>) => Effect.Effect<Context.Context<A>, E, R>
  }
>() {}

/** `record` hands the parent's checkpoint to its sink. */
export const parentCallOf = (
  run: Run,
  call: AnyToolCall,
  at: number,
  record: Effect.Effect<void, Reason>
): ParentCall["Type"] => {
  const { emit } = run.hooks
  const step = run.state.runStep
  const child = childAt(run, at)
  return {
    child,
    emit: emit && ((events) => emit(events.map((event) => ({ type: "childEvent", step, index: at, call, event })))),
    keep: (next) => Effect.suspend(() => (run.setChild(at, next), record)),
    build: (layer) => (child ? Effect.flatMap(Reopen, ({ model }) => model(run.build(layer))) : run.build(layer))
  }
}
