import { once } from "node:events"
import { statSync } from "node:fs"
import { join } from "node:path"
import * as v from "valibot"
import { describe, expect, expectTypeOf, it } from "vitest"
import { z } from "zod"
import { Cost, isHeddleError, Part, pending, reveal, tool, withFiles } from "../../../src/programs/promise/index.js"
import { collect, rejection, scratch, simulated } from "./harness.js"

const calling = (name: string, args: object = {}) => ({ toolCalls: [{ name, arguments: args as never }] })
const repeatResult = ({ toolResults }: { toolResults: ReadonlyArray<string> }) => toolResults.join()

describe("an agent", () => {
  it("runs an async tool on decoded arguments, and gives a typed output", async () => {
    const findOrder = tool({
      name: "find_order",
      parameters: z.object({ id: z.string().transform(Number) }),
      run: async ({ id }) => ({ days: id + 1 })
    })
    const client = simulated([calling("find_order", { id: "1" }), repeatResult])
    const result = await client.run({ tools: [findOrder], output: v.object({ days: v.number() }) }, "When?")
    expectTypeOf(result.output).toEqualTypeOf<{ days: number }>()
    expect(result).toMatchObject({ output: { days: 2 }, steps: 2 })
  })

  it("checks a raw schema, and shows the model a tool's files", async () => {
    const schema = { type: "object", properties: { page: { type: "integer" } }, required: ["page"] }
    const png = Part.file(new Uint8Array([1]), "image/png")
    const shoot = tool({ name: "shoot", schema, run: ({ page }) => withFiles(page, png) })
    const client = simulated([calling("shoot", { page: "x" }), calling("shoot", { page: 2 }), "Done"])
    const { messages } = await client.run({ tools: [shoot] }, "Go")
    expect(messages.flatMap(({ role, parts }) => (role === "tool" ? parts : []))).toMatchObject([
      { isError: true },
      { content: 2, files: [png] }
    ])
  })

  it.each([
    ["throws", () => JSON.parse("")],
    ["rejects", async () => JSON.parse("")]
  ])("tells the model of a tool that %s", async (_, run) => {
    const { output } = await simulated([calling("t"), repeatResult]).run({ tools: [{ name: "t", run }] }, "Go")
    expect(output).toMatch(/^SyntaxError: /)
  })

  it("calls a tool's method on the tool", async () => {
    class Counter {
      readonly name = "t"
      readonly #count = 4
      run() {
        return this.#count
      }
    }
    expect((await simulated([calling("t"), repeatResult]).run({ tools: [new Counter()] }, "Go")).output).toBe("4")
  })

  it("aborts a tool's signal with the run", async () => {
    const controller = new AbortController()
    let aborted: Promise<unknown> | undefined
    const slow = tool({
      name: "slow",
      run: (_, { signal }) => {
        aborted = once(signal, "abort")
        controller.abort("Stopped")
        return new Promise(() => {})
      }
    })
    const { signal } = controller
    expect(await rejection(simulated([calling("slow")]).run({ tools: [slow] }, "Go", { signal }))).toBe("Stopped")
    await expect(aborted).resolves.toHaveLength(1)
  })

  it("counts the calls that a tool makes, and not those that it leaves for later", async () => {
    const runIds: Array<unknown> = []
    const other = simulated(undefined, { onSpend: ({ runId }) => runIds.push(runId) })
    const costs: Array<Cost> = []
    let later!: Promise<unknown>
    let go!: () => void
    const ask = tool({
      name: "ask",
      run: async () => {
        costs.push((await other.request("Inner")).cost!)
        later = new Promise<void>((resolve) => (go = resolve)).then(() => other.request("Later"))
      }
    })
    const client = simulated([calling("ask"), "Done"], { onSpend: ({ cost }) => costs.push(cost!) })
    const result = await client.run({ tools: [ask] }, "Go")
    expect([result.usage.requests, result.cost?.total]).toEqual([3, Cost.sum(costs).total])
    go()
    await later
    expect(runIds).toEqual([result.runId, undefined])
  })

  it("rejects with the run's progress", async () => {
    const error = await rejection(simulated([{ text: "No", finishReason: "contentFilter" }]).run({}, "Go"))
    expect(error.usage?.requests).toBe(1)
    expect(isHeddleError(error, "ModelRefused") && reveal(error.text)).toBe("No")
  })

  it("streams its events, and hands over its checkpoints", async () => {
    const nodes: Array<string> = []
    const events = await collect(
      simulated([calling("t"), { json: { n: 1 } }]).streamRun(
        { tools: [{ name: "t", run: () => 1 }], output: z.object({ n: z.number() }) },
        "Go",
        { onCheckpoint: async ({ node }) => nodes.push(node) }
      )
    )
    expect(events.map(({ type }) => type)).toEqual(expect.arrayContaining(["toolCall", "toolResult", "partialOutput"]))
    expect(events.at(-1)).toMatchObject({ type: "result", result: { output: { n: 1 } } })
    expect(nodes).toContain("toolReturn")
  })

  it.each([
    [{ tools: [{ name: "t", run: (): number => 1, needApproval: true }] }, /^agent\.tools\[0\]\.needApproval /],
    [{ tools: [{ name: "t" }] }, /^agent\.tools\[0\]\.run /],
    [{ tools: [{ name: "t", run: (): number => 1, parameters: { type: "object" } }] }, /raw JSON Schema as schema\.$/],
    [{ tools: { t: {} } }, /^agent\.tools /],
    [{ instruction: "Be brief" }, /^agent\.instruction /],
    [{ compact: true }, /^agent\.compact /],
    ["Hi", /^agent /]
  ])("%j is refused by name", async (agent, message) =>
    expect(await rejection(simulated().run(agent as never, "Go"))).toMatchObject({
      _tag: "SetupError",
      message: expect.stringMatching(message)
    })
  )
})

