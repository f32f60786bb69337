import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import Connection from "libsql"
import { readdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { stringify } from "yaml"
import { textOf } from "../../formats/samples.js"
import { scriptedClient, status } from "../../support/provider.js"
import { onDisk } from "../gateway/company/kit.js"
import { heddle } from "./harness.js"

const check = (file: string) => {
  const { layer, sent } = scriptedClient(status(500))
  return Effect.map(heddle(`serve --check --config ${file}`, { http: layer }), (result) => ({ ...result, sent }))
}

it.scoped("--check says what would be served, and makes no file and no call", () =>
  Effect.gen(function* () {
    const { file, database } = yield* onDisk({
      teams: { search: null },
      alerts: { webhook: "http://127.0.0.1:1/hook" }
    })
    const { code, stdout, sent } = yield* check(file)
    expect([code, sent, readdirSync(dirname(file))]).toEqual([0, [], ["heddle.yaml"]])
    expect(stdout).toContain(
      `Providers: chat, other, with 2 models\nDatabase: ${database}\nAccess: 1 key, 1 team\nAlerts: on\n`
    )
  })
)

it.scoped("--check leaves the tables of an older release as they are", () =>
  Effect.gen(function* () {
    const { file, database } = yield* onDisk()
    const connection = new Connection(database)
    connection.exec(textOf("v2/entries.sql"))
    expect((yield* check(file)).code).toBe(0)
    expect(connection.prepare("SELECT version FROM heddle_version").all()).toEqual([{ version: 2 }])
    connection.close()
  })
)

it.scoped("--check fails for what would fail a start, or leave a key without its team", () =>
  Effect.gen(function* () {
    const { file, config } = yield* onDisk({ teams: { search: null } })
    const { keys: _, ...keyless } = config
    const problemOf = (changed: object) =>
      Effect.suspend(() => {
        writeFileSync(file, stringify(changed))
        return Effect.map(check(file), ({ code, stderr }) => `${code} ${stderr}`)
      })
    expect(yield* problemOf({ ...keyless, listen: "0.0.0.0:8080" })).toMatch(/^2 .*not on loopback/)
    expect(yield* problemOf({ ...config, database: file })).toMatch(/^2 .*is not a SQLite database/)
    expect(yield* problemOf({ ...config, audit: { file: join(file, "audit.jsonl") } })).toMatch(
      /^2 .*cannot be written/
    )
    expect(yield* problemOf({ ...config, audit: { file: dirname(file) } })).toMatch(/^2 .*cannot be written/)
    expect(yield* problemOf(config)).toBe("0 ")
    yield* heddle(`keys add --id a --team search --config ${file}`)
    expect(yield* problemOf({ ...keyless, listen: "0.0.0.0:8080" })).toBe("0 ")
    expect(yield* problemOf({ ...config, teams: {} })).toMatch(/^2 .*The key a is in the team search/)
  })
)
