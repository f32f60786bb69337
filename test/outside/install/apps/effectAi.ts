import { LanguageModel } from "@effect/ai"
import { Effect, Layer, Schema, Stream } from "effect"
import { Provider, Simulator } from "heddle"
import * as EffectAi from "heddle/effect-ai"
import assert from "node:assert/strict"

const program = Effect.gen(function* () {
  const { value } = yield* LanguageModel.generateObject({
    prompt: "Add",
    schema: Schema.Struct({ sum: Schema.Number })
  })
  assert.equal(value.sum, 2)
  const parts = yield* Stream.runCollect(LanguageModel.streamText({ prompt: "Hi" }))
  assert.equal([...parts].map((part) => (part.type === "text-delta" ? part.delta : "")).join(""), "Streamed")
})

const Model = EffectAi.layer.pipe(
  Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6")),
  Layer.provide(Simulator.layer({ replies: [{ json: { sum: 2 } }, "Streamed"] }))
)

await Effect.runPromise(Effect.provide(program, Model))
console.log("ok")
