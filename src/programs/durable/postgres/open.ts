// Only this folder imports the optional packages, and only `import()` reaches it.
import { PgClient } from "@effect/sql-pg/PgClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { flow } from "effect/Function"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import type { SetupError } from "../../../schema/ModelError.js"
import type { RunnerSettings } from "../options.js"
import type { Store, Worker } from "../store.js"
import { makeStore } from "./client.js"
import { clientCluster, type Cluster, runnerCluster } from "./cluster.js"
import { makeGracePeriod, makeReplayGate } from "./clusterPatches.js"
import { connect, type Database, orSetupError, withAdvisoryLock } from "./database.js"
import { takeRuns } from "./runner.js"
import { createTable, type Table, tableIn } from "./table.js"

/** The cluster polls, and would make several spans a second for as long as it lives. */
const untraced = Effect.withTracerEnabled(false)

const open = (
  url: Redacted.Redacted,
  layer: Layer.Layer<Cluster, unknown, Database>
): Effect.Effect<readonly [Table, Context.Context<Cluster>], SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const database = yield* connect(url)
    const sql = Context.get(database, PgClient)
    const setUp = Effect.zipLeft(Effect.provide(Layer.build(layer), database), createTable(sql))
    return [tableIn(sql), yield* withAdvisoryLock(sql, setUp)] as const
  }).pipe(untraced, orSetupError)

export const openClient = (url: Redacted.Redacted): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.map(open(url, clientCluster()), ([table, cluster]) => makeStore(table, cluster))

export const openRunner = (settings: RunnerSettings, worker: Worker): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const traced = yield* FiberRef.get(FiberRef.currentTracerEnabled)
    const replayGate = makeReplayGate()
    const gracePeriod = makeGracePeriod(settings.gracePeriod)
    const patch = flow(replayGate.patch, gracePeriod.patch)
    const [table, cluster] = yield* open(settings.url, runnerCluster(worker.agents, settings, patch))
    yield* takeRuns({ worker, table, replayGate, gracePeriod, traced }).pipe(Effect.provide(cluster), untraced)
    return makeStore(table, cluster)
  })
