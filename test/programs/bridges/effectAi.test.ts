import { Chat, LanguageModel, Prompt, Tool, Toolkit } from "@effect/ai"
import { FetchHttpClient } from "@effect/platform"
import { Chunk, Effect, Fiber, Layer, Schema, Stream } from "effect"
import { inspect } from "node:util"
import { expect, it } from "vitest"
import { Budget, Ledger, Provider, TestModel } from "../../../src/index.js"
import { layer } from "../../../src/programs/bridges/effectAi.js"
import { KEY } from "../../support/provider.js"
import { cited, found, PAGE, search } from "../../support/searches.js"
import {
  type Answer,
  BASE,
  claude,
  CLAUDE,
  failure,
  gemini,
  gpt,
  GPT,
  gptText,
  PNG,
  says,
  scriptedFetch,
  signedTurn,
  stallingServer
} from "./support.js"

const adapter = (id: string, baseUrl: string, fetch = globalThis.fetch) =>
  Provider.layer(id, { apiKey: KEY, baseUrl, maxRetries: 0 }).pipe(
    Layer.provide(Layer.provide(FetchHttpClient.layer, Layer.succeed(FetchHttpClient.Fetch, fetch)))
  )

const over = (id: string, ...script: ReadonlyArray<Answer>) => {
  const { sent, fetch } = scriptedFetch(...script)
  const run = <A, E>(
    program: Effect.Effect<A, E, LanguageModel.LanguageModel | Tool.Handler<"tide"> | Tool.Handler<"clock">>
  ) => Effect.runPromise(Effect.provide(program, [Layer.provide(layer, adapter(id, BASE, fetch)), handlers]))
  return { sent, run }
}

const toolkit = Toolkit.make(
  Tool.make("tide", { description: "High tide", parameters: { port: Schema.String }, success: Schema.String }),
  Tool.make("clock")
)
const handlers = toolkit.toLayer({ tide: ({ port }) => Effect.succeed(`Noon in ${port}`), clock: () => Effect.void })

it("generates text, with the usage and the cost", async () => {
  const { text, usage, finishReason, content } = await over(CLAUDE, says("Noon.")).run(
    LanguageModel.generateText({ prompt: "When?" })
  )
  expect([text, finishReason]).toEqual(["Noon.", "stop"])
  expect(usage).toMatchObject({ inputTokens: 130, cachedInputTokens: 100, outputTokens: 5, totalTokens: 135 })
  expect(content.at(-1)?.metadata.heddle).toMatchObject({ cost: { total: "0.00021" } })
})

it("streams text, and ends with the cost", async () => {
  const parts = Chunk.toArray(
    await over(CLAUDE, says("At noon.")).run(Stream.runCollect(LanguageModel.streamText({ prompt: "When?" })))
  )
  expect(parts.flatMap((part) => (part.type === "text-delta" ? part.delta : []))).toEqual(["At ", "noon."])
  expect(parts.at(-1)).toMatchObject({ type: "finish", metadata: { heddle: { cost: { total: "0.00021" } } } })
})

it("generates an object through OpenAI's dialect", async () => {
  class Tide extends Schema.Class<Tide>("Tide")({ at: Schema.Date, note: Schema.optional(Schema.String) }) {}
  const { run, sent } = over(GPT, gpt([gptText('{"at":"2027-01-01T12:00:00Z","note":null}')]))
  const { value } = await run(LanguageModel.generateObject({ prompt: "When?", schema: Tide }))
  expect(value).toEqual(new Tide({ at: new Date("2027-01-01T12:00:00Z") }))
  expect(sent[0]!.body.text.format).toMatchObject({ name: "Tide", strict: true })
})

it.each(["generateText", "streamText"] as const)(
  "sends a chat's signed turn back after %s, an export and a new layer",
  async (method) => {
    const { run, sent } = over(CLAUDE, claude(signedTurn), says("Noon."))
    const saved = await run(
      Effect.gen(function* () {
        const chat = yield* Chat.empty
        const options = { prompt: `When? ${method}`, toolkit }
        yield* method === "generateText"
          ? Effect.asVoid(chat.generateText(options))
          : Stream.runDrain(chat.streamText(options))
        return yield* chat.exportJson
      })
    )
    await run(Effect.flatMap(Chat.fromJson(saved), (chat) => chat.generateText({ prompt: [], toolkit })))
    expect(sent[1]!.body.messages.slice(1)).toMatchObject([
      { content: signedTurn },
      { content: [{ content: "Noon in Brest" }] }
    ])
    expect(sent[0]!.body.tools).toMatchObject([
      { name: "tide", description: "High tide" },
      { input_schema: { type: "object" } }
    ])
  }
)

