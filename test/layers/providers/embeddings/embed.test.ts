import type { HttpClient } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Stream, TestClock } from "effect"
import { inspect } from "node:util"
import {
  AuditRecorder,
  Batch,
  EmbeddingModel,
  Provider,
  RequestGuard,
  Simulator,
  TokenCounter
} from "../../../../src/index.js"
import { withEnv } from "../../../support/clouds.js"
import { caughtLogs, caughtSpans } from "../../../support/observed.js"
import { json, KEY, type Scripted, type Sent, status } from "../../../support/provider.js"
import { echoes, embedder, listOf, numbered, SMALL } from "./kit.js"

const sizes = (sent: ReadonlyArray<Sent>) => sent.map(({ body }) => body.input.length)

const after = (millis: number, reply: Scripted): Scripted =>
  "body" in reply ? { ...reply, body: Stream.tap(reply.body, () => Effect.sleep(millis)) } : reply

describe("splitting", () => {
  it.effect("keeps to the provider's count, and gives the vectors in order with their whole cost", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL)
      const { vectors, usage, cost, usageReported } = yield* embed(numbered(5000))
      expect(sizes(sent)).toEqual([2048, 2048, 904])
      expect(vectors.map(([first]) => first)).toEqual(numbered(5000).map(Number))
      expect(vectors[0]).toBeInstanceOf(Float32Array)
      expect(usage).toMatchObject({ requests: 3, inputTokens: 5_000_000, outputTokens: 0 })
      expect([cost?.total, usageReported]).toEqual(["0.1", true])
    })
  )

  it.effect.each(["龘", "{;", "🧬"])("keeps to its tokens even if each byte of %s is one", (piece) =>
    Effect.gen(function* () {
      const { sent, embed } = embedder("mistral/mistral-embed")
      expect((yield* embed(numbered(40, piece.repeat(1000)))).vectors).toHaveLength(40)
      expect(Math.max(...sent.map(({ body }) => Buffer.byteLength(body.input.join(""))))).toBeLessThan(16_384)
    })
  )

  it.effect("sends a text alone if it may pass the limit by itself", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL, { maxTokensPerRequest: 20 })
      yield* embed(["a", "b", "c".repeat(50), "d"])
      expect(sizes(sent)).toEqual([2, 1, 1])
    })
  )

  it.effect("runs so many requests at once, whose replies may come in any order", () =>
    Effect.gen(function* () {
      const slow = (one: Sent) => after(1000 - 100 * parseInt(one.body.input[0]), echoes(one))
      const { sent, embed } = embedder(SMALL, { maxTextsPerRequest: 1, concurrency: 3 }, slow)
      const offsets: Array<number> = []
      const call = yield* Effect.fork(embed(numbered(5), { onVectors: (_, offset) => void offsets.push(offset) }))
      while (sent.length < 3) yield* TestClock.adjust(0)
      yield* TestClock.adjust(700)
      expect(sent).toHaveLength(3)
      yield* TestClock.adjust(5000)
      expect((yield* Fiber.join(call)).vectors.map(([first]) => first)).toEqual([0, 1, 2, 3, 4])
      expect(offsets.slice(0, 3)).toEqual([2, 1, 0])
    })
  )

  it.effect("sends nothing for no texts", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL)
      expect(yield* embed([])).toMatchObject({ vectors: [], usage: { requests: 0 }, cost: { total: "0" } })
      expect(sent).toEqual([])
    })
  )

  it.effect("says which texts a refusal is about, and begins no more requests", () =>
    Effect.gen(function* () {
      const refusal = status(400, { error: { message: "input[1] is too long." } })
      const { sent, embed } = embedder(SMALL, { maxTextsPerRequest: 2, concurrency: 1 }, echoes, refusal)
      expect(yield* Effect.flip(embed(numbered(8)))).toMatchObject({
        kind: "invalid_request",
        statusCode: 400,
        message: "In the request for texts[2] to texts[3]: input[1] is too long."
      })
      expect(sent).toHaveLength(2)
    })
  )

  it.effect("stops when onVectors fails", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL, { maxTextsPerRequest: 1, concurrency: 1 })
      const error = yield* Effect.flip(embed(numbered(3), { onVectors: () => Promise.reject(new Error("disk full")) }))
      expect(error).toMatchObject({ _tag: "ExtensionError", source: "onVectors", cause: { message: "disk full" } })
      expect(sent).toHaveLength(1)
    })
  )
})

