import { MessageStorage } from "@effect/cluster/MessageStorage"
import { Sharding } from "@effect/cluster/Sharding"
import { WorkflowEngine } from "@effect/workflow/WorkflowEngine"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { cancelledBeforeStart } from "../records.js"
import { type DurableError, durableError, type Standing, type Store } from "../store.js"
import { isUniqueViolation, orUnavailable, type Status, type Table } from "./database.js"
import { addressOf, newExecution, RunWorkflow, wake } from "./workflow.js"

export type Cluster = WorkflowEngine | Sharding | MessageStorage

const FIRST_POLL_MILLIS = 50
const SLOWEST_POLL_MILLIS = 500

const known = <A>(query: Effect.Effect<A | undefined, unknown>): Effect.Effect<A, DurableError> =>
  Effect.flatMap(orUnavailable(query), (row) => (row ? Effect.succeed(row) : durableError("unknownKey")))

/** A message's id is made of the time and a number that each client draws from 1,024, so two may make the same id. */
const withFreeId = <A, E>(sending: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.unsandbox(
    Effect.retry(Effect.sandbox(sending), { while: (cause) => isUniqueViolation(Cause.squash(cause)), times: 5 })
  )

/** Reads again and again until `holds`. The run outlasts an outage, so whoever waits for it does too. */
const pollUntil = <A>(
  read: Effect.Effect<A, DurableError>,
  holds: (row: A) => boolean
): Effect.Effect<A, DurableError> =>
  Effect.gen(function* () {
    for (let wait = FIRST_POLL_MILLIS; ; wait = Math.min(wait * 1.2, SLOWEST_POLL_MILLIS)) {
      yield* Effect.sleep(wait)
      const row = yield* Effect.catchIf(
        read,
        ({ reason }) => reason === "unavailable",
        () => Effect.succeed(undefined)
      )
      if (row !== undefined && holds(row)) return row
    }
  })

export const makeStore = (table: Table, cluster: Context.Context<Cluster>): Store => {
  const engine = Context.get(cluster, WorkflowEngine)

  /** Does nothing for an execution that the engine already has. */
  const submit = ({ execution, outcome, begun }: Status): Effect.Effect<unknown, unknown> =>
    outcome === null && !begun
      ? engine.execute(RunWorkflow, { executionId: execution, payload: { execution }, discard: true }).pipe(
          // In a workflow of the caller's own, the engine would take the run for its child.
          Effect.mapInputContext((_: Context.Context<never>) => Context.empty()),
          withFreeId
        )
      : Effect.void

  const statusOf = (id: string): Effect.Effect<Status, DurableError> => known(table.status(id))
  const standingOf = (id: string): Effect.Effect<Standing, DurableError> => known(table.standing(id))

  // A process may have died between the two writes of `start`.
  const resubmit = (id: string): Effect.Effect<Status, DurableError> =>
    Effect.tap(statusOf(id), (status) => orUnavailable(submit(status)))

  /** Wakes the run if `change` gives `true`. In one transaction, so that no crash can leave it asleep after a change. */
  const wakeAfter = (
    execution: string,
    change: Effect.Effect<boolean, unknown>
  ): Effect.Effect<boolean, DurableError> =>
    table
      .inTransaction(Effect.tap(change, (changed) => (changed ? wake(engine, execution) : Effect.void)))
      .pipe(withFreeId, orUnavailable)

  return {
    start: (run) => Effect.suspend(() => orUnavailable(Effect.tap(table.insert(run, newExecution(run.agent)), submit))),
    poll: (id) => Effect.map(resubmit(id), ({ outcome }) => Option.fromNullable(outcome)),
    await: (id) =>
      Effect.gen(function* () {
        const { outcome } = yield* resubmit(id)
        return outcome ?? (yield* pollUntil(statusOf(id), ({ outcome }) => outcome !== null)).outcome!
      }),
    standing: (id) => Effect.zipRight(resubmit(id), standingOf(id)),
    awaitChange: (id, seen) => pollUntil(standingOf(id), ({ approvals, ended }) => ended || approvals !== seen),
    decide: (id, before, after) =>
      Effect.flatMap(resubmit(id), ({ execution }) =>
        wakeAfter(execution, table.setApprovals(execution, before, after))
      ),
    cancel: (id) =>
      Effect.gen(function* () {
        const { execution, runId } = yield* resubmit(id)
        yield* wakeAfter(execution, table.cancel(execution, yield* cancelledBeforeStart(runId)))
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
