// This folder imports optional packages, so only `import()` may lead to it.
import * as ClusterWorkflowEngine from "@effect/cluster/ClusterWorkflowEngine"
import { MessageStorage } from "@effect/cluster/MessageStorage"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as Runners from "@effect/cluster/Runners"
import * as RunnerStorage from "@effect/cluster/RunnerStorage"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import * as Snowflake from "@effect/cluster/Snowflake"
import * as SqlMessageStorage from "@effect/cluster/SqlMessageStorage"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import { WorkflowEngine } from "@effect/workflow/WorkflowEngine"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { flow, identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import { clientOf, connect, type Database } from "../../../layers/stores/postgresConnection.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { ClientOptions, RunnerOptions } from "../options.js"
import type { Store, Worker } from "../store.js"
import { type Cluster, makeStore } from "./client.js"
import { makeGracePeriod, makeReplayGate, withReplyRetries, withShutdownTimeouts } from "./clusterPatches.js"
import {
  CLUSTER_PREFIX as prefix,
  createTables,
  orSetupError,
  type Table,
  tableIn,
  withAdvisoryLock
} from "./database.js"
import { takeRuns } from "./runner.js"
import { shardGroupOf } from "./workflow.js"

type Config = Partial<ShardingConfig.ShardingConfig["Type"]>

/** Part of the stored format: it decides which shard a run is in. */
const SHARDS_PER_AGENT = 64

/** A shard moves only when its steps have ended, and its other runs wait too. A tool that hangs must not keep them. */
const LONGEST_MOVE = Duration.minutes(10)

/**
 * Processes communicate only through the database. The cluster's sockets have no authentication, and only save a poll.
 */
const clusterOf = <E>(
  runners: Layer.Layer<RunnerStorage.RunnerStorage, E, Database | ShardingConfig.ShardingConfig>,
  config: Config,
  patch: (messages: MessageStorage["Type"]) => MessageStorage["Type"] = identity
): Layer.Layer<Cluster, E, Database> => {
  const messages = SqlMessageStorage.make({ prefix }).pipe(Effect.flatMap(withReplyRetries), Effect.map(patch))
  return Layer.scoped(WorkflowEngine, ClusterWorkflowEngine.make).pipe(
    Layer.provideMerge(Sharding.layer),
    Layer.provide([Runners.layerNoop, RunnerHealth.layerNoop]),
    Layer.provideMerge(Layer.provide(Layer.scoped(MessageStorage, messages), Snowflake.layerGenerator)),
    Layer.provide(runners),
    Layer.provide(ShardingConfig.layer({ shardsPerGroup: SHARDS_PER_AGENT, ...config }))
  )
}

/** The cluster polls, and would make several spans a second for as long as it lives. */
const untraced = Effect.withTracerEnabled(false)

const open = (
  url: ClientOptions["url"],
  layer: Layer.Layer<Cluster, unknown, Database>
): Effect.Effect<readonly [Table, Context.Context<Cluster>], SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const database = yield* connect(url)
    const sql = clientOf(database)
    const setUp = Effect.zipLeft(Effect.provide(Layer.build(layer), database), createTables(sql))
    return [tableIn(sql), yield* withAdvisoryLock(sql, setUp)] as const
  }).pipe(untraced, orSetupError)

export const openClient = ({ url }: ClientOptions): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.map(open(url, clusterOf(RunnerStorage.layerMemory, { runnerAddress: Option.none() })), ([table, cluster]) =>
    makeStore(table, cluster)
  )

export const openRunner = (
  { url, takeoverAfter = "15 seconds", gracePeriod: period = "25 seconds" }: RunnerOptions<unknown>,
  worker: Worker
): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const traced = yield* FiberRef.get(FiberRef.currentTracerEnabled)
    const replayGate = makeReplayGate()
    const gracePeriod = makeGracePeriod(period)
    const runners = Layer.scoped(
      RunnerStorage.RunnerStorage,
      Effect.map(SqlRunnerStorage.make({ prefix }), withShutdownTimeouts)
    )
    const config: Config = {
      // Nothing listens there: it is only the runner's name.
      runnerAddress: Option.some(RunnerAddress.make(randomUUID(), 0)),
      availableShardGroups: worker.agents.map(shardGroupOf),
      assignedShardGroups: worker.agents.map(shardGroupOf),
      // A machine that freezes or loses power keeps its advisory locks until TCP gives up, hours later. Rows expire.
      shardLockDisableAdvisory: true,
      shardLockExpiration: Duration.decode(takeoverAfter),
      // Any slower, and the connection that holds the locks would be closed as silent.
      shardLockRefreshInterval: "5 seconds",
      entityTerminationTimeout: Duration.max(LONGEST_MOVE, period),
      entityMessagePollInterval: "250 millis",
      refreshAssignmentsInterval: "1 second"
    }
    const [table, cluster] = yield* open(url, clusterOf(runners, config, flow(replayGate.patch, gracePeriod.patch)))
    yield* takeRuns({ worker, table, replayGate, gracePeriod, traced }).pipe(Effect.provide(cluster), untraced)
    return makeStore(table, cluster)
  })
