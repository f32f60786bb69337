import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { text } from "node:stream/consumers"
import { add } from "../../../src/schema/spend/decimal.js"
import { scratchFile } from "../../support/files.js"
import { compiled } from "../../support/sources.js"
import { heddle, refused } from "../cli/harness.js"
import { callerOf, listenOnLoopback, type Wire } from "../gateway/kit.js"

const PROGRAM = compiled("programs/cli/main.js")

const costOf = (rows: ReadonlyArray<Wire>): string => rows.map(({ cost = "0" }) => cost).reduce(add)

it.scopedLive("the demo serves a simulated company, whatever the folder and the environment hold", () =>
  Effect.gen(function* () {
    let vendorCalls = 0
    const vendor = yield* listenOnLoopback((_, response) => (vendorCalls++, response.end()))
    const config = yield* scratchFile("heddle.yaml")
    writeFileSync(config, "not: a config")
    const env = { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: vendor }
    const child = yield* Effect.acquireRelease(
      Effect.sync(() =>
        spawn(process.execPath, [PROGRAM, "serve", "--demo", "--port", "0"], { env, cwd: dirname(config) })
      ),
      (child) => Effect.sync(() => child.kill("SIGKILL"))
    )
    const [notes, closed] = [text(child.stderr), once(child, "close")]
    const url = String(yield* Effect.promise(() => once(child.stdout, "data"))).trim()
    const { get, ask } = callerOf(url)
    const admin = (path: string) => Effect.map(get(`/api/v1/admin/${path}`), ({ json }): Wire => json.data)
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
    expect(yield* admin("status")).toMatchObject({ demo: true, simulated: true, hasKeys: true })

    const { total, days, teams, keys, models } = yield* admin("overview")
    expect([days, teams, keys, models].map(costOf)).toEqual(Array(4).fill(total.cost))
    expect([teams.length, keys.length, total.unpricedRequests]).toEqual([5, 12, 0])
    expect(Math.min(days.length - 55, total.cost - 500, total.saved - 500, total.estimatedRequests)).toBeGreaterThan(0)

    const budgets = yield* admin("budgets")
    const pilot = keys.find(({ key }: Wire) => key === "onboarding-pilot")
    const near = budgets.filter(({ share }: Wire) => share > 0.8)
    expect(near).toContainEqual(expect.objectContaining({ name: pilot.key, used: pilot.cost }))
    expect([near.length <= 2, budgets[0].share < 1]).toEqual([true, true])

    const losses = (yield* admin("losses")).keys
    const causes = losses.map(({ key, rootCauses }: Wire) => [key, rootCauses.map(({ cause }: Wire) => cause)])
    expect(Object.fromEntries(causes)).toEqual({
      "support-chat": ["systemChanged"],
      "incident-agent": ["toolsChanged"],
      "contract-review": ["expired"],
      "report-writer": ["noCachePoint"]
    })
    expect(Number(losses.find(({ key }: Wire) => key === "contract-review").keepWarmSaving)).toBeGreaterThan(10)

    expect((yield* ask({ model: "anthropic/claude-sonnet-5-6" })).content).toBe("Simulated reply to: Hi")
    expect(yield* admin("requests?key=")).toMatchObject([{ status: 200 }])
    const recent = yield* admin("requests?limit=200")
    expect(new Set(recent.map(({ attempts }: Wire) => attempts.length))).toEqual(new Set([0, 1, 2]))
    expect(recent).toContainEqual(expect.objectContaining({ key: "coding-agents", endpoint: "/v1/chat/completions" }))

    child.kill("SIGINT")
    expect([(yield* Effect.promise(() => closed))[0], vendorCalls]).toEqual([0, 0])
    expect(readdirSync(dirname(config))).toEqual(["heddle.yaml"])
    expect((yield* Effect.promise(() => notes)).trim().split("\n")).toEqual([
      `Open ${url}/dashboard in a browser.`,
      expect.stringContaining("Everything in it is simulated"),
      expect.stringContaining("need no key")
    ])
  })
)

it.effect("the demo takes no config", () =>
  Effect.gen(function* () {
    expect(yield* heddle("serve --demo --check")).toEqual(refused("--demo reads no config, so leave out --check."))
    expect(yield* heddle("serve --demo --config a")).toEqual(refused("--demo reads no config, so leave out --config."))
  })
)
