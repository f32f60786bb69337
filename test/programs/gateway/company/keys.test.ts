import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, TestClock } from "effect"
import Connection from "libsql"
import { readFileSync, renameSync } from "node:fs"
import { sha256 } from "../../../../src/schema/internal/digest.js"
import { heddle } from "../../cli/harness.js"
import { as, configOf, keyFor, row, serve } from "../kit.js"
import { adminOf, bearer, companyConfig, eventually, onDisk, SHORT } from "./kit.js"

const open = (fields?: object) => Effect.map(serve(companyConfig(fields)), (it) => ({ ...it, admin: adminOf(it) }))

describe.concurrent("stored keys", () => {
  it.scoped("hold on another replica once added, changed or revoked, and are stored as hashes", () =>
    Effect.gen(function* () {
      const { config, database } = yield* onDisk()
      const [one, other] = [yield* serve(config), yield* serve(config)]
      const { key, hash } = yield* adminOf(one).add({ name: "ci" })
      const askOther = other.ask({}, bearer(key))
      expect([hash, (yield* askOther).status]).toEqual([sha256(key), 200])

      yield* adminOf(one).call("PATCH", `keys/${hash}`, { disabled: true })
      expect((yield* one.ask({}, bearer(key))).status).toBe(403)
      yield* eventually(askOther, ({ status }) => status === 403)
      expect((yield* adminOf(one).call("DELETE", `keys/${hash}`)).json).toEqual({ deleted: true })
      const refused = yield* eventually(askOther, ({ status }) => status === 401)
      expect(refused.json.error.message).toBe("This key has been revoked.")
      const stored = readFileSync(`${database}-wal`, "latin1") + readFileSync(database, "latin1")
      expect([stored.includes(hash), stored.includes(key), JSON.stringify(one.logs).includes(key)]).toEqual([
        true,
        false,
        false
      ])
    })
  )

  it.scoped("follow a database that has lost its latest changes, and are refused if its file is replaced", () =>
    Effect.gen(function* () {
      const { config, database, file } = yield* onDisk()
      const gateway = yield* serve(config)
      const [kept, , lost] = yield* Effect.forEach("abc", (name) => adminOf(gateway).add({ name }))
      const connection = new Connection(database)
      connection.exec("PRAGMA busy_timeout = 5000; DELETE FROM heddle_key_changes WHERE number > 1")
      connection.close()
      expect((yield* heddle(`keys revoke a --config ${file}`)).code).toBe(0)
      for (const { key } of [kept, lost])
        yield* eventually(gateway.ask({}, bearer(key)), ({ status }) => status === 401)
      const { key } = yield* adminOf(gateway).add({ name: "d" })
      expect(yield* adminOf(gateway).read("admin/key-changes")).toHaveLength(3)
      renameSync(database, `${database}.old`)
      yield* eventually(gateway.ask({}, bearer(key)), ({ status }) => status === 503)
    })
  )

  it.scoped("can still be changed after a rate limit's count has given up on the lock", () =>
    Effect.gen(function* () {
      const { config, database } = yield* onDisk({ keys: [keyFor("a", { requestsPerMinute: 9 })] })
      const gateway = yield* serve(config)
      const connection = new Connection(database)
      connection.exec("PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE")
      const listed = yield* gateway.get("/v1/models", as("a"))
      connection.exec("COMMIT")
      connection.close()
      expect([listed.status, listed.headers["x-ratelimit-remaining"]]).toEqual([200, "8"])
      expect((yield* adminOf(gateway).call("POST", "keys", { name: "b" })).status).toBe(201)
    })
  )

  it.scoped("are refused once they cannot be read, while those of the config go on", () =>
    Effect.gen(function* () {
      const { config, database } = yield* onDisk({ keys: [keyFor("a")] })
      const [strict, lenient] = [yield* serve(config), yield* serve({ ...config, whenStoreIsDown: "allow" })]
      const { key } = yield* adminOf(strict).add({ name: "ci" })
      yield* lenient.ask({}, bearer(key))
      const connection = new Connection(database)
      connection.exec("PRAGMA busy_timeout = 5000; ALTER TABLE heddle_key_changes RENAME TO away")
      yield* eventually(strict.ask({}, bearer(key)), ({ status }) => status === 503)
      expect([(yield* strict.ask({}, as("a"))).status, (yield* lenient.ask({}, bearer(key))).status]).toEqual([
        200, 200
      ])
      connection.exec("ALTER TABLE away RENAME TO heddle_key_changes")
      connection.close()
      expect((yield* strict.ask({}, bearer(key))).status).toBe(200)
    })
  )
})

