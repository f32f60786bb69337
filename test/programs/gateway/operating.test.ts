import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { readFileSync, writeFileSync } from "node:fs"
import { Catalog, Doctor, Gateway, Simulator } from "../../../src/index.js"
import { scratchFile } from "../../support/files.js"
import { KEY, status } from "../../support/provider.js"
import { as, configOf, keyFor, marked, row, serve, serveOver, user, type Wire } from "./kit.js"

const base = configOf([row("chat")])
const local = { protocol: "openai-chat", baseUrl: "http://127.0.0.1:1/chat" }

describe("a config", () => {
  it.scoped.each([
    [{ lisen: 1 }, 'config.lisen is not a known field. Did you mean "listen"?'],
    [{ listen: "localhost" }, "config.listen must be a port, or a host and a port"],
    [{ listen: "0.0.0.0:0" }, "config.listen is not on loopback"],
    [{ keys: [] }, "config.keys must be a list of at least one key"],
    [{ keys: null }, "config.keys must be a list of at least one key"],
    [{ keys: [{ id: "a", sha256: KEY }] }, "config.keys[0].sha256 must be the 64 hex digits"],
    [{ keys: [keyFor("a"), keyFor("a")] }, "config.keys[1].id repeats"],
    [{ keys: [keyFor("a", { budget: { per: "day" } })] }, "config.keys[0].budget must be given usd, tokens or both"],
    [{ responseCache: { ttl: 60 } }, "config.responseCache.ttl must be a duration with its unit"],
    [{ responseCache: false }, "config.responseCache must be an object"],
    [{ providers: { anthropic: KEY } }, "config.providers.anthropic must be an object"],
    [{ keys: [KEY] }, "config.keys[0] must be an object"],
    [{ cors: ["*"] }, 'config.cors has "*"'],
    [{ store: "http://127.0.0.1:1" }, "config.store must be a URL such as redis://"],
    [{ providers: undefined, offerings: [] }, "There is no provider to serve"],
    [
      { providers: { antropic: {} } },
      'config.providers.antropic is not a known vendor, so it needs a protocol and a baseUrl. Did you mean "anthropic"?'
    ],
    [
      { providers: { chat: { ...local, apiKeyEnv: "UNSET" } } },
      "config.providers.chat.apiKeyEnv names UNSET, which is not set"
    ],
    [
      { providers: { chat: { ...local, apiKeyEnv: KEY } } },
      "config.providers.chat.apiKeyEnv must be the name of a variable"
    ],
    [{ providers: { chat: { ...local, baseUrl: "127.0.0.1:1" } } }, "config.providers.chat: baseUrl must be a full"],
    [{ offerings: [] }, "config.providers.chat has no model in the catalog"],
    [{ offerings: [row("other")] }, "config.offerings[0].provider is not under config.providers"],
    [{ offerings: [row("chat"), row("chat")] }, "offerings[1] repeats offerings[0]"],
    [{ offerings: [row("chat", { contextWindow: -1 })] }, "config.offerings[0].contextWindow must be a positive"],
    [
      { offerings: [row("chat", { prices: { input: -1, output: 1 } })] },
      "config.offerings[0].prices.input must be US dollars"
    ]
  ] as ReadonlyArray<[Wire, string]>)("that is bad names the path and the mend: %j", ([change, message]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(serve({ ...base, ...change }))
      expect(error).toMatchObject({ _tag: "SetupError", message: expect.stringContaining(message) })
      expect(String(error)).not.toContain(KEY)
    })
  )

  it.scoped("with no providers serves each vendor whose key is set, from the catalog", () =>
    Effect.gen(function* () {
      const { get } = yield* serve({ listen: 0 }, {}, { ANTHROPIC_API_KEY: KEY, GROQ_API_KEY: KEY, XAI_API_KEY: " " })
      expect((yield* get("/api/v1/providers")).json.data).toMatchObject([{ id: "anthropic" }, { id: "groq" }])
      const { offerings } = yield* Catalog.current
      const served = offerings.filter(({ provider }) => provider === "anthropic" || provider === "groq")
      expect((yield* get("/api/v1/models")).json.total_count).toBe(new Set(served.map(({ model }) => model)).size)
    })
  )

  it.scoped.each(["\n", "\r\n", "\r"])("is the same with a byte-order mark and the line ending %j", (ending) =>
    Effect.gen(function* () {
      const file = yield* scratchFile("heddle.yaml")
      writeFileSync(file, ["\ufeff# Ours", "listen: 9000", "offerings:", "responseCache:", ""].join(ending))
      expect(Object.entries(yield* Gateway.readConfig(file))).toEqual(
        Object.entries({ listen: 9000, responseCache: null })
      )
    })
  )

  it.scoped("is read again on a refresh, and a bad one leaves the old in place", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile("heddle.yaml")
      const write = (change: object) =>
        writeFileSync(file, JSON.stringify({ ...base, keys: [keyFor("a", { scopes: ["*"] })], ...change }))
      write({})
      const { ask, get, post } = yield* serve(Gateway.readConfig(file))
      const refresh = post("", as("a"), "/api/v1/admin/catalog/refresh")
      const generation = Effect.map(get("/api/v1/catalog", as("a")), ({ json }) => json.data.generation)
      const first = yield* generation
      for (const [change, message] of [
        [{ offerings: [row("chat", { contextWindow: -1 })] }, "heddle.yaml: config.offerings[0].contextWindow"],
        [{ keys: undefined }, "config.keys is gone"],
        [{ listen: 1 }, "config.listen has changed"]
      ] as const) {
        write(change)
        expect((yield* refresh).json.error).toMatchObject({ code: 400, message: expect.stringContaining(message) })
        expect([yield* generation, (yield* ask({}, as("a"))).status]).toEqual([first, 200])
      }
      write({ providers: { chat: { ...local, baseUrl: "http://127.0.0.1:1/other" } } })
      expect((yield* refresh).json.data.generation).toBe(yield* generation)
      expect(yield* generation).not.toBe(first)
    })
  )
})

