import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import Sqlite from "libsql"
import { readFileSync } from "node:fs"
import { parse } from "yaml"
import { Gateway } from "../../src/index.js"
import { adminOf, bearer } from "../programs/gateway/company/kit.js"
import { as, serve, user, weather } from "../programs/gateway/kit.js"
import { REASONING } from "../programs/gateway/thinkers.js"
import { scratchFile } from "../support/files.js"
import { jsonOf, objectsIn, pathOf, textOf } from "./samples.js"
import { fiveRoutes, pinned, speakers } from "./scenes.js"

const config = Gateway.readConfig(pathOf("v1/heddle.yaml"))

const RATE = /^(input|output|cacheWrite|cacheWrite1h|cacheRead|imageOutput)$/

it.effect("each key of a config is read", () =>
  Effect.gen(function* () {
    const ratesAsText = (key: unknown, value: unknown) => (RATE.test(String(key)) ? String(value) : value)
    expect(yield* config).toMatchObject(parse(textOf("v1/heddle.yaml"), ratesAsText, { merge: true }))
  })
)

/** The sample, on a free port, with no Redis or database, and with its log in a scratch folder. It is noon on a Monday. */
const start = Effect.gen(function* () {
  yield* TestClock.setTime(Date.parse("2026-01-05T12:00Z"))
  const { store: _, ...given } = yield* config
  const file = yield* scratchFile()
  const source = { ...given, listen: 0, database: "memory", audit: { ...given.audit, file } }
  return { ...(yield* serve(source, {}, { NORTH_KEY: "dummy-north-key" })), file }
}).pipe(pinned)

it.scoped("a config's providers, offerings, prices and audit log take effect", () =>
  Effect.gen(function* () {
    const { ask, sent, file } = yield* start
    const costOf = (model: string) => Effect.map(ask({ model }, as("root")), ({ json }) => json.usage.cost)
    expect([yield* costOf("big"), yield* costOf("acme/tiny")]).toEqual([0.0002, 0.000003])
    yield* costOf("acme/spare")
    yield* costOf("acme/cloud")
    expect(sent).toMatchObject([
      {
        url: "http://127.0.0.1:1/north/v1/messages",
        headers: { "x-api-key": "dummy-north-key", "x-team": "weavers" },
        body: { model: "large-1", max_tokens: 8000 }
      },
      { url: "http://127.0.0.1:1/local/v1/chat/completions", headers: { authorization: "Bearer dummy-local-key" } },
      { url: "http://127.0.0.1:1/spare/v1/chat/completions", headers: { authorization: "Bearer dummy-local-key" } },
      { url: "http://127.0.0.1:1/cloud/model/profile-1/converse" }
    ])
    expect(JSON.parse(readFileSync(file, "utf8").split("\n")[0]!).body).toEqual(sent[0]!.body)
    yield* TestClock.setTime(Date.parse("2026-02-07T01:30Z"))
    expect(yield* costOf("acme/large")).toBe(0.0001)
  })
)

it.scoped("a config's keys, limits and origins take effect", () =>
  Effect.gen(function* () {
    const { ask, get } = yield* start
    const statusOf = (id: string, model = "acme/large") => Effect.map(ask({ model }, as(id)), ({ status }) => status)
    const callers = ["team", "stranger", "gone", "off", "watch", "poor", "poor", "terse", "terse"]
    expect(yield* Effect.forEach(callers, (id) => statusOf(id))).toEqual([200, 401, 401, 403, 403, 200, 402, 200, 402])
    expect([yield* statusOf("team", "acme/tiny"), yield* statusOf("team", "acme/spare")]).toEqual([200, 403])
    expect((yield* get("/metrics", as("watch"))).status).toBe(200)
    expect((yield* ask({}, as("team"))).headers["x-ratelimit-limit"]).toBe("60")
    expect((yield* ask({}, { ...as("root"), origin: "https://app.example.com" })).headers).toMatchObject({
      "x-ratelimit-limit": "600",
      "access-control-allow-origin": "https://app.example.com"
    })
    expect((yield* ask({ messages: [user("x".repeat(2 ** 20))] }, as("root"))).status).toBe(413)
  })
)

it.scoped("a config's response cache takes effect", () =>
  Effect.gen(function* () {
    const { ask } = yield* start
    const cacheOf = (model: string, temperature = 0) =>
      Effect.map(ask({ model, temperature }, as("root")), ({ headers }) => headers["x-cache"])
    expect([yield* cacheOf("big"), yield* cacheOf("big")]).toEqual(["MISS", "HIT"])
    expect([yield* cacheOf("big", 1), yield* cacheOf("acme/tiny")]).toEqual([undefined, undefined])
    yield* TestClock.adjust("11 minutes")
    expect(yield* cacheOf("big")).toBe("MISS")
  })
)

