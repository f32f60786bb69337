import { Effect, Schema, Stream } from "effect4"
import { LanguageModel } from "effect4/ai"
import assert from "node:assert/strict"
import * as Heddle from "../../../../src/programs/bridges/effect4.js"

const program = Effect.gen(function* () {
  const { value } = yield* LanguageModel.generateObject({
    prompt: "Add",
    schema: Schema.Struct({ sum: Schema.Finite })
  })
  assert.equal(value.sum, 2)
  const parts = yield* Stream.runCollect(LanguageModel.streamText({ prompt: "Hi" }))
  assert.equal(parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join(""), "Streamed")
  const error = yield* Effect.flip(LanguageModel.generateText({ prompt: "Hi" }))
  assert.equal(error.reason._tag, "RateLimitError")
})

const replies = [{ json: { sum: 2 } }, "Streamed", { error: { status: 429 } }]
const Model = Heddle.layer({ model: "anthropic/claude-sonnet-5-6", maxRetries: 0, simulator: { replies } })

await Effect.runPromise(Effect.provide(program, Model))

// @ts-expect-error -- the options have their types
export const mistake = () => Heddle.layer({ model: 7 })

console.log("ok")
