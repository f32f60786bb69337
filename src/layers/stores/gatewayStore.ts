import * as Effect from "effect/Effect"
import { LRUCache } from "lru-cache"
import { GatewayStore, type TtlCache } from "../../services/gatewayStore.js"
import type { Entries, Leases, Window } from "../../services/internal/gatewayRecords.js"
import type { RedisConnection } from "./redisConnection.js"

/** Room for about 100,000 users. */
const STICKY_BYTES = 32 * 2 ** 20

const OWNER_BYTES = 64 * 2 ** 20
const ITEM_BYTES = 128 * 2 ** 20
const LEASE_BYTES = 32 * 2 ** 20

/** About what V8 and the cache need for an entry beside its text. */
const ENTRY_BYTES = 200

/** Rate windows in this process. They are keyed by key ids and teams, so callers cannot make them grow. */
export class Windows {
  readonly #open = new Map<string, { count: number; readonly until: number }>()

  /** Counts a request. The first one opens a window of `millis`. */
  count(key: string, millis: number, now: number): Window {
    let window = this.#open.get(key)
    if (window === undefined || window.until <= now) this.#open.set(key, (window = { count: 0, until: now + millis }))
    return { count: ++window.count, leftMillis: window.until - now }
  }

  /** Goes on from a window that was counted elsewhere. */
  set(key: string, { count, leftMillis }: Window, now: number): void {
    this.#open.set(key, { count, until: now + leftMillis })
  }
}

/** Redis takes commands that are sent together in one round trip. */
const TOGETHER = { concurrency: 256 }

const entriesIn = ({ get, set }: TtlCache): Entries => ({
  get: (keys) =>
    Effect.map(
      Effect.forEach(keys, get, TOGETHER),
      (texts) => new Map(texts.flatMap((text, at) => (text === undefined ? [] : [[keys[at]!, text]])))
    ),
  set: (texts, ttl) => Effect.asVoid(Effect.forEach(texts, ([key, text]) => set(key, text, ttl), TOGETHER))
})

/** For one process, in which no two ask for the same lease at once. */
const leasesIn = ({ get, set }: TtlCache): Leases => ({
  take: (name, holder, ttl) =>
    Effect.flatMap(get(name), (found = holder) =>
      Effect.as(found === holder ? set(name, holder, ttl) : Effect.void, found)
    ),
  assign: set
})

const TAKE_LEASE = `local found = redis.call("GET", KEYS[1]) or ARGV[1]
if found == ARGV[1] then redis.call("SET", KEYS[1], found, "PX", ARGV[2]) end
return found`

export const makeMemoryGatewayStore = (replyBytes: number): Effect.Effect<GatewayStore["Type"]> =>
  Effect.map(Effect.clock, (clock) => {
    const now = (): number => clock.unsafeCurrentTimeMillis()
    const cache = (maxSize: number): TtlCache => {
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
        set: (key, text, ttl) => Effect.sync(() => void entries.set(key, { text, until: now() + ttl }))
      }
    }
    const windows = new Windows()
    return GatewayStore.of({
      replies: cache(replyBytes),
      stickyProviders: cache(STICKY_BYTES),
      owners: entriesIn(cache(OWNER_BYTES)),
      items: entriesIn(cache(ITEM_BYTES)),
      leases: leasesIn(cache(LEASE_BYTES)),
      count: (key, millis) => Effect.sync(() => windows.count(key, millis, now()))
    })
  })

export const makeRedisGatewayStore = ({ run, keyOf }: RedisConnection): GatewayStore["Type"] => {
  const cache = (kind: string, version?: "v2"): TtlCache => ({
    get: (key) => run(async (redis) => (await redis.get(keyOf(kind, key, version))) ?? undefined),
    set: (key, text, value) =>
      Effect.asVoid(run((redis) => redis.set(keyOf(kind, key, version), text, { expiration: { type: "PX", value } })))
  })
  return GatewayStore.of({
    replies: cache("reply"),
    stickyProviders: cache("sticky"),
    owners: entriesIn(cache("owner", "v2")),
    items: entriesIn(cache("item", "v2")),
    leases: {
      take: (name, holder, ttl) =>
        run(
          async (redis) =>
            (await redis.eval(TAKE_LEASE, {
              keys: [keyOf("lease", name, "v2")],
              arguments: [holder, `${ttl}`]
            })) as string
        ),
      assign: cache("lease", "v2").set
    },
    count: (name, value) =>
      run(async (redis) => {
        const key = keyOf("rate", name)
        const opened = redis.multi().set(key, 0, { condition: "NX", expiration: { type: "PX", value } })
        const [, count, leftMillis] = await opened.incr(key).pTTL(key).execTyped()
        return { count, leftMillis }
      })
  })
}
