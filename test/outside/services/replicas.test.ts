// Two gateways in this process, each with its own state and its own connections. The tests mostly wait, so they run at once.
import { beforeAll, describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Layer, Scope } from "effect"
import { writeFileSync } from "node:fs"
import { json } from "node:stream/consumers"
import { vi } from "vitest"
import { type Gateway, Simulator, UndiciHttpClient } from "../../../src/index.js"
import { openPostgresSpendStore } from "../../../src/layers/stores/spend/open.js"
import { DAY_MILLIS } from "../../../src/schema/internal/time.js"
import { spend } from "../../layers/stores/spend/storeSuite.js"
import { CLAUDE, long } from "../../layers/wrappers/autopilot/kit.js"
import { heddle } from "../../programs/cli/harness.js"
import { as, configOf, keyFor, listenOnLoopback, row, serveOver, user, type Wire } from "../../programs/gateway/kit.js"
import { scratchFile } from "../../support/files.js"
import { chat } from "../../support/provider.js"
import { statusesOf } from "../../support/statuses.js"
import { PASSWORD, startPostgres } from "../support/postgres.js"
import { freePort } from "../support/processes.js"
import { PASSWORD as REDIS_PASSWORD, redisServer } from "../support/redis.js"
import { relayTo } from "../support/relay.js"

vi.setConfig({ maxConcurrency: 20 })

let postgres: Awaited<ReturnType<typeof startPostgres>>
let first: string
let redisUrl: string

beforeAll(async () => {
  const scope = Effect.runSync(Scope.make())
  redisUrl = (await Effect.runPromise(Scope.extend(redisServer, scope))).url
  postgres = await startPostgres()
  first = await postgres.newDatabase()
  return () => Promise.all([postgres.remove(), Effect.runPromise(Scope.close(scope, Exit.void))])
})

let places = 0

const query = (url: string, sql: string) => Effect.promise(() => postgres.query(url, sql))

/** A database of its own, and so a lock of its own. */
const newDatabase = Effect.promise(() => postgres.newDatabase())

const SHARING: Record<string, Effect.Effect<Gateway.Config>> = {
  PostgreSQL: Effect.map(newDatabase, (database) => ({ database })),
  "only Redis": Effect.sync(() => ({ store: redisUrl, storePrefix: `test${++places}` }))
}

const atOnce = { concurrency: "unbounded" } as const

/** A token costs a tenth of a cent, so each call costs $0.10. */
const OFFERINGS = [row("chat", { prices: { input: 1000, output: 1000 } })]
const USAGE = { prompt_tokens: 10, completion_tokens: 90, total_tokens: 100 }

const ADMIN = keyFor("admin", { scopes: ["admin"] })

const provider = listenOnLoopback((request, response) =>
  request.resume().once("end", () => {
    response.setHeader("content-type", "application/json").end(JSON.stringify({ ...chat.body(), usage: USAGE }))
  })
)

/** Many starts at once would hold up the event loop for longer than a running gateway waits for its database. */
const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)

const start = (config: Gateway.Config, http: Parameters<typeof serveOver>[1]) =>
  Effect.map(inTurn(serveOver(config, http)), (gateway) => {
    const admin = (method: string, path: string, body?: object) =>
      gateway.send(`/api/v1${path}`, {
        method,
        headers: { ...as("admin"), "content-type": "application/json" },
        body: body ? JSON.stringify(body) : null
      })
    return {
      ...gateway,
      admin,
      report: (path: string) => Effect.map(admin("GET", `/admin/${path}`), ({ json }): Wire => json.data),
      /** With a key of the config by its id, or with a stored key. */
      call: (key: string) =>
        gateway.ask({ max_tokens: 90 }, key.startsWith("hd-") ? { authorization: `Bearer ${key}` } : as(key))
    }
  })

const replica = ({ keys = [], ...rest }: Gateway.Config) =>
  Effect.flatMap(provider, (origin) =>
    start(configOf(OFFERINGS, { ...rest, keys: [ADMIN, ...keys] }, origin), UndiciHttpClient.layer)
  )

type Replica = Effect.Effect.Success<ReturnType<typeof replica>>

const twoOf = (config: Gateway.Config) => Effect.all([replica(config), replica(config)], atOnce)

/** Sends all at once, to the replicas in turn and with each key on each. It counts the replies by their status. */
const flood = (both: ReadonlyArray<Replica>, keys: ReadonlyArray<string>, count: number) =>
  Effect.map(
    Effect.forEach(Array(count).keys(), (at) => both[at % 2]!.call(keys[(at >> 1) % keys.length]!), atOnce),
    statusesOf
  )

