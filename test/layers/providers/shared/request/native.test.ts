import { expect, it } from "@effect/vitest"
import { Effect, Redacted, Stream } from "effect"
import { inspect } from "node:util"
import { Message, ModelAdapter, type ModelRequest } from "../../../../../src/index.js"
import {
  anthropic,
  chat,
  KEY,
  protocols,
  scriptedModel,
  sseText,
  status,
  textFrames
} from "../../../../support/provider.js"

const asking = (protocol: ModelRequest.Native["protocol"], body: string) => ({
  messages: [Message.user("Hi")],
  native: { protocol, body, headers: { "x-novel": "1", "x-api-key": "other", authorization: "other" } }
})

it.effect.each(protocols)(
  "$name sends its own protocol as it is, under its own key, and gives the frames back",
  (kit) =>
    Effect.gen(function* () {
      const { layer, sent } = scriptedModel(kit, { model: "m" })
      const texts = ModelAdapter.stream(asking(kit.name, '{"stream": true, "model": "x"}')).pipe(
        Stream.map((event) =>
          event.type === "native" ? event.text : event.type === "finalResult" ? event.response.native!.body : ""
        )
      )
      expect(yield* Effect.provide(Stream.mkString(texts), layer)).toBe(sseText(textFrames(kit, "ok")))
      expect(sent).toMatchObject([{ raw: '{"stream": true, "model": "m"}', headers: { "x-novel": "1" } }])
      expect(Object.values(sent[0]!.headers).join()).toContain(KEY)
    })
)

it.effect("a provider of another protocol sends the other fields, and says so", () =>
  Effect.gen(function* () {
    const { layer, sent } = scriptedModel(chat)
    const response = yield* Effect.provide(ModelAdapter.request(asking("anthropic", "{}")), layer)
    expect([response.native, response.diagnostics[0]!.kind, sent[0]!.headers["x-novel"]]).toEqual([
      undefined,
      "requestTranslated",
      undefined
    ])
    expect(sent[0]!.body.messages).toEqual([{ role: "user", content: "Hi" }])
  })
)

it.effect("an error keeps the provider's body without the key, and does not print it", () =>
  Effect.gen(function* () {
    const { layer } = scriptedModel(
      anthropic,
      {},
      status(400, { error: { message: "No." }, echo: `A prompt, and ${KEY}` })
    )
    const failureOf = (body: string) =>
      Effect.flip(Effect.provide(ModelAdapter.request(asking("anthropic", body)), layer))
    const error = yield* failureOf('{"model":"x"}')
    expect(error._tag === "ApiError" && Redacted.value(error.native!)).toContain("A prompt, and [redacted]")
    expect(JSON.stringify(error) + inspect(error)).not.toContain("A prompt")
    expect(yield* failureOf("[]")).toMatchObject({
      _tag: "MappingError",
      message: expect.stringContaining("native.body")
    })
  })
)
