import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { ExtensionError } from "../../../schema/ModelError.js"
import type { AgentCheckpoint } from "../AgentCheckpoint.js"
import { type Reason, RunSuspended } from "../RunError.js"
import { pendingCalls } from "./history.js"
import { plugged, type Run } from "./run.js"
import type { Node } from "./state.js"

export interface Checkpointer {
  readonly reached: (node: Node) => Effect.Effect<void, Reason>
  /** `resumeAt` is the last node that was reached, from which the run can be tried again. */
  readonly failed: (resumeAt: Node, cause: Cause.Cause<Reason>) => Effect.Effect<void>
}

const SOURCE = "The checkpoint sink"

const silent: Checkpointer = { reached: () => Effect.void, failed: () => Effect.void }

/** `sequence` is the number of the first checkpoint. */
export const makeCheckpointer = (run: Run, sequence: number): Checkpointer => {
  const { onCheckpoint, metadata = {}, limits } = run.options
  if (onCheckpoint === undefined) return silent

  // Tools return concurrently, and a store must never see an older state after a newer one.
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)
  const record = (place: Pick<AgentCheckpoint, "node" | "status" | "resumeAt">): Effect.Effect<unknown, unknown> =>
    inTurn(
      plugged(SOURCE, () =>
        onCheckpoint({
          version: 1,
          checkpointId: `${run.state.runId}:${sequence}`,
          sequence: sequence++,
          ...place,
          ...run.state,
          pendingToolCalls: pendingCalls(run.state).map(({ call }) => call),
          metadata,
          ...(limits && { limits })
        })
      )
    )

  return {
    reached: (node) =>
      Effect.mapError(record({ node, status: node === "runComplete" ? "completed" : "running" }), (cause) =>
        cause instanceof RunSuspended ? cause : new ExtensionError({ source: SOURCE, cause })
      ),
    failed: (resumeAt, cause) =>
      Cause.isInterruptedOnly(cause) || [...Cause.failures(cause)].some(({ _tag }) => _tag === "RunSuspended")
        ? Effect.void
        : // The run's own error says more than a second one from the sink would.
          Effect.catchAll(record({ node: "runFailed", status: "failed", resumeAt }), (error) =>
            error instanceof RunSuspended
              ? Effect.void
              : Effect.logWarning("The checkpoint sink failed to record a failed run.")
          )
  }
}