/** Gives the first value that passes, or else the last one within ten seconds. */
const poll = <A>(read: Effect.Effect<A>, passes: (value: A) => boolean) =>
  Effect.gen(function* () {
    for (const deadline = performance.now() + 10_000; ; yield* Effect.sleep(100)) {
      const value = yield* read
      if (passes(value) || performance.now() > deadline) return value
    }
  })

const configFile = (config: Gateway.Config) =>
  Effect.tap(scratchFile("heddle.yaml"), (file) => writeFileSync(file, JSON.stringify(configOf(OFFERINGS, config))))

const members = (team: string) => ["1", "2"].map((number) => keyFor(team + number, { team }))

const test = (name: string, body: () => Effect.Effect<unknown, unknown, Scope.Scope>) =>
  it(name, () => Effect.runPromise(Effect.scoped(body())), 60_000)

// First, as it takes the longest.
describe.concurrent.each([
  // A silent connection is given up after 8 seconds, and a read of the keys after 3.
  { line: "silent", mostMillis: 12_000, keyMillis: 5000 },
  { line: "closed", mostMillis: 5000, keyMillis: 2000 }
] as const)("with the line to PostgreSQL $line", ({ line, mostMillis, keyMillis }) => {
  test("no request hangs, each gets what its key and the config say, and all recovers", () =>
    Effect.gen(function* () {
      const relay = yield* relayTo(yield* newDatabase)
      const config: Gateway.Config = {
        database: relay.url,
        keys: [
          keyFor("plain"),
          keyFor("rated", { requestsPerMinute: 1000 }),
          keyFor("metered", { budget: { usd: 100, per: "month" } })
        ]
      }
      const both = yield* Effect.all([replica(config), replica({ ...config, whenStoreIsDown: "allow" })], atOnce)
      const [strict] = both
      const { key: stored } = (yield* strict.admin("POST", "/keys", { name: "stored" })).json
      let answered = 0
      const statusOf = (gateway: Replica, key: string) =>
        Effect.map(gateway.call(key), ({ status }) => ((answered += Number(status === 200)), status))
      const statuses = Effect.forEach(
        both,
        (gateway) => Effect.forEach([stored, "plain", "rated", "metered"], (key) => statusOf(gateway, key), atOnce),
        atOnce
      )
      const ALL = [200, 200, 200, 200]
      expect(yield* statuses).toEqual([ALL, ALL])

      yield* relay.set(line)
      const afterTwoSeconds = Effect.all(
        {
          statuses,
          stored: Effect.timeout(statusOf(strict, stored), keyMillis),
          add: strict.admin("POST", "/keys", { name: "late" }),
          report: strict.admin("GET", "/admin/spend"),
          health: strict.get("/health/ready")
        },
        atOnce
      ).pipe(Effect.delay("2 seconds"))
      const [, down] = yield* Effect.timeout(Effect.all([statuses, afterTwoSeconds], atOnce), 2000 + mostMillis)
      expect(down).toMatchObject({
        statuses: [[503, 200, 200, 503], ALL],
        stored: 503,
        add: { status: 503 },
        report: { status: 503 },
        health: { status: 200 }
      })

      yield* relay.set("open")
      expect(yield* poll(statuses, (it) => it.flat().every((status) => status === 200))).toEqual([ALL, ALL])
      const { total } = yield* poll(strict.report("overview"), (it) => it?.total.requests >= answered)
      expect(total).toMatchObject({ requests: answered, estimatedRequests: 0 })
      expect(JSON.stringify(both.map(({ logs }) => logs))).not.toContain(PASSWORD)
    }))
})