it.scoped("the envelope in a client's history gives each provider its signed blocks", () =>
  Effect.gen(function* () {
    const { ask, sent } = yield* serve(fiveRoutes)
    for (const { protocol, route, signed } of speakers) {
      const stored = jsonOf("v1/gateway-replies.json")[protocol]
      // Without the readable entries, from which some signatures could be had too.
      const envelope = stored.reasoning_details.filter(({ data }: { data?: string }) => data?.startsWith("heddle."))
      const result = { role: "tool", tool_call_id: stored.tool_calls[0].id, content: "Cold." }
      for (const message of [stored, { ...stored, reasoning: undefined, reasoning_details: envelope }]) {
        const messages = [user("Oslo?"), message, result]
        expect((yield* ask({ model: `acme/${route}`, messages, tools: [weather] })).status).toBe(200)
        const { body, raw } = sent.at(-1)!
        for (const block of signed) expect(objectsIn(body)).toContainEqual(expect.objectContaining(block))
        expect(raw).not.toContain(envelope[0].data)
      }
    }
  }).pipe(pinned)
)

it.effect("the keys for the cache autopilot are read", () =>
  Effect.map(Gateway.readConfig(pathOf("v2/heddle-cache.yaml")), (read) =>
    expect(read).toMatchObject(parse(textOf("v2/heddle-cache.yaml")))
  )
)

it.effect("the keys for spend are read", () =>
  Effect.map(Gateway.readConfig(pathOf("v2/heddle-spend.yaml")), (read) =>
    expect(read).toEqual({ ...parse(textOf("v2/heddle-spend.yaml")), database: pathOf("v2/data/spend.db") })
  )
)

it.scoped(
  "a pool's config, the ids and items in a database, and the envelopes of Messages and Responses still work",
  () =>
    Effect.gen(function* () {
      yield* TestClock.setTime(Date.parse("2027-02-01T12:00Z"))
      const database = yield* scratchFile("heddle.db")
      const connection = new Sqlite(database)
      connection.exec(textOf("v2/entries.sql"))
      connection.close()
      const given = yield* Gateway.readConfig(pathOf("v2/heddle-accounts.yaml"))
      const { message, respond, sent } = yield* serve(
        { ...given, listen: 0, database },
        {},
        { FIRST: "dummy-first-key" }
      )
      const { messages: content, responses: items } = jsonOf("v2/gateway-agents.json")

      const result = { type: "tool_result", tool_use_id: content[1].id, content: "Snow" }
      yield* message(
        { model: "acme/gemini", messages: [user("Hi"), { role: "assistant", content }, user([result])] },
        as("a")
      )
      expect(objectsIn(sent.pop()!.body)).toContainEqual(expect.objectContaining(REASONING.gemini))
      for (const reply of [items, items.map(({ id }: { id: string }) => ({ type: "item_reference", id }))]) {
        yield* respond({ model: "acme/claude", input: [user("Hi"), ...reply] }, as("a"))
        expect(objectsIn(sent.pop()!.body)).toContainEqual(REASONING.claude)
      }
      const tools = [{ type: "file_search", vector_store_ids: ["vs_1"] }]
      yield* respond({ model: "acme/gpt", previous_response_id: "resp_1", tools }, as("a"))
      expect(sent).toMatchObject([{ headers: { authorization: "Bearer dummy-second-key" } }])
    })
)

it.scoped("a company's config, and the keys, requests and losses in its database, still work", () =>
  Effect.gen(function* () {
    yield* TestClock.setTime(Date.parse("2027-01-31T12:00:30Z"))
    const DATABASE = yield* scratchFile("heddle.db")
    const connection = new Sqlite(DATABASE)
    connection.exec(textOf("v2/company.sql"))
    connection.close()
    const [ADMIN_KEY, url] = ["a".repeat(32), "http://127.0.0.1:1/claude"]
    const given = yield* Gateway.readConfig(pathOf("v2/heddle-company.yaml"))
    const env = { DATABASE, ADMIN_KEY, BASE_URL: url, WEBHOOK: url, TOKEN: "token" }
    const gateway = yield* serve({ ...given, listen: 0 }, {}, env)
    const { read } = adminOf(gateway, bearer(ADMIN_KEY))
    const who = { key: "Night-job", team: "search" }
    expect(yield* read("admin/spend")).toMatchObject([{ ...who, keyName: "Night job", requests: 2, cost: "0.02518" }])
    expect(yield* read("admin/requests")).toMatchObject([
      { ...who, attempts: [{ cost: "0.0126" }] },
      { cost: "0.01258" }
    ])
    expect((yield* read("admin/losses")).keys).toMatchObject([{ ...who, lostCost: "0.0120192" }])
    expect(yield* read("admin/key-changes")).toHaveLength(4)
    expect(yield* read("keys?workspace_id=search")).toMatchObject([{ limit: 7, limit_reset: null, usage: 0.02518 }])

    const ask = (key: string) => gateway.message({ model: "claude-sonnet-5-6" }, bearer(key))
    expect(yield* ask("hd-73BdNQ8_BZpGhYAK2EHS2IvsSC83FWLRKI-UiL6A2nY")).toMatchObject({
      status: 200,
      headers: { "x-ratelimit-remaining": "6" }
    })
    expect((yield* ask("hd-negVQ14XjyP6ng7yeENdl-l3-hG8XUvXqhSp24_RzKg")).text).toContain("has been revoked")
  })
)
