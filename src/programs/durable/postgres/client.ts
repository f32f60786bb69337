import { MessageStorage } from "@effect/cluster/MessageStorage"
import { Sharding } from "@effect/cluster/Sharding"
import { WorkflowEngine } from "@effect/workflow/WorkflowEngine"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { cancelledBeforeStart } from "../records.js"
import { type DurableError, durableError, type Store } from "../store.js"
import { orUnavailable, type Status, type Table } from "./database.js"
import { addressOf, newExecution, RunWorkflow } from "./workflow.js"

export type Cluster = WorkflowEngine | Sharding | MessageStorage

const FIRST_POLL_MILLIS = 50
const SLOWEST_POLL_MILLIS = 500

export const makeStore = (table: Table, cluster: Context.Context<Cluster>): Store => {
  /** Does nothing for an execution that the engine already has. */
  const submit = ({ execution, outcome }: Status): Effect.Effect<unknown, DurableError> =>
    outcome === null
      ? Context.get(cluster, WorkflowEngine)
          .execute(RunWorkflow, { executionId: execution, payload: { execution }, discard: true })
          .pipe(
            // In a workflow of the caller's own, the engine would take the run for its child.
            Effect.mapInputContext((_: Context.Context<never>) => Context.empty()),
            orUnavailable
          )
      : Effect.void

  const statusOf = (id: string): Effect.Effect<Status, DurableError> =>
    Effect.flatMap(orUnavailable(table.status(id)), (status) =>
      status ? Effect.succeed(status) : durableError("unknownKey")
    )

  // A process may have died between the two writes of `start`.
  const resubmit = (id: string): Effect.Effect<Status, DurableError> => Effect.tap(statusOf(id), submit)

  return {
    start: (run) =>
      Effect.suspend(() => orUnavailable(table.insert(run, newExecution(run.agent)))).pipe(Effect.tap(submit)),
    poll: (id) => Effect.map(resubmit(id), ({ outcome }) => Option.fromNullable(outcome)),
    await: (id) =>
      Effect.gen(function* () {
        let { outcome } = yield* resubmit(id)
        for (let wait = FIRST_POLL_MILLIS; outcome === null; wait = Math.min(wait * 1.2, SLOWEST_POLL_MILLIS)) {
          yield* Effect.sleep(wait)
          // The run outlasts an outage, so whoever waits for it does too.
          outcome = yield* statusOf(id).pipe(
            Effect.map((status) => status.outcome),
            Effect.catchIf(
              ({ reason }) => reason === "unavailable",
              () => Effect.succeed(null)
            )
          )
        }
        return outcome
      }),
    cancel: (id) =>
      Effect.gen(function* () {
        const { execution, runId } = yield* statusOf(id)
        yield* orUnavailable(table.cancel(execution, yield* cancelledBeforeStart(runId)))
      }),
    remove: (id) =>
      Effect.gen(function* () {
        const status = yield* orUnavailable(table.status(id))
        if (status === undefined) return
        if (status.outcome === null) return yield* durableError("stillRunning")
        const address = addressOf(Context.get(cluster, Sharding), status.execution)
        // The row goes last, since it is the only way to find the steps.
        yield* orUnavailable(Context.get(cluster, MessageStorage).clearAddress(address))
        yield* orUnavailable(table.remove(status.execution))
      })
  }
}
