// It installs a tarball, or with INSTALL_FROM=git a git URL.
import { once } from "node:events"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { afterAll, beforeAll, describe, expect, inject, it, onTestFinished } from "vitest"
import { ROOT } from "../../docs/pages.js"
import { THOROUGH } from "../../support/thorough.js"
import { chat, sseText } from "../../support/provider.js"
import { type LlamaServer, startLlama } from "../support/llama.js"
import { run, scratchFolder, start } from "../support/processes.js"
import { tool, tsc } from "./tools.js"

const PROGRAM = `
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import { Effect, Layer } from "effect"
import { ModelAdapter, ModelResponse } from "heddle"
import * as OpenAiChat from "heddle/OpenAiChat"

export const ask = (baseUrl) => {
  const model = OpenAiChat.layer({ model: "tiny", baseUrl, apiKey: "dummy" })
  const answer = Effect.map(ModelAdapter.request("Hello"), ModelResponse.text)
  return Effect.runPromise(Effect.provide(answer, Layer.provide(model, NodeHttpClient.layerUndici)))
}
`

/** A project that emits declarations has to be able to name whatever it is given. */
const INFERRED = `
import { Agent, Anthropic, Gateway, OpenAiResponses, OutputPolicy, Provider, Session, TestModel } from "heddle"
export const layers = [Provider.layer("a/b"), Anthropic.layer({ model: "a" }), OpenAiResponses.layer({ model: "a" })]
export const others = [Anthropic.fromEnv, OpenAiChat.layer({ model: "a" }), TestModel.layer(), Gateway.layer()]
export const agent = Agent.make({ output: OutputPolicy.text() })
export const uses = [Agent.run(agent, "Hi"), Agent.stream(agent, "Hi"), Session.make(agent)]
`

const scratch = scratchFolder()

/** A git URL gives the last commit, not the working tree, and npm installs all of its tools to build it. */
const fromGit = process.env.INSTALL_FROM === "git"
const tarballs = inject("tarballs")
const source = fromGit ? `git+${pathToFileURL(ROOT).href.replace(/\/$/, "")}` : tarballs.heddle

/** A provider that sends the first word of a reply, and leaves the rest to the test. */
const slowProvider = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  onTestFinished(() => server.close().closeAllConnections())
  await once(server, "listening")
  const reply = once(server, "request").then(([, response]) => {
    const open = (response as ServerResponse).writeHead(200, { "content-type": "text/event-stream" })
    open.write(sseText([...chat.opening, chat.delta("First")]))
    return { say: (text: string) => open.write(sseText([chat.delta(text)])), closed: once(open, "close") }
  })
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, reply }
}

let llama: LlamaServer
beforeAll(async () => {
  llama = await startLlama()
  return llama.stop
})
afterAll(scratch.remove)

describe.each(fromGit ? [] : Object.entries(tarballs))("the tarball of %s", (_, tarball) => {
  it.each([["publint", "--strict"], ...(THOROUGH ? [["attw", "--profile=esm-only"]] : [])])(
    "passes %s",
    async (name, flag) => {
      const { code, stdout, stderr } = await start(ROOT, [tool(name), tarball, flag]).ended
      expect(code, stdout + stderr).toBe(0)
    }
  )
})

