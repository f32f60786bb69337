import { type BaseEvent, HttpAgent, type Interrupt, type Message } from "@ag-ui/client"
import { EventSchema, InterruptSchema, MessageSchema } from "@ag-ui/core/schemas"
import { Effect, Layer, Logger, Schema, Stream } from "effect"
import { afterEach, beforeEach, expect, it, vi } from "vitest"
import { Agent, Part, Provider, Simulator, StreamEvent, UiStream } from "../../../src/index.js"
import { call, scripted, shop, start, textsOf } from "./server.js"

// The client warns of whatever it has to strip or repair.
beforeEach(() => void vi.spyOn(console, "warn"))
afterEach(() => {
  expect(vi.mocked(console.warn).mock.calls).toEqual([])
  vi.restoreAllMocks()
})

const connect = (url: string, initialMessages: Array<Message> = []) => {
  const agent = new HttpAgent({ url, threadId: "chat", headers: { authorization: "ada" }, initialMessages })
  const events: Array<BaseEvent> = []
  agent.subscribe({ onEvent: ({ event }) => void events.push(EventSchema.parse(event) as BaseEvent) })
  const resume = (answers: ReadonlyArray<boolean | string | null>) =>
    agent.pendingInterrupts.map(({ id: interruptId }, at) => {
      const answer = answers[at]
      const payload = typeof answer === "string" ? { approved: false, reason: answer } : { approved: answer }
      return answer === null
        ? { interruptId, status: "cancelled" as const }
        : { interruptId, status: "resolved" as const, payload }
    })
  return {
    agent,
    events,
    say: (content: Extract<Message, { role: "user" }>["content"], ...answers: ReadonlyArray<boolean | null>) => {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content })
      return agent.runAgent({ resume: resume(answers) })
    },
    answer: (...answers: ReadonlyArray<boolean | string | null>) => agent.runAgent({ resume: resume(answers) }),
    contents: (role: Message["role"]) =>
      agent.messages.flatMap((message) => (message.role === role && message.content ? [message.content] : []))
  }
}

const reload = async (server: Awaited<ReturnType<typeof start>>) => {
  const { messages, interrupts }: { messages: Array<Message>; interrupts: Array<Interrupt> } = await server.load()
  for (const message of messages) MessageSchema.parse(message)
  for (const interrupt of interrupts) InterruptSchema.parse(interrupt)
  const client = connect(server.url, messages)
  client.agent.pendingInterrupts = interrupts
  return client
}

const refund = (id: string) => call("refund", { id })

it("shows reasoning, text, calls and results, as they stream and when they are reloaded", async () => {
  const toolCalls = ["7", "0"].map((id) => ({ name: "find", arguments: { id } }))
  const replies = [{ thinking: "Hm.", text: "Looking.", toolCalls }, "Found"]
  const model = Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6"), Simulator.layer({ replies }))
  const server = await start("agUi", shop().agent, model)
  const client = connect(server.url)
  await client.say("Find")
  for (const { agent } of [client, await reload(server)]) {
    expect(agent.messages.slice(0, 4)).toMatchObject([
      { role: "user", content: "Find" },
      { role: "reasoning", content: "Hm." },
      { role: "assistant", content: "Looking." },
      { toolCalls: [{ function: { name: "find", arguments: '{"id":"7"}' } }, {}] }
    ])
    expect(
      agent.messages
        .slice(4)
        .map(({ content }) => content)
        .sort()
    ).toEqual(["Found", "The tool call failed.", '{"id":"7"}'])
  }
  expect(client.events.filter(({ type }) => type === "STEP_FINISHED")).toHaveLength(2)
  expect(client.events.at(-1)).toMatchObject({ threadId: "chat", metadata: { finishReason: "stop" } })
})

it("carries files both ways", async () => {
  const image = Part.file("data:image/png;base64,AAAA", "image/png")
  const model = scripted([image])
  const server = await start("agUi", Agent.make(), model.layer)
  const client = connect(server.url)
  await client.say([{ type: "image", source: { type: "data", value: "AAAA", mimeType: "image/png" } }])
  expect(model.requests[0]!.messages[0]!.parts).toMatchObject([image])
  for (const { contents } of [client, await reload(server)])
    expect(contents("activity")).toEqual([{ url: image.url, mediaType: "image/png" }])
})

it("gives a structured output as the result, and names the step that was retried", async () => {
  const agent = Agent.make({ output: Schema.Struct({ days: Schema.Int }) })
  const client = connect((await start("agUi", agent, scripted("Soon", '{"days":2}').layer)).url)
  expect((await client.say("When?")).result).toEqual({ days: 2 })
  expect(client.contents("activity")).toEqual([{ value: { days: 2 }, partial: false }])
  const { stepName } = client.events.find(({ type }) => type === "STEP_STARTED")!
  expect(client.events).toContainEqual({ type: "CUSTOM", name: "outputRetry", value: { stepName } })
})

it("asks for approvals with interrupts, round after round and across a restart", async () => {
  const { agent, refunded } = shop()
  const first = await start("agUi", agent, scripted([refund("1"), refund("2"), refund("3")]).layer)
  const client = connect(first.url)
  await client.say("Refund")
  const model = scripted([refund("4")], "Done")
  client.agent.url = (await start("agUi", agent, model.layer, { store: first.store })).url
  await client.answer("Too late", true, null)
  expect(JSON.stringify(model.requests[0]!.messages)).toContain("Too late")
  await client.answer(true)
  expect(refunded).toEqual(["2", "4"])
  const results = client.agent.messages.flatMap((message) => (message.role === "tool" ? message : []))
  const calls = client.agent.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || [])
  expect(calls.map(({ id }) => results.find(({ toolCallId }) => toolCallId === id)?.content)).toEqual([
    "The call was denied.",
    "Refunded 2",
    "The call was denied.",
    "Refunded 4"
  ])
})

