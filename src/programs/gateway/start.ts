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
import { badConfig, type Config } from "./config/config.js"
import type { Wrapping } from "./config/route.js"
import { type ConfigSnapshot, loadSnapshot } from "./config/snapshot.js"
import { needsPrices } from "./pipeline/budget.js"
import type { GatewayState } from "./pipeline/context.js"
import { makeMetrics } from "./pipeline/requestLog.js"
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

const announce = ({ id, providers, models, config }: ConfigSnapshot): Effect.Effect<void> => {
  const loaded = Effect.logInfo("config loaded", { generation: id, providers, models: models.size })
  const unpriced = [...models.values()].flat().filter(({ mayHavePrice }) => !mayHavePrice)
  if (unpriced.length === 0 || !config.keys?.some(needsPrices)) return loaded
  const warning = "These routes have no price, so keys with a dollar budget cannot use them."
  return Effect.zipRight(loaded, Effect.logWarning(warning, { routes: unpriced.map((route) => route.id) }))
}

/** `source` is read now, and again on each reload. */
export const start = (
  source: Effect.Effect<Config, SetupError>,
  wrapping: Wrapping
): Effect.Effect<GatewayState, SetupError, HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const first = yield* source
    const { store, spendFor } = yield* openStores(first)
    const runtime = yield* Effect.provide(Effect.runtime<HttpClient>(), yield* Layer.build(auditFor(first)))
    // Forked before the server listens, so that even a later config's routes stay open while it drains.
    const routes = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const load = (config: Config) => Effect.tap(Scope.extend(loadSnapshot(config, wrapping), routes), announce)

    const reload = Effect.gen(function* () {
      const config = yield* source
      const [changed] = fixedParts(config).find((part, at) => !isDeepStrictEqual(part, fixedParts(first)[at])) ?? []
      if (changed !== undefined) return yield* badConfig(`config.${changed} has changed, which takes a restart.`)
      if (first.keys !== undefined && config.keys === undefined)
        return yield* badConfig("config.keys is gone. To open the gateway to callers without a key, restart it.")
      const releaseOld = release
      state.spend = yield* spendFor(config)
      state.snapshot = yield* load(config)
      release = state.snapshot.retain()
      yield* releaseOld()
      return state.snapshot.id
    }).pipe(
      Effect.tapError(({ message }) => Effect.logWarning(`The old config stays. ${message}`)),
      Effect.provide(runtime),
      // One at a time, or a slow reload could put back what a later one has replaced.
      (yield* Effect.makeSemaphore(1)).withPermits(1)
    )
    const circuits = new Map<string, Circuit>()
    const state: GatewayState = {
      snapshot: yield* Effect.provide(load(first), runtime),
      isDraining: false,
      store,
      spend: yield* spendFor(first),
      ownWindows: new Windows(),
      circuits,
      pools: new Pools(),
      autopilot: new Autopilot(yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel), runtime.context),
      metrics: makeMetrics(circuits),
      reload
    }
    let release = state.snapshot.retain()
    return state
  })
