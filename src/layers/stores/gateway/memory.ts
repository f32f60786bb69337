import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { LRUCache } from "lru-cache"
import { addUse, type Amount, GatewayStore, NO_USE, type TtlCache } from "../../../services/gatewayStore.js"
import { Windows } from "./windows.js"

/** Room for about 100,000 users. */
const STICKY_BYTES = 32 * 2 ** 20

/** About what V8 and the cache need for an entry beside its text. */
const ENTRY_BYTES = 200

export const memoryStore = (replyBytes: number): Layer.Layer<GatewayStore> =>
  Layer.effect(
    GatewayStore,
    Effect.map(Effect.clock, (clock) => {
      const now = (): number => clock.unsafeCurrentTimeMillis()
      const shelf = (maxSize: number): TtlCache => {
        const entries = new LRUCache<string, { readonly text: string; readonly until: number }>({
          maxSize,
          sizeCalculation: ({ text }, key) => Buffer.byteLength(text) + key.length + ENTRY_BYTES
        })
        return {
          get: (key) =>
            Effect.sync(() => {
              const entry = entries.get(key)
              if (entry === undefined || entry.until > now()) return entry?.text
              entries.delete(key)
            }),
          set: (key, text, life) => Effect.sync(() => void entries.set(key, { text, until: now() + life }))
        }
      }
      const windows = new Windows()
      // Keyed by what the config names, so callers cannot make it grow.
      const meters = new Map<string, { readonly use: Amount; readonly until: number }>()

      const used = (meter: string): Amount => {
        const entry = meters.get(meter)
        return entry !== undefined && entry.until > now() ? entry.use : NO_USE
      }

      return GatewayStore.of({
        replies: shelf(replyBytes),
        stickyProviders: shelf(STICKY_BYTES),
        count: (key, millis) => Effect.sync(() => windows.count(key, millis, now())),
        used: (meter) => Effect.sync(() => used(meter)),
        charge: (meter, use, life) =>
          Effect.sync(() => {
            if (!meters.has(meter)) for (const [name, { until }] of meters) if (until <= now()) meters.delete(name)
            meters.set(meter, { use: addUse(used(meter), use), until: now() + life })
          })
      })
    })
  )
