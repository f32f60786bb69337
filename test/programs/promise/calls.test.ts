import { AsyncLocalStorage } from "node:async_hooks"
import { getEventListeners, once } from "node:events"
import { Readable } from "node:stream"
import { inspect } from "node:util"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { describe, expect, it, vi } from "vitest"
import { ModelError } from "../../../src/index.js"
import {
  isHeddleError,
  Message,
  type ModelRequest,
  type Spend,
  type StreamEvent,
  tool
} from "../../../src/programs/promise/index.js"
import { KEY } from "../../support/provider.js"
import { CLAUDE, collect, open, recordingFetch, rejection, simulated, stallingProvider } from "./harness.js"

/** Reads up to the first text. */
const begun = async (events: AsyncIterable<StreamEvent>) => {
  const iterator = events[Symbol.asyncIterator]()
  while ((await iterator.next()).value.type !== "partDelta");
  return iterator
}

describe("a request", () => {
  it("gives the reply as plain data, with its text and its cost", async () => {
    const reply = await simulated(["Hello"]).request("Hi")
    expect(reply).toMatchObject({
      text: "Hello",
      finishReason: "stop",
      cost: { total: expect.stringMatching(/^0\.0/) }
    })
    expect(JSON.parse(JSON.stringify(reply))).toEqual(reply)
  })

  it("rejects with the library's own error, which holds no key and no prompt", async () => {
    const { fetch } = recordingFetch(() => 401)
    const error = await rejection(open({ model: CLAUDE, apiKey: KEY, fetch }).request("A private prompt"))
    expect(error).toBeInstanceOf(ModelError.ApiError)
    expect(error).toMatchObject({ _tag: "ApiError", kind: "authentication", statusCode: 401 })
    expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toMatch(new RegExp(`${KEY}|private`))
    const guards = [undefined, "ApiError", "SetupError"] as const
    expect(guards.map((tag) => isHeddleError(error, tag))).toEqual([true, true, false])
    expect([new Error(), { _tag: "ApiError" }, null].map((it) => isHeddleError(it))).toEqual([false, false, false])
  })

  it("closes its socket on abort, is charged, and rejects with the signal's reason", async () => {
    const provider = await stallingProvider()
    const spent: Array<Spend> = []
    const controller = new AbortController()
    const client = open({ ...provider.options, onSpend: (spend) => spent.push(spend) })
    const outcome = rejection(client.request("Hi", controller))
    await provider.asked
    controller.abort()
    expect(await outcome).toBe(controller.signal.reason)
    expect(spent).toMatchObject([{ outcome: "interrupted" }])
    await provider.closed
  })

  it("sends nothing if its signal is already aborted", async () => {
    const { fetch, sent } = recordingFetch()
    const [client, signal] = [open({ model: CLAUDE, apiKey: KEY, fetch }), AbortSignal.abort("Too late")]
    expect(await rejection(client.request("Hi", { signal }))).toBe("Too late")
    expect(await rejection(collect(client.stream("Hi", { signal })))).toBe("Too late")
    expect(sent).toEqual([])
  })

  it("heeds a signal that its own callback aborts", async () => {
    const controller = new AbortController()
    const account = ({ metadata }: ModelRequest) => (metadata && controller.abort("Stopped"), "a")
    const client = simulated(undefined, { budget: { usd: 1, account } })
    await client.request("Hi")
    expect(await rejection(client.request({ messages: [Message.user("Hi")], metadata: {} }, controller))).toBe(
      "Stopped"
    )
  })

  it("leaves no listener on a signal that outlives it", async () => {
    const [client, { signal }] = [simulated(), new AbortController()]
    await client.request("Hi", { signal })
    await collect(client.stream("Hi", { signal }))
    expect(getEventListeners(signal, "abort")).toEqual([])
  })
})

