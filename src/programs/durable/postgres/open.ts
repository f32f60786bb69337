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
import { introduceWorkflow, shardGroupOf } from "./workflow.js"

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

const Client = clusterOf(RunnerStorage.layerMemory, { runnerAddress: Option.none() })

/** Gives the table, a client of the cluster, and what `more` builds, which is closed before that client. */
const open = <A>(
  url: ClientOptions["url"],
  more: Layer.Layer<A, unknown, Database>
): Effect.Effect<readonly [Table, Context.Context<Cluster>, Context.Context<A>], SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const database = yield* connect(url)
    const sql = clientOf(database)
    const build = Effect.provide(Effect.all([Layer.build(Client), Layer.build(more)]), database)
    const [client, built] = yield* withAdvisoryLock(sql, Effect.zipLeft(build, createTables(sql)))
    yield* introduceWorkflow(Context.get(client, WorkflowEngine))
    return [tableIn(sql), client, built] as const
  }).pipe(untraced, orSetupError)

export const openClient = ({ url }: ClientOptions): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.map(open(url, Layer.empty), ([table, client]) => makeStore(table, client))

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
    const Runner = clusterOf(runners, config, flow(replayGate.patch, gracePeriod.patch))
    // A runner's own engine stores no message for a shard that it is to have until it holds that shard. The shard may
    // be waiting for a long step, or for the very run that sends the message, so the runner sends as a client does.
    const [table, client, cluster] = yield* open(url, Runner)
    const sender = Context.get(client, WorkflowEngine)
    yield* takeRuns({ worker, table, sender, replayGate, gracePeriod, traced }).pipe(Effect.provide(cluster), untraced)
    const store = makeStore(table, client)
    const { pollStorage } = Context.get(cluster, Sharding.Sharding)
    return { ...store, start: (run) => Effect.zipLeft(store.start(run), pollStorage) }
  })
