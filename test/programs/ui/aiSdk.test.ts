import { type UIMessage, type UIMessageChunk, validateUIMessages } from "ai"
import { Effect, Layer, Schema, Stream } from "effect"
import { describe, expect, it, vi } from "vitest"
import {
  Agent,
  type AgentCheckpoint,
  Compact,
  ModelResponse,
  OutputPolicy,
  Part,
  Provider,
  Simulator,
  StreamEvent,
  Tool,
  UiStream
} from "../../../src/index.js"
import { aiSdkChat } from "./clients.js"
import { call, scripted, shop, start, textsOf } from "./server.js"

const simulated = (replies: Simulator.Options["replies"], model = "anthropic/claude-sonnet-5-6") =>
  Layer.provide(Provider.layer(model), Simulator.layer({ replies }))

const chunksOf = (agent: Agent.Agent<unknown>, model: ReturnType<typeof simulated>) =>
  Agent.stream(agent, "Hi").pipe(
    UiStream.aiSdk(),
    Stream.runCollect,
    Effect.map((chunks) => [...chunks] satisfies Array<UIMessageChunk>),
    Effect.provide(model),
    Effect.runPromise
  )

const reload = async (server: Awaited<ReturnType<typeof start>>) =>
  aiSdkChat(server.url, "ada", { messages: await validateUIMessages<UIMessage>(await server.load()) })

const IMAGE = Part.file("data:image/png;base64,AAAA", "image/png")

describe("a reply", () => {
  const replies = [
    { thinking: "Hm.", text: "Looking.", toolCalls: [{ name: "find", arguments: { id: "7" } }] },
    "It is on its way."
  ]

  it.each(["anthropic/claude-sonnet-5-6", "openai/gpt-5.6-terra"])("from %s is shown, and reloaded", async (model) => {
    const server = await start("aiSdk", shop().agent, simulated(replies, model))
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Where is 7?" })
    const parts = [
      { type: "step-start" },
      { type: "reasoning", text: "Hm." },
      { type: "text", text: "Looking." },
      { type: "tool-find", state: "output-available", input: { id: "7" }, output: { id: "7" } },
      { type: "step-start" },
      { type: "text", text: "It is on its way." }
    ]
    const messages = [
      { id: expect.stringContaining(chat.messages[0]!.id), parts: [{ text: "Where is 7?" }] },
      { parts }
    ]
    expect(chat.messages).toMatchObject(messages)
    expect((await reload(server)).messages).toMatchObject(messages)
  })

  it("streams a call's arguments before the call is whole", async () => {
    const id = "7".repeat(200)
    const chunks = await chunksOf(
      shop().agent,
      simulated([{ toolCalls: [{ name: "find", arguments: { id } }] }, "Found"])
    )
    const deltas = chunks.flatMap((chunk) => (chunk.type === "tool-input-delta" ? chunk.inputTextDelta : []))
    expect(deltas.length).toBeGreaterThan(1)
    expect(JSON.parse(deltas.join(""))).toEqual({ id })
    expect([chunks[0], chunks.at(-1)]).toEqual([{ type: "start" }, { type: "finish", finishReason: "stop" }])
  })

  it("says when it was cut off", async () => {
    const chunks = await chunksOf(Agent.make(), simulated([{ text: "It is", finishReason: "length" }]))
    expect(chunks.at(-1)).toEqual({ type: "finish", finishReason: "length" })
  })

  it("carries files from the user, a tool and the model", async () => {
    const draw = Tool.make({ name: "draw", run: () => Effect.succeed(Tool.withFiles("Drawn", IMAGE)) })
    const model = scripted([call("draw")], [IMAGE])
    const server = await start("aiSdk", Agent.make({ tools: [draw] }), model.layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ files: [{ type: "file", url: IMAGE.url, mediaType: "image/png" }] })
    expect(model.requests[0]!.messages[0]!.parts).toMatchObject([IMAGE])
    for (const { messages } of [chat, await reload(server)])
      expect(messages.flatMap(({ parts }) => parts.filter(({ type }) => type === "file"))).toEqual([
        IMAGE,
        IMAGE,
        IMAGE
      ])
  })

  it("marks failed, unknown and unreadable calls, without the tool's own words", async () => {
    const broken = { type: "invalidToolCall", id: "b", name: "find", raw: '{"id', error: "cut" } as const
    const server = await start(
      "aiSdk",
      shop().agent,
      scripted([call("find", { id: "0" }), call("no"), broken], "Oh").layer
    )
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Hi" })
    for (const { calls, messages } of [chat, await reload(server)]) {
      expect(calls.map(({ state }) => state)).toEqual(["output-error", "output-error", "output-error"])
      expect(JSON.stringify(messages)).not.toContain("SECRET")
    }
  })

  it("gives each result to its own call, when calls share an id and end out of order", async () => {
    const second = Effect.unsafeMakeLatch()
    const echo = Tool.make({
      name: "echo",
      parameters: Schema.Struct({ n: Schema.Int }),
      run: ({ n }) => Effect.as(n === 1 ? Effect.zipRight(second.await, Effect.sleep(1)) : second.open, n)
    })
    const model = scripted([call("echo", { n: 1 }), call("echo", { n: 2 })], "Done")
    const chat = aiSdkChat((await start("aiSdk", Agent.make({ tools: [echo] }), model.layer)).url)
    await chat.sendMessage({ text: "Hi" })
    expect(chat.calls).toMatchObject([1, 2].map((n) => ({ input: { n }, output: n })))
  })

  it("holds back deltas that are in the provider's dialect", async () => {
    const events = Stream.make(
      { type: "partStart", index: 0, partKind: "text", provisional: true } as const,
      StreamEvent.textDelta("Dialect"),
      StreamEvent.finalResult(ModelResponse.fromText("Final"))
    )
    const chunks = await chunksOf(Agent.make(), scripted(events).layer)
    expect(chunks.filter(({ type }) => type === "text-delta")).toMatchObject([{ delta: "Final" }])
  })
})

