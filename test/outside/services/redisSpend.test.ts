import { describe, expect, it, vi } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { connectRedis, type RedisConnection } from "../../../src/layers/stores/redisConnection.js"
import { ATTEMPTS_KEPT, makeMemorySpendStore } from "../../../src/layers/stores/spend/memory.js"
import { makeRedisSpendStore } from "../../../src/layers/stores/spend/redis.js"
import { withRecordedSpend } from "../../../src/layers/stores/spend/recorded.js"
import { StoreUnavailable } from "../../../src/services/spendStore.js"
import { jsonOf } from "../../formats/samples.js"
import {
  account,
  checkStoredBatch,
  items,
  reserve,
  reserveBatch,
  settle,
  sharedBatchSuite,
  spend,
  spendStoreSuite,
  totals,
  used
} from "../../layers/stores/spend/storeSuite.js"
import { redisServer } from "../support/redis.js"

const open = (url: string) => Effect.flatMap(connectRedis(url, "heddle"), makeRedisSpendStore)

/** A store whose upkeep runs only when the test says so. */
const openByHand = (url: string) =>
  Effect.gen(function* () {
    let task: Parameters<RedisConnection["maintain"]>[0]
    const store = yield* makeRedisSpendStore({ ...(yield* connectRedis(url, "heddle")), maintain: (it) => (task = it) })
    return { ...store, reconnect: Effect.suspend(() => task(true)) }
  })

/** It waits in real time, while the test's clock stands still. */
const eventually = <A, E>(effect: Effect.Effect<A, E>, check: (value: A) => void) =>
  Effect.promise(() => vi.waitFor(async () => check(await Effect.runPromise(effect)), { timeout: 10_000 }))

const LEASES = "heddle:v2:spend:leases"
const [a, forEver] = [account("key:a"), account("budget:a", { usd: 5 })]
const atOnce = { concurrency: "unbounded" } as const
const NOON = "1970-01-01T12:00Z"

describe("the spend store on Redis", () => spendStoreSuite(Effect.flatMap(redisServer, ({ url }) => open(url))))

sharedBatchSuite(Effect.map(redisServer, ({ url }) => open(url)))

it.scoped("a batch gives way to an attempt that takes its room while it reserves, and keeps what it had", () =>
  Effect.gen(function* () {
    const { url } = yield* redisServer
    const [other, connection] = [yield* open(url), yield* connectRedis(url, "heddle")]
    yield* reserveBatch(other, "x", [a], "0.2")
    const cutIn = yield* Effect.once(Effect.orDie(reserve(other, [a], "0.5")))
    const store = yield* makeRedisSpendStore({
      ...connection,
      transact: <A>(commands: Parameters<RedisConnection["transact"]>[0]) =>
        Effect.suspend(() => {
          const all = commands()
          return Effect.zipRight(
            all[0]?.[0] === "EVAL" ? cutIn : Effect.void,
            connection.transact<A>(() => all)
          )
        })
    })
    expect(yield* reserveBatch(store, "x", [a], "0.9")).toMatchObject({ isGranted: false })
    expect(yield* other.standing(a)).toMatchObject({ reserved: { usd: "0.7" }, inFlight: 2 })
  })
)

it.scoped("a full Redis takes none of a batch's items, and their marks and meters expire", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    const store = yield* open(url)
    const record = store.batches.settle("x", items("x", 0, 5))
    yield* command("CONFIG", "SET", "maxmemory", "1")
    expect((yield* Effect.flip(record)).message).toBe("Redis refused a command (OOM).")
    yield* command("CONFIG", "SET", "maxmemory", "0")
    expect(yield* record).toHaveLength(5)
    expect(yield* used(store, a)).toEqual({ usd: "0.005", tokens: 5 })
    expect((yield* command<number>("TTL", "heddle:v2:spend:marks:x")) / 3600).toBeCloseTo(45 * 24, 1)
    yield* TestClock.adjust("25 hours")
    yield* open(url)
    expect(yield* command("KEYS", "heddle:v1:meter:a:day:*")).toEqual([])
  })
)