it("does not give one conversation's reasoning to another with the same words", async () => {
  const turn = [
    { type: "thinking", thinking: "", signature: "QWxpY2U=" },
    { type: "text", text: "Yes." }
  ]
  const { run, sent } = over(CLAUDE, claude(turn))
  const opening = (user: string) =>
    [
      { role: "system", content: `You serve ${user}.` },
      { role: "user", content: "Ready?" }
    ] as const
  const rest = [
    {
      role: "assistant",
      content: [
        { type: "reasoning", text: "" },
        { type: "text", text: "Yes." }
      ]
    },
    { role: "user", content: "Go." }
  ] as const
  await run(LanguageModel.generateText({ prompt: opening("Alice") }))
  for (const user of ["Alice", "Bob"]) await run(LanguageModel.generateText({ prompt: [...opening(user), ...rest] }))
  expect(sent.slice(1).map(({ raw }) => raw.includes("QWxpY2U="))).toEqual([true, false])
})

const callingWith = (id: string) => (data: string) =>
  claude([
    { type: "redacted_thinking", data },
    { type: "tool_use", id, name: "clock", input: {} }
  ])

it.each([
  ["numbered by the server", CLAUDE, callingWith("functions.clock:1000")],
  [
    "derived from a reply's short id",
    "google/gemini-2.5-flash",
    (thoughtSignature: string) => gemini([{ functionCall: { name: "clock", args: {} }, thoughtSignature }])
  ]
])("keeps two chats apart whose calls have the same id, %s", async (_, id, reply) => {
  const { run, sent } = over(id, reply("QWxpY2U="), reply("Qm9iYnk="))
  await run(
    Effect.gen(function* () {
      const [alice, bob] = [yield* Chat.empty, yield* Chat.empty]
      yield* alice.generateText({ prompt: "I am Alice.", toolkit })
      yield* bob.generateText({ prompt: "I am Bob.", toolkit })
      yield* alice.generateText({ prompt: [], toolkit })
    })
  )
  expect(sent[2]!.raw.match(/QWxpY2U=|Qm9iYnk=/g)).toEqual(["QWxpY2U="])
})

it("keeps the reasoning of a unique call when the system prompt changes", async () => {
  const { run, sent } = over(CLAUDE, callingWith("toolu_01BBBBBBBBBBBBBBBBBBBBBB")("QWxpY2U="))
  const { content } = await run(LanguageModel.generateText({ prompt: "When?", toolkit }))
  const history = Prompt.merge(Prompt.make("When?"), Prompt.fromResponseParts(content))
  await run(LanguageModel.generateText({ prompt: Prompt.setSystem(history, "It is noon."), toolkit }))
  expect(sent[1]!.raw).toContain("QWxpY2U=")
})

it("reads a signature from a part's options, where it remembers nothing", async () => {
  const turn = [signedTurn[0]!, { type: "text", text: "Yes." }]
  const { run, sent } = over(CLAUDE, claude(turn))
  const reply = await run(LanguageModel.generateText({ prompt: "Ready?" }))
  const content = reply.content.flatMap((part) =>
    part.type === "text" || part.type === "reasoning"
      ? { type: part.type, text: part.text, options: part.metadata }
      : []
  )
  const user = { role: "user", content: "Another conversation" } as const
  await run(LanguageModel.generateText({ prompt: [user, { role: "assistant", content }, user] }))
  expect(sent[1]!.body.messages[1].content).toEqual(turn)
})

it("runs a vendor's search, lists its pages, and sends it back", async () => {
  const turn = [search, found, cited]
  const { run, sent } = over(CLAUDE, claude(turn))
  const args = { max_uses: Schema.Number }
  const WebSearch = Tool.providerDefined({
    id: "anthropic.web_search_20250305",
    toolkitName: "Search",
    providerName: "web_search",
    args
  })
  const toolkit = Toolkit.make(WebSearch({ max_uses: 2 }))
  const first = await run(
    Effect.flatMap(Chat.empty, (chat) =>
      Effect.tap(chat.generateText({ prompt: "Search.", toolkit }), chat.generateText({ prompt: "Thanks.", toolkit }))
    )
  )
  expect(first.content.find(({ type }) => type === "source")).toMatchObject({ url: new URL(PAGE) })
  expect(sent[1]!.body).toMatchObject({ tools: [{ max_uses: 2 }], messages: [{}, { content: turn }, {}] })
})

