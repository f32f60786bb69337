import { Duration, Effect, Fiber, Layer, Schema, Stream } from "effect4"
import { Chat, LanguageModel, Tool, Toolkit } from "effect4/ai"
import { inspect } from "node:util"
import { expect, it } from "vitest"
import { layer } from "../../../src/programs/bridges/effect4.js"
import { KEY } from "../../support/provider.js"
import { cited, found, PAGE, search } from "../../support/searches.js"
import {
  claude,
  CLAUDE,
  clientOf,
  failure,
  gemini,
  gpt,
  GPT,
  gptText,
  PNG,
  says,
  scripted,
  signedTurn,
  stallingServer
} from "./support.js"

const toolkit = Toolkit.make(
  Tool.make("tide", {
    description: "High tide",
    parameters: Schema.Struct({ port: Schema.String }),
    success: Schema.String
  }),
  Tool.make("clock")
)
const handlers = toolkit.toLayer({ tide: ({ port }) => Effect.succeed(`Noon in ${port}`), clock: () => Effect.void })

const over = (...args: Parameters<typeof scripted>) => {
  const { sent, client } = scripted(...args)
  const run = <A, E>(program: Effect.Effect<A, E, LanguageModel.LanguageModel | Layer.Success<typeof handlers>>) =>
    Effect.runPromise(Effect.provide(program, Layer.merge(layer(client), handlers)))
  return { sent, run }
}

const prompt = "A private question"
const calls = {
  generateText: Effect.asVoid(LanguageModel.generateText({ prompt })),
  streamText: Stream.runDrain(LanguageModel.streamText({ prompt }))
}

it("generates text, with the usage and the cost", async () => {
  const { text, usage, finishReason, content } = await over(CLAUDE, says("Noon.")).run(
    LanguageModel.generateText({ prompt })
  )
  expect({ text, finishReason, ...usage }).toMatchObject({
    text: "Noon.",
    finishReason: "stop",
    inputTokens: { total: 130, uncached: 10, cacheRead: 100, cacheWrite: 20 },
    outputTokens: { total: 5 }
  })
  expect(content.at(-1)?.metadata.heddle).toMatchObject({ cost: { total: "0.00021" } })
})

it("streams a search, its pages and the text, and ends with the cost", async () => {
  const parts = await over(CLAUDE, claude([search, found, cited])).run(
    Stream.runCollect(LanguageModel.streamText({ prompt }))
  )
  expect(parts.filter(({ type }) => ["source", "text-delta", "finish"].includes(type))).toMatchObject([
    { url: new URL(PAGE) },
    { delta: "At " },
    { delta: "noon." },
    { metadata: { heddle: { cost: { input: "0.00003" } } } }
  ])
})

it("generates an object with a date and an optional field", async () => {
  const schema = Schema.Struct({ at: Schema.Date, height: Schema.Number, note: Schema.optional(Schema.String) })
  const { run, sent } = over(GPT, gpt([gptText('{"at":"2027-01-01T12:00:00.000Z","height":7,"note":null}')]))
  const { value } = await run(LanguageModel.generateObject({ prompt, schema }))
  expect(value).toEqual({ at: new Date("2027-01-01T12:00:00Z"), height: 7 })
  expect(sent[0]!.body.text.format.strict).toBe(true)
})

it.each(["generateText", "streamText"] as const)(
  "keeps a signed turn and a search in a chat's JSON after %s",
  async (method) => {
    const turn = [search, found, cited, ...signedTurn]
    const { run, sent } = over(CLAUDE, claude(turn), says("Noon."))
    const next = await run(
      Effect.gen(function* () {
        const first = yield* Chat.empty
        if (method === "streamText") yield* Stream.runDrain(first.streamText({ prompt, toolkit }))
        else yield* first.generateText({ prompt, toolkit })
        const second = yield* Chat.fromJson(yield* first.exportJson)
        return yield* second.generateText({ prompt: [], toolkit })
      })
    )
    expect(sent[1]!.body.messages[1].content).toEqual(turn)
    expect(sent[1]!.body.messages[2].content).toMatchObject([{ content: "Noon in Brest" }])
    expect(
      sent[0]!.body.tools.map(({ input_schema }: { input_schema: { type: string } }) => input_schema.type)
    ).toEqual(["object", "object"])
    expect(next.content.at(-1)?.metadata.heddle).toMatchObject({ diagnostics: [] })
  }
)

it("offers a class and a recursive schema as objects", async () => {
  interface Tree {
    readonly branches: ReadonlyArray<Tree>
  }
  const Tree: Schema.Codec<Tree> = Schema.Struct({ branches: Schema.Array(Schema.suspend(() => Tree)) })
  class Port extends Schema.Class<Port>("Port")({ name: Schema.String }) {}
  const { run, sent } = over(GPT, gpt([gptText('{"name":"Brest"}')]), gpt([gptText('{"branches":[{"branches":[]}]}')]))
  expect((await run(LanguageModel.generateObject({ prompt, schema: Port }))).value).toBeInstanceOf(Port)
  expect((await run(LanguageModel.generateObject({ prompt, schema: Tree }))).value.branches).toHaveLength(1)
  for (const { body } of sent) expect(body.text.format).toMatchObject({ strict: true, schema: { type: "object" } })
})