describe.concurrent("stored keys", () => {
  /** It goes by when a call is sent, which a busy machine does not delay as it does the reply. */
  const comesTo = (status: number, gateway: Replica, key: string) =>
    Effect.gen(function* () {
      const deadline = performance.now() + 2000
      while (true) {
        const isLate = performance.now() >= deadline
        const reply = yield* gateway.call(key)
        if (reply.status === status || isLate) return expect(reply.status).toBe(status)
        yield* Effect.sleep(Math.min(100, deadline - performance.now()))
      }
    })

  test("a change on one replica holds on the other within two seconds", () =>
    Effect.gen(function* () {
      const [a, b] = yield* twoOf({ database: yield* newDatabase })
      const { key, data } = (yield* a.admin("POST", "/keys", { name: "ada" })).json
      expect((yield* b.call(key)).status).toBe(200)
      yield* a.admin("PATCH", `/keys/${data.hash}`, { disabled: true })
      yield* comesTo(403, b, key)
      yield* b.admin("PATCH", `/keys/${data.hash}`, { disabled: false, limit: 0.05 })
      yield* comesTo(402, a, key)
      yield* a.admin("DELETE", `/keys/${data.hash}`)
      yield* comesTo(401, b, key)
      expect((yield* b.report("key-changes")).map(({ action, by }: Wire) => `${action} ${by}`)).toEqual(
        ["revoke", "update", "update", "add"].map((action) => `${action} key:admin`)
      )
    }))

  test("so does a change from the command line", () =>
    Effect.gen(function* () {
      const database = yield* newDatabase
      const both = yield* twoOf({ database })
      const file = yield* configFile({ database })
      const { key } = JSON.parse((yield* heddle(`keys add --id ada --json --config ${file}`)).stdout)
      expect(yield* flood(both, [key], 2)).toEqual({ 200: 2 })
      expect(yield* heddle(`keys revoke ada --config ${file}`)).toMatchObject({ code: 0 })
      yield* Effect.forEach(both, (it) => comesTo(401, it, key), atOnce)
    }))

  test("of adds at the same moment, one gets an id that all ask for, and none is lost", () =>
    Effect.gen(function* () {
      const both = yield* twoOf({ database: yield* newDatabase })
      const ids = [...Array(6).fill("same"), "a", "b", "c", "d"]
      const replies = yield* Effect.forEach(
        ids,
        (id, at) => both[at % 2]!.admin("POST", "/keys", { name: id, id }),
        atOnce
      )
      expect(statusesOf(replies)).toEqual({ 201: 5, 409: 5 })
      const added = replies.flatMap(({ json }) => json.key ?? [])
      expect(yield* flood(both, added, 10)).toEqual({ 200: 10 })
      for (const { admin } of both)
        expect((yield* admin("GET", "/keys")).json.data.map(({ id }: Wire) => id).join()).toBe("a,admin,b,c,d,same")
    }))
})

describe.concurrent.each(Object.keys(SHARING))("replicas that share %s", (name) => {
  test("send each alert once, although the webhook fails at first and they restart", () =>
    Effect.gen(function* () {
      const [failed, accepted] = [new Set<string>(), [] as Array<string>]
      const webhook = yield* listenOnLoopback(async (request, response) => {
        const alert = /The (.*) has reached (\d+%)/
          .exec(((await json(request)) as Wire).text)!
          .slice(1)
          .join(" ")
        const fails = alert.endsWith(" 50%") && !failed.has(alert)
        if (fails) failed.add(alert)
        else accepted.push(alert)
        response.writeHead(fails ? 500 : 200).end()
      })
      const config: Gateway.Config = {
        ...(yield* SHARING[name]!),
        alerts: { webhook, at: [0.5, 1] },
        teams: { search: { budget: { usd: 0.4, per: "month" } } },
        keys: [...members("search"), ...["x", "y"].map((id) => keyFor(id, { budget: { usd: 0.2, per: "month" } }))]
      }
      const heard = (count: number) =>
        poll(
          Effect.sync(() => accepted.toSorted()),
          ({ length }) => length >= count
        )

      yield* Effect.gen(function* () {
        expect(yield* flood(yield* twoOf(config), ["search1", "search2"], 4)).toEqual({ 200: 4 })
        expect(yield* heard(2)).toEqual(["team search 100%", "team search 50%"])
      }).pipe(Effect.scoped)

      // A replica reads all budgets as it starts, so a repeat would come before these, which need a second try.
      yield* Effect.gen(function* () {
        const [a, b] = yield* twoOf(config)
        yield* Effect.all([a.call("x"), b.call("y")])
        yield* heard(4)
      }).pipe(Effect.scoped)
      expect(accepted.toSorted()).toEqual(["key x 50%", "key y 50%", "team search 100%", "team search 50%"])
      expect(failed.size).toBe(3)
    }))
})

