import { once } from "node:events"
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { ROOT } from "../../docs/pages.js"
import { KEY } from "../../support/provider.js"
import { freePort, scratchFolder, start } from "../support/processes.js"
import type { Check } from "./app/checks.js"
import { bundleWorker, installApps, WAYS } from "./apps.js"
import { install, isolated, RUNTIMES } from "./programs.js"
import { type Provider, startProvider } from "./provider.js"
import { serveWorker } from "./workerd.js"

const scratch = scratchFolder()
let provider: Provider
let closedUrl: string

beforeAll(async () => {
  await installApps(scratch.path)
  provider = await startProvider()
  closedUrl = `http://127.0.0.1:${await freePort()}`
  return provider.stop
})
afterAll(scratch.remove)

const variablesFor = (way: string) => ({ WAY: way, DUMMY_KEY: KEY, PROVIDER_URL: provider.url, CLOSED_URL: closedUrl })

const broken = { tag: "ApiError", kind: "transport", holdsKey: false }

const hints = (...packages: Array<string>) =>
  packages.map((name) => ({ tag: "SetupError", message: expect.stringContaining(`Run: npm install ${name}`) }))

const LACKING = {
  heddle: hints("@valibot/to-json-schema", "redis", "@effect/sql-pg", "@modelcontextprotocol/client"),
  "heddle/promise": hints("@valibot/to-json-schema", "redis", "@effect/sql-pg"),
  "heddle-standalone": hints("@valibot/to-json-schema", "redis", "pg", "libsql")
}

type Expected = Partial<Record<Check, unknown>>

const CALLS: Expected = {
  request: "Echo: Hi",
  stream: ["Echo: ", "Hi"],
  agent: { text: "AGENT LOOM" }
}

const FAILURES: Expected = {
  refused: broken,
  redirect: { tag: "ApiError", status: 307, holdsKey: false },
  cutRequest: broken,
  cutStream: broken
}

const everything = (way: keyof typeof LACKING): Expected => ({
  ...CALLS,
  ...FAILURES,
  abortRequest: "closed",
  abortStream: "closed",
  lacking: LACKING[way]
})

const FLAGS = { node: [], bun: ["--no-install"], deno: ["run", "--allow-net=127.0.0.1", "--allow-env", "--allow-read"] }

