import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { ExtensionError } from "../../../schema/ModelError.js"
import { type Reason, RunSuspended, type Suspension } from "../RunError.js"
import { callUserEffect } from "./callbacks.js"
import type { AgentCheckpoint, Sink } from "./checkpoint.js"
import { nameChildCalls, pending } from "./decisions.js"
import type { Run } from "./run.js"
import { type Node, pendingCalls } from "./state.js"

export interface Checkpointer {
  readonly onNode: (node: Node) => Effect.Effect<void, Reason>
  /** Records the decisions before any call runs on them. */
  readonly onDecisions: (node: Node) => Effect.Effect<void, ExtensionError>
  /** Records the suspension, and fails with it. `node` is the last one that the loop reached. */
  readonly onSuspend: (node: Node, reason: string) => Effect.Effect<never, ExtensionError | (RunSuspended & Suspension)>
  /** `resumeAt` is the last node that was reached, from which the run can be tried again. */
  readonly onFailure: (resumeAt: Node, cause: Cause.Cause<Reason>) => Effect.Effect<void>
  /** For a run that has ended early: where the calls that have no decision can still get one. */
  readonly leftWaiting: () => AgentCheckpoint | undefined
}

type Position = Pick<AgentCheckpoint, "node" | "status" | "resumeAt" | "reason">

const SOURCE = "The checkpoint sink"

/** Both fields hold the conversation, so they are kept out of logs and JSON. */
export const suspensionAt = (checkpoint: AgentCheckpoint): RunSuspended & Suspension =>
  Object.defineProperties(new RunSuspended({ reason: checkpoint.reason ?? "" }), {
    checkpoint: { value: checkpoint },
    pending: { value: pending(checkpoint) }
  }) as RunSuspended & Suspension

export const makeCheckpointer = (run: Run, sink: Sink<unknown> | undefined): Checkpointer => {
  const { metadata = {}, limits, childCalls } = run.start
  let { sequence } = run.start
  let suspendedAt: Position["node"] | undefined

  const snapshot = (position: Position): AgentCheckpoint => ({
    version: 1,
    checkpointId: `${run.state.runId}:${sequence}`,
    sequence: sequence++,
    ...(run.suspendReason !== undefined && { reason: run.suspendReason }),
    ...position,
    // Otherwise a run resumed after a crash would execute the calls that still await approval.
    ...(run.approved && run.state.returns.length > 0 && { approved: run.approved }),
    ...run.state,
    pendingToolCalls: pendingCalls(run.state).map(({ call }) => call),
    metadata,
    ...(limits && { limits }),
    ...(run.children.length > 0 && { children: run.children }),
    ...(childCalls && { childCalls })
  })

  // Tools return concurrently, and a store must never see an older state after a newer one.
  const exclusive = Effect.unsafeMakeSemaphore(1).withPermits(1)
  const record = (
    next: () => AgentCheckpoint,
    mayPause: boolean
  ): Effect.Effect<void, RunSuspended | ExtensionError> => {
    if (sink === undefined) return Effect.void
    return Effect.gen(function* () {
      const checkpoint = next()
      const outcome = yield* Effect.either(callUserEffect(SOURCE, () => sink(checkpoint)))
      if (Either.isRight(outcome)) return
      const cause = outcome.left
      if (!(cause instanceof RunSuspended)) return yield* new ExtensionError({ source: SOURCE, cause })
      if (!mayPause) return
      suspendedAt = checkpoint.node
      run.suspendReason = cause.reason
      run.approved = []
      return yield* cause
    }).pipe(exclusive)
  }
  const notify = (next: () => AgentCheckpoint): Effect.Effect<void, ExtensionError> =>
    record(next, false) as Effect.Effect<void, ExtensionError>

  const at = (node: Node) => (): AgentCheckpoint =>
    snapshot({ node, status: node === "runComplete" ? "completed" : "running" })

  const suspended = (node: Position["node"], reason: string | undefined): AgentCheckpoint => {
    const taken = snapshot({ node: suspendedAt ?? node, status: "suspended", reason })
    return taken.children ? { ...taken, childCalls: nameChildCalls(taken) } : taken
  }

  return {
    // Calls that have been decided on are not asked about again.
    onNode: (node) => Effect.suspend(() => record(at(node), node !== "toolCall" || run.approved === undefined)),
    onDecisions: (node) => notify(at(node)),
    onSuspend: (node, reason) => {
      const checkpoint = suspended(node, reason)
      return Effect.zipRight(
        notify(() => checkpoint),
        Effect.fail(suspensionAt(checkpoint))
      )
    },
    onFailure: (resumeAt, cause) =>
      Cause.isInterruptedOnly(cause) || [...Cause.failures(cause)].some(({ _tag }) => _tag === "RunSuspended")
        ? Effect.void
        : // The run's own error says more than a second one from the sink would.
          Effect.catchAll(
            notify(() => snapshot({ node: "runFailed", status: "failed", resumeAt })),
            () => Effect.logWarning("The checkpoint sink failed to record a failed run.")
          ),
    leftWaiting: () => {
      if (run.waiting.length === 0) return undefined
      run.abandonStarted()
      return suspended("toolCall", run.suspendReason)
    }
  }
}