it("takes a file with a cache point", async () => {
  const { run, sent } = over(CLAUDE, says("A dot."))
  const options = { anthropic: { cacheControl: { type: "ephemeral" } } }
  await run(
    LanguageModel.generateText({
      prompt: [{ role: "user", content: [{ type: "file", mediaType: "image/png", data: PNG, options }] }]
    })
  )
  expect(sent[0]!.body.messages[0].content).toMatchObject([
    { source: { data: PNG }, cache_control: { type: "ephemeral" } }
  ])
})

it("gives a file", async () => {
  const { run } = over("google/gemini-3-pro-image", gemini([{ inlineData: { mimeType: "image/png", data: PNG } }]))
  const { content } = await run(LanguageModel.generateText({ prompt }))
  expect(content[0]).toMatchObject({ type: "file", data: new Uint8Array(Buffer.from(PNG, "base64")) })
})

it.each([
  [429, "rate_limit_error", "RateLimitError", true],
  [401, "authentication_error", "AuthenticationError", false],
  [403, "permission_error", "AuthenticationError", false],
  [402, "billing_error", "QuotaExhaustedError", false],
  [400, "invalid_request_error", "InvalidRequestError", false],
  [529, "overloaded_error", "InternalProviderError", true]
])("fails on a %i %s with %s", async (status, type, reason, isRetryable) => {
  const { run } = over(CLAUDE, failure(status, type, { "retry-after": "3" }))
  for (const call of Object.values(calls)) {
    const error = await run(Effect.flip(call))
    expect([error.reason._tag, error.isRetryable, error.reason.cause]).toMatchObject([
      reason,
      isRetryable,
      { statusCode: status }
    ])
    expect(error.retryAfter && Duration.toMillis(error.retryAfter)).toBe(status === 429 ? 3000 : undefined)
    expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toMatch(new RegExp(`${KEY}|private question`))
  }
})

it("names a lost connection, a spent budget, a broken call and a bad option", async () => {
  const reasonOf = async ({ run }: ReturnType<typeof over>) =>
    (await run(Effect.flip(LanguageModel.generateText({ prompt, toolkit })))).reason
  const budgeted = over({ model: CLAUDE, budget: { tokens: 100 } }, says("Hi"))
  await budgeted.run(calls.generateText)
  const lost = () => {
    throw new TypeError("fetch failed")
  }
  expect([
    await reasonOf(over(CLAUDE, lost)),
    await reasonOf(budgeted),
    await reasonOf(over(GPT, gpt([{ type: "function_call", call_id: "c1", name: "clock", arguments: "{oops" }]))),
    await reasonOf(over("nobody/nothing"))
  ]).toMatchObject([
    { _tag: "NetworkError" },
    { _tag: "QuotaExhaustedError", metadata: { heddle: { message: expect.stringContaining("budget of 100 tokens") } } },
    { _tag: "InvalidOutputError" },
    { _tag: "UnknownError", description: expect.stringContaining("nobody") }
  ])
})

it("closes a client that it made with its scope", async () => {
  const ask = (model: LanguageModel.LanguageModel) => model.generateText({ prompt })
  const program = Effect.tap(Effect.service(LanguageModel.LanguageModel), ask)
  const model = await Effect.runPromise(Effect.provide(program, layer({ model: CLAUDE, simulator: {} })))
  expect((await Effect.runPromise(Effect.flip(ask(model)))).message).toContain("closed")
})

it("closes the connection when a plain call is interrupted", async () => {
  const { baseUrl, asked, hungUp } = await stallingServer()
  const fiber = Effect.runFork(Effect.provide(calls.generateText, layer(clientOf({ model: CLAUDE, baseUrl }))))
  await asked
  await Effect.runPromise(Fiber.interrupt(fiber))
  await expect(hungUp).resolves.toEqual([])
})

it("closes the connection when a stream is interrupted while it waits", async () => {
  const { baseUrl, hungUp } = await stallingServer()
  let onText = (_: string) => {}
  const text = new Promise<string>((resolve) => (onText = resolve))
  const reading = Stream.runForEach(LanguageModel.streamText({ prompt }), (part) =>
    Effect.sync(() => part.type === "text-delta" && onText(part.delta))
  )
  const fiber = Effect.runFork(Effect.provide(reading, layer(clientOf({ model: CLAUDE, baseUrl }))))
  expect(await text).toBe("Hello")
  await new Promise(setImmediate)
  await Effect.runPromise(Fiber.interrupt(fiber))
  await hungUp
})