describe("a reloaded call", () => {
  it("that was denied is shown as denied", async () => {
    const server = await start("aiSdk", shop().agent, scripted([call("refund", { id: "1" })], "Fine").layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Refund" })
    await chat.answer(false)
    expect((await reload(server)).calls).toMatchObject([{ state: "output-denied" }])
  })

  it("that was cut off or never ran is not shown as a success", async () => {
    const crash = Tool.make({ name: "crash", run: () => Effect.die("Down") })
    const agent = Agent.make({ tools: [crash], toolConcurrency: 1 })
    const server = await start("aiSdk", agent, scripted([call("crash"), call("crash")]).layer)
    await aiSdkChat(server.url).sendMessage({ text: "Go" })
    expect((await reload(server)).calls).toMatchObject([
      { state: "output-error", errorText: "The run ended before this call had a result." },
      { state: "output-error", errorText: "The call was not run." }
    ])
  })

  it("that is approved and under way has no result", async () => {
    const [begun, mayEnd] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
    const { agent } = shop(Effect.zipRight(begun.open, mayEnd.await))
    const refunds = ["1", "2"].map((id) => call("refund", { id }))
    const server = await start("aiSdk", agent, scripted(refunds, "Done").layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Refund" })
    const answered = chat.answer(true, false)
    await Effect.runPromise(begun.await)
    const { calls } = await reload(server)
    mayEnd.unsafeOpen()
    await answered
    expect(calls.map(({ state }) => state)).toEqual(["input-available", "output-denied"])
  })
})

describe("a structured output", () => {
  const Days = Schema.Struct({ days: Schema.Int })

  it("takes the place of an attempt that was not valid", async () => {
    const model = simulated([{ json: { days: "two" } }, { json: { days: 2 } }])
    const server = await start("aiSdk", Agent.make({ output: Days }), model)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "When?" })
    expect(chat.lastMessage!.parts.filter(({ type }) => type === "data-output")).toMatchObject([
      { data: { value: { days: 2 }, partial: false } }
    ])
    for (const { messages } of [chat, await reload(server)]) expect(JSON.stringify(messages)).not.toContain("two")
  })

  it("leaves no call open when a tool gives it", async () => {
    const agent = Agent.make({ output: OutputPolicy.typed(Days, { mode: "tool", name: "answer" }) })
    const model = scripted([call("answer", { days: "two" })], [call("answer", { days: 2 })])
    const chat = aiSdkChat((await start("aiSdk", agent, model.layer)).url)
    await chat.sendMessage({ text: "When?" })
    expect(chat.calls).toMatchObject([{ state: "output-available", input: { days: 2 } }])
  })

  it("is sent as drafts whose total size is linear in its own", async () => {
    const text = JSON.stringify({ text: "word ".repeat(2000) })
    const deltas = text.match(/.{1,5}/g)!.map((piece) => StreamEvent.textDelta(piece))
    const model = scripted(Stream.make(...deltas, StreamEvent.finalResult(ModelResponse.fromText(text))))
    const chunks = await chunksOf(Agent.make({ output: Schema.Struct({ text: Schema.String }) }), model.layer)
    const drafts = chunks.filter(({ type }) => type === "data-output")
    expect(drafts.length).toBeGreaterThan(50)
    expect(JSON.stringify(drafts).length).toBeLessThan(25 * text.length)
  })
})

