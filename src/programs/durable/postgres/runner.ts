import { Sharding } from "@effect/cluster/Sharding"
import * as Activity from "@effect/workflow/Activity"
import * as Workflow from "@effect/workflow/Workflow"
import { WorkflowEngine, WorkflowInstance } from "@effect/workflow/WorkflowEngine"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Journal, Worker } from "../store.js"
import type { GracePeriod, ReplayGate } from "./clusterPatches.js"
import { retryForever, type Table, uncancelled } from "./database.js"
import { addressOf, RunWorkflow, stepIn, wake } from "./workflow.js"

type Engine = WorkflowEngine | WorkflowInstance

interface Runner {
  readonly worker: Worker
  readonly table: Table
  /** The engine that stores the message which wakes a run. */
  readonly sender: WorkflowEngine["Type"]
  readonly replayGate: ReplayGate
  readonly gracePeriod: GracePeriod
  /** Whether the application has tracing on. */
  readonly traced: boolean
}

const ask = <A>(query: Effect.Effect<A, unknown>): Effect.Effect<A> => retryForever(uncancelled(query))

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

const execute = (
  { worker, table, sender, replayGate, gracePeriod, traced }: Runner,
  execution: string
): Effect.Effect<void, never, Engine | Sharding> =>
  Effect.gen(function* () {
    const sharding = yield* Sharding
    const engine = Context.pick(WorkflowEngine, WorkflowInstance)(yield* Effect.context<Engine>())
    const { shardId } = addressOf(sharding, execution)
    const isCancelled = ask(table.isCancelled(execution))
    const journal: Omit<Journal, "isReplay"> = {
      record: (name, work) =>
        Effect.suspend(() => {
          if (!sharding.hasShardId(shardId)) return Effect.never
          const step = stepIn(execution, name)
          const tracked = gracePeriod.trackStep(step, Effect.withTracerEnabled(work, traced))
          return replayGate.open(step, asActivity(name, tracked, engine))
        }),
      isCancelled,
      awaitCancel: Effect.delay(until(isCancelled, 1000), 1000),
      pause: ask(table.pause(execution)),
      setPause: (before, after) => ask(table.setPause(execution, before, after))
    }
    const worked = Effect.gen(function* () {
      const run = yield* ask(table.begin(execution))
      if (run === undefined) return "ended"
      const work = worker.work(run, { ...journal, isReplay: run.wasBegun })
      const outcome = yield* Effect.withTracerEnabled(work, traced)
      if (Option.isNone(outcome)) return "waits"
      yield* ask(table.finish(execution, outcome.value))
      return "ended"
    })
    // A runner that is losing a shard takes no new steps in it, so a run that stayed would keep it from moving.
    // The steps under way have fibers of their own, which the cluster waits for.
    const moved = until(
      Effect.sync(() => !sharding.hasShardId(shardId)),
      100
    )
    const stopped = yield* Effect.raceFirst(worked, Effect.as(moved, "moved" as const))
    if (stopped === "ended") return
    // The shard's next owner resumes a run that has moved. One that waits is woken by a decision or a cancellation.
    if (stopped === "moved") yield* gracePeriod.untilExpired(retryForever(wake(sender, execution)))
    return yield* Workflow.suspend(yield* WorkflowInstance)
  })

/** Takes runs until the scope closes. */
export const takeRuns = (runner: Runner): Effect.Effect<void, never, WorkflowEngine | Sharding | Scope.Scope> =>
  Effect.flatMap(WorkflowEngine, (engine) =>
    runner.gracePeriod.around(engine.register(RunWorkflow, ({ execution }) => execute(runner, execution)))
  )
