import { randomUUID } from "node:crypto"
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
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { sha256 } from "../../../schema/digest.js"
import type { RunnerSettings } from "../options.js"
import { CLUSTER_PREFIX as prefix, type Database } from "./database.js"
import { outlastingOutages } from "./messages.js"

export type Cluster = WorkflowEngine | Sharding.Sharding | MessageStorage

/** Each agent has shards of its own, so its runs go only to runners that have it. */
export const shardGroupOf = (agent: string): string => sha256(agent).slice(0, 16)

/** Part of the stored format: it decides which shard a run is in. */
const SHARDS_PER_AGENT = 64

const messages = Layer.scoped(
  MessageStorage,
  Effect.flatMap(SqlMessageStorage.make({ prefix }), outlastingOutages)
).pipe(Layer.provide(Snowflake.layerGenerator))

/** A finalizer cannot be interrupted, so the cluster's own deadlines do not hold there. A new fiber's does. */
const briefly = (goodbye: Effect.Effect<void, unknown>): Effect.Effect<void> =>
  Effect.forkDaemon(Effect.interruptible(Effect.timeout(goodbye, "5 seconds"))).pipe(
    Effect.flatMap(Fiber.await),
    Effect.asVoid
  )

/** A runner must be able to stop while the database is down. What it leaves there expires. */
const sqlRunners = Layer.scoped(
  RunnerStorage.RunnerStorage,
  Effect.map(SqlRunnerStorage.make({ prefix }), (runners) => ({
    ...runners,
    unregister: (address) => briefly(runners.unregister(address)),
    releaseAll: (address) => briefly(runners.releaseAll(address))
  }))
)

/** Processes meet in the database alone. The cluster's sockets have no authentication, and only save a poll. */
const clusterOf = <E>(
  runners: Layer.Layer<RunnerStorage.RunnerStorage, E, Database | ShardingConfig.ShardingConfig>,
  config: Partial<ShardingConfig.ShardingConfig["Type"]>
): Layer.Layer<Cluster, E, Database> =>
  Layer.scoped(WorkflowEngine, ClusterWorkflowEngine.make).pipe(
    Layer.provideMerge(Sharding.layer),
    Layer.provide([Runners.layerNoop, RunnerHealth.layerNoop]),
    Layer.provideMerge(messages),
    Layer.provide(runners),
    Layer.provide(ShardingConfig.layer({ shardsPerGroup: SHARDS_PER_AGENT, ...config }))
  )

export const clientCluster = (): Layer.Layer<Cluster, never, Database> =>
  clusterOf(RunnerStorage.layerMemory, { runnerAddress: Option.none() })

export const runnerCluster = (
  agents: ReadonlyArray<string>,
  { takeoverAfter, gracePeriod }: RunnerSettings
): Layer.Layer<Cluster, unknown, Database> =>
  clusterOf(sqlRunners, {
    // Nothing listens there: it is only the runner's name.
    runnerAddress: Option.some(RunnerAddress.make(randomUUID(), 0)),
    availableShardGroups: agents.map(shardGroupOf),
    assignedShardGroups: agents.map(shardGroupOf),
    // A machine that freezes or loses power keeps its advisory locks until TCP gives up, hours later. Rows expire.
    shardLockDisableAdvisory: true,
    shardLockExpiration: takeoverAfter,
    entityTerminationTimeout: gracePeriod,
    entityMessagePollInterval: "250 millis",
    refreshAssignmentsInterval: "1 second"
  })