describe("approvals", () => {
  const refund = (id: string) => call("refund", { id })

  it("run the approved calls, tell the model why one was denied, and may be asked for again", async () => {
    const { agent, refunded } = shop()
    const model = scripted([refund("1"), refund("2"), call("find", { id: "3" })], [refund("4")], "Done")
    const chat = aiSdkChat((await start("aiSdk", agent, model.layer)).url)
    await chat.sendMessage({ text: "Refund" })
    expect(chat.calls.map(({ state }) => state)).toEqual([
      "approval-requested",
      "approval-requested",
      "output-available"
    ])
    await chat.answer("Too late", true)
    expect(JSON.stringify(model.requests[1]!.messages)).toContain("Too late")
    expect(refunded).toEqual(["2"])
    await chat.answer(true)
    expect(chat.calls).toMatchObject([
      { state: "output-denied" },
      { output: "Refunded 2" },
      {},
      { output: "Refunded 4" }
    ])
    expect(await validateUIMessages({ messages: chat.messages })).toHaveLength(2)
    expect(chat.texts).toEqual(["Refund", "Done"])
  })

  it("can be answered one at a time", async () => {
    const { agent, refunded } = shop()
    const chat = aiSdkChat((await start("aiSdk", agent, scripted([refund("1"), refund("2")], "Done").layer)).url)
    await chat.sendMessage({ text: "Refund" })
    await chat.addToolApprovalResponse({ id: chat.approvalIds[1]!, approved: false })
    await chat.sendMessage()
    expect(chat.calls.map(({ state }) => state)).toEqual(["approval-requested", "output-denied"])
    await chat.answer(true)
    expect([refunded, chat.texts]).toEqual([["1"], ["Refund", "Done"]])
  })

  it.each(["stays open", "is reloaded"])("outlast a restart of the server, if the page %s", async (page) => {
    const { agent, refunded } = shop()
    const first = await start("aiSdk", agent, scripted([Part.text("Sure."), refund("1")]).layer)
    const before = aiSdkChat(first.url)
    await before.sendMessage({ text: "Refund" })
    const second = await start("aiSdk", agent, scripted("Done").layer, { store: first.store })
    const chat =
      page === "is reloaded" ? await reload(second) : aiSdkChat(second.url, "ada", { messages: before.messages })
    await chat.answer(true)
    expect(chat.calls).toMatchObject([{ output: "Refunded 1" }])
    expect([refunded, chat.texts]).toEqual([["1"], ["Refund", "Sure.", "Done"]])
  })

  it("can be answered after a later turn", async () => {
    const server = await start("aiSdk", shop().agent, scripted([refund("1")], "Hello", "Done").layer)
    const before = aiSdkChat(server.url)
    await before.sendMessage({ text: "Refund" })
    await before.sendMessage({ text: "Hi" })
    const chat = await reload(server)
    await chat.addToolApprovalResponse({ id: chat.approvalIds[0]!, approved: true })
    await chat.sendMessage()
    expect(chat.texts).toEqual(["Refund", "Done", "Hi", "Hello"])
    expect(textsOf(await server.history())).toEqual(["Hi", "Hello", "Refund", "Done"])
  })

  it.each(["stays open", "is reloaded"])("rise from a child's child, if the page %s", async (page) => {
    const { agent, refunded } = shop()
    const ask = (name: string) => call(name, { prompt: "Go" })
    const model = scripted(
      [ask("manager"), refund("1")],
      [ask("clerk")],
      [refund("2"), refund("3")],
      "Clerk's words",
      "Manager's words",
      "Done"
    )
    const server = await start("aiSdk", agent, model.layer)
    const before = aiSdkChat(server.url)
    await before.sendMessage({ text: "Refund" })
    const chat = page === "is reloaded" ? await reload(server) : before
    const byOrder = chat.calls.filter(({ state }) => state === "approval-requested")
    await chat.answer(...byOrder.map(({ input }) => (input as { id: string }).id !== "2"))
    expect(chat.error).toBeUndefined()
    expect([refunded.sort(), chat.texts]).toEqual([
      ["1", "3"],
      ["Refund", "Done"]
    ])
    expect(chat.calls.filter(({ state }) => state !== "output-available")).toMatchObject([
      { state: "output-denied", input: { id: "2" } }
    ])
    const clerk = chat.calls.find(({ type }) => type === "tool-clerk")!
    expect(chat.calls.filter((part) => part.toolMetadata?.parentToolCallId === clerk.toolCallId)).toMatchObject([
      { state: "output-denied" },
      { output: "Refunded 3" }
    ])
    expect(chat.lastMessage!.parts.find(({ type }) => type === "data-child")).toMatchObject({
      data: { toolCallId: clerk.toolCallId, type: "text", text: "Clerk's words" }
    })
  })

  it("work on a run without a session", async () => {
    const { agent, refunded } = shop()
    const model = scripted([refund("1")], "Done")
    const suspended: Array<AgentCheckpoint.AgentCheckpoint> = []
    const collect = <A>(chunks: Stream.Stream<A, never, Layer.Layer.Success<typeof model.layer>>) =>
      Effect.runPromise(
        Effect.provide(
          Effect.map(Stream.runCollect(chunks), (all) => [...all]),
          model.layer
        )
      )
    const first = await collect(
      Agent.stream(agent, "Refund").pipe(
        Stream.tapError((error) =>
          Effect.sync(() => error._tag === "RunSuspended" && suspended.push(error.checkpoint))
        ),
        UiStream.aiSdk()
      )
    )
    const { approvalId: id, toolCallId } = first.find((chunk) => chunk.type === "tool-approval-request")!
    const parts = [{ type: "tool-refund", state: "approval-responded", approval: { id, approved: true } }]
    const request = Effect.runSync(UiStream.readAiSdk({ id: "chat", messages: [{ role: "assistant", parts }] }))
    const resume = UiStream.resumes(request, suspended)[0]!
    const second = await collect(
      Agent.stream(agent, resume.checkpoint, { decisions: resume.decisions }).pipe(UiStream.aiSdk({ resume }))
    )
    expect(second).toContainEqual({ type: "tool-output-available", toolCallId, output: "Refunded 1" })
    expect(refunded).toEqual(["1"])
  })
})

