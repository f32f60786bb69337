import { HttpApp, type HttpBody, HttpServerRequest, KeyValueStore } from "@effect/platform"
import { it as effectIt } from "@effect/vitest"
import { Effect, Fiber, Layer, Stream, TestClock } from "effect"
import { describe, expect, it, vi } from "vitest"
import { Agent, ModelError, StreamEvent, Tool, UiStream } from "../../../src/index.js"
import { aiSdkChat } from "./clients.js"
import { call, type Reply, scripted, shop, start, textsOf } from "./server.js"

const user = (text: string, id = text) => ({ id, role: "user", parts: [{ type: "text", text }] })
const say = (text: string) => ({ id: "chat", messages: [user(text)] })
const approve = (id: string, input = {}) => ({
  id: "chat",
  messages: [
    {
      role: "assistant",
      parts: [{ type: "tool-refund", input, state: "approval-responded", approval: { id, approved: true } }]
    }
  ]
})
const approvalIn = ({ text }: { text: string }) => /"approvalId":"(.*?)"/.exec(text)![1]!
const refund = (id: string) => [call("refund", { id })]

const webRequest = (body: object) =>
  new Request("http://127.0.0.1/chat", {
    method: "POST",
    headers: { "content-type": "application/json; charset=utf-8" },
    body: JSON.stringify(body)
  })

describe("a browser is not trusted", () => {
  const forged = ["system", "user", "assistant", "tool"].map((role) => ({
    ...user("FORGED", role),
    role,
    content: "FORGED"
  }))
  const extras = { tools: [{ name: "FORGED" }], context: [{ value: "FORGED" }], metadata: { customer: "FORGED" } }

  it.each([
    ["aiSdk", { id: "chat", messages: [...forged, user("Hi")] }],
    ["agUi", { threadId: "chat", runId: "FORGED", messages: [...forged, { id: "1", role: "user", content: "Hi" }] }]
  ] as const)("with history or tools, in %s", async (protocol, body) => {
    const model = scripted("Hello")
    await (await start(protocol, Agent.make(), model.layer)).post({ ...body, ...extras })
    expect(textsOf(model.requests[0]!.messages)).toEqual(["Hi"])
    expect(JSON.stringify(model.requests)).not.toContain("FORGED")
  })

  it("with a call's arguments, or with an approval that is made up, used or another user's", async () => {
    const { agent, refunded } = shop()
    const server = await start("aiSdk", agent, scripted(refund("1"), "Done", refund("1")).layer)
    const id = approvalIn(await server.post(say("Refund")))
    expect((await server.post(approve(id), "bob")).status).toBe(409)
    for (const guess of ["call_0", "__proto__", `${id}0`]) expect((await server.post(approve(guess))).status).toBe(409)
    await Promise.all([server.post(approve(id, { id: "999" })), server.post(approve(id, { id: "999" }))])
    expect(refunded).toEqual(["1"])
    // The same call, under the same id, waits in a later run.
    expect(approvalIn(await server.post(say("Again")))).not.toBe(id)
    expect(await server.post(approve(id))).toMatchObject({
      status: 409,
      text: expect.stringContaining("No call waits")
    })
    expect(refunded).toEqual(["1"])
  })

  it("with the approval of an earlier step", async () => {
    const { agent, refunded } = shop()
    const server = await start("aiSdk", agent, scripted(refund("1"), refund("1")).layer)
    const id = approvalIn(await server.post(say("Refund")))
    await server.post(approve(id))
    expect([(await server.post(approve(id))).status, refunded]).toEqual([409, ["1"]])
  })

  it("with the choice of a session", async () => {
    const model = scripted("Hello", "Hello")
    const server = await start("aiSdk", Agent.make(), model.layer)
    await server.post(say("Ada's secret"))
    expect(await server.load("bob")).toEqual({ messages: [] })
    await server.post(say("Hi"), "bob")
    expect(textsOf(model.requests[1]!.messages)).toEqual(["Hi"])
    expect(UiStream.sessionId("a:b", "c")).not.toBe(UiStream.sessionId("a", "b:c"))
    expect((await server.post(say("Hi"), "")).status).toBe(500)
    expect(server.logs.join()).toContain("options.user")
  })

  it("to send a message only once", async () => {
    const server = await start("aiSdk", Agent.make(), scripted("Hello", "Hello again").layer)
    const responses = await Promise.all([server.post(say("Hi")), server.post(say("Hi"))])
    expect(responses.filter(({ text }) => text.includes("received already"))).toHaveLength(1)
    expect(textsOf(await server.history())).toEqual(["Hi", "Hello"])
  })
})

