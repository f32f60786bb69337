import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Agent, Mcp, type Part, Provider, Simulator, type Toolset } from "../../../src/index.js"
import { caughtLogs } from "../../support/observed.js"
import { httpServer, opened, text, tool } from "./kit.js"

const listing = (...tools: Array<object>) => httpServer({ list: () => ({ tools }) })

const namesOf = (options: Mcp.HttpOptions) =>
  Mcp.http(options).pipe(
    Effect.flatMap(opened),
    Effect.flatMap(({ names }) => names)
  )

const refusal = (options: Mcp.HttpOptions) => Effect.map(Effect.flip(Mcp.http(options)), ({ message }) => message)

const runCalling = (
  toolset: Toolset.Toolset,
  ...toolCalls: Array<{ name: string; arguments?: Part.ToolCall["arguments"] }>
) =>
  Effect.provide(
    Agent.run(Agent.make({ toolsets: [toolset] }), "Go"),
    Provider.layer("anthropic/claude-sonnet-5-6").pipe(
      Layer.provide(Simulator.layer({ replies: [{ toolCalls }, ({ toolResults }) => toolResults.join("|")] }))
    )
  )

describe("the list", () => {
  it.scoped("has every page, each tool once, in an order that no locale changes", () =>
    Effect.gen(function* () {
      const { url } = yield* httpServer({
        list: (cursor) =>
          cursor === undefined
            ? { tools: [tool("b"), tool("a")], nextCursor: "2" }
            : { tools: [tool("a"), tool("Z"), tool("_")], nextCursor: "" }
      })
      expect(yield* namesOf({ url })).toEqual(["Z", "_", "a", "b"])
    })
  )

  it.scoped("fails on a cursor that loops, and leaves no session behind", () =>
    Effect.gen(function* () {
      const { url, sessions } = yield* httpServer({ list: (at) => ({ tools: [], nextCursor: at === "a" ? "b" : "a" }) })
      expect(yield* refusal({ url })).toContain("repeats a cursor")
      expect(sessions.size).toBe(0)
    })
  )

  it.scoped("fails when the pages never end", () =>
    Effect.gen(function* () {
      const { url } = yield* httpServer({ list: (at = "") => ({ tools: [], nextCursor: `${at}+` }) })
      expect(yield* refusal({ url })).toContain("more than 100 pages")
    })
  )

  it.scoped("is the same array until the tools really change, and each run keeps to the one that it read", () =>
    Effect.gen(function* () {
      const { url, behaviour } = yield* httpServer({
        call: (name, { toolsChanged }) => toolsChanged().then(() => ({ content: [text(name)] }))
      })
      const toolset = yield* Mcp.http({ url })
      const [run, other] = [yield* opened(toolset), yield* opened(toolset)]
      const first = yield* run.tools

      behaviour.list = () => ({ tools: [tool("write"), tool("read")] })
      yield* run.call("read")
      expect(yield* run.tools).toBe(first)

      behaviour.list = () => ({ tools: [tool("write"), tool("delete")] })
      yield* run.call("read")
      expect(yield* run.names).toEqual(["delete", "write"])
      expect((yield* other.call("read")).content).toBe("read")
    })
  )

  it.scoped("stays as it was while it cannot be read, and catches up after a call", () =>
    Effect.gen(function* () {
      const logs = caughtLogs()
      const { url, behaviour } = yield* httpServer({ call: (_, it) => it.toolsChanged().then(() => ({ content: [] })) })
      const run = yield* opened(yield* Mcp.http({ url, prefix: "fs" }))
      const first = yield* run.tools
      behaviour.list = () => {
        throw new Error("Busy.")
      }
      yield* run.call("fs_read")
      expect(yield* Effect.provide(Effect.zipRight(run.tools, run.tools), logs.layer)).toBe(first)
      expect(logs.messages).toEqual([
        'The MCP server "fs" keeps its last list of tools, because it answered with the error -32603: Busy.'
      ])

      behaviour.list = () => ({ tools: [tool("new")] })
      behaviour.call = () => ({ content: [] })
      yield* run.call("fs_read")
      expect(yield* run.names).toEqual(["fs_new"])
    })
  )

  it.scoped("leaves out a tool whose schema is broken, unless it was asked for", () =>
    Effect.gen(function* () {
      const logs = caughtLogs()
      const { url } = yield* listing(
        tool("dangling", { type: "object", properties: { a: { $ref: "#/nowhere" } } }),
        tool("list", { type: "array" }),
        tool("old", { $schema: "http://json-schema.org/draft-03/schema#", type: "object" }),
        tool("untyped", {})
      )
      expect(yield* Effect.provide(namesOf({ url }), logs.layer)).toEqual(["old", "untyped"])
      expect(logs.messages).toEqual([expect.stringMatching(/"dangling".*#\/nowhere/), expect.stringMatching(/"list"/)])
      expect(yield* refusal({ url, only: ["dangling"] })).toContain('"dangling" that cannot be offered')
    })
  )
})

describe("names", () => {
  it.scoped("become valid and distinct, do not depend on each other, and reach the right tool", () =>
    Effect.gen(function* () {
      const own = ["1st", "a.b", "a/b", "a_b", `${"x".repeat(70)}1`, `${"x".repeat(70)}2`, "é"]
      const { url, calls } = yield* listing(...own.map((name) => tool(name)))
      const names = yield* namesOf({ url })
      expect(new Set(names.filter((name) => /^[A-Za-z_][\w-]{0,63}$/.test(name))).size).toBe(own.length)
      expect(names[3]).toBe("a_b")
      expect(yield* namesOf({ url, only: ["a.b"] })).toEqual(["a_b_2e7336dc"])
      yield* runCalling(yield* Mcp.http({ url }), ...names.map((name) => ({ name })))
      expect(calls.toSorted()).toEqual(own)
    })
  )

  it.scoped("take a prefix with one separator", () =>
    Effect.gen(function* () {
      const { url } = yield* httpServer()
      for (const prefix of ["fs", "fs_"]) expect(yield* namesOf({ url, prefix, only: ["read"] })).toEqual(["fs_read"])
    })
  )

  it.scoped.each(["only", "needsApproval"])("in %s must be the server's own", (option) =>
    Effect.gen(function* () {
      const { url } = yield* listing(tool("write_file"))
      expect(yield* refusal({ url, prefix: "fs", [option]: ["fs_write_file"] })).toBe(
        `The MCP server "fs" has no tool "fs_write_file", which ${option} names. Did you mean "write_file"?`
      )
    })
  )
})

describe("a call", () => {
  it.scoped.each([
    { needsApproval: ["files.write"] },
    { needsApproval: ({ name }: Part.ToolCall) => name === "files.write" },
    { needsApproval: ({ name }: Part.ToolCall) => Effect.succeed(name !== "read") }
  ])("waits for approval by the server's own name, whatever the model sees (%#)", ({ needsApproval }) =>
    Effect.gen(function* () {
      const { url, calls } = yield* listing(tool("files.write"), tool("read"))
      const toolset = yield* Mcp.http({ url, prefix: "fs", needsApproval })
      const names = yield* (yield* opened(toolset)).names
      const error = yield* Effect.flip(runCalling(toolset, ...names.map((name) => ({ name }))))
      expect(error._tag === "RunSuspended" && error.pending).toMatchObject([{ name: names[0] }])
      expect(calls).toEqual(["read"])
    })
  )

  it.scoped("with wrong arguments goes back to the model, and not to the server", () =>
    Effect.gen(function* () {
      const { url, calls } = yield* listing(tool("read", { type: "object", required: ["path"] }))
      const { output } = yield* runCalling(yield* Mcp.http({ url, needsApproval: true }), {
        name: "read",
        arguments: {}
      })
      expect(output).toMatch(/do not fit the schema.*path/s)
      expect(calls).toEqual([])
    })
  )

  it.scoped("that gives a file which the model cannot take does not end the run", () =>
    Effect.gen(function* () {
      const { url } = yield* httpServer({
        call: () => ({ content: [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }] })
      })
      const { output } = yield* runCalling(yield* Mcp.http({ url }), { name: "read" })
      expect(output).toBe("[A file of type audio/wav, 3 bytes, which cannot be shown here.]")
    })
  )
})
