import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, type Scope, TestClock } from "effect"
import { writeFileSync } from "node:fs"
import { Cost, Gateway, UndiciHttpClient } from "../../../src/index.js"
import { makeRedisGatewayStore } from "../../../src/layers/stores/gatewayStore.js"
import { connectRedis } from "../../../src/layers/stores/redisConnection.js"
import { jsonOf } from "../../formats/samples.js"
import { storeSuite } from "../../layers/stores/gatewayStoreSuite.js"
import {
  as,
  type callerOf,
  configOf,
  keyFor,
  listenOnLoopback,
  row,
  serve,
  serveOver,
  until,
  user,
  type Wire
} from "../../programs/gateway/kit.js"
import { scratchFile } from "../../support/files.js"
import { anthropic, chat, json } from "../../support/provider.js"
import { serveWith } from "../../support/serveProcess.js"
import { statusesOf } from "../../support/statuses.js"
import { bundled } from "../support/bundle.js"
import { freePort } from "../support/processes.js"
import { PASSWORD, redisServer } from "../support/redis.js"

const connection = Effect.flatMap(redisServer, ({ url }) => connectRedis(url, "heddle"))

describe("the gateway's store on Redis", () => storeSuite(Effect.map(connection, makeRedisGatewayStore)))

/** A reply has 10 input and 5 output tokens, and so costs what no double can hold. */
const PRICES = { input: "0.123456789012345678", output: "1.1" }
const EACH = {
  total: "0.00000673456789012345678",
  input: "0",
  cacheWrite: "0",
  cacheRead: "0",
  output: "0",
  saved: "0"
}
const costOf = (replies: number) => Cost.sum(Array(replies).fill(EACH)).total

const offerings = [row("chat", { prices: PRICES }), row("other", { prices: { input: 9, output: 9 } })]
const keys = [
  keyFor("plain"),
  keyFor("limited", { requestsPerMinute: 100 }),
  keyFor("rare", { requestsPerMinute: 3 }),
  keyFor("metered", { budget: { usd: 50, per: "month" } })
]

type Start = (file: string) => Effect.Effect<
  {
    readonly ask: ReturnType<typeof callerOf>["ask"]
    readonly logs: () => ReadonlyArray<Wire>
    readonly reload: Effect.Effect<unknown, unknown>
  },
  unknown,
  Scope.Scope
>

const asProcess: Start = (file) =>
  Effect.map(serveWith([bundled("src/programs/cli/main.ts")], "--config", file), ({ ask, logs, child }) => ({
    ask,
    logs,
    reload: Effect.sync(() => child.kill("SIGHUP"))
  }))

/** It has its own state and its own connection to Redis too, and starts seconds sooner. */
const inThisProcess: Start = (file) =>
  Effect.map(serveOver(Gateway.readConfig(file), UndiciHttpClient.layer), ({ ask, logs, reload }) => ({
    ask,
    logs: () => logs,
    reload
  }))

/** Two gateways on one Redis, in front of one provider. */
const replicas = (start: Start, rest: Gateway.Config = {}) =>
  Effect.gen(function* () {
    const redis = yield* redisServer
    const provider = { calls: 0 }
    const origin = yield* listenOnLoopback((request, response) => {
      provider.calls++
      request
        .resume()
        .once("end", () => response.setHeader("content-type", "application/json").end(JSON.stringify(chat.body())))
    })
    const file = yield* scratchFile("heddle.yaml")
    const write = (more: Gateway.Config) =>
      writeFileSync(
        file,
        JSON.stringify(configOf(offerings, { keys, store: redis.url, responseCache: {}, ...rest, ...more }, origin))
      )
    write({})
    const both = yield* Effect.replicateEffect(start(file), 2, { concurrency: 2 })
    const logged = (message: string, times: number) =>
      until(() => both.every(({ logs }) => logs().filter((line) => line.message === message).length >= times))

    let asked = 0
    /** A new question to each replica in turn. */
    const ask = (key: string) =>
      Effect.suspend(() => both[++asked % 2]!.ask({ messages: [user(`${asked}?`)] }, as(key)))
    /** What each replica says that the key has spent, when its budget is cut to nothing. */
    const spent = Effect.gen(function* () {
      write({ keys: [keyFor("metered", { budget: { usd: 0, per: "month" } })] })
      for (const { reload } of both) yield* reload
      yield* logged("config loaded", 2)
      const refusals = yield* Effect.replicateEffect(ask("metered"), 2)
      return refusals.map(({ json }) => /with \$(\S+) and (\d+) tokens/.exec(json.error.message)?.slice(1))
    })
    return { redis, provider, both, logged, ask, spent }
  })

const many = <A>(count: number, request: Effect.Effect<A>) =>
  Effect.replicateEffect(request, count, { concurrency: 40 })