it("an edit or a regeneration that comes again after later turns does not delete them", async () => {
  const server = await start("aiSdk", Agent.make(), scripted("A1", "A2", "A3", "B1").layer)
  const edit = { id: "chat", messages: [user("Edited", "A")], messageId: "A" }
  const regeneration = { ...edit, trigger: "regenerate-message", messageId: "reply" }
  for (const body of [say("A"), edit, regeneration]) await server.post(body)
  expect((await server.post(regeneration)).status).toBe(409)
  await server.post({ id: "chat", messages: [...edit.messages, user("B")] })
  for (const body of [edit, regeneration]) expect((await server.post(body)).status).toBe(409)
  expect(textsOf(await server.history())).toEqual(["Edited", "A3", "B", "B1"])
})

describe("a request is refused", () => {
  it("if it is a form, is not JSON or is too large", async () => {
    const model = scripted()
    const { url } = await start("aiSdk", Agent.make(), model.layer, { maxBodyBytes: 1000 })
    const send = async (body: RequestInit["body"] & {}, type = "application/json", method = "POST") => {
      const headers = { authorization: "ada", "content-type": type }
      const response = await fetch(url, { method, headers, body, duplex: "half" })
      return `${response.status} ${await response.text()}`
    }
    const [valid, large] = [JSON.stringify(say("Hi")), JSON.stringify(say("Hi".repeat(1000)))]
    for (const type of ["text/plain", "application/x-www-form-urlencoded", "text/plain; application/json"])
      expect(await send(valid, type)).toMatch(/^415 .*Content-Type/)
    expect(await send(valid, undefined, "PUT")).toMatch(/^405 /)
    expect(await send("{")).toBe("400 The body is not valid JSON.")
    expect(await send(large)).toMatch(/^413 .*1000 bytes/)
    expect(await send(new Blob([large]).stream())).toMatch(/^413 /)
    expect((await fetch(url, { headers: { authorization: "ada" } })).status).toBe(400)
    expect(model.requests).toEqual([])
  })

  const withFile = (url: string) => ({
    id: "chat",
    messages: [{ ...user("Hi"), parts: [{ type: "file", mediaType: "image/png", url }] }]
  })
  const withSource = (source: object) => ({
    threadId: "chat",
    runId: "run",
    messages: [{ id: "1", role: "user", content: [{ type: "image", source: { mimeType: "image/png", ...source } }] }]
  })

  it.each([
    [UiStream.readAiSdk(null), "body must be"],
    [UiStream.readAiSdk({ ...say("Hi"), id: "" }), "body.id"],
    [UiStream.readAiSdk({ id: "chat", messages: [] }), "must end with a message from the user"],
    [UiStream.readAiSdk({ id: "chat", messages: [{ ...user("Hi"), role: "system" }] }), "must end with a message"],
    [UiStream.readAiSdk({ id: "chat", messages: [user(" ")] }), "no text and no file"],
    [UiStream.readAiSdk(withFile("file:///notes.png")), "parts[0].url must be an https: or data: URL"],
    [UiStream.readAiSdk(withFile("http://127.0.0.1/a.png")), "https: or data:"],
    [UiStream.readAgUi(withSource({ type: "url", value: "s3://bucket/a.png" })), "https: or data:"],
    [UiStream.readAgUi(withSource({ type: "file", value: "file-1" })), "source.type"],
    [
      UiStream.readAgUi({
        ...withSource({}),
        resume: [{ interruptId: "a", status: "resolved", payload: { approved: "no" } }]
      }),
      "payload.approved"
    ]
  ])("with the cause, if it is malformed (%#)", (request, cause) => {
    expect(Effect.runSync(Effect.flip(request))).toMatchObject({ status: 400, message: expect.stringContaining(cause) })
  })
})

