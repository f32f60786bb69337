import { expect, it } from "@effect/vitest"
import { Duration, Effect } from "effect"
import { readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { parse } from "yaml"
import { ROOT } from "../docs/pages.js"
import { heddle, refused } from "../programs/cli/harness.js"
import { scratchFile } from "../support/files.js"
import { scriptedClient, status } from "../support/provider.js"

const read = (path: string) => readFileSync(join(ROOT, path), "utf8")

const VALUES: Record<string, string> = {
  HEDDLE_ADMIN_KEY: "dummy".repeat(8),
  HEDDLE_DATABASE: "memory",
  ANTHROPIC_API_KEY: "dummy",
  ANTHROPIC_UPSTREAM_URL: "http://127.0.0.1:1"
}

const check = (file: string, variables: ReadonlyArray<string>) =>
  heddle(["serve", "--check", "--config", file], {
    http: scriptedClient(status(500)).layer,
    env: Object.fromEntries(variables.map((name) => [name, VALUES[name]!]))
  })

it.effect("the compose file gives the gateways their config's variables, and time to drain", () =>
  Effect.gen(function* () {
    const { environment, stop_grace_period: grace } = parse(read("compose.yaml")).services["gateway-1"]
    const file = "examples/deploy/heddle.yaml"
    expect(yield* check(join(ROOT, file), Object.keys(environment))).toMatchObject({ code: 0, stderr: "" })
    expect(Number(/^(\d+)m$/.exec(grace)?.[1])).toBeGreaterThan(Duration.toMinutes(parse(read(file)).timeouts.drain))
  })
)

it.scoped("the image's own config serves a vendor whose key is set, and never without an admin key", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile("heddle.yaml")
    writeFileSync(file, read("examples/deploy/image.yaml").replace("/data", dirname(file)))
    expect((yield* check(file, ["ANTHROPIC_API_KEY", "HEDDLE_ADMIN_KEY"])).stdout).toContain("Providers: anthropic,")
    expect(yield* check(file, ["ANTHROPIC_API_KEY"])).toEqual(
      refused("config.keys[0].keyEnv names HEDDLE_ADMIN_KEY, which is not set.")
    )
  })
)