it.each(["stays open", "is reloaded"])("shows child agents as subagents, if the page %s", async (page) => {
  const { agent, refunded } = shop()
  const ask = (name: string) => [call(name, { prompt: "Go" })]
  const model = scripted(ask("manager"), ask("clerk"), [refund("1")], "Clerk's words", "Manager's words", "Done")
  const server = await start("agUi", agent, model.layer)
  const before = connect(server.url)
  await before.say("Refund")
  const client = page === "is reloaded" ? await reload(server) : before
  const [interrupt] = client.agent.pendingInterrupts
  await client.answer(true)
  expect(refunded).toEqual(["1"])
  expect(client.agent.messages).toContainEqual(
    expect.objectContaining({ toolCallId: interrupt!.toolCallId, content: "Refunded 1" })
  )
  const texts = client.agent.messages.filter(({ role, content }) => role === "assistant" && content)
  expect(texts.map(({ subagentRunId }) => subagentRunId)).toEqual([
    interrupt!.subagentRunId,
    expect.any(String),
    undefined
  ])
})

it("takes a new message together with the answers that the client insists on", async () => {
  const { agent, refunded } = shop()
  const server = await start("agUi", agent, scripted([refund("1")], "Not refunded", "Hello").layer)
  const client = connect(server.url)
  await client.say("Refund")
  await client.say("Never mind", null)
  expect(textsOf(await server.history())).toEqual(["Refund", "Not refunded", "Never mind", "Hello"])
  expect([refunded, (await reload(server)).agent.pendingInterrupts]).toEqual([[], []])
})

it("goes on after a failure that left the client with interrupts that it has answered", async () => {
  const { agent, refunded } = shop()
  const client = connect((await start("agUi", agent, scripted([refund("1")], Stream.fail("Down"), "Hello").layer)).url)
  await client.say("Refund")
  await client.answer(true)
  expect(client.events.at(-1)).toMatchObject({ type: "RUN_ERROR", code: "internal" })
  await client.say("Well?", true)
  expect([refunded, client.contents("assistant")]).toEqual([["1"], ["Hello"]])
})

it("replaces a turn whose message comes again, and refuses an edit under a new id", async () => {
  const server = await start("agUi", Agent.make(), scripted("A1", "B1", "B2").layer)
  const client = connect(server.url)
  await client.say("A")
  await client.say("B")
  client.agent.setMessages(client.agent.messages.slice(0, 3))
  await client.agent.runAgent()
  const messages = [...client.agent.messages.slice(0, 2), { id: "new", role: "user", content: "B, edited" }]
  expect(await server.post({ threadId: "chat", runId: "r", messages })).toMatchObject({ status: 409 })
  expect(textsOf(await server.history())).toEqual(["A", "A1", "B", "B2"])
})

it("runs a request once, whenever it comes again", async () => {
  const model = scripted("A1", "A2", "B1", "Edited1")
  const server = await start("agUi", Agent.make(), model.layer)
  const [a, b] = ["A", "B"].map((id) => ({ id, role: "user", content: id }))
  const bodies = [[a], [a], [a, b], [{ ...a, content: "Edited" }]].map((messages, at) => ({
    threadId: "chat",
    runId: `run${at}`,
    messages
  }))
  for (const [at, body] of bodies.entries()) {
    expect((await server.post(body)).status).toBe(200)
    for (const sent of bodies.slice(0, at + 1)) expect((await server.post(sent)).text).toContain("received already")
  }
  expect([model.requests.length, textsOf(await server.history())]).toEqual([4, ["Edited", "Edited1"]])
})

it("reloads a denied call as denied, and one that was cut off with an error", async () => {
  const server = await start("agUi", shop(Effect.die("Down")).agent, scripted([refund("1"), refund("2")]).layer)
  const client = connect(server.url)
  await client.say("Refund")
  await client.answer(false, true)
  expect((await reload(server)).agent.messages.filter(({ role }) => role === "tool")).toMatchObject([
    { metadata: { status: "denied" } },
    { metadata: { status: "failed" }, error: "The run ended before this call had a result." }
  ])
})

it("ends all that is open when a reply breaks off", async () => {
  const broken = Stream.make(
    StreamEvent.textDelta("Let me"),
    { type: "partDelta", index: 1, delta: { type: "toolCallName", text: "find" } } as const,
    { type: "partDelta", index: 1, delta: { type: "toolCallArguments", text: '{"i' } } as const
  )
  const events = await Agent.stream(shop().agent, "Hi").pipe(
    UiStream.agUi(),
    Stream.runCollect,
    Effect.provide([scripted(broken).layer, Logger.remove(Logger.defaultLogger)]),
    Effect.runPromise
  )
  expect([...events].map((event) => EventSchema.parse(event).type).slice(-5)).toEqual([
    "TEXT_MESSAGE_END",
    "TOOL_CALL_END",
    "TOOL_CALL_RESULT",
    "STEP_FINISHED",
    "RUN_ERROR"
  ])
})
