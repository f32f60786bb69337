import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { existsSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { Simulator } from "../../../src/index.js"
import { scratchFile } from "../../support/files.js"
import { chat, json } from "../../support/provider.js"
import { adminOf, bearer, DOLLAR, onDisk } from "../gateway/company/kit.js"
import { as, configOf, keyFor, row, serve, serveOver } from "../gateway/kit.js"
import { heddle, refused } from "./harness.js"

it.scoped("spend reports a running gateway as a table, JSON and CSV", () =>
  Effect.gen(function* () {
    const { providers, offerings } = configOf([
      row("chat", DOLLAR),
      row("other", { model: "acme/free" }),
      row("third", { model: "acme/mute", ...DOLLAR })
    ])
    const keys = [keyFor("a", { team: "search" }), keyFor("b")]
    const { file, config } = yield* onDisk({ providers, offerings, keys, teams: { search: null } })
    const gateway = yield* serve(config, { third: json({ ...chat.body(), usage: undefined }) })
    for (const model of ["acme/tiny", "acme/tiny", "acme/mute"]) yield* gateway.ask({ model }, as("a"))
    yield* TestClock.adjust("1 day")
    yield* gateway.ask({ model: "acme/free" }, as("b"))
    const spend = (options: string) => Effect.map(heddle(`spend --config ${file} ${options}`), ({ stdout }) => stdout)
    expect(yield* spend("")).toMatchInlineSnapshot(`
      "Team    Key  Requests  Input  Output  Hit rate     Cost  Saved  Estimated  Unpriced
      search  a           3     21      11        0%    $2.20  $0.00          1         0
      (none)  b           1     10       5        0%  unknown  $0.00          0         1
      Total               4     31      16        0%    $2.20  $0.00          1         1

      Estimated: 1 request charged by an estimate, for want of the provider's count.
      Unpriced: 1 request without a price, and not in the cost.
      "
    `)
    expect(JSON.parse(yield* spend("--by team --until 1970-01-02 --json"))).toMatchObject([
      { team: "search", requests: 3, cost: "2.2", saved: "0", hitRate: 0 }
    ])
    expect(yield* spend("--by model,day --key b --csv")).toBe(
      (yield* adminOf(gateway).call("GET", "admin/spend?by=model,day&key=b&format=csv")).text
    )
  })
)

it.scoped("while the simulator answers, keys are in the real database and spend is said to be simulated", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile("heddle.yaml")
    const [real, simulated] = ["heddle.db", "heddle-simulated.db"].map((name) => join(dirname(file), name))
    writeFileSync(file, "")
    expect(yield* heddle(`spend --config ${file}`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`There is no ${real}.`)
    })
    const { ask } = yield* serveOver({ listen: 0, database: simulated! }, Simulator.layer())
    expect(existsSync(real!)).toBe(false)
    const { stdout: key } = yield* heddle(`keys add --id a --config ${file}`)
    yield* Effect.repeat(ask(), { until: ({ status }) => status === 401 })
    expect((yield* ask({ model: "claude-sonnet-5-6" }, bearer(key.trim()))).status).toBe(200)
    const { stdout, stderr } = yield* heddle(`spend --json --config ${file}`)
    expect([JSON.parse(stdout), stderr]).toMatchObject([
      [{ key: "a", requests: 1 }],
      expect.stringContaining("are simulated")
    ])
    expect((yield* heddle(`spend --json --config ${file}`, { env: { OPENAI_API_KEY: "dummy" } })).stdout).toBe("[]\n")
  })
)

it.effect.each([
  ["spend --by user", "--by must be some of team, key, model and day, with commas between them."],
  ["spend --since yesterday", '--since must be a time such as "2027-01-31" or "2027-01-31T12:00Z".'],
  ["spend --csv --json", "Choose --csv or --json, not both."]
])("%s is refused", ([line, message]) =>
  Effect.map(heddle(line!), (result) => expect(result).toEqual(refused(message!)))
)