describe("before anything is sent", () => {
  it.effect.each<[string, unknown, object, string]>([
    [SMALL, [...numbered(3000), ""], {}, "texts[3000] is empty"],
    [SMALL, ["a", null], {}, "texts[1] must be a string"],
    [SMALL, "a", {}, "texts must be a list"],
    [SMALL, ["a"], { dimension: 3 }, "options.dimension is not a known field"],
    [SMALL, ["a"], { dimensions: 1.5 }, "options.dimensions must be a whole number"],
    [SMALL, ["a"], { dimensions: 2000 }, "at most 1536 dimensions"],
    [SMALL, ["a"], { purpose: "query" }, "takes no purpose"],
    ["openai/text-embedding-ada-002", ["a"], { dimensions: 256 }, "one length"],
    ["mistral/mistral-embed", ["a"], { dimensions: 256 }, "one length"],
    ["llama.cpp/any", ["a"], { dimensions: 256 }, "one length"],
    ["bedrock/amazon.titan-embed-text-v2:0", ["a"], { dimensions: 300 }, "256, 512, 1024, not 300"],
    ["bedrock/cohere.embed-english-v3", ["a", "b".repeat(2049)], {}, "texts[1] has 2049 characters"]
  ])("refuses a call that cannot work (%#)", ([id, texts, options, problem]) =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(id)
      const error = yield* Effect.flip(embed(texts as Array<string>, options))
      expect(error).toMatchObject({ _tag: "MappingError", message: expect.stringContaining(problem) })
      expect(sent).toEqual([])
    })
  )

  it.effect.each<[string, EmbeddingModel.Options, string]>([
    ["anthropic/claude-sonnet-5-6", { apiKey: undefined }, 'The vendor "anthropic" has no embedding models'],
    ["groq/anything", {}, 'The vendor "groq" has no embedding models'],
    ["openai/gpt-5.6-terra", {}, "as a chat model"],
    ["bedrock/meta.unheard-of", {}, "Titan, Cohere Embed and Nova"],
    ["vllm/bge", { protocol: "anthropic" }, "has no embeddings"],
    ["vllm/bge", { baseUrl: "http://127.0.0.1:1/v1/embeddings" }, "baseUrl ends in /embeddings"],
    ["text-embedding-3-small", {}, "is not a model id"],
    [SMALL, { apiKey: undefined }, "OPENAI_API_KEY is not set"],
    [SMALL, { concurrency: 0 }, "options.concurrency must be a whole number from 1 up"]
  ])("does not build a layer that cannot work (%#)", ([id, options, problem]) =>
    Effect.gen(function* () {
      const error = yield* embedder(id, options).layer.pipe(Layer.build, Effect.scoped, Effect.flip, withEnv())
      expect(error).toMatchObject({ _tag: "SetupError", message: expect.stringContaining(problem) })
    })
  )

  it.effect.each<[string, Layer.Layer<never, unknown, HttpClient.HttpClient>]>([
    ["chat", Provider.layer(SMALL)],
    ["batches", Batch.layer(SMALL)],
    ["counts", TokenCounter.layer("google/gemini-embedding-001")]
  ])("does not build a layer for %s on an embedding model", ([, layer]) =>
    Effect.gen(function* () {
      const error = yield* Layer.provide(layer, Simulator.layer()).pipe(
        Layer.build,
        Effect.scoped,
        Effect.flip,
        withEnv()
      )
      expect(error).toMatchObject({ _tag: "SetupError", message: expect.stringContaining("is an embedding model") })
    })
  )

  it.effect("obeys the request guard", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL)
      expect((yield* embed(["a"]).pipe(Effect.provide(RequestGuard.block), Effect.flip))._tag).toBe("RequestBlocked")
      expect(sent).toEqual([])
    })
  )

  it.effect("replaces half a character", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(SMALL)
      yield* embed(["🧬🧬".slice(0, 3)])
      expect(sent[0]!.body.input).toEqual(["🧬\uFFFD"])
    })
  )
})

