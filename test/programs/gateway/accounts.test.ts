import { expect, it } from "@effect/vitest"
import { Effect, Layer, TestClock } from "effect"
import type { Gateway } from "../../../src/index.js"
import { attribution } from "../../schema/cache/requests.js"
import { json, responses, type Scripted, type Sent, status } from "../../support/provider.js"
import { configOf, marked, row, serve, user, type Wire } from "./kit.js"

const ENV = { A: "dummy-key-a", B: "dummy-key-b", C: "dummy-key-c" }
const THREE = [{ apiKeyEnv: "A", weight: 2 }, { apiKeyEnv: "B" }, { apiKeyEnv: "C" }]

const pooled = (accounts: Wire = THREE, provider: "claude" | "responses" = "claude"): Gateway.Config => {
  const config = configOf([row(provider), row("chat")])
  return {
    ...config,
    providers: { ...config.providers, [provider]: { ...config.providers![provider], apiKey: undefined, accounts } }
  }
}

const accountOf = ({ headers, url }: Sent) =>
  url.includes("/chat/") ? "chat" : (headers["x-api-key"] ?? headers.authorization!).at(-1)!.toUpperCase()

const start = (accounts?: Wire, provider?: "responses") =>
  Effect.gen(function* () {
    const failures: Record<string, Scripted | undefined> = {}
    const answer = (sent: Sent) => failures[accountOf(sent)]
    const gateway = yield* serve(pooled(accounts, provider), { claude: answer, responses: answer }, ENV)
    /** The accounts that one call tried. */
    const tried = (call: Effect.Effect<unknown>) =>
      Effect.map(call, () => gateway.sent.splice(0).map(accountOf).join(""))
    const sessions = (count: number) =>
      Effect.forEach(Array(count).keys(), (at) => tried(gateway.message({}, { "x-claude-code-session-id": `s${at}` })))
    return { ...gateway, failures, tried, sessions }
  })

it.scoped("conversations spread by weight, and replicas agree whatever the order of their lists", () =>
  Effect.gen(function* () {
    const homes = yield* (yield* start()).sessions(120)
    const [a, b, c] = ["A", "B", "C"].map((id) => homes.filter((home) => home === id).length)
    expect([a! > 45 && a! < 75, b! > 18, c! > 18, a! + b! + c!]).toEqual([true, true, true, 120])
    expect(yield* (yield* start(THREE.toReversed())).sessions(20)).toEqual(homes.slice(0, 20))
  })
)

it.scoped.each(["session-id", "session_id", "thread-id", "x-session-affinity", "X-Session-Id"])(
  "%s names a conversation",
  (header) =>
    Effect.gen(function* () {
      const { sessions, tried, ask } = yield* start()
      const homes = yield* sessions(8)
      const others = yield* Effect.forEach(homes, (_, at) =>
        tried(ask({ model: "claude/tiny", provider: { only: ["claude"] } }, { [header]: `s${at}` }))
      )
      expect([others, new Set(homes).size]).toEqual([homes, 3])
    })
)

it.scoped(
  "without a header the start of the prompt does, however the conversation grows and its cache marks move",
  () =>
    Effect.gen(function* () {
      const { message, tried } = yield* start()
      const topics = Array.from({ length: 12 }, (_, at) => `Topic ${at}`)
      const first = yield* Effect.forEach(topics, (topic) =>
        tried(message({ system: [attribution(1), marked("Be brief.")], messages: [user([marked(topic)])] }))
      )
      const rest = [{ role: "assistant", content: [{ type: "novel" }] }, user([marked("More")])]
      const later = yield* Effect.forEach(topics, (topic) =>
        tried(message({ system: "Be brief.", messages: [user(topic), ...rest] }))
      )
      expect([later, new Set(first).size]).toEqual([first, 3])
    })
)

