import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import AnthropicSdk from "@anthropic-ai/sdk"
import { NodeHttpClient } from "@effect/platform-node"
import { afterAll, beforeAll, describe, expect, it } from "@effect/vitest"
import { jsonSchema, stepCountIs, streamText, tool as aiTool } from "ai"
import { Chunk, Effect, Layer, Schema, Stream } from "effect"
import OpenAI from "openai"
import {
  Agent,
  Anthropic,
  Message,
  ModelAdapter,
  type ModelRequest,
  ModelResponse,
  OpenAiChat,
  OpenAiResponses,
  OutputPolicy,
  Part,
  Tool,
  UndiciHttpClient
} from "../../../src/index.js"
import { serveOver, type Wire } from "../../programs/gateway/kit.js"
import { KEY } from "../../support/provider.js"
import { type LlamaServer, startLlama } from "../support/llama.js"

/** The model takes about one token for each byte. */
const WINDOW = 2048

let server: LlamaServer | undefined
beforeAll(async () => {
  server = await startLlama("--ctx-size", String(WINDOW), "--api-key", KEY, "--seed", "1")
})
afterAll(() => server?.stop())

const protocols = [
  { name: "Anthropic", layer: Anthropic.layer },
  { name: "Chat", layer: OpenAiChat.layer },
  { name: "Responses", layer: OpenAiResponses.layer }
]

const on = (layer: typeof OpenAiChat.layer, options?: Partial<OpenAiChat.Options>) =>
  Effect.provide(
    Layer.suspend(() =>
      layer({ model: server!.model, baseUrl: server!.baseUrl, apiKey: KEY, settings: { maxTokens: 400 }, ...options })
    ).pipe(Layer.provide(NodeHttpClient.layerUndici))
  )

const objectWith = (name: string, ...values: Array<string>) => ({
  type: "object",
  properties: { [name]: { type: "string", enum: values } },
  required: [name],
  additionalProperties: false
})
const weather = { name: "weather", parameters: objectWith("city", "Oslo", "Lima") }
const clock = { name: "clock", parameters: objectWith("zone", "UTC") }
const aCity = { city: expect.stringMatching(/^(Oslo|Lima)$/) }

const streamed = (request: ModelRequest.Input) =>
  Effect.map(Stream.runCollect(ModelAdapter.stream(request)), (chunk) => {
    const events = Chunk.toArray(chunk)
    const last = events.at(-1)
    if (last?.type !== "finalResult") throw new Error("The stream has no final result.")
    return { ...last.response, deltas: events.flatMap((event) => (event.type === "partDelta" ? event.delta : [])) }
  })

describe.each(protocols)("$name", ({ name, layer }) => {
  it.live("streams text in deltas that add up to the reply", () =>
    Effect.map(streamed("Hello"), (response) => {
      expect(response.deltas.length).toBeGreaterThan(1)
      expect(response.deltas.map(({ text }) => text).join("")).toBe(ModelResponse.text(response))
    }).pipe(on(layer))
  )

  it.live("reports a wrong key", () =>
    Effect.map(Effect.flip(ModelAdapter.request("Hello")), (error) =>
      expect(error).toMatchObject({ kind: "authentication", statusCode: 401, attempts: 1 })
    ).pipe(on(layer, { apiKey: "sk-dummy-wrong" }))
  )

  describe.each([
    { way: "plain", ask: ModelAdapter.request },
    { way: "streamed", ask: streamed }
  ])("$way", ({ way, ask }) => {
    it.live("answers with text and usage", () =>
      Effect.map(ask("Hello"), (response) => {
        expect(ModelResponse.text(response)).toMatch(/^Lorem/)
        expect(response).toMatchObject({ finishReason: "stop", modelName: "tiny", diagnostics: [] })
        expect(response.usage.inputTokens).toBeGreaterThan("Hello".length)
        expect(response.usage.outputTokens).toBeGreaterThan(1)
      }).pipe(on(layer))
    )

    it.live("calls a required tool, and takes its result back", () =>
      Effect.gen(function* () {
        const question = Message.user("Is it cold?")
        const first = yield* ask({ messages: [question], tools: [weather], settings: { toolChoice: "required" } })
        const calls = ModelResponse.toolCalls(first)
        expect(first.finishReason).toBe("toolCalls")
        expect(calls[0]).toMatchObject({ name: "weather", arguments: aCity })

        const results = Message.tool(...calls.map((call) => Part.toolResult(call, "Snow. ".repeat(50))))
        const second = yield* ask({ messages: [question, ModelResponse.toMessage(first), results], tools: [weather] })
        expect(second.usage.inputTokens).toBeGreaterThan(first.usage.inputTokens + 300)
      }).pipe(on(layer))
    )

    it.live.each([weather, clock])("calls $name by name, a choice that the server alone would ignore", (tool) =>
      Effect.map(
        ask({ messages: [Message.user("Hello")], tools: [weather, clock], settings: { toolChoice: tool.name } }),
        (response) => expect(ModelResponse.toolCalls(response)[0]?.name).toBe(tool.name)
      ).pipe(on(layer, { vendor: "llama.cpp" }))
    )

    it.live("reports a context overflow, and does not retry it", () =>
      Effect.map(Effect.flip(ask("x".repeat(2 * WINDOW))), (error) =>
        expect(error).toMatchObject({ kind: "invalid_request", contextOverflow: true, attempts: 1 })
      ).pipe(on(layer))
    )

    it.live("reports cache reads for a repeated prefix", () =>
      Effect.gen(function* () {
        const manual = Message.system(`${name}, ${way}. ${"Be brief. ".repeat(80)}`)
        const cold = (yield* ask({ messages: [manual, Message.user("1?")] })).usage
        const warm = (yield* ask({ messages: [manual, Message.user("2?")] })).usage
        expect(cold.cacheReadTokens).toBeLessThan(50)
        expect(warm.cacheReadTokens).toBeGreaterThan(700)
        expect(warm.inputTokens, "the input count includes what was read").toBe(cold.inputTokens)
      }).pipe(on(layer))
    )
  })
})

