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
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { randomUUID } from "node:crypto"
import type { RunnerSettings } from "../options.js"
import { withReplyRetries, withShutdownTimeouts } from "./clusterPatches.js"
import { CLUSTER_PREFIX as prefix, type Database } from "./database.js"
import { shardGroupOf } from "./workflow.js"

export type Cluster = WorkflowEngine | Sharding.Sharding | MessageStorage

/** Wraps the message storage that the cluster reads. */
type StoragePatch = (messages: MessageStorage["Type"]) => MessageStorage["Type"]

/** Part of the stored format: it decides which shard a run is in. */
const SHARDS_PER_AGENT = 64

/** A shard moves only when its steps have ended, and its other runs wait too. A tool that hangs must not keep them. */
const LONGEST_MOVE = Duration.minutes(10)

const patchedMessages = (
  patch: StoragePatch
): Layer.Layer<MessageStorage, never, Database | ShardingConfig.ShardingConfig> =>
  Layer.scoped(
    MessageStorage,
    SqlMessageStorage.make({ prefix }).pipe(Effect.flatMap(withReplyRetries), Effect.map(patch))
  ).pipe(Layer.provide(Snowflake.layerGenerator))

const sqlRunners = Layer.scoped(
  RunnerStorage.RunnerStorage,
  Effect.map(SqlRunnerStorage.make({ prefix }), withShutdownTimeouts)
)

/**
 * Processes communicate only through the database. The cluster's sockets have no authentication, and only save a poll.
 */
const clusterOf = <E>(
  runners: Layer.Layer<RunnerStorage.RunnerStorage, E, Database | ShardingConfig.ShardingConfig>,
  config: Partial<ShardingConfig.ShardingConfig["Type"]>,
  patch: StoragePatch = identity
): Layer.Layer<Cluster, E, Database> =>
  Layer.scoped(WorkflowEngine, ClusterWorkflowEngine.make).pipe(
    Layer.provideMerge(Sharding.layer),
    Layer.provide([Runners.layerNoop, RunnerHealth.layerNoop]),
    Layer.provideMerge(patchedMessages(patch)),
    Layer.provide(runners),
    Layer.provide(ShardingConfig.layer({ shardsPerGroup: SHARDS_PER_AGENT, ...config }))
  )

export const clientCluster = (): Layer.Layer<Cluster, never, Database> =>
  clusterOf(RunnerStorage.layerMemory, { runnerAddress: Option.none() })

export const runnerCluster = (
  agents: ReadonlyArray<string>,
  { takeoverAfter, gracePeriod }: RunnerSettings,
  patch: StoragePatch
): Layer.Layer<Cluster, unknown, Database> =>
  clusterOf(
    sqlRunners,
    {
      // Nothing listens there: it is only the runner's name.
      runnerAddress: Option.some(RunnerAddress.make(randomUUID(), 0)),
      availableShardGroups: agents.map(shardGroupOf),
      assignedShardGroups: agents.map(shardGroupOf),
      // A machine that freezes or loses power keeps its advisory locks until TCP gives up, hours later. Rows expire.
      shardLockDisableAdvisory: true,
      shardLockExpiration: takeoverAfter,
      // Any slower, and the connection that holds the locks would be closed as silent.
      shardLockRefreshInterval: "5 seconds",
      entityTerminationTimeout: Duration.max(LONGEST_MOVE, gracePeriod),
      entityMessagePollInterval: "250 millis",
      refreshAssignmentsInterval: "1 second"
    },
    patch
  )
