import { Sharding } from "@effect/cluster/Sharding"
import * as Activity from "@effect/workflow/Activity"
import * as DurableDeferred from "@effect/workflow/DurableDeferred"
import * as Workflow from "@effect/workflow/Workflow"
import { WorkflowEngine, WorkflowInstance } from "@effect/workflow/WorkflowEngine"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import type { Journal, Worker } from "../store.js"
import type { GracePeriod, ReplayGate } from "./clusterPatches.js"
import { retryForever, type Table } from "./database.js"
import { addressOf, RunWorkflow, stepIn } from "./workflow.js"

type Engine = WorkflowEngine | WorkflowInstance

interface Runner {
  readonly worker: Worker
  readonly table: Table
  readonly replayGate: ReplayGate
  readonly gracePeriod: GracePeriod
  /** Whether the application has tracing on. */
  readonly traced: boolean
}

const until = (holds: Effect.Effect<boolean>, everyMillis: number): Effect.Effect<void> =>
  Effect.asVoid(Effect.repeat(holds, { until: (held) => held, schedule: Schedule.spaced(everyMillis) }))

/** The work keeps its own services and span, and sees none of the engine's. */
const asActivity = (
  name: string,
  work: Effect.Effect<string>,
  engine: Context.Context<Engine>
): Effect.Effect<string> =>
  Effect.flatMap(Effect.context<never>(), (own) => {
    const execute = Effect.mapInputContext(work, (_: Context.Context<never>) => own)
    // The work cannot fail, so a failure here is the database's.
    const activity = retryForever(Effect.provide(Activity.make({ name, success: Schema.String, execute }), engine))
    // The engine copies this fiber's state into the activity's. Under a concurrent forEach, that would make whatever
    // the work forks a child of the run, to be interrupted when the run moves. A new fiber has no such state.
    return Effect.scopedWith((scope) => Effect.flatMap(Effect.forkIn(activity, scope), Fiber.join))
  })

/** Suspends the execution, and leaves a message that makes the shard's next owner resume it. */
const handOver = (executionId: string, gracePeriod: GracePeriod): Effect.Effect<never, never, Engine> =>
  Effect.gen(function* () {
    const signal = DurableDeferred.make(`moved-${randomUUID()}`)
    const to = { workflowName: RunWorkflow.name, executionId, deferredName: signal.name }
    yield* gracePeriod.untilExpired(
      retryForever((yield* WorkflowEngine).deferredDone(signal, { ...to, exit: Exit.void }))
    )
    return yield* Workflow.suspend(yield* WorkflowInstance)
  })

const execute = (
  { worker, table, replayGate, gracePeriod, traced }: Runner,
  execution: string
): Effect.Effect<void, never, Engine | Sharding> =>
  Effect.gen(function* () {
    const sharding = yield* Sharding
    const engine = Context.pick(WorkflowEngine, WorkflowInstance)(yield* Effect.context<Engine>())
    const { shardId } = addressOf(sharding, execution)
    const isCancelled = retryForever(table.isCancelled(execution))
    const journal: Journal = {
      record: (name, work) =>
        Effect.suspend(() => {
          if (!sharding.hasShardId(shardId)) return Effect.never
          const step = stepIn(execution, name)
          const tracked = gracePeriod.trackStep(step, Effect.withTracerEnabled(work, traced))
          return replayGate.open(step, asActivity(name, tracked, engine))
        }),
      isCancelled,
      awaitCancel: Effect.delay(until(isCancelled, 1000), 1000)
    }
    const finished = Effect.gen(function* () {
      const run = yield* retryForever(table.begin(execution))
      if (run === undefined) return
      const outcome = yield* Effect.withTracerEnabled(worker.work(run, journal), traced)
      yield* retryForever(table.finish(execution, outcome))
    })
    // A runner that is losing a shard takes no new steps in it, so a run that stayed would keep it from moving.
    // The steps under way have fibers of their own, which the cluster waits for.
    const moved = until(
      Effect.sync(() => !sharding.hasShardId(shardId)),
      100
    )
    if (!(yield* Effect.raceFirst(Effect.as(finished, true), Effect.as(moved, false))))
      return yield* handOver(execution, gracePeriod)
  })

/** Takes runs until the scope closes. */
export const takeRuns = (runner: Runner): Effect.Effect<void, never, WorkflowEngine | Sharding | Scope.Scope> =>
  Effect.flatMap(WorkflowEngine, (engine) =>
    runner.gracePeriod.around(engine.register(RunWorkflow, ({ execution }) => execute(runner, execution)))
  )