it.scoped.each([
  { name: "rate-limited", failure: status(429, {}, { "retry-after": "30" }), seconds: 30 },
  {
    name: "out of credit",
    failure: status(400, { error: { message: "Your credit balance is too low" } }),
    seconds: 600
  }
])("an account that is $name rests, and only its conversations move", ({ failure, seconds }) =>
  Effect.gen(function* () {
    const { sessions, failures, logs } = yield* start()
    const homes = yield* sessions(16)
    failures.B = failure
    const moved = yield* sessions(16)
    const first = homes.indexOf("B")
    expect(moved).toEqual(
      homes.map((home, at) => (home === "B" ? expect.stringMatching(at === first ? /^B[AC]$/ : /^[AC]$/) : home))
    )
    expect(logs.at(first - 16)).toMatchObject({ status: 200, attempts: [{ account: "B" }, { outcome: "success" }] })
    failures.B = undefined
    yield* TestClock.adjust(seconds * 1000 - 1)
    expect(yield* sessions(16)).toEqual(moved.map((tried) => tried.at(-1)))
    yield* TestClock.adjust(1)
    expect(yield* sessions(16)).toEqual(homes)
  })
)

it.scoped.each([
  status(429, { error: { message: "Request too large for tiny on tokens per min (TPM)" } }),
  status(400, { error: { message: "Your credit balance is too low: Extra inputs are not permitted" } })
])("a failure that the request itself causes rests no account", (failure) =>
  Effect.gen(function* () {
    const { sessions, failures, tried, message } = yield* start()
    const homes = yield* sessions(6)
    Object.assign(failures, { A: failure, B: failure, C: failure })
    expect(yield* tried(message())).toMatch(/^[ABC]{3}chat$/)
    Object.assign(failures, { A: undefined, B: undefined, C: undefined })
    expect(yield* sessions(6)).toEqual(homes)
  })
)

it.scoped("an outage goes to the next route at once, and rate limits only after every account", () =>
  Effect.gen(function* () {
    const { sessions, failures } = yield* start()
    Object.assign(failures, { A: status(500), B: status(500), C: status(500) })
    expect(yield* sessions(1)).toEqual([expect.stringMatching(/^[ABC]chat$/)])
    const limited = yield* start()
    Object.assign(limited.failures, { A: status(429), B: status(429), C: status(429) })
    expect(yield* limited.sessions(2)).toEqual([expect.stringMatching(/^[ABC]{3}chat$/), "chat"])
  })
)

it.scoped("a stored response goes back to the account that holds it, even while that rests", () =>
  Effect.gen(function* () {
    const { respond, tried, failures } = yield* start(THREE, "responses")
    for (const id of Object.keys(ENV)) failures[id] = json({ ...responses.body(), id: `resp_${id}` })
    const homes = yield* Effect.forEach(Array(12).keys(), (at) => tried(respond({ input: `Topic ${at}` })))
    expect(new Set(homes).size).toBe(3)
    for (const id of homes) expect(yield* tried(respond({ previous_response_id: `resp_${id}` }))).toBe(id)
    failures.B = status(429)
    for (const _ of [1, 2]) expect(yield* tried(respond({ previous_response_id: "resp_B" }))).toBe("B")
    const mixed = yield* respond({ previous_response_id: "resp_A", input: [{ type: "item_reference", id: "resp_C" }] })
    expect(mixed.json.error.message).toContain("another account")
  })
)

it.scoped("wrap is told which account it wraps", () =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    const wrap = ({ account }: Gateway.Route) => (seen.push(account), Layer.context<Wire>())
    yield* (yield* serve(pooled([{ apiKeyEnv: "B" }]), {}, ENV, { wrap })).ask({ provider: { only: ["claude"] } })
    expect(seen).toEqual(["B"])
  })
)

it.scoped.each([
  [[], "accounts must be a list of at least one account"],
  [[{ weight: 2 }], "accounts[0] needs apiKeyEnv or apiKey"],
  [[{ apiKeyEnv: "A", weight: 0 }], "accounts[0].weight must be a number above zero"],
  [[{ apiKeyEnv: "A" }, { apiKeyEnv: "D" }], "accounts[1].apiKeyEnv names D, which is not set"],
  [[{ apiKeyEnv: "A" }, { apiKey: ENV.A }], "accounts[1] has the same key as an earlier account"],
  [[{ apiKeyEnv: "A" }, { apiKey: " " }], "apiKey is blank"]
] as const)("the accounts %j are refused", ([accounts, says]) =>
  Effect.map(Effect.flip(start(accounts)), (error: Wire) => expect(error.message).toContain(says))
)