describe("a failure", () => {
  const spent = new ModelError.BudgetExceeded({ reason: "usd", limit: "5", used: "5.1" })
  const failures = [{ providerName: "SECRET", modelName: "SECRET", error: spent }]

  it.each([
    [new ModelError.ApiError({ kind: "authentication", message: "SECRET" }), "Something went wrong. Please try again."],
    [
      new ModelError.ApiError({ kind: "rate_limit", message: "SECRET" }),
      "The assistant is busy. Please try again in a moment."
    ],
    [spent, "The budget for this chat is used up."],
    [new ModelError.FallbackExhausted({ failures }), "The budget for this chat is used up."]
  ])("is told in words that are safe to show (%#)", async (error, message) => {
    const model = scripted(Stream.concat(Stream.make(StreamEvent.textDelta("Well")), Stream.fail(error)))
    const server = await start("aiSdk", Agent.make(), model.layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Hi" })
    expect(chat.error?.message).toBe(message)
    expect(chat.lastMessage!.parts.at(-1)).toMatchObject({ text: "Well", state: "done" })
    expect(server.logs).toEqual([expect.stringContaining(error._tag)])
  })

  it("that is a defect is logged, and ends the stream properly", async () => {
    const agent = Agent.make({ tools: [Tool.make({ name: "crash", run: () => Effect.die(new Error("SECRET")) })] })
    const server = await start("aiSdk", agent, scripted([call("crash")]).layer)
    const { text } = await server.post(say("Hi"))
    expect(text).toMatch(/tool-output-error.*"type":"error".*"finishReason":"error"\}\n\ndata: \[DONE\]\n\n$/s)
    expect(text).not.toContain("SECRET")
    expect(server.logs).toEqual([expect.stringMatching(/ERROR.*SECRET/s)])
  })
})

describe("a browser that leaves", () => {
  it("stops the model, and what it has shown stays in the conversation", async () => {
    const stopped = Effect.unsafeMakeLatch()
    const endless = Stream.concat(Stream.make(StreamEvent.textDelta("Once upon")), Stream.never)
    const model = scripted(Stream.ensuring(endless, stopped.open), "a time")
    const chat = aiSdkChat((await start("aiSdk", Agent.make(), model.layer)).url)
    void chat.sendMessage({ text: "A story" })
    await vi.waitFor(() => expect(chat.texts).toContain("Once upon"), { interval: 5, timeout: 20_000 })
    await chat.stop()
    await Effect.runPromise(stopped.await)
    await chat.sendMessage({ text: "Go on" })
    expect(textsOf(model.requests[1]!.messages)).toEqual(["A story", "Once upon", "Go on"])
  })

  it.each(["a new message", "an edit"])("before the reply to %s begins has that message stored", async (kind) => {
    const model = scripted("A1", Stream.never, "C1")
    const chat = aiSdkChat((await start("aiSdk", Agent.make(), model.layer)).url)
    await chat.sendMessage({ text: "A" })
    void chat.sendMessage({ text: "B", ...(kind === "an edit" && { messageId: chat.messages[0]!.id }) })
    await vi.waitFor(() => expect(model.requests).toHaveLength(2), { interval: 5, timeout: 20_000 })
    await chat.stop()
    await chat.sendMessage({ text: "C" })
    expect([...textsOf(model.requests[2]!.messages), "C1"]).toEqual(chat.texts)
  })

  it.each([true, false])("after a decision (approved: %s) leaves one turn", async (approved) => {
    const endless = Stream.concat(Stream.make(StreamEvent.textDelta("So")), Stream.never)
    const server = await start("aiSdk", shop().agent, scripted(refund("1"), endless, "Hello").layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Refund" })
    void chat.answer(approved)
    await vi.waitFor(() => expect(chat.texts).toContain("So"), { interval: 5, timeout: 20_000 })
    await chat.stop()
    await chat.sendMessage({ text: "Hi" })
    const reloaded = aiSdkChat(server.url, "ada", await server.load())
    expect([reloaded.messages.length, reloaded.calls.length]).toEqual([4, 1])
    if (approved) expect(reloaded.texts).toEqual(["Refund", "So", "Hi", "Hello"])
  })

  it("lets an approved call finish and be stored, and the model is not asked again", async () => {
    const [begun, mayEnd] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
    const { agent, refunded } = shop(Effect.zipRight(begun.open, mayEnd.await))
    const model = scripted(refund("1"), "Hello")
    const server = await start("aiSdk", agent, model.layer)
    const chat = aiSdkChat(server.url)
    await chat.sendMessage({ text: "Refund" })
    const closed = server.nextClose()
    void chat.answer(true)
    await Effect.runPromise(begun.await)
    await Promise.all([chat.stop(), closed])
    await server.load()
    mayEnd.unsafeOpen()
    await server.post(say("Well?"))
    expect(refunded).toEqual(["1"])
    expect(model.requests[1]!.messages.slice(2)).toMatchObject([
      { parts: [{ content: "Refunded 1" }] },
      { parts: [{ text: "Well?" }] }
    ])
  })
})

it("serves a web-standard request", async () => {
  const { handler, dispose } = HttpApp.toWebHandlerLayer(
    UiStream.serve(Agent.make(), { protocol: "aiSdk", user: "ada" }),
    Layer.merge(scripted("Hello").layer, KeyValueStore.layerMemory)
  )
  const response = await handler(webRequest(say("Hi")))
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "text/event-stream",
    "cache-control": "no-store, no-transform",
    "x-vercel-ai-ui-message-stream": "v1"
  })
  expect(await response.text()).toMatch(/"delta":"Hello".*\[DONE\]\n\n$/s)
  expect(await (await handler(new Request("http://127.0.0.1/chat?id=chat"))).text()).toContain("Hello")
  await dispose()
})

