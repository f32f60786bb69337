import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, TestClock } from "effect"
import { inspect } from "node:util"
import { Mcp } from "../../../src/index.js"
import { caughtLogs } from "../../support/observed.js"
import { eventually, httpServer, listen, opened, text, tool } from "./kit.js"

const TOKEN = "plum-orchard-lantern"

/** A server whose calls never end, with one under way. */
const midCall = Effect.gen(function* () {
  const signals: Array<AbortSignal> = []
  const server = yield* httpServer({ call: (_, { signal }) => new Promise(() => signals.push(signal)) })
  const run = yield* opened(yield* Mcp.http({ url: server.url, prefix: "fs", timeout: "5 minutes" }))
  const call = yield* Effect.fork(run.call("fs_write"))
  yield* eventually(() => expect(signals).toHaveLength(1))
  return { server, run, call, cancelled: eventually(() => expect(signals[0]!.aborted).toBe(true)) }
})

describe("a call that does not end", () => {
  it.scoped("is cancelled at its time limit, and its connection is closed", () =>
    Effect.gen(function* () {
      const { server, call, cancelled } = yield* midCall
      const { socket } = server.requests.findLast(({ method }) => method === "POST")!
      yield* TestClock.adjust("5 minutes")
      expect(yield* Fiber.join(call)).toMatchObject({
        isError: true,
        content: expect.stringMatching(
          /^The MCP server "fs" did not answer within its timeout of 5m\. The call may have/
        )
      })
      yield* cancelled
      yield* eventually(() => expect(socket.destroyed).toBe(true))
    })
  )

  it.scoped("is cancelled when it is interrupted", () =>
    Effect.flatMap(midCall, ({ call, cancelled }) => Effect.zipRight(Fiber.interrupt(call), cancelled))
  )

  it.scoped("fails at once when the server dies, is not repeated, and leaves the list as it was", () =>
    Effect.gen(function* () {
      const { server, run, call } = yield* midCall
      const tools = yield* run.tools
      server.stop()
      expect(yield* Fiber.join(call)).toMatchObject({ isError: true, content: expect.stringContaining("may have had") })
      expect((yield* run.call("fs_read")).content).toContain("could not be reached")
      expect(server.calls).toEqual(["write"])
      expect(yield* run.tools).toBe(tools)
    })
  )
})

describe("a session", () => {
  it.scoped("that has expired is replaced once, and each refused call runs once", () =>
    Effect.gen(function* () {
      const { url, sessions, calls, behaviour } = yield* httpServer()
      const run = yield* opened(yield* Mcp.http({ url }))
      sessions.clear()
      behaviour.list = () => ({ tools: [tool("new")] })
      const results = yield* Effect.all([run.call("read"), run.call("write"), run.call("read")], { concurrency: 3 })
      expect(results.map(({ content }) => content)).toEqual(["ran read", "ran write", "ran read"])
      expect([calls.length, sessions.size]).toEqual([3, 1])
      expect(yield* run.names).toEqual(["new"])
    }).pipe(Effect.provide(caughtLogs().layer))
  )

  it.scoped("outlasts a server error, whose call is not repeated", () =>
    Effect.gen(function* () {
      const { url, behaviour, sessions } = yield* httpServer()
      const run = yield* opened(yield* Mcp.http({ url }))
      let posts = 0
      behaviour.intercept = ({ method }, response) =>
        method === "POST" && posts++ === 0 && response.writeHead(502).end()
      expect((yield* run.call("write")).content).toMatch(/HTTP 502\. The call may have had its effect/)
      expect((yield* run.call("read")).content).toBe("ran read")
      expect([posts, sessions.size]).toEqual([2, 1])
    })
  )

  it.scoped("ends with its scope, and is not opened again", () =>
    Effect.gen(function* () {
      const { url, sessions } = yield* httpServer()
      const [toolset, run] = yield* Effect.scoped(
        Effect.flatMap(Mcp.http({ url }), (toolset) => Effect.map(opened(toolset), (run) => [toolset, run] as const))
      )
      expect((yield* run.call("read")).content).toContain("was closed with its scope")
      expect((yield* Effect.flip(toolset.open)).message).toContain("Run the agent inside the scope")
      expect(sessions.size).toBe(0)
    })
  )

  it.scoped("that never starts fails at the time limit", () =>
    Effect.gen(function* () {
      const { url, host, requests } = yield* httpServer({ intercept: () => true })
      const connecting = yield* Effect.fork(Effect.flip(Mcp.http({ url })))
      yield* eventually(() => expect(requests).toHaveLength(1))
      yield* TestClock.adjust("60 seconds")
      expect((yield* Fiber.join(connecting)).message).toBe(
        `The MCP server "${host}" did not answer within its timeout of 1m.`
      )
    })
  )
})

