import { expect, it } from "@effect/vitest"
import { Effect, FastCheck, TestClock } from "effect"
import Connection from "libsql"
import { request } from "node:http"
import { Ledger } from "../../../../src/index.js"
import { add } from "../../../../src/schema/spend/decimal.js"
import { chat, json, status } from "../../../support/provider.js"
import { as, callerOf, configOf, keyFor, row, serve, type Wire } from "../kit.js"
import { ADMIN, adminOf, bearer, companyConfig, DOLLAR, eventually, onDisk, SHORT } from "./kit.js"

const teams = { search: null, "=1+1": null }
const keys = [keyFor("a", { team: "search" }), keyFor("b", { team: "=1+1" }), keyFor("c")]

const sumOf = (amounts: Array<string | undefined>) => amounts.reduce<string>((sum, it) => add(sum, it ?? "0"), "0")

it.scoped("every grouping adds up to the attempts exactly, with those that are estimated or unpriced counted", () =>
  Effect.gen(function* () {
    const prices = { input: 0.123456789, output: 7.000000001 }
    const offerings = [
      row("chat", { prices }),
      row("other", { model: "acme/free" }),
      row("third", { model: "acme/mute", prices })
    ]
    const { database } = yield* onDisk()
    const config = configOf(offerings, { database, teams, keys: [ADMIN, ...keys] })
    const gateway = yield* serve(config, { third: json({ ...chat.body(), usage: undefined }) })
    const calls = FastCheck.tuple(
      FastCheck.constantFrom(..."abc"),
      FastCheck.constantFrom("acme/tiny", "acme/free", "acme/mute")
    )
    for (const [id, model] of FastCheck.sample(calls, { numRuns: 30, seed: 1 })) {
      yield* gateway.ask({ model }, as(id))
      yield* TestClock.adjust("5 hours")
    }
    const entries = yield* Ledger.entries
    const [estimated, unpriced] = ["third", "other"].map(
      (name) => entries.filter((it) => it.providerName === name).length
    )
    const cost = sumOf(entries.map(({ cost }) => cost?.total))
    const admin = adminOf(gateway)
    for (const by of ["team", "key", "model", "day", "team,key,model,day"]) {
      const rows: Array<Wire> = yield* admin.read(`admin/spend?by=${by}`)
      const total = (field: string) => sumOf(rows.map((it) => it[field]?.toString()))
      expect(["cost", "requests", "estimatedRequests", "unpricedRequests"].map(total)).toEqual([
        cost,
        "30",
        `${estimated}`,
        `${unpriced}`
      ])
    }
    expect(yield* admin.read("admin/spend?by=model&model=other/tiny")).toEqual([
      expect.not.objectContaining({ cost: expect.anything() })
    ])
    const inRange = entries.filter(({ at }) => at >= "1970-01-02T06:00:01" && at < "1970-01-05T11")
    const { total } = yield* admin.read("admin/overview?since=1970-01-02T06:00:01Z&until=1970-01-05T11:00Z")
    expect(total).toMatchObject({ requests: inRange.length, cost: sumOf(inRange.map(({ cost }) => cost?.total)) })
  }).pipe(Effect.provide(Ledger.layerMemory()))
)

it.scoped("the overview's tables filter each other and not themselves, and spend stays with the team of its time", () =>
  Effect.gen(function* () {
    const gateway = yield* serve(companyConfig({ teams, keys }))
    const admin = adminOf(gateway)
    const { key, hash } = yield* admin.add({ name: "Night job", team: "search" })
    yield* gateway.ask({ model: "acme/big" }, bearer(key))
    yield* admin.call("PATCH", `keys/${hash}`, { team: null })
    for (const headers of [bearer(key), as("a"), as("b")]) yield* gateway.ask({}, headers)
    const { total, ...tables } = yield* admin.read("admin/overview?team=search")
    expect(total).toMatchObject({ requests: 2, cost: "2" })
    expect(tables).toMatchObject({
      teams: [{ cost: "1" }, { team: "=1+1", cost: "1" }, { team: "search", cost: "2" }],
      keys: [{ key: "Night-job", keyName: "Night job", cost: "1" }, { key: "a" }],
      models: [{ model: "chat/tiny" }, { model: "other/tiny" }]
    })
    expect(yield* admin.read("admin/spend?by=key&team=")).toMatchObject([{ key: "Night-job", cost: "1" }])
  })
)

it.scoped("names stay text in a spreadsheet", () =>
  Effect.gen(function* () {
    const gateway = yield* serve(companyConfig({ teams }))
    const admin = adminOf(gateway)
    const { key } = yield* admin.add({ name: '+A1;=B2"x",y', id: "@sum", team: "=1+1" })
    yield* gateway.ask({}, bearer(key))
    const { text, headers } = yield* admin.call("GET", "admin/spend?format=csv")
    expect(headers["content-type"]).toBe("text/csv; charset=utf-8")
    expect(text.split("\r\n")).toEqual([
      "team,key,keyName,requests,estimatedRequests,unpricedRequests,inputTokens,cacheReadTokens,cacheWriteTokens,outputTokens,totalTokens,hitRate,cost,saved",
      `"'=1+1","'@sum","'+A1;'=B2""x"",y",1,0,0,10,0,0,5,15,0.0000,1,0`,
      ""
    ])
  })
)