describe("replies", () => {
  const base64 = (...values: Array<number>) => Buffer.from(new Float32Array(values).buffer).toString("base64")

  it.effect("are read in either form, and ordered by index", () =>
    Effect.gen(function* () {
      const data = [{ index: 2, embedding: [5, 6] }, { embedding: base64(1, 2) }, { index: 1, embedding: [3, 4] }]
      const { vectors } = yield* embedder(SMALL, {}, json({ data })).embed(numbered(3))
      expect(vectors.map((vector) => vector.join())).toEqual(["1,2", "3,4", "5,6"])
    })
  )

  const twice = [0, 0].map((index) => ({ index, embedding: [1] }))

  it.effect.each<[string, Scripted, string]>([
    ["too few vectors", listOf([[1]]), "1 vectors for 2 texts"],
    ["ragged vectors", listOf([[1], [1, 2]]), "both 1 and 2 dimensions"],
    ["an index twice", json({ data: twice }), "is missing"],
    ["a null among the numbers", listOf([[1], [null]]), "finite numbers"],
    ["NaN", listOf([base64(1), base64(NaN)]), "finite numbers"],
    ["broken base64", listOf([base64(1), "AAA"]), "finite numbers"],
    ["a vector for each token", listOf([[[1]], [[2]]]), "finite numbers"],
    ["a web page", json("<html>"), "no vectors"]
  ])("with %s are an error", ([, reply, problem]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(embedder(SMALL, {}, reply).embed(numbered(2)))
      expect(error).toMatchObject({ _tag: "ResponseParseError", message: expect.stringContaining(problem) })
    })
  )

  it.effect("have to agree on their length with each other, and with what was asked for", () =>
    Effect.gen(function* () {
      const differing = embedder(SMALL, { maxTextsPerRequest: 1 }, listOf([[1]]), listOf([[1, 2]]))
      expect((yield* Effect.flip(differing.embed(numbered(2)))).message).toContain("vectors of both")
      const ignored = yield* Effect.flip(embedder("vllm/bge").embed(["a"], { dimensions: 64 }))
      expect(ignored.message).toContain("2 dimensions, where 64 were asked for")
    })
  )
})