describe(`installed in an empty folder from ${fromGit ? "a git URL" : "the tarball"}`, () => {
  // The name holds a space, as users' paths do.
  const folder = join(scratch.path, "my app")
  const node = (code: string) => start(folder, ["node", "--input-type=module", "-e", code]).ended
  const heddleRun = (protocol: string, baseUrl: string, input?: string) => {
    const options = ["--protocol", protocol, "--base-url", baseUrl, "-m", llama.model]
    const started = start(folder, ["node_modules/.bin/heddle", "run", ...options, "Hello"], input)
    onTestFinished(() => void started.child.kill("SIGKILL"))
    return started
  }

  beforeAll(async () => {
    mkdirSync(folder)
    await run(folder, "npm", "install", "--prefix", ".", "--no-audit", "--no-fund", source)
  })

  it.each(["anthropic", "openai-chat", "openai-responses"])(
    "heddle run answers from llama.cpp over %s",
    async (protocol) => {
      expect(await heddleRun(protocol, llama.baseUrl, "Some piped text.").ended).toEqual({
        code: 0,
        stdout: expect.stringMatching(/^Lorem.*\n$/s),
        stderr: expect.stringMatching(/^Tokens: [1-9]\d* in.*, [1-9]\d* out\nCost: unknown/)
      })
    }
  )

  it("a program imports the root and a subpath", async () => {
    writeFileSync(join(folder, "program.mjs"), PROGRAM)
    const result = await node(`import { ask } from "./program.mjs"; console.log(await ask("${llama.baseUrl}"))`)
    expect(result).toEqual({ code: 0, stdout: expect.stringMatching(/^Lorem/), stderr: "" })
  })

  it("the types come with it", async () => {
    const typed = PROGRAM.replace("(baseUrl) =>", "(baseUrl: string): Promise<string> =>")
    writeFileSync(
      join(folder, "program.mts"),
      `${typed}${INFERRED}// @ts-expect-error\nOpenAiChat.layer({ model: 7 })\n`
    )
    const flags = ["--strict", "--declaration", "--noEmit", "--skipLibCheck", "--module", "nodenext"]
    expect(await run(folder, ...tsc, ...flags, "program.mts")).toBe("")
  })

  it("a feature whose optional package is missing says what to install", async () => {
    writeFileSync(join(folder, "redis.yaml"), "store: redis://127.0.0.1:1")
    expect(
      await start(folder, ["node_modules/.bin/heddle", "serve", "--port", "0", "--config", "redis.yaml"]).ended
    ).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Run: npm install redis@6\n")
    })
    const { stdout } = await node(`
      import { Effect, Layer } from "effect"
      import { DurableAgent } from "heddle"
      const client = DurableAgent.layerClient({ url: "postgres://127.0.0.1:1/none" })
      console.log((await Effect.runPromise(Effect.flip(Layer.launch(client)))).message)`)
    expect(stdout).toMatch(/Run: npm install .*@effect\/sql-pg/)
  })

  it.each(["--help", "--version", "models sonnet", "keys new", "run --json Hi", "doctor --help"])(
    "heddle %s works",
    async (line) => {
      const { code, stdout } = await start(folder, ["node_modules/.bin/heddle", ...line.split(" ")]).ended
      expect([code, stdout]).toEqual([0, expect.stringMatching(/\S/)])
    }
  )

  it("heddle serve answers from heddle simulate, and has its dashboard", async () => {
    const urlOf = async (...args: Array<string>) => {
      const { child, ended } = start(folder, ["node_modules/.bin/heddle", ...args, "--port", "0"])
      onTestFinished(() => void child.kill("SIGKILL"))
      const failed = ended.then(({ stderr }) => [stderr])
      return String((await Promise.race([once(child.stdout, "data"), failed]))[0]).trim()
    }
    const anthropic = { baseUrl: await urlOf("simulate"), apiKey: "dummy" }
    writeFileSync(join(folder, "gateway.yaml"), JSON.stringify({ providers: { anthropic } }))
    const url = await urlOf("serve", "--config", "gateway.yaml")
    const reply = await fetch(`${url}/v1/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ model: "anthropic/claude-sonnet-5-6", messages: [{ role: "user", content: "Hi" }] })
    })
    expect(await reply.json()).toMatchObject({ choices: [{ message: { content: "Simulated reply to: Hi" } }] })
    // The command and the library each have a copy.
    const inLibrary = join(folder, "node_modules/heddle/dist/chunks/public/views/keys.js")
    expect(await (await fetch(`${url}/dashboard/views/keys.js`)).text()).toBe(readFileSync(inLibrary, "utf8"))
  })

  it("importing the root loads none of the packages that only the gateway, specs or undici need", async () => {
    const { stdout } = await node(`import "heddle"
      import { createRequire } from "node:module"
      console.log(Object.keys(createRequire(import.meta.url).cache).join("\\n"))`)
    expect(stdout).toContain("fastest-levenshtein")
    expect(stdout).not.toMatch(/node_modules.(yaml|prom-client|undici|ws|libsql)\b/)
  })

  it("internal files are out of reach", async () => {
    expect((await node('import "heddle/dist/index.js"')).stderr).toContain("ERR_PACKAGE_PATH_NOT_EXPORTED")
  })

  it("wrong usage gives one line and exit code 2", async () => {
    expect(await start(folder, ["node_modules/.bin/heddle", "run", "--jsno", "Hi"]).ended).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/^heddle: Unknown option .*\n$/)
    })
  })

  it("text shows before the reply ends, and Ctrl-C closes the socket", async () => {
    const { baseUrl, reply } = await slowProvider()
    const { child, ended } = heddleRun("openai-chat", baseUrl)
    await once(child.stdout, "data")
    child.kill("SIGINT")
    await (
      await reply
    ).closed
    expect(await ended).toEqual({ code: 130, stdout: "First", stderr: "" })
  })

  it("a closed pipe ends the run quietly", async () => {
    const { baseUrl, reply } = await slowProvider()
    const { child, ended } = heddleRun("openai-chat", baseUrl)
    await once(child.stdout, "data")
    await once(child.stdout.destroy(), "close")
    const { say, closed } = await reply
    say(" unread")
    await closed
    expect(await ended).toMatchObject({ code: 0, stderr: "" })
  })
})