it.scoped("retention drops old attempts, and their days' totals and budgets stay", () =>
  Effect.gen(function* () {
    const { config, database } = yield* onDisk({ keys: [keyFor("a", { budget: { usd: 9, per: "month" } })] })
    const gateway = yield* serve({ ...config, retention: "2 days" })
    const admin = adminOf(gateway)
    for (let call = 0; call < 4; call++) {
      if (call > 0) yield* TestClock.adjust("30 hours")
      yield* gateway.ask(SHORT, as("a"))
    }
    const before = yield* admin.read("admin/spend?by=day,key")
    const connection = yield* Effect.acquireRelease(
      Effect.sync(() => new Connection(database)),
      (it) => Effect.sync(() => it.close())
    )
    const count = (rows: string) =>
      Effect.sync(() => (connection.prepare(`SELECT count(*) AS n FROM ${rows}`).get() as Wire).n)
    yield* eventually(count("heddle_totals WHERE span = 3600000"), (hours) => hours === 3)
    expect(yield* count("heddle_attempts")).toBe(3)
    expect([before.length, yield* admin.read("admin/spend?by=day,key")]).toEqual([4, before])
    expect(yield* admin.read("admin/budgets")).toMatchObject([{ used: "4" }])
    expect((yield* admin.read("admin/spend?until=1970-01-01T12:00Z")).error).toMatchObject({
      code: 400,
      message: expect.stringMatching(/^Only daily totals/)
    })
    expect(yield* admin.read("admin/spend?since=1970-01-02T05:59:59Z")).toMatchObject([{ requests: 3 }])
  })
)

it.scoped("recent requests have their attempts, and include refusals but not strangers", () =>
  Effect.gen(function* () {
    const limited = keyFor("a", { team: "search", budget: { usd: 1, per: "day" } })
    const config = configOf([row("chat", DOLLAR), row("other", DOLLAR)], { teams, keys: [ADMIN, limited] })
    const gateway = yield* serve(config, { chat: status(503) })
    const { headers } = yield* gateway.ask(SHORT, as("a"))
    yield* TestClock.adjust("1 second")
    for (const id of ["a", "nobody"]) yield* gateway.ask(SHORT, as(id))
    const admin = adminOf(gateway)
    expect(yield* admin.read("admin/requests")).toMatchObject([
      { status: 402, key: "a", team: "search", attempts: [] },
      {
        id: headers["x-request-id"],
        status: 200,
        model: "other/tiny",
        cost: "1",
        attempts: [
          { route: "chat/tiny", status: 503, cost: "0" },
          { route: "other/tiny", outcome: "success", outputTokens: 5, cost: "1" }
        ]
      }
    ])
    expect(yield* admin.read("admin/requests?model=other/tiny&team=search")).toHaveLength(1)
    expect(yield* admin.read("admin/requests?key=")).toEqual([])
  })
)

it.scoped.each([
  ["admin/spend?by=user", "by must be some of team, key, model and day"],
  ["admin/spend?since=2027-02-31", "since must be a time"],
  ["admin/spend?since=2027-02-01&until=2027-02-01", "until must be later"],
  ["admin/overview?teams=search", "teams is unexpected"],
  ["admin/requests?limit=5000", "limit must be a whole number from 1 to 1000"]
])("%s is refused", ([path, message]) =>
  Effect.gen(function* () {
    const { error } = yield* adminOf(yield* serve(companyConfig())).read(path!)
    expect([error.code, error.message]).toEqual([400, expect.stringContaining(message!)])
  })
)

/** `fetch` would not send these headers as they are. */
const statusWith = ({ url }: ReturnType<typeof callerOf>, headers: Record<string, string>, method = "GET") =>
  Effect.async<[number, unknown]>((resume) => {
    request(`${url}/api/v1/keys`, { method, headers, agent: false }, (reply) =>
      resume(Effect.succeed([reply.resume().statusCode!, reply.headers["access-control-allow-origin"]]))
    ).end()
  })

it.scoped("no other site's page reaches the admin routes, even a listed one, and nor does a proxy without a key", () =>
  Effect.gen(function* () {
    const origin = "https://app.example.com"
    const [open, keyed] = [
      yield* serve(configOf([row("chat")], { cors: [origin] })),
      yield* serve(companyConfig({ cors: ["*"] }))
    ]
    for (const [gateway, key] of [
      [open, {}],
      [keyed, as("root")]
    ] as const) {
      expect(yield* statusWith(gateway, { ...key, origin: gateway.url })).toEqual([200, undefined])
      for (const headers of [
        { origin },
        { origin: "null" },
        { "sec-fetch-site": "cross-site" },
        { "sec-fetch-site": "same-site" }
      ])
        expect(yield* statusWith(gateway, { ...key, ...headers })).toEqual([403, undefined])
      expect(yield* statusWith(gateway, { origin }, "OPTIONS")).toEqual([403, undefined])
    }
    for (const headers of [{ host: "app.example.com" }, { "x-forwarded-for": "192.0.2.1" }]) {
      expect(yield* statusWith(open, headers)).toEqual([403, undefined])
      expect(yield* statusWith(keyed, { ...as("root"), ...headers })).toEqual([200, undefined])
    }
  })
)

it.scoped("the OpenAPI document needs no key, and each of its routes is served and needs one", () =>
  Effect.gen(function* () {
    const gateway = yield* serve(companyConfig())
    const { json: document, text } = yield* gateway.get("/api/v1/openapi.json")
    for (const [, name] of text.matchAll(/"#\/components\/schemas\/(\w+)"/g))
      expect(document.components.schemas).toHaveProperty(name!)
    const routes = Object.entries<object>(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map(
        (method) => [method.toUpperCase(), path.replace("/api/v1/", "").replace("{hash}", "0")] as const
      )
    )
    expect(routes).toHaveLength(14)
    for (const [method, path] of routes) {
      const body = method === "GET" ? undefined : { name: "a" }
      expect((yield* adminOf(gateway, {}).call(method, path, body)).status).toBe(401)
      const { status, text } = yield* adminOf(gateway).call(method, path, body)
      expect(status < 300 || text.includes("There is no such key"), `${method} ${path}`).toBe(true)
    }
  })
)
