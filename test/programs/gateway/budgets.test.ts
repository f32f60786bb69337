import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { Gateway, Ledger, Part, Pricing, SpendStore } from "../../../src/index.js"
import { billingProvider, PRICES } from "../../support/billing.js"
import { scratchFile } from "../../support/files.js"
import { chat, json, silence, stalls, status } from "../../support/provider.js"
import { statusesOf } from "../../support/statuses.js"
import { heddle } from "../cli/harness.js"
import { ADMIN, adminOf, eventually } from "./company/kit.js"
import { as, configOf, keyFor, row, serve, until, user } from "./kit.js"

const keys = (budget: object = {}) => [keyFor("a", { budget: { usd: 1, per: "month", ...budget } }), keyFor("free")]
const priced = row("chat", { prices: PRICES })

it.scopedLive.each([{}, { max_tokens: 1000 }, { stream: true, max_tokens: 3000 }])(
  "a key with a dollar gets 10 of 200 requests of ten cents, with %j",
  (fields) =>
    Effect.gen(function* () {
      const { answer, bill } = billingProvider()
      const config = configOf([priced], { keys: keys(), database: yield* scratchFile("heddle.db") })
      const { ask } = yield* serve(config, { chat: answer })
      const replies = yield* Effect.replicateEffect(ask(fields, as("a")), 200, { concurrency: "unbounded" })
      expect([statusesOf(replies), bill.tokens]).toEqual([{ 200: 10, 402: 190 }, 10_000])
    })
)

it.scopedLive.each([false, true])("a request that waits too long for room gets a 429, streamed: %s", (stream) =>
  Effect.gen(function* () {
    const config = configOf([priced, row("other", { prices: PRICES })], {
      keys: keys(),
      timeouts: { budget: "50 millis", drain: "1 millis" }
    })
    const { ask, sent } = yield* serve(config, { chat: silence, other: silence })
    yield* Effect.forkScoped(Effect.ignoreLogged(Effect.sandbox(ask({}, as("a")))))
    yield* until(() => sent.length === 1)
    const { status, headers, json } = yield* ask({ stream }, as("a"))
    expect([status, headers["retry-after"], sent.length]).toEqual([429, "5", 1])
    expect(json.error.message).toContain("max_tokens")
  })
)

it.scopedLive("a caller that hangs up is charged for a PDF by its pages, or else by its size", () =>
  Effect.gen(function* () {
    const config = configOf([priced], { keys: keys() })
    const { url, logs } = yield* serve(config, { chat: stalls([chat.delta("Done")]) })
    for (const content of ["<</Type/Page>>".repeat(12), "x".repeat(2_000_000 - 9)]) {
      const file = {
        filename: "a.pdf",
        file_data: Part.file(Buffer.from(`%PDF-1.7\n${content}`), "application/pdf").url
      }
      const body = JSON.stringify({ model: "acme/tiny", messages: [user([{ type: "file", file }])], stream: true })
      const before = logs.length
      const reply = yield* Effect.promise(() =>
        fetch(`${url}/v1/chat/completions`, { method: "POST", headers: as("a"), body })
      )
      yield* Effect.promise(() => reply.body!.cancel())
      yield* until(() => logs.length > before)
    }
    expect(logs.slice(-2).map(({ inputTokens }) => inputTokens)).toEqual([12 * 1500, 40 * 1500])
  })
)

describe("a route with no price", () => {
  it.scopedLive.each([
    [{}, "a", 402],
    [{}, "free", 200],
    [{ unpriced: "allow" }, "a", 200],
    [{ usd: undefined, tokens: 100 }, "a", 200]
  ] as const)("under a budget with %j gives the key %s a %i", ([budget, key, expected]) =>
    Effect.gen(function* () {
      const { ask, sent } = yield* serve(configOf([row("chat")], { keys: keys(budget) }))
      const { status, json } = yield* ask({}, as(key))
      expect([status, sent.length]).toEqual([expected, Number(expected === 200)])
      if (status === 402) expect(json.error.message).toContain("chat/tiny has no price")
    })
  )

  it.scopedLive("does not hide how the routes that have one failed", () =>
    Effect.gen(function* () {
      const { ask, called } = yield* serve(configOf([priced, row("other")], { keys: keys() }), { chat: status(503) })
      expect([(yield* ask({}, as("a"))).status, called()]).toEqual([503, ["chat"]])
    })
  )

  it.scopedLive("is passed over for one that a Pricing knows", () =>
    Effect.gen(function* () {
      const { ask, called } = yield* serve(configOf([row("chat"), row("other")], { keys: keys() }))
      const routed = { provider: { order: ["chat", "other"] } }
      expect([(yield* ask(routed, as("a"))).status, called()]).toEqual([200, ["other"]])
    }).pipe(Effect.provide(Pricing.layer({ "other/tiny": PRICES })))
  )
})

