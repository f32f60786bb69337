import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Budget, Catalog, EmbeddingModel, ModelAdapter, ModelResponse, Usage } from "../../../../src/index.js"
import { anthropic, chat, json, KEY, scriptedClient, scriptedModel } from "../../../support/provider.js"

const pricing = (provider: string, providerModel: string, input: number) =>
  Catalog.extend([{ provider, providerModel, model: `${provider}/${providerModel}`, prices: { input, output: 0 } }])

const claudeAt = (input: number) => pricing("anthropic", "claude-sonnet-4-6", input)
const cost = Effect.map(ModelAdapter.request("Hi"), ({ cost }) => cost?.total)

it.effect("a catalog beside the model prices its replies", () =>
  Effect.gen(function* () {
    expect(yield* Effect.provide(cost, [scriptedModel(anthropic).layer, claudeAt(100)])).toBe("0.001")
  })
)

it.effect("a catalog that the model was given wins over the program's", () =>
  Effect.gen(function* () {
    const model = Layer.provide(scriptedModel(anthropic).layer, claudeAt(200))
    expect(yield* Effect.provide(cost, [model, claudeAt(100)])).toBe("0.002")
  })
)

it.effect("it also wins for a reply that a wrapper of the model gives", () =>
  Effect.gen(function* () {
    const request = () => Effect.succeed(ModelResponse.fromText("ok", { usage: Usage.make({ inputTokens: 10 }) }))
    const model = Budget.layer({ usd: 0.002 }).pipe(
      Layer.provide(
        Layer.effect(
          ModelAdapter.ModelAdapter,
          Effect.map(ModelAdapter.ModelAdapter, (inner) => ({ ...inner, request }))
        )
      ),
      Layer.provide(Layer.provide(scriptedModel(anthropic).layer, claudeAt(200)))
    )
    const second = Effect.zipRight(cost, Effect.flip(cost))
    expect(yield* Effect.provide(second, [model, claudeAt(100)])).toMatchObject({ used: "0.002" })
  })
)

it.effect("a catalog beside the model gives a dollar limit the price that it needs", () =>
  Effect.gen(function* () {
    const own = scriptedModel(chat, { model: "own" }, json({ ...chat.body(), model: "own" }))
    const model = Layer.provide(Budget.layer({ usd: 1000 }), own.layer)
    const costs = Effect.provide(Effect.all([cost, cost]), [model, pricing("openai", "own", 100)])
    expect(yield* costs).toEqual(["0.001", "0.001"])
  })
)

it.effect("a catalog beside an embedding model prices its calls", () =>
  Effect.gen(function* () {
    const http = scriptedClient(json({ data: [{ index: 0, embedding: [1] }], usage: { prompt_tokens: 10 } }))
    const model = Layer.provide(EmbeddingModel.layer("openai/text-embedding-3-small", { apiKey: KEY }), http.layer)
    const catalog = pricing("openai", "text-embedding-3-small", 100)
    expect((yield* Effect.provide(EmbeddingModel.embed(["a"]), [model, catalog])).cost?.total).toBe("0.001")
  })
)
