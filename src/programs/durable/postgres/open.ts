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
import { connect, type Database, oneProcessAtATime, orSetupError } from "./database.js"
import { makeGrace } from "./grace.js"
import { makeReached } from "./reached.js"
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
    return [tableIn(sql), yield* oneProcessAtATime(sql, setUp)] as const
  }).pipe(untraced, orSetupError)

export const openClient = (url: Redacted.Redacted): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.map(open(url, clientCluster()), ([table, cluster]) => makeStore(table, cluster))

export const openRunner = (settings: RunnerSettings, worker: Worker): Effect.Effect<Store, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const traced = yield* FiberRef.get(FiberRef.currentTracerEnabled)
    const reached = makeReached()
    const grace = makeGrace(settings.gracePeriod)
    const gate = flow(reached.gate, grace.gate)
    const [table, cluster] = yield* open(settings.url, runnerCluster(worker.agents, settings, gate))
    yield* takeRuns({ worker, table, reached, grace, traced }).pipe(Effect.provide(cluster), untraced)
    return makeStore(table, cluster)
  })
