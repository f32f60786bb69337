import { describe, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { expect } from "vitest"
import { type Scripted, scriptedClient, silence, status } from "../../../support/provider.js"
import { as, keyFor, sayOk, serveOver, until, type Wire } from "../kit.js"
import { adminOf, bearer, companyConfig, onDisk, realPause, SHORT } from "./kit.js"

const WEBHOOK = "http://127.0.0.1:1/hook/T0/secret-part"

/** Its `texts` are those that it has accepted. It first gives the replies in `failures`. */
const slack = (failures: Array<Scripted> = []) => {
  const texts: Array<string> = []
  const { layer, sent } = scriptedClient((one) => {
    if (one.url !== WEBHOOK) return sayOk(one)
    return failures.shift() ?? (texts.push((one.body as Wire).text), status(200, "ok"))
  })
  return { layer, sent, texts, posts: () => sent.filter(({ url }) => url === WEBHOOK).length }
}

const budgeted = (usd: number) => ({
  keys: [keyFor("a", { budget: { usd, per: "day" } })],
  alerts: { webhook: WEBHOOK }
})

/** Long enough for each replica to look at its budgets again. */
const anotherLook = realPause(600)

describe.concurrent("an alert", () => {
  it.scoped("comes once for each threshold and period, from two replicas and after a restart", () =>
    Effect.gen(function* () {
      const [{ config }, { layer, texts }] = [yield* onDisk(budgeted(5)), slack()]
      const replicas = [yield* serveOver(config, layer), yield* serveOver(config, layer)]
      const spend = (dollars: number) =>
        Effect.forEach(Array(dollars).keys(), (at) => replicas[at % 2]!.ask(SHORT, as("a")))
      yield* spend(4)
      yield* until(() => texts.length > 0)
      yield* spend(2)
      yield* until(() => texts.length > 1)
      yield* serveOver(config, layer)
      yield* anotherLook
      expect(texts).toEqual([
        "The key a has reached 80% of its budget for the day: $4.00 of $5.00. It starts again on 1970-01-02 (UTC).",
        "The key a has reached 100% of its budget for the day: $5.00 of $5.00. Its requests are refused until 1970-01-02 (UTC)."
      ])
      yield* TestClock.adjust("1 day")
      yield* spend(4)
      yield* until(() => texts.length > 2)
      expect(texts[2]).toContain("80% of its budget for the day: $4.00 of $5.00. It starts again on 1970-01-03")
    })
  )

  it.scoped("is sent again until it is accepted, and the log never has the webhook", () =>
    Effect.gen(function* () {
      const { layer, texts, posts } = slack([status(429, "", { "retry-after": "1" })])
      const config = companyConfig({ ...budgeted(2), alerts: { webhookEnv: "HOOK", at: [0.5] } })
      const { ask, logs } = yield* serveOver(config, layer, { HOOK: WEBHOOK })
      yield* ask(SHORT, as("a"))
      yield* until(() => texts.length > 0)
      expect(posts()).toBe(2)
      expect(JSON.stringify(logs)).toContain("The webhook answered 429")
      expect(JSON.stringify(logs)).not.toContain("secret-part")
    })
  )

  it.scoped("that is retried is dropped if its budget has been raised, and says so if its period has ended", () =>
    Effect.gen(function* () {
      const { layer, texts, posts } = slack([status(500), status(500)])
      const gateway = yield* serveOver(companyConfig({ alerts: { webhook: WEBHOOK, at: [1] } }), layer)
      const { add, call } = adminOf(gateway)
      const keys = yield* Effect.forEach(["raised", "late"], (name) => add({ name, limit: 1, limit_reset: "daily" }))
      for (const { key } of keys) yield* gateway.ask(SHORT, bearer(key))
      yield* until(() => posts() === 2)
      yield* call("PATCH", `keys/${keys[0].hash}`, { limit: 500 })
      yield* TestClock.adjust("1 day")
      yield* until(() => texts.length > 0)
      yield* anotherLook
      expect(texts).toEqual([expect.stringMatching(/^The key late .* That was before it started again on 1970-01-02/)])
    })
  )

  it.scoped("carries the user and the password of its URL", () =>
    Effect.gen(function* () {
      const { layer, texts, sent } = slack()
      const alerts = { webhook: WEBHOOK.replace("//", "//bot:p%40ss@"), at: [1] }
      yield* (yield* serveOver(companyConfig({ ...budgeted(1), alerts }), layer)).ask(SHORT, as("a"))
      yield* until(() => texts.length > 0)
      expect(sent.at(-1)!.headers.authorization).toBe(`Basic ${btoa("bot:p@ss")}`)
    })
  )

  it.scoped("that hangs is in no request's way", () =>
    Effect.gen(function* () {
      const latch = yield* Effect.makeLatch()
      const { layer, posts } = slack([{ noReply: Effect.zipRight(latch.await, Effect.fail("gone")) } as typeof silence])
      const { ask } = yield* serveOver(
        companyConfig({ ...budgeted(10), alerts: { webhook: WEBHOOK, at: [0.1] } }),
        layer
      )
      yield* ask(SHORT, as("a"))
      yield* until(() => posts() > 0)
      expect((yield* ask(SHORT, as("a"))).status).toBe(200)
      yield* latch.open
    })
  )

  it.scoped("names a team as text, counts tokens too, and comes again for a budget that was raised", () =>
    Effect.gen(function* () {
      const [{ layer, texts }, team] = [slack(), "<!channel> & co"]
      let tokens = 15
      const source = Effect.sync(() =>
        companyConfig({
          teams: { [team]: { budget: { tokens, per: "week" } } },
          keys: [keyFor("a", { team }), keyFor("idle", { budget: { usd: 0, per: "day" } })],
          alerts: { webhook: WEBHOOK, at: [1] }
        })
      )
      const { ask, reload } = yield* serveOver(source, layer)
      yield* ask(SHORT, as("a"))
      yield* until(() => texts.length > 0)
      tokens = 30
      yield* reload
      yield* ask(SHORT, as("a"))
      yield* until(() => texts.length > 1)
      expect(texts.map((text) => text.replace(/\. Its.*/, ""))).toEqual(
        [15, 30].map(
          (it) =>
            `The team &lt;!channel&gt; &amp; co has reached 100% of its budget for the week: ${it} of ${it} tokens`
        )
      )
    })
  )
})

it.scoped("the gauge has each budget's use, and loses that of a key that is revoked", () =>
  Effect.gen(function* () {
    const keys = [keyFor("a", { team: "search", budget: { usd: 4, tokens: 30, per: "day" } })]
    const config = companyConfig({ keys, teams: { search: { budget: { usd: 10, per: "month" } } } })
    const gateway = yield* serveOver(config, slack().layer)
    const gauge = Effect.map(gateway.get("/metrics", as("root")), ({ text }) =>
      text.match(/(?<=^heddle_gateway_budget_used_ratio).*/gm)
    )
    yield* gateway.ask(SHORT, as("a"))
    const team = '{kind="team",name="search",unit="usd"} 0.1'
    expect(yield* gauge).toEqual([
      '{kind="key",name="a",unit="tokens"} 0.5',
      '{kind="key",name="a",unit="usd"} 0.25',
      team
    ])
    yield* adminOf(gateway).call("DELETE", `keys/${keys[0]!.sha256}`)
    expect(yield* gauge).toEqual([team])
  })
)
