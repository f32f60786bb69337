import { expect, it } from "@effect/vitest"
import { Effect, type Layer, type Scope } from "effect"
import { writeFileSync } from "node:fs"
import { json } from "node:stream/consumers"
import { setTimeout } from "node:timers/promises"
import { type Gateway, SpendStore } from "../../../src/index.js"
import { as, configOf, keyFor, listenOnLoopback, row, until, user, type Wire } from "../../programs/gateway/kit.js"
import { scratchFile } from "../../support/files.js"
import { chat } from "../../support/provider.js"
import { serveWith } from "../../support/serveProcess.js"
import { statusesOf } from "../../support/statuses.js"
import { bundled } from "../support/bundle.js"
import { startPostgres } from "../support/postgres.js"
import { redisServer } from "../support/redis.js"

type Place = readonly [config: Gateway.Config, reader: Layer.Layer<SpendStore.SpendStore, unknown>]

const places: Record<string, Effect.Effect<Place, never, Scope.Scope>> = {
  "SQLite file": Effect.map(scratchFile("heddle.db"), (database) => [{ database }, SpendStore.layerSqlite(database)]),
  PostgreSQL: Effect.acquireRelease(
    Effect.promise(() => startPostgres()),
    ({ remove }) => Effect.promise(remove)
  ).pipe(
    Effect.flatMap(({ newDatabase }) => Effect.promise(() => newDatabase())),
    Effect.map((url) => [{ database: url }, SpendStore.layerPostgres({ url })])
  ),
  Redis: Effect.map(redisServer, ({ url }) => [{ store: url, database: "memory" }, SpendStore.layerRedis({ url })])
}

/** A token costs a tenth of a cent, so each call costs $0.10. */
const PRICES = { input: 1000, output: 1000 }
const USAGE = { prompt_tokens: 10, completion_tokens: 90, total_tokens: 100 }

/** Each key has $1. Without `max_tokens`, a call might cost more than that. */
const CALLS = { capped: { max_tokens: 90 }, uncapped: {}, killed: { max_tokens: 90 } }
type Key = keyof typeof CALLS

/** It bills a call as it arrives, to the key that the prompt names. */
const billingProvider = Effect.gen(function* () {
  const provider = { calls: { capped: 0, uncapped: 0, killed: 0 }, isSilent: false }
  const origin = yield* listenOnLoopback(async (request, response) => {
    const { messages }: Wire = await json(request)
    provider.calls[/\w+$/.exec(messages[0].content)![0] as Key]++
    if (provider.isSilent) return
    await setTimeout(50)
    response.setHeader("content-type", "application/json").end(JSON.stringify({ ...chat.body(), usage: USAGE }))
  })
  return Object.assign(provider, { origin })
})

const CROWD = 200
const atOnce = { concurrency: "unbounded" } as const

const holdsOn = ([config, reader]: Place) =>
  Effect.gen(function* () {
    const provider = yield* billingProvider
    const file = yield* scratchFile("heddle.yaml")
    const keys = Object.keys(CALLS).map((id) => keyFor(id, { budget: { usd: 1, per: "month" } }))
    const rest: Gateway.Config = { ...config, keys, timeouts: { budget: "2 minutes" } }
    writeFileSync(file, JSON.stringify(configOf([row("chat", { prices: PRICES })], rest, provider.origin)))
    const start = serveWith([bundled("src/programs/cli/main.ts")], "--config", file)

    /** Sends all at once, to the gateways in turn, and counts the replies by their status. */
    const send = (count: number, key: Key, gateways: ReadonlyArray<Effect.Effect.Success<typeof start>>) =>
      Effect.forEach(
        Array(count).keys(),
        (at) =>
          gateways[at % gateways.length]!.ask({ ...CALLS[key], messages: [user(`Bill this to ${key}`)] }, as(key)),
        atOnce
      ).pipe(Effect.map(statusesOf))
    const stored = (key: Key) =>
      Effect.provide(SpendStore.totals({ by: ["account"] }), reader).pipe(
        Effect.map((rows) => rows.find(({ account }) => account === `key:${key}`)!)
      )

    // This comes first, so that the reservations of the two calls in flight lapse while the rest goes on.
    const first = yield* start
    expect(yield* send(2, "killed", [first])).toEqual({ 200: 2 })
    provider.isSilent = true
    yield* Effect.fork(Effect.exit(send(2, "killed", [first])))
    yield* until(() => provider.calls.killed === 4)
    provider.isSilent = false
    expect(yield* send(2, "killed", [first])).toEqual({ 200: 2 })
    first.child.kill("SIGKILL")

    const both = yield* Effect.replicateEffect(start, 2, atOnce)
    for (const key of ["capped", "uncapped"] as const) {
      // The last of these wait until the two reservations have lapsed.
      const statuses = yield* send(CROWD, key, both)
      const billed = provider.calls[key]
      expect(billed).toBeOneOf([10, 11])
      expect(statuses).toEqual({ 200: billed, 402: CROWD - billed })
      expect(yield* stored(key)).toMatchObject({ requests: billed, cost: String(billed / 10), estimatedRequests: 0 })
    }
    for (const { child } of both) child.kill("SIGKILL")

    const restarted = [yield* start]
    for (const key of ["capped", "uncapped"] as const) expect(yield* send(1, key, restarted)).toEqual({ 402: 1 })
    // The last of these wait until the two reservations have lapsed.
    const statuses = yield* send(20, "killed", restarted)
    const [billed, total] = [provider.calls.killed, yield* stored("killed")]
    expect(billed).toBeOneOf([10, 11])
    expect(statuses).toEqual({ 200: billed - 6, 402: 26 - billed })
    expect(total).toMatchObject({ requests: billed, estimatedRequests: 2 })
    expect(Number(total.cost)).toBeGreaterThanOrEqual(1)
    expect(Number(total.cost)).toBeLessThanOrEqual(1.1)
  })

it.concurrent.each(Object.keys(places))(
  "two gateways on one %s hold a key to its budget, even across kill -9",
  (name) => Effect.runPromise(Effect.scoped(Effect.flatMap(places[name]!, holdsOn)))
)
