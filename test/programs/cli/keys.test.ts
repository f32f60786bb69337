import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { existsSync, writeFileSync } from "node:fs"
import { userInfo } from "node:os"
import { parse } from "yaml"
import { bearer, eventually, onDisk, SHORT } from "../gateway/company/kit.js"
import { configOf, row, serve } from "../gateway/kit.js"
import { heddle, refused } from "./harness.js"

it.scoped("keys new prints a key, and a config line that lets just that key in", () =>
  Effect.gen(function* () {
    const [key, line] = (yield* heddle("keys new --id 007")).stdout.split("\n")
    const [another] = (yield* heddle("keys new")).stdout.split("\n")
    const { ask, logs } = yield* serve(configOf([row("chat")], parse(`keys:\n${line}`)))
    expect((yield* ask({}, { "x-api-key": another })).status).toBe(401)
    expect([(yield* ask({}, { "x-api-key": key })).status, logs.at(-1).key]).toEqual([200, "007"])
  })
)

it.scoped("keys add, list, revoke and log work on the database of a running gateway", () =>
  Effect.gen(function* () {
    const { file, config } = yield* onDisk({ teams: { search: null } })
    const keys = (line: string) => heddle(`keys ${line} --config ${file}`)
    const json = (line: string) => Effect.map(keys(`${line} --json`), ({ stdout }) => JSON.parse(stdout))
    const { ask } = yield* serve(config)
    const added = yield* json("add --id ci --team search --budget 1 --per week --models acme/tiny,acme/b*")
    expect(added).toEqual({ id: "ci", key: expect.stringMatching(/^hd-/) })
    const status = Effect.map(ask(SHORT, bearer(added.key)), (reply) => reply.status)
    expect([yield* status, yield* status]).toEqual([200, 402])
    expect(yield* json("list")).toMatchObject([
      {
        id: "ci",
        team: "search",
        budget: { usd: 1, per: "week" },
        models: ["acme/tiny", "acme/b*"],
        source: "database"
      },
      { id: "root", source: "config" }
    ])
    expect((yield* keys("list")).stdout).toMatch(
      /^ci +search +chat:write,models:read +\$1 a week +active +1970-01-01 by cli:/m
    )
    expect((yield* keys("add --id ci")).stderr).toContain("There is a key with the id ci.")
    expect((yield* keys(`revoke ${added.key}`)).stderr).not.toContain(added.key)

    for (const id of ["ci", "root"]) expect((yield* keys(`revoke ${id}`)).stdout).toBe(`Revoked ${id}.\n`)
    yield* eventually(status, (it) => it === 401)
    expect((yield* keys("revoke ci")).stderr).toContain("It has been revoked.")
    const by = `cli:${userInfo().username}`
    expect(yield* json("log")).toMatchObject([
      { by, action: "add", id: "ci" },
      { by, action: "revoke", id: "ci" },
      { by, action: "revoke", id: "root" }
    ])
  })
)

it.scoped("keys rotate gives a new secret under the same limits", () =>
  Effect.gen(function* () {
    const { file, config } = yield* onDisk({ teams: { search: null } })
    const keys = (line: string) => Effect.map(heddle(`keys ${line} --config ${file}`), ({ stdout }) => stdout.trim())
    const { ask } = yield* serve(config)
    const old = yield* keys("add --id ci --team search --budget 1")
    yield* ask(SHORT, bearer(old))
    expect((yield* ask(SHORT, bearer(yield* keys("rotate ci")))).status).toBe(402)
    expect((yield* ask(SHORT, bearer(old))).status).toBe(401)
    expect(JSON.parse(yield* keys("list --json"))[0]).toMatchObject({ id: "ci", team: "search" })
  })
)

it.scoped("keys revoke does not claim what it cannot bring about", () =>
  Effect.gen(function* () {
    const { file, database } = yield* onDisk({ keys: [{ id: "boot", keyEnv: "BOOT" }] })
    const keys = (line: string) => heddle(`keys ${line} --config ${file}`, { env: { BOOT: "b".repeat(32) } })
    expect((yield* keys("list")).stdout).toContain("boot")
    expect(yield* keys("revoke boot")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("gateway's environment")
    })
    expect(yield* keys("revoke root")).toMatchObject({ code: 2, stderr: expect.stringContaining("No gateway uses") })
    expect(existsSync(database)).toBe(false)
  })
)

it.effect.each([
  ["keys revoke", "Give the id of one key: heddle keys revoke ID"],
  ["keys list --team a", "--team is for heddle keys add."],
  ["keys add --per day", "--per needs --budget."],
  ["keys add --budget $5", "--budget must be US dollars, such as 50 or 0.25."],
  ["keys", "Say what to do with keys. Use one of: add, list, revoke, rotate, log, new."],
  ["keys new --id a:b", "--id must be a name of 1 to 64 letters, digits, and . _ @ -."],
  ["serve --port 70000", "--port must be a whole number from 0 to 65535."],
  ["serve --config missing.yaml", "missing.yaml cannot be read: no such file or directory."]
])("%s is refused", ([line, message]) =>
  Effect.map(heddle(line!), (result) => expect(result).toEqual(refused(message!)))
)

it.scoped("a warning of the library's goes to stderr, and leaves the JSON whole", () =>
  Effect.gen(function* () {
    const { file, database } = yield* onDisk()
    writeFileSync(`${database}-unsaved`, '{"format":"hed')
    const { stdout, stderr } = yield* heddle(`keys add --id ada --json --config ${file}`)
    expect(JSON.parse(stdout)).toMatchObject({ id: "ada" })
    expect(stderr).toMatch(/^Warning: .*it is cut short/)
  })
)
