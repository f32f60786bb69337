// The samples of test/formats that need a server.
import { beforeAll, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { DurableAgent } from "../../../src/index.js"
import { jsonOf, textOf } from "../../formats/samples.js"
import { checkDatabase, checkShared, LONG_AFTER } from "../../formats/storeChecks.js"
import { idsOf, makeDesk, payer, YES } from "../../programs/durable/desk.js"
import { startPostgres } from "../support/postgres.js"
import { redisServer } from "../support/redis.js"

let postgres: Awaited<ReturnType<typeof startPostgres>>

beforeAll(async () => {
  postgres = await startPostgres()
  return postgres.remove
})

const restore = (name: string) =>
  Effect.promise(async () => {
    const url = await postgres.newDatabase()
    await postgres.query(url, textOf(`v2/stores/${name}`))
    return url
  })

it.scoped("a gateway goes on with a dump of what two replicas left, one of them by a crash", () =>
  Effect.gen(function* () {
    const url = yield* restore("gateway.sql")
    yield* Effect.promise(() => postgres.query(url, LONG_AFTER))
    yield* checkDatabase("postgres", url)
  })
)

it.scoped("a gateway goes on with the keys that one left in Redis", () =>
  Effect.gen(function* () {
    const { url, command } = yield* redisServer
    for (const words of jsonOf("v2/stores/redis.json")) yield* command(...words)
    yield* checkShared("redis", { store: url, database: "memory" })
  })
)

it.live("a runner goes on with a dump of durable runs, and repeats nothing", () =>
  Effect.gen(function* () {
    const [url, { agent, done }] = [yield* restore("durable.sql"), makeDesk()]
    yield* Effect.gen(function* () {
      expect((yield* DurableAgent.await(agent, "ended")).output).toContain('"paid":"cy"')
      expect(idsOf(yield* DurableAgent.pending(agent, "waiting"))).toEqual(["bob"])
      expect(idsOf(yield* DurableAgent.awaitPending(agent, "new"))).toEqual(["dee"])
      yield* DurableAgent.decide(agent, "waiting", { bob: YES })
      const { output, cost } = yield* DurableAgent.await(agent, "waiting")
      expect([output, cost?.total]).toEqual([expect.stringMatching(/"paid":"ann".*"paid":"bob"/), "0.2"])
    }).pipe(Effect.provide(Layer.provide(DurableAgent.layerRunner({ url, agents: [agent] }), payer())))
    expect(done).toEqual(["look", "bob"])
  })
)