it.scopedLive(
  "two replicas admit exactly the limit, share hits and sticky routes, and count spend to the last digit",
  () =>
    Effect.gen(function* () {
      const { redis, provider, both, ask, spent } = yield* replicas(asProcess)
      expect([statusesOf(yield* many(400, ask("limited"))), provider.calls]).toEqual([{ 200: 100, 429: 300 }, 100])

      const verdicts = yield* Effect.forEach(both, ({ ask }) =>
        Effect.map(ask({}, as("plain")), ({ headers }) => headers["x-cache"])
      )
      expect([verdicts, provider.calls]).toEqual([["MISS", "HIT"], 101])

      yield* both[0]!.ask({ user: "ada", model: "other/tiny" }, as("plain"))
      expect((yield* both[1]!.ask({ user: "ada" }, as("plain"))).json.provider).toBe("other")

      expect(statusesOf(yield* many(177, ask("metered")))).toEqual({ 200: 177 })
      expect(yield* spent).toEqual(Array(2).fill([costOf(177), String(177 * 15)]))

      const stored = yield* redis.command<Array<string>>("KEYS", "*")
      const kindsOf = (names: Array<string>) => [...new Set(names.map((key) => key.split(":", 3).join(":")))].sort()
      const lasting = yield* Effect.filter(stored, (key) =>
        Effect.map(redis.command("TTL", key), (left) => left === -1)
      )
      expect(kindsOf(stored)).toEqual(
        ["v1:meter", "v1:rate", "v1:reply", "v1:sticky", "v2:spend"].map((kind) => `heddle:${kind}`)
      )
      expect(kindsOf(lasting)).toEqual(["heddle:v1:meter", "heddle:v2:spend"])
    })
)

it.scopedLive.each(["killed", "frozen"])(
  "with Redis %s under load no request hangs, and service returns with it",
  (fault) =>
    Effect.gen(function* () {
      const { redis, both, logged, ask, spent } = yield* replicas(inThisProcess)
      const repeat = (replica: number) =>
        Effect.map(both[replica]!.ask({}, as("plain")), (it) => [it.status, it.headers["x-cache"]])
      const replies = { metered: [] as Array<{ status: number }>, limited: [] as Array<{ status: number }> }
      let isLoaded = true
      const load = yield* Effect.forEach(
        Array.from({ length: 16 }, (_, at) => (at % 2 ? "metered" : "limited")),
        (key) =>
          Effect.repeat(
            Effect.map(ask(key), (reply) => replies[key].push(reply)),
            { while: () => isLoaded }
          ),
        { concurrency: "unbounded" }
      ).pipe(Effect.fork)
      yield* repeat(0)
      for (const { ask } of both)
        yield* Effect.repeat(ask({}, as("limited")), { until: ({ status }) => status === 429 })

      if (fault === "killed") yield* redis.kill
      else redis.signal("SIGSTOP")
      yield* logged("The store is down.", 1)
      expect(yield* repeat(1)).toEqual([200, "MISS"])
      expect(statusesOf(yield* many(20, ask("metered")))).toEqual({ 503: 20 })
      expect(statusesOf(yield* many(20, ask("limited")))).toEqual({ 429: 20 })
      expect(statusesOf(yield* many(20, ask("rare")))).toEqual({ 200: 6, 429: 14 })

      if (fault === "killed") yield* redis.start
      else redis.signal("SIGCONT")
      yield* logged("The store is back.", 1)
      replies.metered.push(...(yield* many(20, ask("metered"))))
      expect(statusesOf(replies.metered.slice(-20))[200]).toBe(20)
      yield* repeat(0)
      expect(yield* repeat(1)).toEqual([200, "HIT"])

      isLoaded = false
      yield* Fiber.join(load)
      const { 200: paid = 0, ...others } = statusesOf(replies.metered)
      expect(Object.keys(others)).toEqual(["503"])
      expect(yield* spent).toEqual(Array(2).fill([costOf(paid), String(paid * 15)]))
      expect(JSON.stringify(both.map(({ logs }) => logs()))).not.toContain(PASSWORD)
    })
)

it.scopedLive("whenStoreIsDown: allow lets a budgeted key through, and its spend is booked when Redis is back", () =>
  Effect.gen(function* () {
    const { redis, logged, ask, spent } = yield* replicas(inThisProcess, { whenStoreIsDown: "allow" })
    yield* redis.kill
    expect(statusesOf(yield* many(30, ask("metered")))).toEqual({ 200: 30 })
    yield* logged("The store is down.", 1)
    yield* redis.start
    yield* logged("The store is back.", 1)
    expect(yield* spent).toEqual(Array(2).fill([costOf(30), "450"]))
  })
)

