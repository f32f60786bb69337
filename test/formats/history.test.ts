import { expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Message, ModelAdapter, ModelContext } from "../../src/index.js"
import { json, scriptedClient } from "../support/provider.js"
import { jsonOf, objectsIn } from "./samples.js"
import { anchoredRequest, modelOver, pinned, speakers } from "./scenes.js"

const History = Schema.Array(Message.Message)
const stored = jsonOf("v1/history.json")
const load = () => Schema.decodeUnknownSync(History)(stored)

it("a history is loaded and saved again with nothing lost", () => {
  expect(Schema.encodeSync(History)(load())).toMatchObject(stored)
})

for (const speaker of speakers) {
  it.effect(`${speaker.protocol} is sent its own signed reasoning from a history, and no other's`, () =>
    Effect.gen(function* () {
      const { sent, layer } = scriptedClient(json(speaker.reply))
      yield* Effect.provide(ModelAdapter.request(anchoredRequest(load())), modelOver(speaker, layer))
      const blocks = objectsIn(sent[0]!.body)
      for (const { protocol, signed } of speakers) {
        for (const block of signed) {
          const check = protocol === speaker.protocol ? expect(blocks) : expect(blocks).not
          check.toContainEqual(expect.objectContaining(block))
        }
      }
      for (const text of ["You forecast.", "Où est-ce? 🧵", "iVBOR//+", "Call again.", "Name the city.", "-3.5"]) {
        expect(JSON.stringify(sent[0]!.body)).toContain(text)
      }
    }).pipe(pinned)
  )

  it(`the anchor of a reply over ${speaker.protocol} still holds`, () => {
    const messages = load()
    const at = messages.findIndex((message) => "providerName" in message && message.providerName === speaker.provider)
    const model = { providerName: speaker.provider, modelName: speaker.model, profile: { contextWindow: 200_000 } }
    const measured = ModelContext.measureRequestContext(model, anchoredRequest(messages.slice(0, at + 1)))
    expect(measured).toMatchObject({ anchored: true, tokens: 15, estimatedTokens: 0 })
  })
}
