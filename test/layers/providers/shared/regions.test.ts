import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Catalog, ModelAdapter, Provider } from "../../../../src/index.js"
import { times } from "../../../../src/schema/spend/decimal.js"
import { gemini, ok, withEnv } from "../../../support/clouds.js"
import { answers, KEY, responses, scriptedClient } from "../../../support/provider.js"

/** A plain reply and a streamed one. */
const repliesOf = (id: string, options: Provider.Options) => {
  const { layer } = scriptedClient(id.startsWith("openai") ? answers(responses) : ok(gemini))
  return Effect.all([ModelAdapter.request("Hi"), ModelAdapter.requestWithSignals("Hi", {})]).pipe(
    Effect.provide(Layer.provide(Provider.layer(id, { apiKey: KEY, ...options }), layer)),
    withEnv({})
  )
}

const EU = { baseUrl: "https://eu.api.openai.com/v1" }

it.effect.each([
  ["openai/gpt-5.4", EU, "1.1"],
  ["openai/gpt-6.2-sol", { baseUrl: "https://us.api.openai.com/v1" }, "1.1"],
  ["openai/gpt-5.2", EU, "1"],
  ["vertex/gemini-3.8-flash", { baseUrl: "https://proxy.example/v1/projects/p/locations/eu" }, "1.1"],
  ["vertex/gemini-4-argon", { baseUrl: "https://us-east5-aiplatform.googleapis.com/v1/publishers/google" }, "1.1"],
  ["vertex/gemini-3-flash-preview", { baseUrl: "https://proxy.example/v1/projects/p/locations/eu" }, "1"]
] as const)("%s at %j costs %s times its usual price", ([id, options, multiplier]) =>
  Effect.gen(function* () {
    const [usual] = yield* repliesOf(id, {})
    expect(usual.usage.region).toBeUndefined()
    for (const { cost, usage } of yield* repliesOf(id, options))
      expect([cost?.total, usage.region]).toEqual([times(usual.cost!.total, multiplier), "regional"])
  })
)

it.effect("OpenAI's global host for mutual TLS has no surcharge", () =>
  Effect.gen(function* () {
    const [reply] = yield* repliesOf("openai/gpt-5.4", { baseUrl: "https://mtls.api.openai.com/v1" })
    expect(reply.usage.region).toBeUndefined()
  })
)

it.effect("prices that name no surcharge hold at a regional endpoint", () =>
  Effect.gen(function* () {
    const [reply] = yield* repliesOf("openai/mine", EU)
    expect(reply.cost?.total).toBe("0.000015")
  }).pipe(
    Effect.provide(
      Catalog.extend([
        { model: "openai/mine", provider: "openai", providerModel: "mine", prices: { input: 1, output: 1 } }
      ])
    )
  )
)