it.scopedLive("a reply at a tier with no rate stops its key, until a reload gives the rate", () =>
  Effect.gen(function* () {
    let config = configOf([priced], { keys: keys() })
    const source = Effect.sync(() => config)
    const { ask, reload } = yield* serve(source, { chat: json({ ...chat.body(), service_tier: "priority" }) })
    expect((yield* ask({}, as("a"))).status).toBe(200)
    expect((yield* ask({}, as("a"))).json.error.message).toContain("the rate serviceTiers.priority")
    config = configOf([row("chat", { prices: { ...PRICES, serviceTiers: { priority: 2 } } })], { keys: keys() })
    yield* reload
    expect((yield* ask({}, as("a"))).status).toBe(200)
  })
)

describe("the database", () => {
  const dollar = json({ ...chat.body("a secret answer"), usage: { prompt_tokens: 1, completion_tokens: 10_000 } })

  const askOnce = (config: Gateway.Source, key = "a") =>
    Effect.scoped(
      Effect.flatMap(serve(config, { chat: dollar }), ({ ask }) =>
        Effect.map(ask({ messages: [user("a secret prompt")] }, as(key)), ({ status }) => status)
      )
    )

  const inNewFolder = Effect.flatMap(scratchFile("heddle.db"), (file) =>
    Effect.acquireRelease(
      Effect.sync(() => [process.cwd(), process.chdir(dirname(file))] as const),
      ([before]) => Effect.sync(() => process.chdir(before))
    ).pipe(Effect.as(file))
  )

  it.scopedLive("is heddle.db once a key has a budget, and keeps it spent over a restart", () =>
    Effect.gen(function* () {
      const file = yield* inNewFolder
      expect(yield* askOnce(configOf([priced], { keys: [keyFor("a")], database: undefined }))).toBe(200)
      expect(existsSync(file)).toBe(false)

      const config = configOf([priced], { keys: keys(), database: undefined })
      expect(yield* Effect.all([askOnce(config), askOnce(config), askOnce(config, "free")])).toEqual([200, 402, 200])
      expect(statSync(file).mode & 0o777).toBe(0o600)
      expect(readFileSync(file, "latin1")).not.toMatch(/secret|key-of/)
      expect(yield* Effect.provide(SpendStore.totals({ by: ["account"] }), SpendStore.layerSqlite(file))).toMatchObject(
        [
          { account: "key:a", cost: "1" },
          { account: "key:free", cost: "1" }
        ]
      )
    })
  )

  it.scopedLive("is opened by the reload that brings the first budget", () =>
    Effect.gen(function* () {
      const file = yield* inNewFolder
      let config = configOf([priced], { keys: [keyFor("a")], database: undefined })
      const { ask, reload } = yield* serve(
        Effect.sync(() => config),
        { chat: dollar }
      )
      config = { ...config, keys: keys() }
      yield* reload
      const replies = yield* Effect.replicateEffect(ask({}, as("a")), 2)
      expect([statusesOf(replies), existsSync(file)]).toEqual([{ 200: 1, 402: 1 }, true])
      config = { ...config, database: "other.db" }
      expect((yield* Effect.flip(reload)).message).toContain("config.database has changed")
    })
  )

  it.scopedLive("is watched for revoked keys by a gateway that stores nothing", () =>
    Effect.gen(function* () {
      const file = yield* inNewFolder
      const config = configOf([priced], { keys: [keyFor("a"), ADMIN], database: undefined })
      writeFileSync("heddle.yaml", JSON.stringify(config))
      const gateway = yield* serve(config)
      const status = Effect.map(gateway.ask({}, as("a")), (reply) => reply.status)
      expect((yield* adminOf(gateway).add({ name: "b" })).error.message).toContain("has no database")
      expect([yield* status, existsSync(file)]).toEqual([200, false])

      yield* heddle("keys add --id b")
      expect((yield* heddle("keys revoke a")).stdout).toBe("Revoked a.\n")
      expect(yield* askOnce(config)).toBe(401)
      expect(yield* eventually(status, (it) => it !== 200)).toBe(401)
    })
  )

  it.scopedLive.each([
    ["no budget", { keys: [keyFor("a")] }, Layer.empty],
    ["a budget", {}, Layer.empty],
    ["a SpendStore in place of its database", { database: "keys.db" }, SpendStore.layerMemory()]
  ] as const)("is the one that heddle keys finds from the config's file, with %s", ([, fields, store]) =>
    Effect.gen(function* () {
      const [here, file] = [yield* inNewFolder, yield* scratchFile("heddle.yaml")]
      writeFileSync(file, JSON.stringify(configOf([priced], { keys: keys(), database: undefined, ...fields })))
      yield* heddle(`keys add --id b --config ${file}`)
      yield* heddle(`keys revoke a --config ${file}`)
      const source = Effect.map(Gateway.readConfig(file), (config) => ({ ...config, doctor: false }))
      const { ask } = yield* Effect.provide(serve(source), store)
      expect([(yield* ask({}, as("a"))).status, existsSync(here)]).toEqual([401, false])
    })
  )

  it.scopedLive("counts what a key spent before it had a budget", () =>
    Effect.gen(function* () {
      const database = yield* scratchFile("spend.db")
      yield* askOnce(configOf([priced], { keys: [keyFor("a")], database }))
      expect(yield* askOnce(configOf([priced], { keys: keys(), database }))).toBe(402)
    })
  )

  it.scopedLive("is the SpendStore that the gateway is given", () =>
    Effect.gen(function* () {
      const config = configOf([priced], { keys: keys(), database: undefined })
      expect(yield* Effect.all([askOnce(config), askOnce(config)])).toEqual([200, 402])
      expect(yield* SpendStore.totals({ by: ["account"] })).toMatchObject([
        { account: "key:a", requests: 1, cost: "1" }
      ])
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )

  it.scopedLive("gets no more of a session's id than its hash, if the id is long", () =>
    Effect.gen(function* () {
      const { ask } = yield* serve(configOf([priced]))
      for (const session_id of ["chat-1", "x".repeat(100_000)]) yield* ask({ session_id })
      expect((yield* Ledger.entries).map(({ sessionId }) => sessionId?.length)).toEqual([6, 64])
    }).pipe(Effect.provide(Ledger.layerMemory()))
  )

  it.scopedLive("is beside the file that names it", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile("heddle.yaml")
      writeFileSync(file, "database: data/spend.db")
      expect(yield* Gateway.readConfig(file)).toEqual({ database: join(dirname(file), "data/spend.db") })
    })
  )

  it.scopedLive.each([
    "mysql://user:hunter2@db/x",
    "postgresql+psycopg2://u:hunter2@db/x",
    "host=db password=hunter2",
    "${DATABASE_URL}",
    ":memory:",
    "",
    5
  ])("cannot be %j", (database) =>
    Effect.map(Effect.flip(serve(configOf([priced], { database } as never))), (error) => {
      expect(String(error)).toMatch(/config.database must be the name of a SQLite file/)
      expect(String(error)).not.toContain("hunter2")
    })
  )

  it.scopedLive.each([
    ["refuse", 503],
    ["allow", 200]
  ] as const)("that fails gives, with %s, a %i and logs why", ([whenStoreIsDown, expected]) =>
    Effect.gen(function* () {
      const reserve = () => new SpendStore.StoreUnavailable({ message: "The disk is full." })
      const Full = Layer.succeed(SpendStore.SpendStore, { ...(yield* SpendStore.SpendStore), reserve })
      const { ask, logs } = yield* Effect.provide(serve(configOf([priced], { keys: keys(), whenStoreIsDown })), Full)
      expect((yield* ask({}, as("a"))).status).toBe(expected)
      yield* until(() => logs.at(-1).status)
      expect(logs.at(-1).storeError).toBe("The disk is full.")
    }).pipe(Effect.provide(SpendStore.layerMemory()))
  )
})