describe.concurrent("the doctor", () => {
  const TURNS = 6

  /** By key. */
  const SYSTEM: Record<string, (turn: number) => string> = {
    steady: () => long("Steady."),
    clock: (turn) => `It is 12:0${turn}. ${long("Clock.")}`
  }

  const lossesOn = (count: number) =>
    Effect.gen(function* () {
      const simulator = Layer.succeedContext(yield* Layer.build(Simulator.layer({ replies: () => "Fine." })))
      const config: Gateway.Config = {
        listen: "127.0.0.1:0",
        database: yield* newDatabase,
        cache: { auto: false },
        providers: { anthropic: { apiKey: "dummy", baseUrl: "http://127.0.0.1:1/v1" } },
        keys: [ADMIN, ...Object.keys(SYSTEM).map((id) => keyFor(id))]
      }
      const all = yield* Effect.replicateEffect(start(config, simulator), count)
      const lossesAfter = (turns: number) =>
        poll(all.at(-1)!.report("losses"), (it) => it.examinedRequests === 2 * turns)
      const history = [user("Hello")]
      for (let turn = 0; turn < TURNS; turn++) {
        for (const [key, systemAt] of Object.entries(SYSTEM)) {
          const messages = [{ role: "system", content: systemAt(turn) }, ...history]
          const body = { model: CLAUDE, messages, cache_control: { type: "ephemeral" } }
          expect((yield* all[turn % count]!.ask(body, as(key))).status).toBe(200)
        }
        history.push({ role: "assistant", content: "Fine." }, user(long(`${turn}.`)))
        // Once the lease is taken, the rest come within one round, and so reach the doctor out of order.
        if (turn === 0) yield* lossesAfter(1)
      }
      return yield* lossesAfter(TURNS)
    })

  test("finds the same root cause and dollars when turns alternate between replicas", () =>
    Effect.gen(function* () {
      const [one, two] = yield* Effect.all([lossesOn(1), lossesOn(2)], atOnce)
      expect(one).toMatchObject({
        examinedRequests: 2 * TURNS,
        keys: [{ key: "clock", rootCauses: [{ cause: "systemChanged", requests: TURNS - 1 }] }]
      })
      expect(Number(one.lostCost)).toBeGreaterThan(0)
      expect(two).toEqual(one)
    }))
})

describe.concurrent("reports", () => {
  test("each replica lists the requests and the spend of both", () =>
    Effect.gen(function* () {
      const database = yield* newDatabase
      const keys = [keyFor("ada", { team: "search" }), keyFor("bob")]
      const both = yield* twoOf({ database, keys, teams: { search: {} } })
      const ids: Array<string | undefined> = []
      for (const [at, key] of ["ada", "ada", "bob", "ada"].entries())
        ids.unshift((yield* both[at % 2]!.call(key)).headers["x-request-id"])
      for (const { report } of both) {
        const requests = yield* poll(report("requests"), ({ length }) => length === 4)
        expect(requests).toMatchObject(ids.map((id) => ({ id, status: 200, attempts: [{ cost: "0.1" }] })))
        expect(yield* report("requests?team=search&limit=2")).toMatchObject([{ id: ids[0] }, { id: ids[2] }])
        expect(yield* report("spend")).toMatchObject([
          { key: "bob", requests: 1, cost: "0.1" },
          { team: "search", key: "ada", requests: 3, cost: "0.3" }
        ])
      }
      const printed = yield* heddle(`spend --json --config ${yield* configFile({ database })}`)
      expect(JSON.parse(printed.stdout)).toEqual(yield* both[0].report("spend"))
    }))

  test("a range may end within a day, until retention leaves only that day's totals", () =>
    Effect.gen(function* () {
      const database = yield* newDatabase
      const daysAgo = (days: number) => new Date(Date.now() - days * DAY_MILLIS).toISOString().slice(0, 10)
      const [old, recent] = [daysAgo(20), daysAgo(2)]
      const times = [old, recent].flatMap((day) =>
        ["09:10", "09:50", "10:30", "11:20"].map((it) => `${day}T${it}:00.000Z`)
      )
      const store = yield* openPostgresSpendStore(database)
      // Powers of two, so that a sum tells which attempts are in it.
      yield* Effect.forEach(times, (at, index) => store.settle(spend(String(2 ** index), 1, { at })), atOnce)

      const { admin } = yield* replica({ database })
      const costOf = (since: string, until: string) =>
        Effect.map(
          admin("GET", `/admin/overview?since=${since}&until=${until}`),
          ({ json }) => json.data?.total.cost ?? json.error.message
        )
      expect(yield* costOf(`${old}T09:30Z`, `${old}T11:10Z`)).toBe("6")
      expect(yield* costOf(`${old}T10:00Z`, `${recent}T09:20Z`)).toBe("28")

      yield* twoOf({ database, retention: "10 days" })
      const left = "SELECT (SELECT count(*) FROM heddle_attempts), (SELECT count(*) FROM heddle_totals)"
      // Two days' totals, and those of the recent day's three hours.
      expect(yield* poll(Effect.delay(query(database, left), 300), (it) => it === "4|5")).toBe("4|5")
      expect(yield* costOf(old, daysAgo(0))).toBe("255")
      expect(yield* costOf(old, `${recent}T09:20Z`)).toBe("31")
      expect(yield* costOf(`${old}T09:30Z`, recent)).toMatch(/^Only daily totals are kept/)
    }))
})

