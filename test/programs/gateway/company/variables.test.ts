import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { existsSync } from "node:fs"
import { scratchFile } from "../../../support/files.js"
import { row, serve, type Wire } from "../kit.js"
import { bearer } from "./kit.js"

const SECRET = "hd-0123456789abcdef0123456789abcdef"

const config: Wire = {
  listen: "127.0.0.1:0",
  databaseEnv: "DATABASE",
  providers: { chat: { protocol: "openai-chat", baseUrlEnv: "BASE", headersEnv: { "x-token": "TOKEN" } } },
  offerings: [row("chat")],
  keys: [{ id: "a", keyEnv: "KEY" }]
}

const env = { DATABASE: "memory", BASE: "http://127.0.0.1:1/chat", TOKEN: "token", KEY: `${SECRET}\n` }

it.scoped("the database, a provider's URL and headers, and a key can come from variables", () =>
  Effect.gen(function* () {
    const DATABASE = yield* scratchFile("spend.db")
    const { ask, sent } = yield* serve(config, {}, { ...env, DATABASE })
    expect([(yield* ask()).status, (yield* ask({}, bearer(SECRET))).status]).toEqual([401, 200])
    expect(sent).toMatchObject([{ url: `${env.BASE}/chat/completions`, headers: { "x-token": "token" } }])
    expect(existsSync(DATABASE)).toBe(true)
  })
)

it.scoped.each([
  [{}, { DATABASE: "" }, "config.databaseEnv names DATABASE, which is not set."],
  [{}, { DATABASE: "mysql://u:hunter2@127.0.0.1/db" }, "config.databaseEnv names DATABASE, which must be"],
  [{}, { DATABASE: "heddle.db" }, "which must be an absolute path"],
  [{}, { KEY: "hunter2" }, "config.keys[0].keyEnv names KEY, which must be at least 32 characters"],
  [{ database: "memory" }, {}, "config takes database or databaseEnv, not both."],
  [{ storeEnv: "redis://:hunter2@127.0.0.1" }, {}, "config.storeEnv must be the name of a variable"],
  [{ storeEnv: "STORE" }, { STORE: "hunter2" }, "config.storeEnv names STORE, which must be"],
  [{ keys: [{ id: "a" }] }, {}, "config.keys[0] needs either sha256"],
  [{ alerts: { at: [1] } }, {}, "config.alerts needs webhook or webhookEnv."],
  [{ alerts: { webhook: "hunter2" } }, {}, "config.alerts.webhook must be a URL"],
  [{ alerts: { webhook: env.BASE, at: [80] } }, {}, "config.alerts.at[0] must be a share of the budget"],
  [{ retention: 90 }, {}, "config.retention must be a duration of a day or more"]
] as const)("%j with %j is refused", ([fields, variables, message]) =>
  Effect.map(Effect.flip(serve({ ...config, ...fields }, {}, { ...env, ...variables })), (error: Wire) => {
    expect(error.message).toContain(message)
    expect(error.message).not.toContain("hunter2")
  })
)