it.scopedLive("a damaged entry and a full Redis are misses, and another prefix shares nothing", () =>
  Effect.gen(function* () {
    const { url: store, command } = yield* redisServer
    const gateway = (storePrefix: string) => serve(configOf(offerings, { store, storePrefix, responseCache: {} }))
    const [a, b] = [yield* gateway("a"), yield* gateway("b")]
    const verdict = (replica: typeof a, seed = 1) =>
      Effect.map(replica.ask({ seed }), ({ content, headers }) => `${content} ${headers["x-cache"]}`)
    expect(yield* Effect.all([verdict(a), verdict(a), verdict(b)])).toEqual(["ok MISS", "ok HIT", "ok MISS"])
    const [key] = yield* command<Array<string>>("KEYS", "a:v1:reply:*")
    for (const damage of ["{", '{"storedAt":1,"completion":{}}']) {
      yield* command("SET", key!, damage)
      expect(yield* verdict(a)).toBe("ok MISS")
    }
    yield* command("CONFIG", "SET", "maxmemory", "1")
    expect(yield* Effect.all([verdict(a, 2), verdict(a, 2), verdict(a)])).toEqual(["ok MISS", "ok MISS", "ok HIT"])
  })
)

it.scopedLive("a store that cannot be reached at the start is an error that names the cause and not the password", () =>
  Effect.gen(function* () {
    const { url } = yield* redisServer
    const nobody = `redis://:${PASSWORD}@127.0.0.1:${yield* Effect.promise(freePort)}`
    for (const [store, cause, mend] of [
      [url.replace("@", "2@"), "WRONGPASS", "Check the user and the password in its URL."],
      [url.replace(/\/\/.*@/, "//"), "NOAUTH", "Redis wants a password: redis://:PASSWORD@HOST."],
      [new URL("/99", url).href, "ERR", "Redis refused the connection's setup. Check the database number in its URL."],
      [nobody, "ECONNREFUSED", "Check its URL, and that Redis runs."],
      [`redis://:${PASSWORD}@[`, "ERR_INVALID_URL", "Check its URL, and percent-encode any # / ? or @ in the password."]
    ]) {
      const error = yield* Effect.flip(serve(configOf(offerings, { store })))
      expect(error).toMatchObject({
        message: `config.store could not be reached (${cause}). ${mend}`
      })
    }
  })
)

it.scoped.each(["day", "week", "month"] as const)("the meters that version 0.1 stored still count: per %s", (per) =>
  Effect.gen(function* () {
    yield* TestClock.setTime(Date.parse("2026-01-05T12:00Z"))
    const redis = yield* redisServer
    for (const [key, fields] of Object.entries<object>(jsonOf("v2/redis-meters.json")))
      yield* redis.command("HSET", key, ...Object.entries(fields).flat())
    const keys = [keyFor(`team-${per}`, { budget: { tokens: 46, per } })]
    const { ask } = yield* serve(configOf([offerings[0]], { keys, store: redis.url }))
    const [first, second] = yield* Effect.replicateEffect(ask({}, as(`team-${per}`)), 2)
    expect([first!.status, second!.status]).toEqual([200, 402])
    expect(second!.json.error.message).toContain(`with $${costOf(4)} and 60 tokens`)
  })
)

it.scoped("a budget in Redis counts what the key spent before there was a Redis or a budget, and nothing twice", () =>
  Effect.gen(function* () {
    const [{ url }, database] = [yield* redisServer, yield* scratchFile("heddle.db")]
    const budget = { tokens: 75, per: "month" }
    const gateway = (store: string | undefined, fields: object) =>
      Effect.map(serve(configOf([offerings[0]], { keys: [keyFor("a", fields)], store, database })), ({ ask }) =>
        ask({}, as("a"))
      )
    yield* Effect.scoped(Effect.flatten(gateway(undefined, { budget })))
    yield* Effect.scoped(Effect.flatten(gateway(url, {})))
    const both = [yield* gateway(url, { budget }), yield* gateway(url, { budget })]
    const replies = yield* Effect.all([...both, ...both])
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 402])
    expect(replies[3]!.json.error.message).toContain(`with $${costOf(5)} and 75 tokens`)
  })
)

it.scoped("of two replicas, only the one that had a conversation's latest turn keeps it warm", () =>
  Effect.gen(function* () {
    const { url } = yield* redisServer
    const prices = { input: 2, output: 10, cacheWrite: 2.5, cacheRead: 0.1 }
    const config = configOf([row("claude", { promptCache: true, prices })], { store: url, cache: { keepWarm: true } })
    const usage = { input_tokens: 0, cache_read_input_tokens: 9000, output_tokens: 1 }
    const replica = () => serve(config, { claude: () => json({ ...(anthropic.body() as object), usage }) })
    const [one, other] = [yield* replica(), yield* replica()]
    const first = [user("Hi"), { role: "assistant", content: "Hello" }, user("And?")]
    const inRedis = Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 200)))
    yield* Effect.zipRight(one.message({ messages: first }), inRedis)
    yield* Effect.zipRight(other.message({ messages: [...first, ...first.slice(1)] }), inRedis)
    yield* TestClock.adjust("285 seconds")
    yield* Effect.zipRight(
      until(() => other.sent.length === 2),
      inRedis
    )
    expect([one.sent.length, other.sent[1]!.body.max_tokens]).toEqual([1, 0])
  })
)
