import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { as, configOf, keyFor, row, serve, type Wire } from "../kit.js"
import { adminOf, bearer, companyConfig, onDisk, SHORT } from "./kit.js"

const members = (...fields: Array<object>) => fields.map((it, at) => keyFor("abc"[at]!, { team: "search", ...it }))

it.scoped("a team's budget holds over all its keys at once, and each key's own beside it", () =>
  Effect.gen(function* () {
    const teams = { search: { budget: { usd: 4, per: "day" } } }
    const keys = [...members({ budget: { usd: 1, per: "day" } }, {}, {}), keyFor("free")]
    const { ask, sent } = yield* serve((yield* onDisk({ teams, keys })).config)
    yield* ask(SHORT, as("a"))
    expect((yield* ask(SHORT, as("a"))).json.error.message).toContain("This key's budget of $1 a day")
    yield* Effect.forEach("bcbcbcbc", (id) => ask(SHORT, as(id)), { concurrency: "unbounded" })
    expect(sent).toHaveLength(4)
    expect((yield* ask(SHORT, as("b"))).json.error).toMatchObject({
      code: 402,
      message: expect.stringMatching(/^This team's budget of \$4/)
    })
    expect((yield* ask(SHORT, as("free"))).status).toBe(200)
    yield* TestClock.adjust("1 day")
    expect((yield* ask(SHORT, as("b"))).status).toBe(200)
  })
)

it.scoped("replicas on one database share the rate limits, and a key over its own takes nothing of its team's", () =>
  Effect.gen(function* () {
    const teams = { search: { requestsPerMinute: 3 } }
    const { config } = yield* onDisk({ teams, keys: members({ requestsPerMinute: 1 }, {}) })
    const replicas = [yield* serve(config), yield* serve(config)]
    const replies = yield* Effect.forEach("aaabbb", (id, at) => replicas[at % 2]!.ask({}, as(id)))
    expect(
      replies.map(({ status, headers }) =>
        [status, headers["x-ratelimit-limit"], headers["x-ratelimit-remaining"]].join()
      )
    ).toEqual(["200,1,0", "429,1,0", "429,1,0", "200,3,1", "200,3,0", "429,3,0"])
    expect(replies[5]!.json.error.message).toBe("This team's limit of 3 requests a minute is reached.")
    yield* TestClock.adjust("1 minute")
    expect((yield* replicas[0]!.ask({}, as("b"))).status).toBe(200)
  })
)

it.scoped("a key may use only the models that are in its own list and in its team's", () =>
  Effect.gen(function* () {
    const keys = members({ models: ["acme/*"] }, { models: ["acme/big"] })
    const { ask, get } = yield* serve(companyConfig({ teams: { search: { models: ["chat/*"] } }, keys }))
    const statuses = (id: string) =>
      Effect.forEach(["acme/tiny", "acme/big"], (model) => Effect.map(ask({ model }, as(id)), (it) => it.status))
    expect([yield* statuses("a"), yield* statuses("b")]).toEqual([
      [200, 403],
      [403, 403]
    ])
    expect((yield* get("/v1/models", as("a"))).json.data.map(({ id }: Wire) => id)).toEqual(["acme/tiny"])
  })
)

it.scoped("a cached reply of a model that the team has lost is not served", () =>
  Effect.gen(function* () {
    let models = ["acme/*"]
    const source = Effect.sync(() =>
      companyConfig({ teams: { search: { models } }, keys: members({}), responseCache: {} })
    )
    const { ask, reload } = yield* serve(source)
    const answerer = Effect.map(ask({ models: ["acme/big"] }, as("a")), ({ json }) => json.model)
    expect(yield* answerer).toBe("acme/tiny")
    models = ["acme/big"]
    yield* reload
    expect(yield* answerer).toBe("acme/big")
  })
)

it.scoped("a team's dollar budget keeps its keys off a route with no price", () =>
  Effect.gen(function* () {
    const teams = { search: { budget: { usd: 9, per: "day" as const } } }
    const { ask, sent } = yield* serve(configOf([row("chat")], { teams, keys: members({}) }))
    expect([(yield* ask({}, as("a"))).status, sent.length]).toEqual([402, 0])
  })
)

it.scoped("a stored key whose team a replica does not know is refused there, and the replica starts", () =>
  Effect.gen(function* () {
    const { config } = yield* onDisk({ teams: { search: null } })
    const { key } = yield* adminOf(yield* serve(config)).add({ name: "ci", workspace_id: "search" })
    const behind = yield* serve({ ...config, teams: {} })
    expect((yield* behind.ask({}, bearer(key))).status).toBe(403)
    expect(behind.logs.map(({ message }) => message).join()).toContain("The key ci is in the team search")
  })
)

it.scoped("a key of the config must name a team that is there", () =>
  Effect.map(Effect.flip(serve(companyConfig({ teams: { serch: null }, keys: members({}) }))), (error) =>
    expect(error).toMatchObject({
      message: 'config.keys[1].team is not under teams in the config. Did you mean "serch"?'
    })
  )
)