it.scoped("the first key closes a gateway, and revoking it does not open it, even after a restart", () =>
  Effect.gen(function* () {
    const { keys: _, ...config } = (yield* onDisk()).config
    const gateway = yield* serve(config)
    expect((yield* gateway.ask()).status).toBe(200)
    const { key, hash, creator_user_id } = yield* adminOf(gateway, {}).add({ name: "first", scopes: ["admin"] })
    expect([creator_user_id, (yield* gateway.ask()).status]).toEqual(["loopback", 401])
    expect((yield* adminOf(gateway, bearer(key)).call("DELETE", `keys/${hash}`)).status).toBe(200)
    for (const { ask, get } of [gateway, yield* serve({ ...config, cors: ["*"] })])
      expect([(yield* ask()).status, (yield* get("/api/v1/keys")).status]).toEqual([401, 401])
  })
)

it.scoped("a key of the config can be revoked but not changed", () =>
  Effect.gen(function* () {
    const { admin, ask, reload } = yield* open({ keys: [keyFor("a")] })
    const path = `keys/${keyFor("a").sha256}`
    expect(yield* admin.read(path)).toMatchObject({ id: "a", source: "config" })
    expect((yield* admin.call("PATCH", path, { limit: 1 })).status).toBe(409)
    yield* admin.call("DELETE", path)
    yield* reload
    expect([(yield* ask({}, as("a"))).status, (yield* admin.call("GET", path)).status]).toEqual([401, 404])
  })
)

it.scoped("each change is recorded with who made it, and null takes a setting away", () =>
  Effect.gen(function* () {
    const { admin } = yield* open({ teams: { search: null } })
    const { hash } = yield* admin.add({ name: "ci", limit: 5, limit_reset: "weekly", team: "search" })
    yield* TestClock.adjust("1 second")
    const { json } = yield* admin.call("PATCH", `keys/${hash}`, { team: null, requests_per_minute: 9 })
    expect(json.data).toMatchObject({
      limit: 5,
      limit_reset: "weekly",
      team: null,
      updated_at: "1970-01-01T00:00:01.000Z"
    })
    yield* admin.call("DELETE", `keys/${hash}`)
    const [by, id, at] = ["key:root", "ci", "1970-01-01T00:00:01.000Z"]
    expect(yield* admin.read("admin/key-changes")).toEqual([
      { at, by, id, action: "revoke", changed: {} },
      { at, by, id, action: "update", changed: { team: null, requestsPerMinute: 9 } },
      {
        at: "1970-01-01T00:00:00.000Z",
        by,
        id,
        action: "add",
        changed: { name: "ci", team: "search", budget: { usd: 5, per: "week" } }
      }
    ])
  })
)

it.scoped("of several adds of one id on two replicas, one succeeds", () =>
  Effect.gen(function* () {
    const { config } = yield* onDisk()
    const admins = [adminOf(yield* serve(config)), adminOf(yield* serve(config))]
    const adds = [...admins, ...admins].map(({ call }) => call("POST", "keys", { name: "x", id: "same" }))
    const replies = yield* Effect.all(adds, { concurrency: "unbounded" })
    expect(replies.map(({ status }) => status).sort()).toEqual([201, 409, 409, 409])
  })
)

it.scoped("a name may repeat and starts with no spend, and an id that is given again carries its spend on", () =>
  Effect.gen(function* () {
    const { admin, ask } = yield* open()
    const first = yield* admin.add({ name: "Zoë's laptop" })
    yield* ask({}, bearer(first.key))
    yield* admin.call("DELETE", `keys/${first.hash}`)
    expect(first.id).toBe("Zoe-s-laptop")
    expect(yield* admin.add({ name: "Zoë's laptop" })).toMatchObject({
      id: expect.stringMatching(/^Zoe-s-laptop-\w{8}$/),
      usage: 0
    })
    expect(yield* admin.add({ name: "again", id: first.id })).toMatchObject({ usage: 1 })
  })
)

it.scoped("a limit without a reset never starts again, and a reset alone is no limit", () =>
  Effect.gen(function* () {
    const { admin, ask } = yield* open()
    const [capped, free] = [
      yield* admin.add({ name: "a", limit: 1 }),
      yield* admin.add({ name: "b", limit_reset: "daily" })
    ]
    for (const { key } of [capped, free]) yield* ask(SHORT, bearer(key))
    expect((yield* ask(SHORT, bearer(free.key))).status).toBe(200)
    expect((yield* admin.call("PATCH", `keys/${free.hash}`, { limit: 3 })).json.data).toMatchObject({
      limit_reset: "daily",
      limit_remaining: 1
    })
    yield* TestClock.adjust("400 days")
    expect((yield* ask(SHORT, bearer(capped.key))).json.error).toMatchObject({
      code: 402,
      message: "This key's budget of $1 is used up, with $1 and 15 tokens spent."
    })
  })
)