it.scoped("processes that race never reserve more than fits, and can use all of it", () =>
  Effect.gen(function* () {
    const stores = yield* Effect.replicateEffect(open((yield* redisServer).url), 4)
    const race = Effect.forEach(stores, (it) => Effect.replicateEffect(reserve(it, [a], "0.1"), 30, atOnce), atOnce)
    const granted = (yield* Effect.replicateEffect(race, 5)).flat(2).filter(Boolean)
    expect(granted).toHaveLength(10)
    expect(yield* stores[0]!.standing(a)).toMatchObject({ reserved: { usd: "1" }, inFlight: 10 })
  })
)

it.scoped("a stalled process's reservations count once as estimates, until it settles them", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    const stalled = yield* openByHand(url)
    const [first] = yield* Effect.replicateEffect(reserve(stalled, [a, forEver], "0.5"), 2)
    const [owner] = yield* command<Array<string>>("ZRANGE", LEASES, "0", "-1")
    expect(yield* reserve(yield* open(url), [a], "0.5")).toBeUndefined()

    yield* command("ZINCRBY", LEASES, "-15000", owner!)
    const others = yield* Effect.replicateEffect(open(url), 2, atOnce)
    for (const store of others) {
      for (const it of [a, forEver])
        expect(yield* store.standing(it)).toMatchObject({ used: { usd: "0.02", tokens: 10 }, inFlight: 0 })
      for (const until of [undefined, NOON])
        expect(yield* totals(store, [], undefined, until)).toMatchObject([{ estimatedRequests: 2, cost: "0.02" }])
      expect(yield* totals(store, [], NOON)).toEqual([])
    }

    yield* settle(stalled, [a, forEver], spend("0.3", 1, { id: first!.id }))
    expect(yield* used(others[0]!, a)).toEqual({ usd: "0.31", tokens: 6 })
    expect(yield* totals(others[0]!, [])).toMatchObject([{ requests: 2, estimatedRequests: 1, cost: "0.31" }])
  })
)

it.scoped("an emptied Redis gets everything back, with what was settled meanwhile, while the test clock stands", () =>
  Effect.gen(function* () {
    const redis = yield* redisServer
    const store = yield* open(redis.url)
    yield* settle(store, [a, forEver], spend("0.1", 1))
    const [first] = yield* Effect.replicateEffect(reserve(store, [a], "0.25"), 2)
    yield* redis.kill
    yield* settle(store, [a], spend("0.2", 2, { id: first!.id }))
    expect((yield* Effect.flip(reserve(store, [a], "0.1"))).message).toBe("Redis could not be reached (no connection).")
    yield* redis.start
    const other = yield* open(redis.url)
    yield* eventually(totals(other, [], undefined, NOON), (rows) => expect(rows).toMatchObject([{ cost: "0.3" }]))
    yield* eventually(other.standing(a), (it) =>
      expect(it).toEqual({ used: { usd: "0.3", tokens: 3 }, reserved: { usd: "0.25", tokens: 10 }, inFlight: 1 })
    )
    expect(yield* used(other, forEver)).toEqual({ usd: "0.1", tokens: 1 })
    expect(yield* totals(other, [])).toMatchObject([{ requests: 2, cost: "0.3" }])
  })
)

it.scoped("a full Redis says so, and what it refused is written later and leaves no reservation", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    yield* Effect.gen(function* () {
      const store = yield* open(url)
      const entry = yield* reserve(store, [a], "0.5")
      yield* command("CONFIG", "SET", "maxmemory", "1")
      yield* settle(store, [a], spend("0.2", 2, { id: entry!.id }))
      expect((yield* Effect.flip(reserve(store, [a], "0.1"))).message).toBe("Redis refused a command (OOM).")
      yield* command("CONFIG", "SET", "maxmemory", "0")
    }).pipe(Effect.scoped)
    const other = yield* open(url)
    expect(yield* other.standing(a)).toMatchObject({ used: { usd: "0.2" }, inFlight: 0 })
    expect(yield* totals(other, [])).toMatchObject([{ requests: 1, cost: "0.2" }])
  })
)

