import { expect, it } from "@effect/vitest"
import { Effect, type Layer, type Scope } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { text } from "node:stream/consumers"
import { SpendStore } from "../../../src/index.js"
import { account, totals } from "../../layers/stores/spend/storeSuite.js"
import { scratchFile } from "../../support/files.js"
import { bundled } from "../support/bundle.js"
import { startPostgres } from "../support/postgres.js"
import { redisServer } from "../support/redis.js"

type Place = readonly [url: string, layer: Layer.Layer<SpendStore.SpendStore, unknown>]

const places: Record<string, Effect.Effect<Place, never, Scope.Scope>> = {
  SQLite: Effect.map(scratchFile("heddle.db"), (file) => [file, SpendStore.layerSqlite(file)]),
  PostgreSQL: Effect.acquireRelease(
    Effect.promise(() => startPostgres()),
    ({ remove }) => Effect.promise(remove)
  ).pipe(
    Effect.flatMap(({ newDatabase }) => Effect.promise(() => newDatabase())),
    Effect.map((url) => [url, SpendStore.layerPostgres({ url })])
  ),
  Redis: Effect.map(redisServer, ({ url }) => [url, SpendStore.layerRedis({ url })])
}

const ITEMS = 30_000
const COST = String(ITEMS / 1000)

const startReader = (url: string) =>
  Effect.acquireRelease(
    Effect.sync(() =>
      spawn(process.execPath, [bundled("test/outside/support/batchReader.ts"), url, String(ITEMS)], {
        stdio: ["pipe", "pipe", "inherit"]
      })
    ),
    (child) => Effect.sync(() => child.kill("SIGKILL"))
  )

for (const [name, place] of Object.entries(places))
  it.scopedLive(`in ${name}, two processes finish the batch of one that was killed, and each item counts once`, () =>
    Effect.gen(function* () {
      const [url, layer] = yield* place
      const stored = Effect.flatMap(SpendStore.SpendStore, (store) =>
        Effect.all({ standing: store.standing(account("key:a", {})), rows: totals(store, []) })
      ).pipe(Effect.provide(layer))

      const killed = yield* startReader(url)
      yield* Effect.promise(() => once(killed.stdout, "data"))
      killed.kill("SIGKILL")
      yield* Effect.promise(() => once(killed, "exit"))
      const { standing, rows } = yield* stored
      const before = rows[0]!.requests
      expect(before % 1000).toBe(0)
      expect(standing).toMatchObject({ used: { tokens: before }, reserved: { usd: "500" }, inFlight: 1 })

      const readers = yield* Effect.replicateEffect(startReader(url), 2)
      for (const { stdin } of readers) stdin.end()
      const outputs = yield* Effect.promise(() => Promise.all(readers.map(({ stdout }) => text(stdout))))
      const pages = outputs.flatMap((output) => output.trim().split("\n").map(Number))
      expect([pages.length, pages.reduce((sum, count) => sum + count)]).toEqual([(2 * ITEMS) / 1000, ITEMS - before])
      expect(yield* stored).toMatchObject({
        standing: { used: { usd: COST, tokens: ITEMS }, reserved: { usd: "0" }, inFlight: 0 },
        rows: [{ requests: ITEMS, cost: COST }]
      })
    })
  )
