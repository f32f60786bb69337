import type { HttpClient } from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { isDeepStrictEqual } from "node:util"
import * as AuditRecorder from "../../../layers/stores/AuditRecorder.js"
import { memoryStore } from "../../../layers/stores/gateway/memory.js"
import { redisStore } from "../../../layers/stores/gateway/redis.js"
import { Windows } from "../../../layers/stores/gateway/windows.js"
import { reveal } from "../../../schema/internal/headers.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { GatewayStore } from "../../../services/gatewayStore.js"
import { BodyMemory } from "../http/bodyMemory.js"
import { makeMetrics } from "../metrics.js"
import { HealthBoard } from "../routing/health.js"
import type { State } from "../state.js"
import { badConfig, type Config } from "./config.js"
import { type ConfigSnapshot, loadSnapshot } from "./snapshot.js"

const DEFAULT_CACHE_MIB = 256

const storeFor = ({ store, storePrefix = "heddle", responseCache }: Config): Layer.Layer<GatewayStore, SetupError> =>
  store === undefined
    ? memoryStore((responseCache?.maxMiB ?? DEFAULT_CACHE_MIB) * 2 ** 20)
    : redisStore(reveal(store), storePrefix)

/** Digests are enough for the doctor, so prompts are kept only on request. */
const auditFor = ({ audit }: Config): Layer.Layer<never, SetupError> =>
  audit === undefined
    ? Layer.empty
    : AuditRecorder.layerFile(audit.file, audit.prompts ? { policy: "redactedPayloads" } : { digests: true })

/** What is opened at the start, and that a reload therefore cannot change. */
const fixedParts = ({ listen, store, storePrefix, audit, responseCache }: Config) =>
  Object.entries({
    listen,
    store: store && reveal(store),
    storePrefix,
    audit,
    "responseCache.maxMiB": responseCache?.maxMiB
  })

const announce = ({ id, providers, models, config }: ConfigSnapshot): Effect.Effect<void> => {
  const loaded = Effect.logInfo("config loaded", { generation: id, providers, models: models.size })
  const unpriced = [...models.values()].flat().filter(({ offering }) => offering.prices === undefined)
  if (unpriced.length === 0 || !config.keys?.some(({ budget }) => budget?.usd !== undefined)) return loaded
  const warning = "These routes have no price, so they count as free in dollar budgets."
  return Effect.zipRight(loaded, Effect.logWarning(warning, { routes: unpriced.map((route) => route.id) }))
}

/** `source` is read now, and again on each reload. */
export const start = (
  source: Effect.Effect<Config, SetupError>
): Effect.Effect<State, SetupError, HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const first = yield* source
    const services = yield* Layer.build(Layer.merge(storeFor(first), auditFor(first)))
    const runtime = yield* Effect.provide(Effect.runtime<HttpClient>(), services)
    const load = (config: Config) => Effect.tap(loadSnapshot(config), announce)

    const reload = Effect.gen(function* () {
      const config = yield* source
      const [changed] = fixedParts(config).find((part, at) => !isDeepStrictEqual(part, fixedParts(first)[at])) ?? []
      if (changed !== undefined) return yield* badConfig(`config.${changed} has changed, which takes a restart.`)
      if (first.keys !== undefined && config.keys === undefined)
        return yield* badConfig("config.keys is gone. To open the gateway to callers without a key, restart it.")
      state.generation = yield* load(config)
      return state.generation.id
    }).pipe(
      Effect.tapError(({ message }) => Effect.logWarning(`The old config stays. ${message}`)),
      Effect.provide(runtime),
      // One at a time, or a slow reload could put back what a later one has replaced.
      (yield* Effect.makeSemaphore(1)).withPermits(1)
    )
    const health = new HealthBoard()
    const state: State = {
      generation: yield* Effect.provide(load(first), runtime),
      isDraining: false,
      store: Context.get(services, GatewayStore),
      ownWindows: new Windows(),
      bodies: new BodyMemory(),
      health,
      metrics: makeMetrics(health),
      reload
    }
    return state
  })