describe("a stream", () => {
  it("gives the text in pieces and ends with the whole reply", async () => {
    const events = await collect(simulated(["One two three"]).stream("Hi"))
    expect(events.map((event) => (event.type === "partDelta" ? event.delta.text : "")).join("")).toBe("One two three")
    expect(events.at(-1)).toMatchObject({ type: "finalResult", response: { finishReason: "stop" } })
  })

  it("gives what came before a failure, and then throws it", async () => {
    const seen: Array<string> = []
    const read = async () => {
      for await (const { type } of simulated([{ text: "Half", error: { status: 529 } }]).stream("Hi")) seen.push(type)
    }
    expect(await rejection(read())).toMatchObject({ _tag: "ApiError" })
    expect(seen).toContain("partDelta")
  })

  it("sends nothing until it is read", async () => {
    const { fetch, sent } = recordingFetch()
    const client = open({ model: CLAUDE, apiKey: KEY, fetch })
    client.stream("Unread")
    await client.request("Hi")
    expect(sent).toHaveLength(1)
  })

  it("closes its socket when the loop is left", async () => {
    const provider = await stallingProvider()
    void provider.begin()
    for await (const event of open(provider.options).stream("Hi")) if (event.type === "partDelta") break
    await expect(provider.closed).resolves.toBeDefined()
  })

  it("closes its socket when it is cancelled during a read", async () => {
    const provider = await stallingProvider()
    void provider.begin()
    const iterator = await begun(open(provider.options).stream("Hi"))
    const reading = iterator.next()
    await iterator.return!()
    expect(await reading).toMatchObject({ done: true })
    await provider.closed
  })

  it("closes its socket when Node destroys its Readable with an error", async () => {
    const provider = await stallingProvider()
    const readable = Readable.from(open(provider.options).stream("Hi")).resume()
    await provider.asked
    const failed = once(readable.destroy(new Error("The caller left.")), "error")
    await provider.closed
    expect(await failed).toMatchObject([{ message: "The caller left." }])
  })

  it("is ended and charged once its reader has been dropped, and not while a read is awaited", async () => {
    setFlagsFromString("--expose-gc")
    const gc = runInNewContext("gc") as () => void
    const provider = await stallingProvider()
    const spent: Array<Spend> = []
    const client = open({ ...provider.options, onSpend: (spend) => spent.push(spend) })
    const first = client.stream("Hi")[Symbol.asyncIterator]().next()
    await provider.asked
    gc()
    await provider.begin()
    expect(await first).toMatchObject({ done: false })
    await vi.waitFor(() => (gc(), expect(spent).toMatchObject([{ outcome: "interrupted" }])), 10_000)
    await provider.closed
  })

  it("closes its socket on abort while nobody reads, and throws at the next read", async () => {
    const provider = await stallingProvider()
    void provider.begin()
    const controller = new AbortController()
    const iterator = await begun(open(provider.options).stream("Hi", controller))
    controller.abort("Stopped")
    await provider.closed
    expect(await rejection(iterator.next())).toBe("Stopped")
  })
})

it("close ends the calls under way, and refuses later ones", async () => {
  const provider = await stallingProvider()
  const client = open(provider.options)
  const outcome = rejection(client.request("Hi"))
  await provider.asked
  await client.close()
  const closed = { _tag: "SetupError", message: "The client has been closed. Create another." }
  expect([await outcome, await rejection(client.request("Hi"))]).toMatchObject([closed, closed])
  await provider.closed
})

it("onSpend can wait for close, and a close from outside waits for onSpend", async () => {
  const seen: Array<string> = []
  const client = simulated(undefined, {
    onSpend: async () => {
      await client.close()
      await new Promise(setImmediate)
      seen.push("recorded")
    }
  })
  expect(await rejection(client.request("Hi"))).toMatchObject({ _tag: "SetupError" })
  await client.close()
  expect(seen).toEqual(["recorded"])
})

it.each([
  [{ abortSignal: AbortSignal.abort() }, /^options\.abortSignal is not a known field/],
  [{ maxTokens: 5 }, /^options\.maxTokens is not a known field/],
  [{ signal: new AbortController() }, /^options\.signal must be an AbortSignal/],
  [null, /^options must be an object/]
])("every call refuses the options %j, and sends nothing", async (given, message) => {
  const { fetch, sent } = recordingFetch()
  const client = open({
    model: "openai/gpt-5.6-terra",
    embeddingModel: "openai/text-embedding-3-small",
    apiKey: KEY,
    fetch
  })
  const [session, options] = [await client.session({}), given as never]
  const errors = await Promise.all(
    [
      client.request("Hi", options),
      collect(client.stream("Hi", options)),
      client.run({}, "Hi", options),
      collect(client.streamRun({}, "Hi", options)),
      session.run("Hi", options),
      collect(session.stream("Hi", options)),
      client.embed(["Hi"], options)
    ].map(rejection)
  )
  for (const error of errors) expect(error.message).toMatch(message)
  expect(sent).toEqual([])
})

it("callbacks see their own caller's AsyncLocalStorage, also after waiting for another call", async () => {
  const user = new AsyncLocalStorage<string>()
  const seen: Array<unknown> = []
  // The budget has room for one call at a time, and all callers wait for the first to build the client.
  const client = simulated(({ toolResults }) => (toolResults.length > 0 ? "Done" : { toolCalls: [{ name: "who" }] }), {
    budget: { tokens: 10_000 },
    onSpend: ({ metadata }) => seen.push([metadata?.name, user.getStore()])
  })
  const who = tool({ name: "who", run: (_, { metadata }) => seen.push([metadata.name, user.getStore()]) })
  const names = ["a", "b", "c", "d"]
  await Promise.all(
    names.map((name) => user.run(name, () => client.run({ tools: [who] }, "Hi", { metadata: { name } })))
  )
  expect(seen.sort()).toEqual(names.flatMap((name) => Array(3).fill([name, name])))
})

it("a warning goes to stderr, and a failing onSpend does not fail the call", async () => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {})
  const client = simulated(["Hello"], { onSpend: () => Promise.reject(new RangeError("private")) })
  expect((await client.request("Hi")).text).toBe("Hello")
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/^heddle: .* failed with RangeError\. /)]])
  warn.mockRestore()
})