it.scoped("a caller sees its own limit and use, also when they are reached, and nothing else", () =>
  Effect.gen(function* () {
    const gateway = yield* open({
      teams: { search: { budget: { usd: 2, per: "month" }, requestsPerMinute: 7 } },
      keys: [keyFor("a", { team: "search", budget: { usd: 5, per: "day" } })]
    })
    yield* gateway.ask(SHORT, as("a"))
    yield* TestClock.adjust("1 day")
    yield* gateway.ask(SHORT, as("a"))
    const own = adminOf(gateway, as("a"))
    expect(yield* own.read("key")).toMatchObject({
      limit: 5,
      limit_remaining: 0,
      usage: 2,
      usage_daily: 1,
      usage_monthly: 2,
      is_management_key: false,
      rate_limit: { requests: 7 },
      budgets: [
        { kind: "team", used: "2", limit: "2", resetsAt: "1970-02-01T00:00:00.000Z" },
        { kind: "key", used: "1", limit: "5" }
      ]
    })
    for (const path of ["keys", "admin/spend", "admin/requests", "admin/status"])
      expect((yield* own.call("GET", path)).status).toBe(403)
    expect((yield* own.call("POST", "keys", { name: "mine", scopes: ["admin"] })).status).toBe(403)
  })
)

it.scoped("the list has pages, and disabled keys only on request", () =>
  Effect.gen(function* () {
    const { admin } = yield* open()
    for (const name of ["c", "a", "b"]) yield* admin.add({ name, disabled: name === "b" })
    const ids = (query: string) =>
      Effect.map(admin.read(`keys?${query}`), (keys) => keys.map(({ id }: { id: string }) => id))
    expect(yield* ids("")).toEqual(["a", "c", "root"])
    expect([yield* ids("team=search"), yield* ids("team=&limit=1")]).toEqual([[], ["a"]])
    expect((yield* admin.call("GET", "keys?group=search")).status).toBe(400)
    expect(yield* ids("include_disabled=true&offset=1&limit=2")).toEqual(["b", "c"])
  })
)

it.scoped("a bad key is refused with its cause, without its values, and nothing is added", () =>
  Effect.gen(function* () {
    const { admin } = yield* open({ teams: { search: null } })
    const cases = [
      ["{", "The body must be a JSON object."],
      [{}, "name is missing."],
      [{ name: "a\nb" }, "name must be one line"],
      [{ name: "a", limit: "hd-secret" }, "limit must be"],
      [{ name: "a", budget: 5 }, "budget is unexpected"],
      [{ name: "a", cache: { keepWarm: true } }, "cache.keepWarm is unexpected"],
      [{ name: "a", team: "serch" }, 'Did you mean "search"?'],
      [{ name: "a", team: "constructor" }, "is not under teams"],
      [{ name: "a", expires_at: "1969-01-01" }, "would have expired already"],
      [{ name: "a", id: "root" }, "There is a key with the id root."],
      [{ name: "a", models: Array(9000).fill("acme/tiny") }, "64 KiB at most"]
    ] as const
    for (const [body, message] of cases) {
      const { json, text } = yield* admin.call("POST", "keys", body)
      expect(json.error.message).toContain(message)
      expect(text).not.toContain("hd-secret")
    }
    expect(yield* admin.read("admin/key-changes")).toEqual([])
  })
)

it.scoped("a gateway with no database says so, rather than add a key that a restart would lose", () =>
  Effect.gen(function* () {
    const { database: _, ...config } = configOf([row("chat")])
    const { json } = yield* adminOf(yield* serve(config), {}).call("POST", "keys", { name: "a" })
    expect(json.error).toMatchObject({ code: 400, message: expect.stringContaining("Set database") })
  })
)

it.scoped("a reload may drop the config's keys for stored ones, but not take a stored key's team or id", () =>
  Effect.gen(function* () {
    let config = companyConfig({ teams: { search: null } })
    const gateway = yield* serve(Effect.sync(() => config))
    yield* adminOf(gateway).add({ name: "ci", team: "search" })
    const reloadWith = (next: typeof config) => ((config = next), Effect.either(gateway.reload))
    const problemOf = (result: Either.Either<string, Error>) => Either.getOrThrow(Either.flip(result)).message
    expect(problemOf(yield* reloadWith(companyConfig()))).toContain("The key ci is in the team search")
    const { keys: _, ...keyless } = companyConfig({ teams: { search: null } })
    expect(problemOf(yield* reloadWith({ ...keyless, keys: [keyFor("ci")] }))).toContain(
      "each have a key with the id ci"
    )
    expect(Either.isRight(yield* reloadWith(keyless))).toBe(true)
    expect((yield* gateway.ask()).status).toBe(401)
  })
)