it("takes and gives files", async () => {
  const { run, sent } = over(
    "google/gemini-3-pro-image",
    gemini([{ inlineData: { mimeType: "image/png", data: PNG } }])
  )
  const bytes = new Uint8Array(Buffer.from(PNG, "base64"))
  const content = [bytes, PNG, `data:image/png;base64,${PNG}`].map(
    (data) => ({ type: "file", mediaType: "image/png", data }) as const
  )
  const reply = await run(LanguageModel.generateText({ prompt: [{ role: "user", content }] }))
  expect(sent[0]!.body.contents[0].parts).toEqual(Array(3).fill({ inlineData: { mimeType: "image/png", data: PNG } }))
  expect(reply.content[0]).toMatchObject({ type: "file", data: bytes })
})

it.each([
  [{ tool: "tide" }, { type: "tool", name: "tide" }],
  [{ mode: "required", oneOf: ["clock"] }, { type: "any" }],
  ["none", { type: "none" }]
] as const)("sends the tool choice %j", async (toolChoice, wire) => {
  const { run, sent } = over(CLAUDE, says("Hi"))
  await run(LanguageModel.generateText({ prompt: "Hi", toolkit, toolChoice }))
  expect(sent[0]!.body.tool_choice).toEqual(wire)
})

it("fails with the status and heddle's error, without the key or the prompt", async () => {
  const { run } = over(CLAUDE, failure(429, "rate_limit_error", { "retry-after": "3" }))
  const prompt = "A private question"
  for (const call of [
    Effect.asVoid(LanguageModel.generateText({ prompt })),
    Stream.runDrain(LanguageModel.streamText({ prompt }))
  ]) {
    const error = await run(Effect.flip(call))
    expect(error).toMatchObject({
      _tag: "HttpResponseError",
      response: { status: 429, headers: { "retry-after": "3" } }
    })
    expect(error.cause).toMatchObject({ _tag: "ApiError", kind: "rate_limit" })
    expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toMatch(new RegExp(`${KEY}|private question`))
  }
})

it("fails on a broken call, and on an empty prompt", async () => {
  const { run } = over(GPT, gpt([{ type: "function_call", call_id: "c1", name: "clock", arguments: "{oops" }]))
  expect((await run(Effect.flip(LanguageModel.generateText({ prompt: "Hi", toolkit }))))._tag).toBe("MalformedOutput")
  expect((await run(Effect.flip(LanguageModel.generateText({ prompt: [] }))))._tag).toBe("MalformedInput")
})

it("serves two models in one program", async () => {
  const ask = Effect.map(LanguageModel.generateText({ prompt: "Hi" }), ({ text }) => text)
  const said: Array<string> = []
  const user = (text: string) =>
    Layer.effectDiscard(Effect.tap(ask, (text) => said.push(text))).pipe(
      Layer.provide(layer),
      Layer.provide(TestModel.withResponses([text]))
    )
  await Effect.runPromise(Effect.provide(Effect.void, Layer.merge(user("A"), user("B"))))
  expect(said.sort()).toEqual(["A", "B"])
})

it("is seen by the caller's ledger, and held to a budget", async () => {
  const model = Budget.layer({ tokens: 200 }).pipe(
    Layer.provide(adapter(CLAUDE, BASE, scriptedFetch(says("Hi")).fetch))
  )
  const program = Effect.gen(function* () {
    yield* LanguageModel.generateText({ prompt: "Hi" })
    yield* Stream.runDrain(LanguageModel.streamText({ prompt: "Hi" }))
    return [yield* Effect.flip(LanguageModel.generateText({ prompt: "Hi" })), (yield* Ledger.summary).total] as const
  })
  const [error, total] = await program.pipe(
    Effect.provide(Ledger.layerMemory()),
    Effect.provide(Layer.provide(layer, model)),
    Effect.runPromise
  )
  expect([error._tag, error.cause, total]).toMatchObject([
    "UnknownError",
    { _tag: "BudgetExceeded" },
    { usage: { requests: 2 } }
  ])
})

it.each([
  ["a plain call", Effect.asVoid(LanguageModel.generateText({ prompt: "Hi" }))],
  ["a stream", Stream.runDrain(LanguageModel.streamText({ prompt: "Hi", toolkit }))]
])("closes the connection when %s is interrupted", async (_, call) => {
  const { baseUrl, asked, hungUp } = await stallingServer()
  const fiber = Effect.runFork(Effect.provide(call, [Layer.provide(layer, adapter(CLAUDE, baseUrl)), handlers]))
  await asked
  expect((await Effect.runPromise(Fiber.interrupt(fiber)))._tag).toBe("Failure")
  await hungUp
})
