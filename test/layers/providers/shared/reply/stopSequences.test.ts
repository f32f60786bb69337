import { expect, it } from "@effect/vitest"
import { Chunk, Effect, Stream } from "effect"
import { Message, ModelAdapter, ModelResponse } from "../../../../../src/index.js"
import { anthropic, json, responses, scriptedModel, sse, textFrames } from "../../../../support/provider.js"

const asking = (stopSequences: ReadonlyArray<string>) => ({
  messages: [Message.user("Hi")],
  settings: { stopSequences }
})

it.effect.each([
  { kit: responses, text: "one END two", stops: ["END"], kept: "one " },
  { kit: responses, text: "END", stops: ["END"], kept: "" },
  { kit: responses, text: "😀😀😀 EN", stops: ["END", ""], kept: "😀😀😀 EN" },
  { kit: responses, text: "abcde", stops: ["abcd", "bc"], kept: "a" },
  { kit: anthropic, text: "one\ntwo", stops: ["\n"], kept: "one" }
])("$text is cut at $stops however it is streamed, and billed whole", ({ kit, text, stops, kept }) =>
  Effect.gen(function* () {
    for (const pieces of [[text], [...text]]) {
      const { layer } = scriptedModel(kit, {}, sse(textFrames(kit, ...pieces)))
      const events = Chunk.toArray(yield* Effect.provide(Stream.runCollect(ModelAdapter.stream(asking(stops))), layer))
      const deltas = events.flatMap((event) => (event.type === "partDelta" ? event.delta.text : []))
      expect([deltas.join(""), deltas.some((delta) => /\p{Surrogate}/u.test(delta))]).toEqual([kept, false])
      expect(events.slice(-2)).toMatchObject([
        { type: "partEnd" },
        { response: { parts: [{ text: kept }], usage: { outputTokens: 5 } } }
      ])
    }
  })
)

it.effect("a call that follows the stop is not made", () =>
  Effect.gen(function* () {
    const body = responses.body("one END")
    const call = { type: "function_call", call_id: "c", name: "weather", arguments: "{}" }
    const { layer } = scriptedModel(responses, {}, json({ ...body, output: [...(body.output as []), call] }))
    const response = yield* Effect.provide(ModelAdapter.request(asking(["END"])), layer)
    expect([ModelResponse.toolCalls(response), response.finishReason, response.rawStopReason]).toEqual([
      [],
      "stop",
      "stop_sequence"
    ])
  })
)

it.effect("more sequences than can be searched for are refused", () =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(
      Effect.provide(ModelAdapter.request(asking(Array(65).fill("a"))), scriptedModel(responses).layer)
    )
    expect(error.message).toContain("at most 64 sequences")
  })
)