describe("approval", () => {
  const shop = (needsApproval: (args: { usd: number }) => Promise<boolean>) => {
    const refunds: Array<number> = []
    const parameters = z.object({ usd: z.number() })
    const refund = tool({ name: "refund", parameters, needsApproval, run: async ({ usd }) => refunds.push(usd) })
    return { agent: { tools: [refund] }, refunds }
  }

  it("suspends the run, which goes on from its checkpoint as JSON", async () => {
    const { agent, refunds } = shop(async ({ usd }) => usd > 10)
    const client = simulated([calling("refund", { usd: 5 }), calling("refund", { usd: 50 }), "Done"])
    const error = await rejection(client.run(agent, "Refund me"))
    if (!isHeddleError(error, "RunSuspended")) throw error
    expect([refunds, error.pending]).toMatchObject([[5], [{ name: "refund", arguments: { usd: 50 } }]])
    const decisions = { [error.pending[0]!.id]: { approved: true } }
    const { output } = await client.resume(agent, JSON.stringify(error.checkpoint), { decisions })
    expect([output, refunds]).toEqual(["Done", [5, 50]])
  })

  it("waits in a stored session, and is given only once", async () => {
    const { agent, refunds } = shop(async () => true)
    const sessions = new Map<string, string>()
    const first = await simulated([calling("refund", { usd: 5 })], { sessions }).session(agent, { id: "a" })
    await rejection(first.run("Refund me"))
    const session = await simulated(undefined, { sessions }).session(agent, { id: "a" })
    const [checkpoint] = await session.suspended()
    const decisions = { [pending(checkpoint!)[0]!.id]: { approved: true } }
    await session.run(checkpoint!, { decisions })
    expect(await rejection(session.run(checkpoint!, { decisions }))).toMatchObject({ _tag: "SessionConflict" })
    expect(refunds).toEqual([5])
  })
})

describe("a session", () => {
  it("keeps its history and its bill", async () => {
    const session = await simulated().session({})
    await session.run("One")
    await collect(session.stream("Two"))
    expect([(await session.history()).length, (await session.totals()).usage.requests]).toEqual([4, 2])
    await session.setHistory([])
    expect(await session.transcript()).toEqual([])
  })

  it("is found again by its id until it is removed", async () => {
    const client = simulated()
    const history = async () => (await client.session({}, { id: "a" })).history()
    await (await client.session({}, { id: "a" })).run("One")
    expect(await history()).toHaveLength(2)
    await client.removeSession("a")
    expect(await history()).toEqual([])
  })

  it("outlasts its client in a folder that only its owner can read", async () => {
    const sessions = join(scratch(), "my sessions")
    const first = await simulated(undefined, { sessions }).session({})
    await first.run("One")
    expect(await (await simulated(undefined, { sessions }).session({}, { id: first.id })).history()).toHaveLength(2)
    expect(statSync(sessions).mode & 0o777).toBe(0o700)
  })

  it("fails with its store's error as the cause", async () => {
    const down = new Error("down")
    const sessions = { get: () => Promise.reject(down), set: () => {}, delete: () => {} }
    const error = await rejection(simulated(undefined, { sessions }).session({}, { id: "a" }))
    expect(error).toMatchObject({ _tag: "ExtensionError", cause: { cause: down } })
  })

  it("outlives the context window with compact", async () => {
    const client = simulated(() => "Noted", { profile: { contextWindow: 4000 }, settings: { maxTokens: 100 } })
    const session = await client.session({ compact: "clearToolResults" })
    for (let turn = 0; turn < 8; turn++) await session.run("A long remark. ".repeat(200))
    expect((await session.history()).length).toBeLessThan(16)
    expect(await session.transcript()).toHaveLength(16)
  })
})

it("a tool that waits for the removal of its own session gets an error", async () => {
  const client = simulated([calling("forget"), repeatResult])
  const forget = tool({ name: "forget", description: "Forgets.", run: () => client.removeSession("s") })
  const session = await client.session({ tools: [forget] }, { id: "s" })
  expect((await session.run("Forget me.")).output).toContain("its own session")
})