it.scoped("the listings show each offering's cache support and prices", () =>
  Effect.gen(function* () {
    const prices = { input: 0.1, output: 0.4, cacheWrite: 0.125, cacheRead: 0.01 }
    const { get } = yield* serve(
      configOf([row("other"), row("chat", { prices, promptCache: true, contextWindow: 8192 })])
    )
    const { data, ...page } = (yield* get("/api/v1/models")).json
    const pricing = { prompt: "0.0000001", completion: "0.0000004" }
    expect(page).toEqual({ total_count: 1, links: { next: null } })
    expect(data).toMatchObject([
      {
        ...{ id: "acme/tiny", context_length: 8192, pricing },
        offerings: [
          {
            provider: "chat",
            provider_model_id: "tiny",
            prompt_cache: true,
            pricing: { ...pricing, cache_read: "0.00000001", cache_write: "0.000000125" }
          },
          { provider: "other", prompt_cache: null, pricing: { prompt: "-1" } }
        ]
      }
    ])
    for (const id of ["acme/tiny", "acme%2Ftiny"])
      expect((yield* get(`/api/v1/models/${id}`)).json).toEqual({ data: data[0] })
    expect((yield* get("/api/v1/models/acme/tiny/endpoints")).json.data.endpoints).toMatchObject([
      { name: "chat/tiny" },
      { name: "other/tiny" }
    ])
    expect((yield* get("/v1/models")).json).toEqual({
      object: "list",
      data: [{ id: "acme/tiny", object: "model", created: 0, owned_by: "acme" }]
    })
  })
)

it.scoped("health needs no key, and every reply has a request id", () =>
  Effect.gen(function* () {
    const { get } = yield* serve({ ...base, keys: [keyFor("a")] })
    const replies = yield* Effect.forEach(
      ["/health/live", "/health/ready", "/nowhere", "/v1/chat/completions", "/api/v1/models/%"],
      (path) => get(path, path.endsWith("%") ? as("a") : {})
    )
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 404, 405, 404])
    expect(new Set(replies.map(({ headers }) => headers["x-request-id"])).size).toBe(5)
  })
)

it.scoped("the log and the metrics tell of each request and attempt, and hold nothing that a caller wrote", () =>
  Effect.gen(function* () {
    const offerings = [
      row("chat", { prices: { input: 0, output: 0 } }),
      row("other", { prices: { input: 1, output: 2 } })
    ]
    const script = { chat: status(500, { error: { message: "SECRET" } }) }
    const { ask, get, logs } = yield* serve(configOf(offerings, { keys: [keyFor("a", { scopes: ["*"] })] }), script)
    const { headers } = yield* ask({ user: "SECRET", SECRET: 1, messages: [user("SECRET")] }, as("a"))
    expect(logs.at(-1)).toMatchObject({
      ...{
        requestId: headers["x-request-id"],
        status: 200,
        key: "a",
        model: "acme/tiny",
        provider: "other",
        inputTokens: 10,
        cost: "0.00002"
      },
      attempts: [
        { route: "chat/tiny", outcome: "server", status: 500 },
        { route: "other/tiny", outcome: "success" }
      ]
    })
    yield* Effect.all([
      ask({ model: "SECRET" }, as("a")),
      get("/SECRET?key=SECRET"),
      get("/v1/models/SECRET", as("a")),
      ask({}, as("SECRET"))
    ])
    const { text } = yield* get("/metrics", as("a"))
    expect(text.split("\n")).toEqual(
      expect.arrayContaining([
        'heddle_gateway_requests_total{endpoint="/api/v1/chat/completions",status="200"} 1',
        'heddle_gateway_attempts_total{route="chat/tiny",outcome="server"} 1',
        'heddle_gateway_tokens_total{key="a",route="other/tiny",kind="output"} 5',
        'heddle_gateway_cost_usd_total{key="a",route="other/tiny"} 0.00002',
        "heddle_gateway_open_requests 1"
      ])
    )
    expect(text + JSON.stringify(logs)).not.toMatch(/SECRET|key-of|sk-dummy/)
  })
)

it.scoped("the audit log holds no prompt, and the doctor finds the miss in it", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile()
    const manual = "Thread the loom. ".repeat(1000)
    yield* Effect.gen(function* () {
      const { ask } = yield* serveOver({ listen: 0, audit: { file } }, Simulator.layer())
      const turn = (time: string, ...messages: Array<object>) =>
        ask({
          model: "anthropic/claude-sonnet-5-6",
          messages: [{ role: "system", content: [marked(`${time} ${manual}`)] }, user("Hi"), ...messages]
        })
      expect((yield* turn("09:00")).headers).toMatchObject({
        "x-heddle-simulated": "true",
        "x-cache-read-cost": "0.000000"
      })
      yield* turn("09:01", { role: "assistant", content: "Hello" }, user("More"))
    }).pipe(Effect.scoped)
    expect(readFileSync(file, "utf8")).not.toContain("loom")
    expect((yield* Doctor.diagnoseFile(file)).findings).toMatchObject([{ line: 2, cause: "systemChanged" }])
  })
)
