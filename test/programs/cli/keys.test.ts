import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { parse } from "yaml"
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

it.effect.each([
  ["keys", "Say what to do with keys. Use one of: add, list, revoke, log, new."],
  ["keys new --id a:b", "--id must be a name of 1 to 64 letters, digits, and . _ @ -."],
  ["serve --port 70000", "--port must be a whole number from 0 to 65535."],
  ["serve --config missing.yaml", "missing.yaml cannot be read: no such file or directory."]
])("%s is refused", ([line, message]) =>
  Effect.map(heddle(line!), (result) => expect(result).toEqual(refused(message!)))
)
