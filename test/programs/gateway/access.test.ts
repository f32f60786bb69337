import { describe, expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { get as httpGet, type IncomingMessage } from "node:http"
import { chat, stalls } from "../../support/provider.js"
import { as, configOf, keyFor, row, serve, until, user } from "./kit.js"

/** A reply costs $0.10. */
const offerings = [row("chat", { prices: { input: 5000, output: 10_000 } }), row("other", { model: "acme/big" })]
const statusOf = <E>(reply: Effect.Effect<{ status: number }, E>) => Effect.map(reply, ({ status }) => status)

describe("a key", () => {
  it.scoped("comes in either header and never in the query, and has to be known, active and in date", () =>
    Effect.gen(function* () {
      const keys = [keyFor("a"), keyFor("off", { active: false }), keyFor("old", { expires: "1970-01-02" })]
      const { ask } = yield* serve(configOf(offerings, { keys }))
      const all = [
        as("a"),
        { "x-api-key": "key-of-a" },
        {},
        as("stranger"),
        { authorization: `Bearer ${keys[0]!.sha256}` },
        as("off"),
        as("old")
      ]
      expect(yield* Effect.forEach(all, (headers) => statusOf(ask({}, headers)))).toEqual([
        200, 200, 401, 401, 401, 403, 200
      ])
      yield* TestClock.adjust("1 day")
      expect((yield* ask({}, as("old"))).json.error).toMatchObject({
        code: 401,
        metadata: { error_type: "authentication_error" }
      })
      expect(yield* statusOf(ask({}, {}, "/api/v1/chat/completions?api_key=key-of-a"))).toBe(401)
    })
  )

  it.scoped("is held to its scopes and its models", () =>
    Effect.gen(function* () {
      const keys = [
        keyFor("a", { models: ["acme/t*"] }),
        keyFor("reader", { scopes: ["models:read"] }),
        keyFor("root", { scopes: ["*"] })
      ]
      const { ask, get, post, called } = yield* serve(configOf(offerings, { keys }))
      const can = (id: string) =>
        Effect.forEach(
          [
            ask({}, as(id)),
            get("/v1/models", as(id)),
            get("/metrics", as(id)),
            post("", as(id), "/api/v1/admin/catalog/refresh")
          ],
          statusOf
        )
      expect(yield* Effect.forEach(["a", "reader", "root"], can)).toEqual([
        [200, 200, 403, 403],
        [403, 200, 403, 403],
        [200, 200, 200, 200]
      ])
      called()
      expect(yield* statusOf(ask({ model: "acme/big" }, as("a")))).toBe(403)
      yield* ask({ model: "acme/big", models: ["openrouter/auto"] }, as("a"))
      expect(called()).toEqual(["chat"])
      expect((yield* get("/api/v1/models", as("a"))).json.data).toMatchObject([{ id: "acme/tiny" }])
      expect(yield* statusOf(get("/api/v1/models/acme/big", as("a")))).toBe(404)
    })
  )

  it.scoped(
    "is checked before the rate limit, that before the budget, that before the scope, and that before the body",
    () =>
      Effect.gen(function* () {
        const spent = { scopes: [], budget: { usd: 0, per: "day" } }
        const keys = [keyFor("a", { ...spent, requestsPerMinute: 1 }), keyFor("b", { scopes: [] }), keyFor("c")]
        const { post } = yield* serve(configOf(offerings, { keys }))
        expect(yield* Effect.forEach(["x", "a", "a", "b", "c"], (id) => statusOf(post("{", as(id))))).toEqual([
          401, 402, 429, 403, 400
        ])
      })
  )
})

it.scoped("a rate limit is a minute's window for each key, and a key's own beats the global one", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(
      configOf(offerings, { requestsPerMinute: 1, keys: [keyFor("a", { requestsPerMinute: 2 }), keyFor("b")] })
    )
    const seen = (id: string) =>
      Effect.map(ask({}, as(id)), ({ status, headers }) =>
        [
          status,
          ...["limit", "remaining", "reset"].map((name) => headers[`x-ratelimit-${name}`]),
          headers["retry-after"]
        ]
          .join(" ")
          .trim()
      )
    expect(yield* Effect.forEach(["a", "a", "b", "b"], seen)).toEqual([
      "200 2 1 60",
      "200 2 0 60",
      "200 1 0 60",
      "429 1 0 60 60"
    ])
    yield* TestClock.adjust(59_900)
    expect(yield* seen("a")).toBe("429 2 0 60 1")
    yield* TestClock.adjust(100)
    expect(yield* seen("a")).toBe("200 2 1 120")
  })
)