describe("sending a message again", () => {
  it("replaces its turn, for a regeneration and for an edit", async () => {
    const model = scripted("A1", "B1", "B2", "A2")
    const server = await start("aiSdk", Agent.make(), model.layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "A" })
    await chat.sendMessage({ text: "B" })
    await chat.regenerate()
    expect(textsOf(model.requests[2]!.messages)).toEqual(["A", "A1", "B"])
    expect(textsOf(await server.history())).toEqual(chat.texts)
    await chat.sendMessage({ text: "A, edited", messageId: chat.messages[0]!.id })
    expect([chat.texts, (await reload(server)).texts]).toEqual(Array(2).fill(["A, edited", "A2"]))
  })

  it("after a failure keeps the turn before it, even one with the same words", async () => {
    const server = await start("aiSdk", Agent.make(), scripted("A1", Stream.fail("Down"), "A2").layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Go on" })
    await chat.sendMessage({ text: "Go on" })
    expect(chat.status).toBe("error")
    await chat.regenerate()
    expect(textsOf(await server.history())).toEqual(["Go on", "A1", "Go on", "A2"])
  })

  it("loses nothing if the new attempt fails", async () => {
    const server = await start("aiSdk", Agent.make(), scripted("A1", Stream.fail("Down")).layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "A" })
    await chat.regenerate()
    expect([chat.status, textsOf(await server.history())]).toEqual(["error", ["A", "A1"]])
  })

  it("keeps the old turns in the store until the new one is saved", async () => {
    const mayEnd = Effect.unsafeMakeLatch()
    const held = Stream.fromEffect(Effect.as(mayEnd.await, StreamEvent.finalResult(ModelResponse.fromText("A2"))))
    const model = scripted("A1", "B1", held)
    const server = await start("aiSdk", Agent.make(), model.layer)
    const chat = aiSdkChat(server.url)
    for (const text of ["A", "B"]) await chat.sendMessage({ text })
    const edit = chat.sendMessage({ text: "Edited", messageId: chat.messages[0]!.id })
    await vi.waitFor(() => expect(model.requests).toHaveLength(3), { interval: 5, timeout: 20_000 })
    const during = textsOf(await server.history())
    mayEnd.unsafeOpen()
    await edit
    expect(during).toEqual(["A", "A1", "B", "B1"])
    expect(textsOf(await server.history())).toEqual(["Edited", "A2"])
  })

  it("is refused on a page that has not shown all that it would delete", async () => {
    const server = await start("aiSdk", Agent.make(), scripted("A1", "B1", "B2", "A2").layer)
    const first = aiSdkChat(server.url)
    await first.sendMessage({ text: "A" })
    const [second, third] = [await reload(server), await reload(server)]
    await second.sendMessage({ text: "B" })
    const fourth = await reload(server)
    await second.regenerate()
    for (const stale of [first, third, fourth]) {
      await stale.regenerate({ messageId: stale.lastMessage!.id })
      expect(stale.error?.message).toContain("Please reload")
      await stale.sendMessage({ text: "Edited", messageId: stale.messages[0]!.id })
      expect(stale.error?.message).toContain("Please reload")
    }
    expect(textsOf(await server.history())).toEqual(["A", "A1", "B", "B2"])
    const fresh = await reload(server)
    await fresh.regenerate({ messageId: fresh.messages[1]!.id })
    expect(textsOf(await server.history())).toEqual(["A", "A2"])
  })

  it("is refused once a tool has been called", async () => {
    const model = scripted([call("find", { id: "7" })], "Found")
    const server = await start("aiSdk", shop().agent, model.layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Find" })
    await chat.regenerate()
    expect(chat.error?.message).toContain("Tools have been called since this message")
    expect([model.requests.length, textsOf(await server.history())]).toEqual([2, ["Find", "Found"]])
  })
})

