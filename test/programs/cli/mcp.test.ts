import { expect, it } from "@effect/vitest"
import { Effect, Either, Layer } from "effect"
import { writeFileSync } from "node:fs"
import { Simulator } from "../../../src/index.js"
import { splitCommand } from "../../../src/programs/cli/commands/run/servers.js"
import { scratchFile } from "../../support/files.js"
import { KEY } from "../../support/provider.js"
import { httpServer, tool } from "../mcp/kit.js"
import { heddle, refused, type RunOptions } from "./harness.js"

const MODEL = "anthropic/claude-sonnet-5-6"

const calling = (...toolCalls: NonNullable<Exclude<Simulator.Reply, string>["toolCalls"]>): RunOptions => ({
  env: { ANTHROPIC_API_KEY: KEY },
  http: Layer.orDie(
    Simulator.layer({ replies: [{ text: "Looking.", toolCalls }, ({ toolResults }) => toolResults.join("|")] })
  )
})

const guarded = Effect.gen(function* () {
  const { url, calls, sessions } = yield* httpServer()
  const path = yield* scratchFile("agent.yaml")
  writeFileSync(path, `model: { model_id: ${MODEL} }\nmcp_servers: { a: { url: "${url}", needs_approval: [write] } }`)
  return { line: `run --spec ${path} Go`, calls, sessions }
})

it.scoped("each --mcp adds a server, and only the answer goes to stdout", () =>
  Effect.gen(function* () {
    const one = yield* httpServer()
    const two = yield* httpServer({ list: () => ({ tools: [tool("find"), tool("odd", 7)] }) })
    const line = `run -m ${MODEL} --mcp ${one.url} --mcp ${two.url} Go`
    expect(yield* heddle(line, calling({ name: "read" }, { name: "find" }))).toEqual({
      code: 0,
      stdout: "Looking.\nran read|ran find\n",
      stderr: expect.stringMatching(/^Warning: .*"odd".*\nCalling read\nCalling find\nTokens: /)
    })
    expect([one.sessions.size, two.sessions.size]).toEqual([0, 0])
  })
)

it.scoped("a terminal is asked about each call, and only a yes runs it", () =>
  Effect.gen(function* () {
    const { line, calls } = yield* guarded
    const write = { name: "write", arguments: { text: "a  b\u001b[2J\u009b\u202e\n" } }
    const { code, stdout, stderr } = yield* heddle(line, { ...calling(write, write, write), typed: "\nY\nyep\n" })
    const denied = "The call was denied, and was not run."
    expect([code, stdout, calls]).toEqual([0, `Looking.\n${denied}|ran write|${denied}\n`, ["write"]])
    expect(stderr).toContain('write {\n  "text": "a  b\\u001b[2J\\u009b\\u202e\\n"\n}\nRun this call? [y/N] ')
  })
)

it.scoped.each([
  [{ stdin: "y\n" }, "there is no terminal to ask on, as stdin or stderr is redirected"],
  [{ typed: "" }, "the input ended without an answer"]
] as const)("with %j, a call that needs approval ends the run", ([input, why]) =>
  Effect.gen(function* () {
    const { line, calls, sessions } = yield* guarded
    const { code, stderr } = yield* heddle(line, { ...calling({ name: "read" }, { name: "write" }), ...input })
    expect(stderr).toContain(`heddle: A call to write needs approval, and ${why}. It was not run.\n`)
    expect([code, calls, sessions.size]).toEqual([1, ["read"], 0])
  })
)

it.scoped("--ask asks about every call", () =>
  Effect.gen(function* () {
    const { line, calls } = yield* guarded
    const { stdout } = yield* heddle(`${line} --ask`, { ...calling({ name: "read" }), typed: "n\n" })
    expect([stdout, calls]).toEqual([expect.stringContaining("denied"), []])
  })
)

it("a command is split at the spaces outside quotes, and nothing in it is expanded", () =>
  expect(splitCommand(` node  "my server.js" --say='"hi" $USER' "" C:\\a`)).toEqual(
    Either.right(["node", "my server.js", '--say="hi" $USER', "", "C:\\a"])
  ))

it.effect.each([
  ["node 'server.js", "--mcp has a quote that is not closed."],
  ["TOKEN=dummy node server.js", "--mcp cannot set variables. Name the server in a spec, with env or env_from."],
  ["ws://127.0.0.1:1", "--mcp must be a URL that starts with http:// or https://."]
] as const)("--mcp %j is refused", ([server, message]) =>
  Effect.map(heddle(["run", "--mcp", server, "Go"], calling()), ({ code, stdout, stderr }) =>
    expect({ code, stdout, stderr: stderr.replace(/^Offline.*\n/, "") }).toEqual(refused(message))
  )
)