describe("each provider", () => {
  const dot = (a: Float32Array, b: Float32Array) => a.reduce((sum, value, at) => sum + value * b[at]!, 0)

  it.effect.each([
    SMALL,
    "google/gemini-embedding-001",
    "google/gemini-embedding-2",
    "vertex/gemini-embedding-001",
    "bedrock/amazon.titan-embed-text-v1",
    "bedrock/amazon.titan-embed-text-v2:0",
    "bedrock/cohere.embed-english-v3",
    "bedrock/us.cohere.embed-v4:0",
    "bedrock/amazon.nova-2-multimodal-embeddings-v1:0"
  ])("%s finds a document in the simulator, and has a cost", (id) =>
    Effect.gen(function* () {
      const { supportsPurpose } = yield* EmbeddingModel.EmbeddingModel
      const texts = [...numbered(101, "filler"), "penguins eat krill"]
      const documents = yield* EmbeddingModel.embed(texts, { purpose: supportsPurpose ? "document" : undefined })
      const query = yield* EmbeddingModel.embed(["do penguins eat"], { purpose: supportsPurpose ? "query" : undefined })
      const scores = documents.vectors.map((vector) => dot(vector, query.vectors[0]!))
      expect(scores.indexOf(Math.max(...scores))).toBe(101)
      expect(documents.usageReported).toBe(true)
      expect(Number(documents.cost?.total)).toBeGreaterThan(0)
    }).pipe(Effect.provide(Layer.provide(EmbeddingModel.layer(id), Simulator.layer())), withEnv())
  )

  const simulated = (id: string, ...call: Parameters<typeof EmbeddingModel.embed>) =>
    EmbeddingModel.embed(...call).pipe(
      Effect.provide(Layer.provide(EmbeddingModel.layer(id), Simulator.layer())),
      withEnv()
    )

  it.effect.each([
    "ollama/bge-m3",
    "mistral/codestral-embed",
    "google/gemini-embedding-001",
    "vertex/gemini-embedding-001",
    "vertex/text-embedding-005"
  ])("%s is simulated with its own field for dimensions, and its limit on a text", (id) =>
    Effect.gen(function* () {
      const { vectors, usageReported } = yield* simulated(id, ["word ".repeat(1000), "b"], { dimensions: 256 })
      expect([vectors.map(({ length }) => length), usageReported]).toEqual([[256, 256], true])
      expect((yield* Effect.flip(simulated(id, ["word ".repeat(9000)]))).message).toMatch(/tokens|context length/)
    })
  )

  it.effect.each<[string, object]>([
    ["mistral/codestral-embed", { output_dimension: 2 }],
    ["openrouter/openai/text-embedding-3-small", { dimensions: 2 }],
    ["vllm/bge", { dimensions: 2, encoding_format: "base64" }]
  ])("%s gets only the fields that it takes", ([id, fields]) =>
    Effect.gen(function* () {
      const { sent, embed } = embedder(id, { extraBody: { user: "u" } })
      yield* embed(["a"], { dimensions: 2 })
      expect(sent[0]!.body).toEqual({ model: id.replace(/^\w+\//, ""), input: ["a"], user: "u", ...fields })
    })
  )

  it.effect("Ollama is told not to truncate, at the endpoint that can be told", () =>
    Effect.gen(function* () {
      const { sent, embed } = embedder("ollama/bge-m3", {}, json({ embeddings: [[1, 0]], prompt_eval_count: 3 }))
      expect((yield* embed(["a"])).usage.inputTokens).toBe(3)
      expect(sent).toMatchObject([{ url: "http://127.0.0.1:11434/api/embed", body: { input: ["a"], truncate: false } }])
    })
  )

  it.effect("Gemini's shortened vectors get unit length", () =>
    Effect.gen(function* () {
      const { embed } = embedder("google/gemini-embedding-001", {}, json({ embeddings: [{ values: [0.3, 0.4] }] }))
      const [vector] = (yield* embed(["a"], { dimensions: 2 })).vectors
      expect([...vector!]).toEqual([expect.closeTo(0.6), expect.closeTo(0.8)])
    })
  )

  it.effect("a text that Gemini would cut short is refused by its own count, before any is paid for", () =>
    Effect.gen(function* () {
      const counts = ({ body }: Sent) => json({ totalTokens: body.contents[0].parts[0].text.length / 4 })
      const { sent, embed } = embedder("google/gemini-embedding-001", {}, counts)
      const error = yield* Effect.flip(embed(["short", "a".repeat(8192), "b".repeat(8196)]))
      expect(error.message).toBe("texts[2] has 2049 tokens, and gemini-embedding-001 takes 2048. Split the text.")
      expect(sent.map(({ url }) => url.split(":").at(-1))).toEqual(["countTokens", "countTokens"])
    })
  )

  const countedBy = (count: Scripted, id = "google/gemini-embedding-001") => {
    const logs = caughtLogs()
    const reply = ({ url, body }: Sent) =>
      url.endsWith("countTokens") ? count : json({ embeddings: body.requests.map(() => ({ values: [1] })) })
    const { sent, embed } = embedder(id, { maxRetries: 0, concurrency: 1 }, reply)
    const warnings = () => logs.messages.filter((it) => it.includes("cut short"))
    return { sent, warnings, embed: (texts: Array<string>) => Effect.provide(embed(texts), logs.layer) }
  }

  it.effect.each<[string, Scripted, number]>([
    ["is not served", status(404), 1],
    ["holds no count", json({}), 1],
    ["is rate-limited", status(429), 2]
  ])("Gemini's texts are embedded with a warning if their count %s", ([, count, counts]) =>
    Effect.gen(function* () {
      const { sent, warnings, embed } = countedBy(count)
      expect((yield* embed(["short", "a".repeat(3000), "b".repeat(3000)])).vectors).toHaveLength(3)
      expect(sent).toHaveLength(counts + 1)
      expect(warnings()).toEqual([expect.stringContaining("2 of 3 texts, such as texts[1]")])
    })
  )

  it.effect.each([503, 404])("a text that looks too long is not embedded if Gemini's count fails with %d", (code) =>
    Effect.gen(function* () {
      const { sent, embed } = countedBy(status(code))
      const error = yield* Effect.flip(embed(["a".repeat(3000), "a".repeat(9000)]))
      if (code === 503) expect(error).toMatchObject({ statusCode: 503, retryable: true })
      else expect(error.message).toContain("texts[1] has about 2250 tokens")
      expect(sent.filter(({ url }) => !url.endsWith("countTokens"))).toEqual([])
    })
  )

  it.effect("a Gemini model whose limit is not known is held to the least that any takes", () =>
    Effect.gen(function* () {
      const { sent, embed } = countedBy(json({ totalTokens: 3000 }), "google/gemini-embedding-next")
      expect((yield* Effect.flip(embed(["a".repeat(12_000)]))).message).toContain("set profile.maxInputTokens")
      expect(sent).toHaveLength(1)
    })
  )

  it.effect.each<[string, object]>([
    ["vertex/gemini-embedding-2", { embedding: { values: [1] }, truncated: true }],
    ["vertex/text-embedding-005", { predictions: [{ embeddings: { values: [1], statistics: { truncated: true } } }] }],
    ["bedrock/amazon.nova-2-multimodal-embeddings-v1:0", { embeddings: [{ embedding: [1], truncatedCharLength: 9 }] }]
  ])("%s fails if it has truncated all the same", ([id, reply]) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(embedder(id, {}, json(reply)).embed(["a"]))).message).toContain("cut short")
    })
  )
})

