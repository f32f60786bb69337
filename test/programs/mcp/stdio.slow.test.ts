import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, TestClock } from "effect"
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync, realpathSync } from "node:fs"
import { tmpdir } from "node:os"
import { fileURLToPath } from "node:url"
import { vi } from "vitest"
import { AgentSpec, Mcp } from "../../../src/index.js"
import { scratchFile } from "../../support/files.js"
import { caughtLogs } from "../../support/observed.js"
import { compiled } from "../../support/sources.js"
import { eventually, opened } from "./kit.js"

const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url))
const server = { command: process.execPath, args: [pathOf("server.js")] }
const TOKEN = "plum-orchard-lantern"

/** An orphan that has ended is a zombie until something collects it. */
const isRunning = (pid: number) =>
  /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout)

const about = (run: Effect.Effect.Success<ReturnType<typeof opened>>) =>
  Effect.map(run.call("about"), ({ content }) => JSON.parse(content as string))

const shell = (script: string, ...args: Array<string>) => ({ command: "sh", args: ["-c", script, ...args] })

/** Never answers, ignores SIGTERM, and has a child that does too. */
const deaf = Effect.map(scratchFile("pid"), (file) => ({
  options: shell('trap "" TERM; sleep 600 & echo $! > "$0"; wait', file),
  started: eventually(() => expect(readFileSync(file, "utf8")).toMatch(/\n/)).pipe(
    Effect.map(() => Number(readFileSync(file, "utf8")))
  )
}))

it.scoped("a spec's server gets its own variables and folder, and none of our keys", () =>
  Effect.gen(function* () {
    vi.stubEnv("OUR_KEY", "dummy").stubEnv("MY_TOKEN", TOKEN)
    yield* Effect.addFinalizer(() => Effect.sync(vi.unstubAllEnvs))
    const files = { ...server, cwd: tmpdir(), env: { MODE: "test" }, env_from: { TOKEN: "MY_TOKEN" } }
    const spec = yield* AgentSpec.parse(JSON.stringify({ model: { model_id: "grok" }, mcp_servers: { files } }))
    const { env, cwd, pid } = yield* Effect.scoped(Effect.flatMap(opened(spec.agent.toolsets![0]!), about))
    const { HOME, LOGNAME, PATH, SHELL, TERM, USER } = process.env
    expect(env).toEqual({ HOME, LOGNAME, PATH, SHELL, TERM, USER, MODE: "test", TOKEN })
    expect([cwd, isRunning(pid)]).toEqual([realpathSync(tmpdir()), false])
  })
)

it.scoped("a server outlasts noise and cancellation, and after a crash is started again for the next call", () =>
  Effect.gen(function* () {
    const run = yield* opened(yield* Mcp.stdio(server))
    const tools = yield* run.tools
    expect((yield* run.call("noisy")).content).toBe('"done"')

    const waiting = yield* Effect.fork(run.call("wait"))
    const { pid } = yield* Effect.repeat(about(run), { until: ({ waiting }) => waiting === 1 })
    yield* Fiber.interrupt(waiting)
    expect(yield* about(run)).toMatchObject({ cancelled: 1, pid })

    expect(yield* run.call("crash")).toMatchObject({
      isError: true,
      content:
        'The MCP server "node" exited with code 3. The call may have had its effect, so check before you repeat it.'
    })
    expect(yield* run.tools).toBe(tools)

    const logs = caughtLogs()
    const [one, two] = yield* Effect.provide(Effect.all([about(run), about(run)], { concurrency: 2 }), logs.layer)
    expect(one.pid).not.toBe(pid)
    expect(two.pid).toBe(one.pid)
    expect(logs.messages).toEqual([expect.stringContaining("Connecting again")])
    expect(yield* run.tools).toBe(tools)
  })
)

describe.concurrent("no process is left", () => {
  it.scoped("when a server behind a wrapper ignores its closed input and SIGTERM", () =>
    Effect.gen(function* () {
      const wrapped = Mcp.stdio(shell('"$0" "$1" stubborn; true', server.command, ...server.args))
      const pid = yield* wrapped.pipe(
        Effect.flatMap(opened),
        Effect.flatMap(about),
        Effect.map(({ pid }) => (expect(isRunning(pid)).toBe(true), pid)),
        Effect.scoped
      )
      expect(isRunning(pid)).toBe(false)
    })
  )

  it.scoped("when connecting runs out of time", () =>
    Effect.gen(function* () {
      const { options, started } = yield* deaf
      const connecting = yield* Effect.fork(Effect.flip(Mcp.stdio(options)))
      const pid = yield* started
      yield* TestClock.adjust("60 seconds")
      expect((yield* Fiber.join(connecting)).message).toContain("did not answer within")
      expect(isRunning(pid)).toBe(false)
    })
  )

  it.scoped("when connecting is interrupted", () =>
    Effect.gen(function* () {
      const { options, started } = yield* deaf
      const connecting = yield* Effect.fork(Mcp.stdio(options))
      const pid = yield* started
      yield* Fiber.interrupt(connecting)
      expect(isRunning(pid)).toBe(false)
    })
  )

  it.scoped("when our own process is killed", () =>
    Effect.gen(function* () {
      const { options, started } = yield* deaf
      const script = `const { startGroup } = await import(${JSON.stringify(compiled("programs/mcp/processGroup.js"))})
        await startGroup("sh", ${JSON.stringify(options.args)}, { env: process.env })
        console.log("Started")`
      const parent = spawn(process.execPath, ["--input-type=module", "-e", script])
      yield* Effect.promise(() => once(parent.stdout, "data"))
      const pid = yield* started
      parent.kill("SIGKILL")
      yield* eventually(() => expect(isRunning(pid)).toBe(false))
    })
  )
})

it.scoped.each([
  [
    { ...shell('echo "Bad login $K" >&2; exit 2'), env: { K: Redacted.make(TOKEN) } },
    '"sh" exited with code 2. Its stderr ends with: Bad login [redacted]'
  ],
  [
    {
      command: "sh",
      args: ["-c", 'echo "$0 refused ${1#*=}" >&2; exit 2', "plain-argument", Redacted.make(`--as=${TOKEN}`)]
    },
    '"sh" exited with code 2. Its stderr ends with: plain-argument refused [redacted]'
  ],
  [shell("sleep 600 & exit 1"), '"sh" exited with code 1.'],
  [shell("exec >&-; sleep 600"), '"sh" closed the connection.'],
  [shell("head -c 70000000 /dev/zero 2>&-"), '"sh" sent a message of over 64 MiB, and was stopped.'],
  [{ command: "/no/such" }, '"such" could not be started: the program was not found. Check command and PATH.'],
  [
    { command: `serve --key ${TOKEN}` },
    "could not be started: the program was not found. Give the program alone as command, and the rest as args."
  ],
  [{ command: "sh", cwd: "/no/such" }, '"sh" could not be started: the folder /no/such does not exist.']
] as const)("a server that cannot start says why at once (%#)", ([options, what]) =>
  Effect.map(Effect.flip(Mcp.stdio(options)), ({ message }) => expect(message).toBe(`The MCP server ${what}`))
)