describe("keys", () => {
  it.scoped("are sent, and hidden where the server repeats them in an error", () =>
    Effect.gen(function* () {
      const { url, requests, behaviour } = yield* httpServer()
      const headers = { "x-pass": Redacted.make(`Bearer ${TOKEN}`) }
      const run = yield* opened(
        yield* Mcp.http({ url: `${url.replace("//", "//me:p%40ss@")}?k=walnut-grove`, headers })
      )
      expect(requests[0]).toMatchObject({
        url: "/mcp?k=walnut-grove",
        headers: { "x-pass": `Bearer ${TOKEN}`, authorization: `Basic ${btoa("me:p@ss")}` }
      })
      const echo = `Some of ${TOKEN}, p@ss and walnut-grove`
      const hidden = "Some of [redacted], [redacted] and [redacted]"
      behaviour.call = () => ({ content: [text(echo)], isError: true })
      expect((yield* run.call("read")).content).toBe(hidden)
      behaviour.call = () => Promise.reject(new Error(echo))
      expect(yield* run.call("read")).toMatchObject({
        isError: true,
        content: expect.stringContaining(`-32603: ${hidden}`)
      })
    })
  )

  it.scoped.each([
    [401, "text/plain", "answered with HTTP 401. Check the key in its headers."],
    [404, "text/plain", "answered with HTTP 404. Check that the URL is its streamable HTTP endpoint."],
    [200, "text/html", "gave an answer that is not valid MCP."],
    [200, "application/json", "gave an answer that is not valid MCP."]
  ] as const)("stay out of the error for %i with %s", ([status, type, what]) =>
    Effect.gen(function* () {
      const { url, host } = yield* listen((_, response) =>
        response.writeHead(status, { "content-type": type }).end(TOKEN)
      )
      const error = yield* Effect.flip(Mcp.http({ url: new URL(`${url}/${TOKEN}?k=${TOKEN}`), headers: { k: TOKEN } }))
      expect(error.message).toBe(`The MCP server "${host}" ${what}`)
      expect(inspect(error)).not.toContain(TOKEN)
    })
  )

  it.scoped("do not follow a redirect to another origin", () =>
    Effect.gen(function* () {
      const other = yield* httpServer()
      const { url } = yield* listen((_, response) => response.writeHead(307, { location: other.url }).end())
      expect((yield* Effect.flip(Mcp.http({ url, headers: { k: TOKEN } }))).message).toContain("HTTP 307")
      expect(other.requests).toEqual([])
    })
  )
})

it.scoped.each([
  [Mcp.http({ url: `localhost/${TOKEN}` }), "options.url must be a URL that starts with http:// or https://."],
  [Mcp.http({ url: "http://127.0.0.1:1", headers: { k: `${TOKEN}\n` } }), "options.headers.k must be one line of"],
  [Mcp.stdio({ command: "x", env: { K: undefined as never } }), "options.env.K must be text, plain or Redacted."],
  [Mcp.stdio({ command: "x", prefix: "my files" }), "options.prefix must be up to 32 letters"],
  [Mcp.stdio({ command: "x", timeout: 0 }), "options.timeout must be a positive duration"],
  [Mcp.stdio({ command: "x", needApproval: true } as never), 'Did you mean "needsApproval"?']
] as const)("a wrong option is named (%#)", ([connecting, message]) =>
  Effect.map(Effect.flip(connecting), (error) => expect(error.message).toContain(message))
)