it.effect("a call is one span, and its texts and key reach no span, log, error or default audit record", () =>
  Effect.gen(function* () {
    const secret = "The patient's diagnosis is not for the logs."
    const [spans, logs, records] = [caughtSpans(), caughtLogs(), [] as Array<unknown>]
    const recorder = Layer.succeed(AuditRecorder.AuditRecorder, { record: (it) => void records.push(it) })
    const echo = status(400, { error: { message: `Bad input "${secret}" for ${KEY}` } })
    const { embed } = embedder(SMALL, { maxTextsPerRequest: 1, concurrency: 1 }, echoes, echo)
    const error = yield* embed([secret, secret]).pipe(
      Effect.provide(Layer.mergeAll(spans.layer, logs.layer, recorder)),
      Effect.flip
    )
    const own = spans.spans.filter(({ name }) => name === "embeddings text-embedding-3-small")
    expect(own.map(({ attributes }) => Object.fromEntries(attributes))).toMatchObject([
      { "gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 1000, "heddle.attempts": 2 }
    ])
    expect(records).toHaveLength(2)
    const seen = inspect([error, records, logs.entries, spans.spans.map((it) => [it.attributes, it.status])], false, 9)
    expect(seen).not.toMatch(new RegExp(`diagnosis|${KEY}`))
  })
)