describe("Chat with a profile that declares native schemas", () => {
  const native = on(OpenAiChat.layer, { profile: { supportsJsonSchemaOutput: true } })

  it.live("holds a reply to a JSON schema", () =>
    Effect.map(
      ModelAdapter.request({ messages: [Message.user("Name a city.")], output: { schema: weather.parameters } }),
      (response) => {
        expect(response.metadata).toMatchObject({ outputMode: "nativeJsonSchema" })
        expect(JSON.parse(ModelResponse.text(response))).toEqual(aCity)
      }
    ).pipe(native)
  )

  it.live("gives an agent its typed output in one step", () => {
    const Forecast = Schema.Struct({ city: Schema.Literal("Oslo", "Lima"), cold: Schema.Boolean })
    return Effect.map(Agent.run(Agent.make({ output: OutputPolicy.typed(Forecast) }), "Is it cold?"), (result) => {
      expect(result.output).toEqual({ ...aCity, cold: expect.any(Boolean) })
      expect(result.steps).toBe(1)
    }).pipe(native)
  })
})

it.live("an agent on Chat runs the tool required on its first step, and then answers", () =>
  Effect.gen(function* () {
    const asked: Array<unknown> = []
    const tool = Tool.make({
      name: "weather",
      parameters: Schema.Struct({ city: Schema.Literal("Oslo", "Lima") }),
      run: (args) =>
        Effect.as(
          Effect.sync(() => asked.push(args)),
          "Snow."
        )
    })
    const result = yield* Agent.run(Agent.make({ tools: [tool], settings: { toolChoice: "required" } }), "Is it cold?")
    expect(asked[0]).toEqual(aCity)
    expect(result.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"])
    expect(result.output).toMatch(/^Lorem/)
    expect(result.usage.cacheReadTokens, "the second step reads the first from the cache").toBeGreaterThan(100)
  }).pipe(on(OpenAiChat.layer))
)

describe.each(["anthropic", "openai-chat", "openai-responses"] as const)("the gateway in front of %s", (protocol) => {
  const client = Effect.gen(function* () {
    const providers = { "llama.cpp": { protocol, baseUrl: server!.baseUrl, apiKey: KEY } }
    const offerings = [
      { model: "acme/tiny", provider: "llama.cpp", providerModel: server!.model, prices: { input: 1, output: 1 } }
    ]
    const { url } = yield* serveOver({ listen: 0, providers, offerings }, UndiciHttpClient.layer)
    return new OpenAI({ baseURL: `${url}/v1`, apiKey: "unused", maxRetries: 0 }).chat.completions
  })
  const asking = (content: string) => ({
    model: "acme/tiny",
    max_tokens: 400,
    temperature: 0,
    messages: [{ role: "user" as const, content }]
  })

  it.scopedLive("gives the openai SDK the same text and count, streamed and plain", () =>
    Effect.flatMap(client, (completions) =>
      Effect.promise(async () => {
        const plain = await completions.create(asking("Hello"))
        const streamed = await completions.stream(asking("Hello")).finalChatCompletion()
        expect(plain.choices[0]!.message.content).toMatch(/^Lorem/)
        expect(streamed.choices[0]!.message.content).toBe(plain.choices[0]!.message.content)
        expect(streamed.usage).toMatchObject({
          total_tokens: plain.usage!.total_tokens,
          cost: plain.usage!.total_tokens / 1e6
        })
      })
    )
  )

  it.scopedLive("runs a tool loop, and says when the input is too long", () =>
    Effect.flatMap(client, (completions) =>
      Effect.promise(async () => {
        const request = { ...asking("Is it cold?"), tools: [{ type: "function" as const, function: weather }] }
        const { message } = (await completions.stream({ ...request, tool_choice: "required" }).finalChatCompletion())
          .choices[0]!
        const calls = message.tool_calls!
        expect(calls[0]?.type === "function" && JSON.parse(calls[0].function.arguments)).toEqual(aCity)
        const results = calls.map(({ id }) => ({ role: "tool" as const, tool_call_id: id, content: "Snow." }))
        const answer = await completions.create({ ...request, messages: [...request.messages, message, ...results] })
        expect(answer.choices[0]!.message.content).toMatch(/^Lorem/)
        await expect(completions.create(asking("x".repeat(2 * WINDOW)))).rejects.toMatchObject({
          status: 400,
          code: "context_length_exceeded"
        })
      })
    )
  )
})

it.scopedLive("the vendors' SDKs and the AI SDK run a streamed tool loop through the gateway on Chat", () =>
  Effect.gen(function* () {
    const providers = { "llama.cpp": { baseUrl: server!.baseUrl, apiKey: KEY } }
    const offerings = [{ model: "acme/tiny", provider: "llama.cpp", providerModel: server!.model }]
    const { url } = yield* serveOver({ listen: 0, providers, offerings }, UndiciHttpClient.layer)
    const options = { baseURL: `${url}/v1`, apiKey: "unused", maxRetries: 0 }
    const [model, question] = ["acme/tiny", { role: "user", content: "Is it cold?" } as const]
    yield* Effect.promise(async () => {
      const { messages } = new AnthropicSdk({ ...options, baseURL: url, authToken: null })
      const asking = { model, max_tokens: 400, tools: [{ name: "weather", input_schema: weather.parameters as Wire }] }
      const first = await messages
        .stream({ ...asking, messages: [question], tool_choice: { type: "any" } })
        .finalMessage()
      const uses = first.content.filter((block) => block.type === "tool_use")
      expect(uses[0]!.input).toEqual(aCity)
      const content = uses.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "Snow." }) as const)
      const history = [question, { role: first.role, content: first.content }, { role: "user" as const, content }]
      const answer = await messages.stream({ ...asking, messages: history }).finalMessage()
      expect(answer.content).toEqual([{ type: "text", text: expect.stringMatching(/^Lorem/) }])
      const { input_tokens: fresh, cache_read_input_tokens: cached } = answer.usage
      expect((await messages.countTokens({ model, tools: asking.tools, messages: history })).input_tokens).toBe(
        fresh + cached!
      )

      const { responses } = new OpenAI(options)
      const tools = [{ type: "function", ...weather, strict: false } as const]
      const { output } = await responses
        .stream({ model, tools, input: [question], tool_choice: "required" })
        .finalResponse()
      const calls = output.filter((item) => item.type === "function_call")
      const results = calls.map(({ call_id }) => ({ type: "function_call_output", call_id, output: "Snow." }) as const)
      const input = [question, ...calls, ...results]
      expect((await responses.stream({ model, tools, input }).finalResponse()).output_text).toMatch(/^Lorem/)

      for (const provider of [createAnthropic(options), createOpenAI(options)]) {
        const { steps } = streamText({
          model: provider(model),
          messages: [question],
          maxOutputTokens: 400,
          tools: { weather: aiTool({ inputSchema: jsonSchema(weather.parameters as Wire), execute: () => "Snow." }) },
          prepareStep: ({ stepNumber }) => ({ toolChoice: stepNumber === 0 ? "required" : "auto" }),
          stopWhen: stepCountIs(2)
        })
        expect([(await steps)[0]!.toolCalls[0]!.input, (await steps)[1]!.text]).toEqual([
          aCity,
          expect.stringMatching(/^Lorem/)
        ])
      }
    })
  })
)