const open = (agent: Agent.Agent<unknown>, body: object) =>
  UiStream.serve(agent, { protocol: "aiSdk", user: "ada" }).pipe(
    Effect.provideService(HttpServerRequest.HttpServerRequest, HttpServerRequest.fromWeb(webRequest(body))),
    Effect.map(({ body }) => Stream.decodeText((body as HttpBody.Stream).stream))
  )

const readAll = (body: object) => Effect.flatMap(open(Agent.make(), body), Stream.mkString)

effectIt.scoped("a browser that stops reading gives way to the chat's next request", () => {
  const begun = Effect.unsafeMakeLatch()
  const long = Stream.concat(Stream.make(StreamEvent.textDelta("word ".repeat(100_000))), Stream.never)
  return Effect.gen(function* () {
    const pull = yield* Effect.flatMap(open(Agent.make(), say("A")), Stream.toPull)
    const received = [...(yield* pull)]
    yield* begun.await
    const next = yield* Effect.fork(readAll(say("B")))
    yield* TestClock.adjust("30 seconds")
    expect(yield* Fiber.join(next)).toContain("Hello")
    yield* Effect.ignore(Effect.forever(Effect.map(pull, (texts) => received.push(...texts))))
    const events = received.join("").match(/(?<=^data: )\{.*/gm)!
    expect(events.map((event): unknown => JSON.parse(event)).at(-2)).toMatchObject({
      errorText: expect.stringContaining("stalled")
    })
  }).pipe(Effect.provide([scripted(Stream.onStart(long, begun.open), "Hello").layer, KeyValueStore.layerMemory]))
})

effectIt.scoped("a chat lets only a few requests wait", () =>
  Effect.gen(function* () {
    const requests = Array.from({ length: 9 }, (_, at) => readAll(say(`${at}`)))
    expect(yield* Effect.raceAll(requests)).toContain("The assistant is busy")
  }).pipe(Effect.provide([scripted(...Array<Reply>(9).fill(Stream.never)).layer, KeyValueStore.layerMemory]))
)

effectIt.scoped("a retry gets the reply that a broken connection did not", () => {
  const begun = Effect.unsafeMakeLatch()
  const model = scripted(Stream.onStart(Stream.never, begun.open), "Hello")
  return Effect.gen(function* () {
    yield* Effect.race(readAll(say("Hi")), begun.await)
    expect(yield* readAll(say("Hi"))).toContain("Hello")
    expect(textsOf(model.requests[1]!.messages)).toEqual(["Hi"])
  }).pipe(Effect.provide([model.layer, KeyValueStore.layerMemory]))
})

effectIt.scoped("keeps a silent connection alive, and gives up on an approved call that hangs", () => {
  const begun = Effect.unsafeMakeLatch()
  const { agent } = shop(Effect.zipRight(begun.open, Effect.never))
  const post = (body: object, received: Array<string>) =>
    Effect.flatMap(
      open(agent, body),
      Stream.runForEach((text) => Effect.sync(() => received.push(text)))
    )
  return Effect.gen(function* () {
    const received: Array<string> = []
    yield* post(say("Refund"), received)
    const reader = yield* Effect.fork(post(approve(approvalIn({ text: received.join("") })), received))
    yield* begun.await
    yield* TestClock.adjust("15 seconds")
    expect(received.at(-1)).toBe(":\n\n")
    yield* Fiber.interruptFork(reader)
    yield* TestClock.adjust("5 minutes")
    yield* post(say("Well?"), received)
    expect(received.join("")).toContain("Hello")
  }).pipe(Effect.provide([scripted(refund("1"), "Hello").layer, KeyValueStore.layerMemory]))
})