it.scoped("processes that have ended leave one total between them, which expires only with a period", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    const once = Effect.scoped(Effect.flatMap(open(url), (store) => settle(store, [a, forEver], spend("0.1", 1))))
    yield* Effect.replicateEffect(once, 8, atOnce)
    const store = yield* open(url)
    for (const it of [a, forEver]) expect(yield* used(store, it)).toEqual({ usd: "0.8", tokens: 8 })
    expect(yield* totals(store, [])).toMatchObject([{ requests: 8, cost: "0.8" }])
    const keys = ["v1:meter:a:day:1970-01-01", "v2:spend:meter:all:budget:a", "v2:spend:day:1970-01-01"]
    const fieldsAt = (time: string) =>
      TestClock.setTime(Date.parse(time)).pipe(
        Effect.zipRight(open(url)),
        Effect.zipRight(Effect.forEach(keys, (key) => command("HLEN", `heddle:${key}`)))
      )
    expect(yield* fieldsAt("1970-01-02T00:59Z")).toEqual([1, 1, 1])
    expect(yield* fieldsAt("1970-01-02T01:00Z")).toEqual([0, 1, 1])
  })
)

it.scoped("a Redis that is full of entries that last a month evicts them, and no meter", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    yield* Effect.scoped(Effect.flatMap(open(url), (store) => settle(store, [a], spend("0.1", 1))))
    const fill = `for at = 1, 2000 do redis.call("SET", "item:" .. at, string.rep("x", 4000), "EX", 30 * 86400) end`
    yield* command("EVAL", fill, "0")
    yield* command("CONFIG", "SET", "maxmemory-policy", "volatile-ttl", "maxmemory-samples", "64", "maxmemory", "4mb")
    yield* eventually(command<number>("DBSIZE"), (size) => expect(size).toBeLessThan(1000))
    yield* command("CONFIG", "SET", "maxmemory", "0")
    expect(yield* used(yield* open(url), a)).toEqual({ usd: "0.1", tokens: 1 })
  })
)

it.scoped("what only the database has takes room, counts once when Redis gets it back, and is not waited for", () =>
  Effect.gen(function* () {
    const { url } = yield* redisServer
    const [redis, database, earlier] = [yield* open(url), yield* makeMemorySpendStore(), spend("0.6", 1)]
    yield* settle(database, [a], earlier)
    const store = withRecordedSpend(redis, database, () => 0)
    expect(yield* reserve(store, [a], "0.3")).toBeDefined()
    expect(yield* reserve(store, [a], "0.3")).toBeUndefined()
    expect(yield* redis.standing(a)).toMatchObject({ inFlight: 1 })

    yield* settle(yield* open(url), [a], earlier)
    expect(yield* used(store, a)).toEqual({ usd: "0.6", tokens: 1 })
    for (const failure of [new StoreUnavailable({ message: "Down." }), Effect.never]) {
      const alone = withRecordedSpend(redis, { ...database, standings: () => failure }, () => 0)
      expect(yield* Effect.uninterruptible(used(alone, a))).toEqual({ usd: "0.6", tokens: 1 })
    }
  })
)

it.scoped("accounts whose names resemble each other's keys are kept apart", () =>
  Effect.gen(function* () {
    const store = yield* open((yield* redisServer).url)
    const ids = ["key:budget", "budget:budget", "key:budget:a", "budget:a", "budget:a:day:1970-01-01", "budget"]
    for (const id of ids) yield* settle(store, [account(id)], spend("0.1", 1))
    for (const id of ids) expect(yield* used(store, account(id))).toEqual({ usd: "0.1", tokens: 1 })
  })
)