describe("a budget", () => {
  it.scoped.each([
    { budget: { usd: 0.3, per: "day" }, renewed: "2026-12-27" },
    { budget: { tokens: 45, per: "week" }, renewed: "2026-12-28" },
    { budget: { usd: 0.21, per: "month" }, renewed: "2027-01-01" }
  ])("of $budget refuses once it is reached, until $renewed", ({ budget, renewed }) =>
    Effect.gen(function* () {
      yield* TestClock.setTime(Date.parse("2026-12-26T12:00Z"))
      const { ask } = yield* serve(configOf(offerings, { keys: [keyFor("a", { budget })] }))
      expect(yield* Effect.replicateEffect(statusOf(ask({}, as("a"))), 4)).toEqual([200, 200, 200, 402])
      yield* TestClock.setTime(Date.parse(renewed) - 1)
      expect((yield* ask({}, as("a"))).json.error.message).toContain(
        `$0.3 and 45 tokens spent. It starts again at ${renewed}T00:00`
      )
      yield* TestClock.adjust(1)
      expect(yield* statusOf(ask({}, as("a")))).toBe(200)
    })
  )

  it.scoped("is not charged for hits of the response cache", () =>
    Effect.gen(function* () {
      const { ask } = yield* serve(
        configOf(offerings, { responseCache: {}, keys: [keyFor("a", { budget: { usd: 0.2, per: "day" } })] })
      )
      expect(yield* Effect.replicateEffect(statusOf(ask({}, as("a"))), 3)).toEqual([200, 200, 200])
    })
  )

  it.scoped("is charged an estimate for a stream whose caller hangs up before the count", () =>
    Effect.gen(function* () {
      const keys = [keyFor("a", { budget: { usd: 1, per: "day" } })]
      const { url, ask, logs } = yield* serve(configOf(offerings, { keys }), {
        chat: stalls([chat.delta("x".repeat(400))])
      })
      const body = JSON.stringify({ model: "acme/tiny", stream: true, messages: [user("12345678")] })
      yield* Effect.promise(async () =>
        (await fetch(`${url}/v1/chat/completions`, { method: "POST", headers: as("a"), body })).body!.cancel()
      )
      yield* until(() => logs.some(({ status }) => status === 499))
      expect((yield* ask({}, as("a"))).json.error.message).toContain("$1.01 and 102 tokens spent")
    })
  )
})

describe("without keys", () => {
  const withHost = (url: string, host: string) =>
    Effect.async<number | undefined>((resume) => {
      httpGet(`${url}/v1/models`, { headers: { host } }, (reply: IncomingMessage) =>
        resume(Effect.succeed(reply.resume().statusCode))
      )
    })

  it.scoped("what a web page could send is refused", () =>
    Effect.gen(function* () {
      const { url, ask, sent } = yield* serve(configOf(offerings))
      const all = [
        { origin: "https://page.example" },
        { origin: "null" },
        { origin: "http://127.0.0.1:3000" },
        { "content-type": "text/plain; a=application/json" }
      ]
      expect(yield* Effect.forEach(all, (headers) => statusOf(ask({}, headers)))).toEqual([403, 403, 403, 415])
      expect(sent).toEqual([])
      const hosts = ["page.example", "127.0.0.1.page.example:80", "localhost:8080", "[::1]:8080"]
      expect(yield* Effect.forEach(hosts, (host) => withHost(url, host))).toEqual([403, 403, 200, 200])
      expect(yield* statusOf(ask({}, { "content-type": "Application/JSON; charset=utf-8" }))).toBe(200)
    })
  )

  it.scoped("a listed origin is let in, and is shown the cache's headers", () =>
    Effect.gen(function* () {
      const origin = "https://app.example"
      const { ask, send } = yield* serve(configOf(offerings, { cors: [origin] }))
      const preflight = yield* send("/v1/chat/completions", {
        method: "OPTIONS",
        headers: { origin, "access-control-request-headers": "x-title" }
      })
      expect(preflight).toMatchObject({
        status: 204,
        headers: { "access-control-allow-origin": origin, "access-control-allow-headers": "x-title" }
      })
      const { status, headers } = yield* ask({}, { origin })
      expect([status, headers["access-control-expose-headers"]!.match(/X-Cache/g)!.length]).toEqual([200, 5])
    })
  )
})

it.scoped("with keys any Host and Origin will do, and CORS stays off", () =>
  Effect.gen(function* () {
    const { ask } = yield* serve(configOf(offerings, { keys: [keyFor("a")] }))
    const { status, headers } = yield* ask({}, { ...as("a"), origin: "https://page.example" })
    expect([status, headers["access-control-allow-origin"]]).toEqual([200, undefined])
  })
)
