import { Effect } from "effect"
import { writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { stringify } from "yaml"
import type { Gateway } from "../../../../src/index.js"
import { scratchFile } from "../../../support/files.js"
import { as, type callerOf, configOf, keyFor, row, type Wire } from "../kit.js"

/** A scripted reply has 10 tokens in and 5 out, and so costs a dollar. */
export const DOLLAR = { prices: { input: 0, output: 200_000 } }

/** A request that reserves no more than it costs. */
export const SHORT = { max_tokens: 5 }

export const ADMIN = keyFor("root", { scopes: ["admin", "metrics:read"] })

export const companyConfig = ({ keys = [], ...rest }: Wire = {}): Gateway.Config =>
  configOf([row("chat", DOLLAR), row("other", { ...DOLLAR, model: "acme/big" })], { keys: [ADMIN, ...keys], ...rest })

export const bearer = (key: string) => ({ authorization: `Bearer ${key}` })

export const adminOf = ({ send }: Pick<ReturnType<typeof callerOf>, "send">, headers: object = as("root")) => {
  const call = (method: string, path: string, body?: unknown) =>
    send(`/api/v1/${path}`, {
      method,
      headers: { "content-type": "application/json", ...headers },
      body: body === undefined ? null : typeof body === "string" ? body : JSON.stringify(body)
    })
  return {
    call,
    read: (path: string) => Effect.map(call("GET", path), ({ json }): Wire => json.data ?? json),
    add: (fields: object) => Effect.map(call("POST", "keys", fields), ({ json }): Wire => ({ ...json.data, ...json }))
  }
}

/** A config in a file of its own, with its database beside it. */
export const onDisk = (fields: Wire = {}) =>
  Effect.map(scratchFile("heddle.yaml"), (file) => {
    const database = join(dirname(file), "heddle.db")
    const config = companyConfig({ database, ...fields })
    writeFileSync(file, stringify(config))
    return { file, database, config }
  })

export const realPause = (millis: number) => Effect.promise(() => new Promise((done) => setTimeout(done, millis)))

/** Asks again in real time, whatever the clock of the test. */
export const eventually = <A, E, R>(read: Effect.Effect<A, E, R>, holds: (value: A) => unknown) =>
  Effect.gen(function* () {
    for (; ; yield* realPause(25)) {
      const value = yield* read
      if (holds(value)) return value
    }
  })