it.scoped("part of a day is refused once its attempts are gone, from Redis or from the process", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    const store = yield* openByHand(url)
    const time = (millis: number) => new Date(millis).toISOString()
    const record = (millis: number) => settle(store, [], spend("1", 1, { at: time(millis) }))
    yield* Effect.forEach(Array(ATTEMPTS_KEPT + 5).keys(), record, { concurrency: 200 })
    const check = Effect.gen(function* () {
      expect(yield* command("ZCARD", "heddle:v2:spend:attempts")).toBe(ATTEMPTS_KEPT + 1)
      expect(yield* totals(store, [])).toMatchObject([{ requests: ATTEMPTS_KEPT + 5 }])
      expect(yield* totals(store, [], time(5))).toMatchObject([{ requests: ATTEMPTS_KEPT }])
      expect((yield* Effect.flip(totals(store, [], time(3), time(9)))).message).toContain("whole UTC days")
    })
    // A process that starts trims them.
    yield* open(url)
    yield* check
    yield* command("FLUSHALL")
    yield* store.reconnect
    yield* check
  })
)

it.scoped("a process that lives renews its lease, in real time", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    yield* reserve(yield* open(url), [a], "0.5")
    yield* TestClock.adjust("100 days")
    const other = yield* open(url)
    yield* command("DEL", LEASES)
    expect(yield* other.standing(a)).toMatchObject({ inFlight: 0 })
    yield* eventually(other.standing(a), (it) => expect(it).toMatchObject({ inFlight: 1 }))
  })
)

it.scoped("a key's meter is shared with replicas of version 0.1, in both directions", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    const [store, meter] = [yield* open(url), "heddle:v1:meter:a:day:1970-01-01"]
    yield* settle(store, [a], spend("0.25", 3))
    expect(yield* command("HVALS", meter)).toEqual(["0.25 3"])
    yield* command("HSET", meter, "older", "0.75 4")
    expect(yield* reserve(store, [a], "0")).toBeUndefined()
  })
)

it.scoped("goes on with a stored batch", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    for (const words of jsonOf("v2/redis-batch-spend.json")) yield* command(...words)
    yield* checkStoredBatch(open(url))
  })
)

// One process recorded $0.10 and ended. Another recorded $0.20 and a reply with no price, and died with one in flight.
it.scoped("the keys of the second format still count", () =>
  Effect.gen(function* () {
    yield* TestClock.setTime(Date.parse("2026-01-05T12:00Z"))
    const { url, command } = yield* redisServer
    for (const words of jsonOf("v2/redis-spend.json")) yield* command(...words)
    const store = yield* open(url)
    for (const per of ["day", "week", "month", undefined] as const) {
      expect(yield* used(store, account("key:a", { per }))).toEqual({ usd: "0.31", tokens: 8 })
      expect(yield* store.standing(account("budget:a:b", { per }))).toMatchObject({
        used: { usd: "0.31", tokens: 12 },
        inFlight: 0,
        unpriced: { modelName: "unknown" }
      })
    }
    expect(yield* totals(store, ["account"])).toMatchObject([
      { account: "budget:a:b", requests: 4, cost: "0.31", estimatedRequests: 1, unpricedRequests: 1 },
      { account: "key:a", requests: 3, cost: "0.31" }
    ])
    expect(yield* totals(store, [], "2026-01-05T09:00Z")).toMatchObject([{ requests: 3, cost: "0.21" }])
  })
)

it.scoped("the meters in the sample of expiries are deleted an hour after their periods end", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    for (const words of jsonOf("v2/redis-expiries.json")) yield* command(...words)
    const metersAt = (time: string) =>
      TestClock.setTime(Date.parse(time)).pipe(
        Effect.zipRight(open(url)),
        Effect.zipRight(command<Array<string>>("KEYS", "*:meter:*"))
      )
    expect(yield* metersAt("2026-01-06T00:59Z")).toHaveLength(8)
    expect(yield* metersAt("2026-01-06T01:00Z")).toHaveLength(6)
    expect((yield* metersAt("2026-02-01T01:00Z")).sort()).toEqual(
      ["key:a", "team:b"].map((id) => `heddle:v2:spend:meter:all:${id}`)
    )
    expect(yield* command("EXISTS", "heddle:v2:spend:expiries")).toBe(0)
  })
)