describe.each(RUNTIMES.filter((it) => it.name !== "workerd"))("$name $version", (runtime) => {
  let program: string
  beforeAll(async () => void (program = await install(runtime)))

  const launch = (app: string, args: ReadonlyArray<string>, variables?: Record<string, string>) => {
    const started = start(join(scratch.path, app), [...isolated(scratch.path, variables), program, ...args])
    onTestFinished(() => void started.child.kill("SIGKILL"))
    return started
  }

  /** Gives the output of a program that has to end by itself, and succeed. */
  const outputOf = async (...args: Parameters<typeof launch>) => {
    const { code, stdout, stderr } = await launch(...args).ended
    expect(code, stdout + stderr).toBe(0)
    return stdout
  }

  it.each(WAYS)("$way answers, fails as it should, and lets the process exit", async ({ way, app, module }) => {
    const expected = everything(way)
    const args = [...FLAGS[runtime.name], `${module}.main.js`, ...Object.keys(expected)]
    expect(JSON.parse(await outputOf(app, args, variablesFor(way)))).toMatchObject(expected)
  })

  // Deno's fetch has no timeouts.
  if (runtime.name !== "deno")
    it("a model may be silent for longer than fetch allows", async () => {
      const flags = runtime.name === "node" ? ["--import", "./impatient.js"] : FLAGS.bun
      const variables = { ...variablesFor("heddle/promise"), BUN_CONFIG_HTTP_IDLE_TIMEOUT: "1" }
      const outlasts = async (check: Check) =>
        expect(JSON.parse(await outputOf("heddle", [...flags, "promise.main.js", check], variables))).toEqual({
          [check]: { plainFailed: true, answered: true }
        })
      await Promise.all([outlasts("outlastRequest"), outlasts("outlastStream")])
    })

  it("the README's first program answers", async () => {
    const variables = { ANTHROPIC_API_KEY: KEY, PROVIDER_URL: provider.url }
    expect(await outputOf("heddle", [...FLAGS[runtime.name], "readme.js"], variables)).toMatch(/^Echo: Thread it/)
  })

  const heddle = [
    ...(runtime.name === "deno" ? ["run", "-A"] : FLAGS[runtime.name]),
    "node_modules/heddle/dist/bin/heddle.js"
  ]

  it("heddle run answers", async () => {
    const args = ["run", "--protocol", "anthropic", "--base-url", provider.url, "-m", "claude-sonnet-5-6", "Hi"]
    expect(await outputOf("heddle", [...heddle, ...args])).toBe("Echo: Hi\n")
  })

  it("heddle serve answers, hangs up when its caller does, and keeps the spend in SQLite", async () => {
    const config = join(mkdtempSync(join(scratch.path, "gateway-")), "heddle.yaml")
    writeFileSync(config, JSON.stringify({ providers: { anthropic: { baseUrl: provider.url, apiKey: KEY } } }))
    const { child, ended } = launch("heddle", [...heddle, "serve", "--config", config, "--port", "0"])
    const [url] = await Promise.race([once(child.stdout, "data"), ended.then(({ stderr }) => [stderr])])
    const ask = (content: string, stream: boolean, signal: AbortSignal | null = null) =>
      fetch(`${String(url).trim()}/v1/chat/completions`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ model: "anthropic/claude-sonnet-5-6", stream, messages: [{ role: "user", content }] }),
        signal
      })

    expect(await (await ask("Hi", false)).json()).toMatchObject({ choices: [{ message: { content: "Echo: Hi" } }] })
    expect(await (await ask("Hi", true)).text()).toMatch(/"Echo: ".*"Hi".*\[DONE\]/s)
    for (const stream of [false, true]) {
      const [prompt, caller] = [`hold ${crypto.randomUUID()}`, new AbortController()]
      const reply = ask(prompt, stream, caller.signal)
      await (stream ? reply : provider.until(`asked ${prompt}`))
      caller.abort()
      await expect(reply.then((it) => it.text())).rejects.toThrow(/abort/)
      await provider.until(`closed ${prompt}`)
    }

    child.kill("SIGTERM")
    expect(await ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining(KEY) })
    const spend = await outputOf("heddle", [...heddle, "spend", "--config", config, "--json"])
    expect(JSON.parse(spend)).toMatchObject([{ requests: 4 }])
  })
})

describe.each(RUNTIMES.filter((it) => it.name === "workerd"))("$name $version", (runtime) => {
  let program: string
  beforeAll(async () => void (program = await install(runtime)))

  it("every module of heddle loads", async () => {
    const app = join(scratch.path, "heddle")
    await bundleWorker(app, "all")
    expect(await (await fetch(await serveWorker(program, app, "all", {}))).json()).toContain("Session")
  })

  describe.each(WAYS)("$way", ({ way, app, module }) => {
    beforeAll(async () => void (await bundleWorker(join(scratch.path, app), module)))

    const serve = async () => {
      const url = await serveWorker(program, join(scratch.path, app), module, variablesFor(way))
      return async (expected: Expected) => {
        const reply = await fetch(`${url}/${Object.keys(expected).join()}`)
        expect(reply.status).toBe(200)
        expect(await reply.json()).toMatchObject(expected)
      }
    }

    it("answers, and fails as it should", async () => (await serve())(everything(way)))

    it("serves concurrent requests with one client, from its first use on", async () => {
      const check = await serve()
      for (let round = 0; round < 2; round++) await Promise.all(Array.from({ length: 8 }, () => check(CALLS)))
    })
  })
})

it("the docs name the versions that are checked", () => {
  const page = readFileSync(join(ROOT, "docs/reference/runtimes.md"), "utf8")
  expect(RUNTIMES.filter(({ version }) => !page.includes(version))).toEqual([])
})