describe("a page that differs from the stored chat is told to reload", () => {
  it.each([0, 2])("after a failed edit of message %i", async (at) => {
    const server = await start("aiSdk", Agent.make(), scripted("A1", "B1", Stream.fail("Down"), "C1").layer)
    const chat = aiSdkChat(server.url)
    for (const text of ["A", "B"]) await chat.sendMessage({ text })
    await chat.sendMessage({ text: "Edited", messageId: chat.messages[at]!.id })
    await chat.sendMessage({ text: "C" })
    expect(chat.error?.message).toContain("Please reload")
    expect(textsOf(await server.history())).toEqual(["A", "A1", "B", "B1"])
  })

  it("after an edit of a message that was never stored", async () => {
    const server = await start("aiSdk", Agent.make(), scripted(Stream.fail("Down"), "B1", "A1").layer)
    const chat = aiSdkChat(server.url)
    for (const text of ["A", "B"]) await chat.sendMessage({ text })
    await chat.sendMessage({ text: "Edited", messageId: chat.messages[0]!.id })
    expect(chat.error?.message).toContain("Please reload")
  })

  it("after another page has gone on", async () => {
    const server = await start("aiSdk", Agent.make(), scripted("A1", "B1", "C1").layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "A" })
    await (await reload(server)).sendMessage({ text: "B" })
    await chat.sendMessage({ text: "C" })
    expect(chat.error?.message).toContain("Please reload")
  })
})

it("reloads the whole of a compacted chat, and regenerates only what the model still has", async () => {
  const model = Provider.layer("anthropic/claude-sonnet-5-6", { profile: { contextWindow: 8000 } }).pipe(
    Layer.provide(Simulator.layer({ replies: ({ call }) => `Reply ${call}` }))
  )
  const agent = Agent.make({ compact: Compact.clearToolResults(), settings: { maxTokens: 100 } })
  const server = await start("aiSdk", agent, model)
  const chat = aiSdkChat(server.url)
  for (const word of ["one ", "two ", "six ", "ten "]) await chat.sendMessage({ text: word.repeat(2000) })
  expect(JSON.stringify(await server.history())).not.toContain("one one")
  await chat.regenerate()
  const shown = chat.texts
  expect(shown.at(-1)).toBe("Reply 5")
  await chat.sendMessage({ text: "Edited", messageId: chat.messages[0]!.id })
  expect(chat.error?.message).toContain("has been shortened")
  expect((await reload(server)).texts).toEqual(shown)
})
