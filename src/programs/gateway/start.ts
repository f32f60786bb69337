import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { isDeepStrictEqual } from "node:util"
import * as AuditRecorder from "../../layers/stores/AuditRecorder.js"
import { Windows } from "../../layers/stores/gatewayStore.js"
import { Autopilot } from "../../layers/wrappers/autopilot/autopilot.js"
import type { Circuit } from "../../layers/wrappers/circuitBreaker.js"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import { checkCors, conflictsOf } from "./access/checks.js"
import { allHolders } from "./access/holders.js"
import type { Keyring } from "./access/keyring.js"
import { badConfig, type Config } from "./config/config.js"
import { rosterOf } from "./config/roster.js"
import type { Wrapping } from "./config/route.js"
import { type ConfigSnapshot, loadSnapshot } from "./config/snapshot.js"
import { resolveVariables } from "./config/variables.js"
import { startMonitor } from "./monitor/monitor.js"
import { needsPrices } from "./pipeline/budget.js"
import type { GatewayState } from "./pipeline/context.js"
import { makeMetrics } from "./pipeline/metrics.js"
import { Pools } from "./routing/accounts.js"
import { openStores } from "./stores.js"

/** Digests are enough for the doctor, so prompts are kept only on request. */
const auditFor = ({ audit }: Config): Layer.Layer<never, SetupError> =>
  audit === undefined
    ? Layer.empty
    : AuditRecorder.layerFile(audit.file, audit.prompts ? { policy: "redactedPayloads" } : { digests: true })

/** What is opened at the start, and that a reload therefore cannot change. */
const fixedParts = ({ listen, database, store, storePrefix, audit, responseCache }: Config) =>
  Object.entries({
    listen,
    database: reveal(database),
    store: reveal(store),
    storePrefix,
    audit,
    "responseCache.maxMiB": responseCache?.maxMiB
  })

const announce = (snapshot: ConfigSnapshot, keyring: Keyring): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { id, providers, models, embeddings } = snapshot
    yield* Effect.logInfo("config loaded", { generation: id, providers, models: models.size })
    const unpriced = [...models.values(), ...embeddings.models.values()]
      .flat()
      .filter(({ mayHavePrice }) => !mayHavePrice)
    if (unpriced.length === 0 || !allHolders(keyring, snapshot, -Infinity).some(needsPrices)) return
    const warning = "These routes have no price, so keys with a dollar budget cannot use them."
    yield* Effect.logWarning(warning, { routes: unpriced.map((route) => route.id) })
  })

export interface StartOptions extends Wrapping {
  readonly isDemo?: boolean
}

/** `source` is read now, and again on each reload. */
export const start = (
  source: Effect.Effect<Config, SetupError>,
  options: StartOptions
): Effect.Effect<GatewayState, SetupError, HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const read = Effect.flatMap(source, resolveVariables)
    const first = yield* read
    const { store, spendFor } = yield* openStores(first)
    const runtime = yield* Effect.provide(Effect.runtime<HttpClient>(), yield* Layer.build(auditFor(first)))
    // Forked before the server listens, so that even a later config's routes stay open while it drains.
    const routes = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const load = (config: Config) => Scope.extend(loadSnapshot(config, options), routes)

    const reload = Effect.gen(function* () {
      const config = yield* read
      const [changed] = fixedParts(config).find((part, at) => !isDeepStrictEqual(part, fixedParts(first)[at])) ?? []
      if (changed !== undefined) return yield* badConfig(`config.${changed} has changed, which takes a restart.`)
      const { keyring } = (state.spend = yield* spendFor(config))
      if (state.snapshot.keys.size > 0 && config.keys === undefined && !keyring.hasHadKeys)
        return yield* badConfig("config.keys is gone. To open the gateway to callers without a key, restart it.")
      yield* checkCors(config, keyring)
      const before = new Set(conflictsOf(keyring, state.snapshot))
      const conflict = conflictsOf(keyring, yield* rosterOf(config)).find((it) => !before.has(it))
      if (conflict !== undefined) return yield* badConfig(conflict)
      const releaseOld = release
      state.snapshot = yield* load(config)
      release = state.snapshot.retain()
      yield* announce(state.snapshot, keyring)
      yield* releaseOld()
      return state.snapshot.id
    }).pipe(
      Effect.tapError(({ message }) => Effect.logWarning(`The old config stays. ${message}`)),
      Effect.provide(runtime),
      // One at a time, or a slow reload could put back what a later one has replaced.
      (yield* Effect.makeSemaphore(1)).withPermits(1)
    )

    const snapshot = yield* Effect.provide(load(first), runtime)
    const spend = yield* spendFor(first)
    yield* checkCors(first, spend.keyring)
    yield* announce(snapshot, spend.keyring)
    // A replica that restarts with a config that is behind must still serve the other keys.
    for (const conflict of conflictsOf(spend.keyring, snapshot)) yield* Effect.logWarning(conflict)
    const parts = { snapshot, store, spend }
    const circuits = new Map<string, Circuit>()
    const state: GatewayState = Object.assign(parts, {
      isDraining: false,
      isDemo: options.isDemo ?? false,
      monitor: yield* startMonitor(parts),
      ownWindows: new Windows(),
      circuits,
      pools: new Pools(),
      autopilot: new Autopilot(yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel), runtime.context),
      metrics: makeMetrics(circuits),
      reload
    })
    let release = state.snapshot.retain()
    return state
  })
