import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { ExtensionError } from "../../../schema/ModelError.js"
import { type Reason, RunSuspended, type Suspension } from "../RunError.js"
import type { AgentCheckpoint } from "./checkpoint.js"
import { pending } from "./decisions.js"
import { pendingCalls } from "./history.js"
import { plugged, type Run } from "./run.js"
import type { Node } from "./state.js"

export interface Checkpointer {
  readonly reached: (node: Node) => Effect.Effect<void, Reason>
  /** Records that the run waits, and fails. `node` is the last one that the loop reached. */
  readonly suspended: (node: Node, reason: string) => Effect.Effect<never, ExtensionError | (RunSuspended & Suspension)>
  /** `resumeAt` is the last node that was reached, from which the run can be tried again. */
  readonly failed: (resumeAt: Node, cause: Cause.Cause<Reason>) => Effect.Effect<void>
}

type Place = Pick<AgentCheckpoint, "node" | "status" | "resumeAt" | "reason">

const SOURCE = "The checkpoint sink"

/** Both fields hold the conversation, so they are kept out of logs and JSON. */
export const suspensionAt = (checkpoint: AgentCheckpoint): RunSuspended & Suspension =>
  Object.defineProperties(new RunSuspended({ reason: checkpoint.reason ?? "" }), {
    checkpoint: { value: checkpoint },
    pending: { value: pending(checkpoint) }
  }) as RunSuspended & Suspension

/** `sequence` is the number of the first checkpoint. */
export const makeCheckpointer = (run: Run, sequence: number): Checkpointer => {
  const { onCheckpoint, metadata = {}, limits } = run.options
  let suspendedAt: Place["node"] | undefined

  const take = (place: Place): AgentCheckpoint => ({
    version: 1,
    checkpointId: `${run.state.runId}:${sequence}`,
    sequence: sequence++,
    // While a call is held every checkpoint says so, or the run would come back from a crash with that call allowed.
    ...(run.hold ? { ...place, status: "suspended", reason: run.hold.reason } : place),
    ...run.state,
    pendingToolCalls: pendingCalls(run.state).map(({ call }) => call),
    metadata,
    ...(limits && { limits })
  })

  // Tools return concurrently, and a store must never see an older state after a newer one.
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)
  const record = (next: () => AgentCheckpoint): Effect.Effect<void, RunSuspended | ExtensionError> => {
    if (onCheckpoint === undefined) return Effect.void
    const handOver = (checkpoint: AgentCheckpoint): Effect.Effect<void, RunSuspended | ExtensionError> =>
      Effect.mapError(
        plugged(SOURCE, () => onCheckpoint(checkpoint)),
        (cause) => {
          if (!(cause instanceof RunSuspended)) return new ExtensionError({ source: SOURCE, cause })
          suspendedAt = checkpoint.node
          run.hold = { reason: cause.reason, calls: new Set(run.state.returns.keys()) }
          return cause
        }
      )
    return inTurn(Effect.suspend(() => handOver(next())))
  }
  const recordLast = (checkpoint: () => AgentCheckpoint): Effect.Effect<void, ExtensionError> =>
    Effect.catchTag(record(checkpoint), "RunSuspended", () => Effect.void)

  return {
    reached: (node) => record(() => take({ node, status: node === "runComplete" ? "completed" : "running" })),
    suspended: (node, reason) => {
      const checkpoint = take({ node: suspendedAt ?? node, status: "suspended", reason })
      return Effect.zipRight(
        recordLast(() => checkpoint),
        Effect.fail(suspensionAt(checkpoint))
      )
    },
    failed: (resumeAt, cause) =>
      Cause.isInterruptedOnly(cause) || [...Cause.failures(cause)].some(({ _tag }) => _tag === "RunSuspended")
        ? Effect.void
        : // The run's own error says more than a second one from the sink would.
          Effect.catchAll(
            recordLast(() => take({ node: "runFailed", status: "failed", resumeAt })),
            () => Effect.logWarning("The checkpoint sink failed to record a failed run.")
          )
  }
}