describe.concurrent("heddle serve --check", () => {
  const check = (env: Record<string, string>) =>
    Effect.flatMap(
      configFile({ database: undefined, databaseEnv: "DATABASE", storeEnv: "STORE", keys: [ADMIN] }),
      (file) =>
        heddle(`serve --check --config ${file}`, {
          http: UndiciHttpClient.layer,
          env: { DATABASE: first, STORE: redisUrl, ...env }
        })
    )

  test("says what is wrong with a URL, and never its password", () =>
    Effect.gen(function* () {
      const unused = yield* Effect.promise(freePort)
      for (const [env, problem] of [
        [{ DATABASE: first.replace(PASSWORD, `${PASSWORD}x`) }, /password authentication failed/],
        [{ DATABASE: `${first}x` }, /does not exist. Create the database/],
        [{ DATABASE: first.replace(/:\d+\//, `:${unused}/`) }, /Check its URL, and that PostgreSQL runs/],
        [{ DATABASE: first.replace(PASSWORD, `${PASSWORD}/#`) }, /databaseEnv names DATABASE, which must be/],
        [{ DATABASE: first.replace("postgres:", "mysql:") }, /databaseEnv names DATABASE, which must be/],
        [{ DATABASE: `${first}?options=-c%20default_transaction_read_only%3Don` }, /Connect to the primary/],
        [{ STORE: redisUrl.replace(REDIS_PASSWORD, `${REDIS_PASSWORD}x`) }, /WRONGPASS/],
        [{ STORE: redisUrl.replace(REDIS_PASSWORD, `${REDIS_PASSWORD}/#`) }, /config.store/],
        [{ STORE: redisUrl.replace("redis:", "http:") }, /storeEnv names STORE, which must be/]
      ] as const) {
        const { code, stdout, stderr } = yield* check(env)
        expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(problem) })
        for (const password of [PASSWORD, REDIS_PASSWORD]) expect(stderr).not.toContain(password)
      }
    }))

  test("leaves an empty database, and one of an older heddle, as they were", () =>
    Effect.gen(function* () {
      const DATABASE = yield* newDatabase
      /** `xmin` is the transaction that last wrote a row. */
      const tables = "SELECT relname, xmin FROM pg_class WHERE relname LIKE 'heddle%' ORDER BY 1"
      expect(yield* check({ DATABASE })).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("PostgreSQL, and Redis")
      })
      expect(yield* query(DATABASE, tables)).toBe("")

      yield* Effect.scoped(openPostgresSpendStore(DATABASE))
      const later = ["key_changes", "requests", "losses", "digests", "leases", "windows", "dropped"]
      yield* query(DATABASE, `DROP TABLE ${later.map((it) => `heddle_${it}`)}; UPDATE heddle_version SET version = 2`)
      const state = query(DATABASE, `${tables}; SELECT version, xmin FROM heddle_version`)
      const before = yield* state
      expect(yield* check({ DATABASE })).toMatchObject({ code: 0 })
      expect(yield* state).toBe(before)

      const { admin } = yield* replica({ database: DATABASE })
      expect((yield* admin("POST", "/keys", { name: "ada" })).status).toBe(201)
      expect((yield* check({ DATABASE })).stdout).toContain("Access: 2 keys")
    }))
})

// Apart from the rest, since a replica counts by itself once its store has taken a second to answer.
describe.each(Object.keys(SHARING))("a team on replicas that share %s", (name) => {
  test("is held to its budget and its rate limit", () =>
    Effect.gen(function* () {
      const both = yield* twoOf({
        ...(yield* SHARING[name]!),
        teams: { thrifty: { budget: { usd: 1, per: "month" } }, slow: { requestsPerMinute: 7 } },
        keys: [...members("thrifty"), ...members("slow")]
      })
      const { 200: billed = 0, ...refused } = yield* flood(both, ["thrifty1", "thrifty2"], 20)
      expect(billed).toBeOneOf([10, 11])
      expect(refused).toEqual({ 402: 20 - billed })
      for (const { report } of both)
        expect(yield* report("budgets")).toMatchObject([{ kind: "team", name: "thrifty", used: String(billed / 10) }])
      expect(yield* flood(both, ["slow1", "slow2"], 16)).toEqual({ 200: 7, 429: 9 })
    }))
})
