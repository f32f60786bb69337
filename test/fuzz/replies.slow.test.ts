import { assert } from "@effect/vitest"
import { EventStreamCodec } from "@smithy/eventstream-codec"
import { Chunk, Context, Effect, Either, Layer, Predicate, Schema, Stream } from "effect"
import { Message, ModelAdapter, ModelError, ModelResponse, StreamEvent } from "../../src/index.js"
import { decodeInput } from "../../src/schema/internal/decodeInput.js"
import { bedrock, gemini } from "../support/clouds.js"
import { anthropic, chat, responses, type Scripted, scriptedClient, sseText } from "../support/provider.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"
import { cuts, damageBytes, disorder, mutate, spell } from "./mutate.js"
import * as samples from "./samples/replies.js"
import { forecast } from "./samples/schemas.js"

const codec = new EventStreamCodec(String, (text) => Buffer.from(text))

/** With a right checksum, so that what is wrong inside is read. */
const binaryFrame = (frame: unknown) => {
  const [type, payload] = Object.entries(Predicate.isRecord(frame) ? frame : {})[0] ?? ["chunk", frame]
  const kind = type.endsWith("Exception") ? "exception" : "event"
  const headers = {
    ":message-type": { type: "string", value: kind },
    [`:${kind}-type`]: { type: "string", value: type }
  } as const
  return codec.encode({ headers, body: Buffer.from(spell(payload)) })
}

const textFrame = (frame: unknown) => Buffer.from(sseText([frame === "[DONE]" ? frame : spell(frame)]))

const framesFor = (dice: Dice, { streams, errors }: samples.Samples) => {
  const sample = dice.pick(streams)
  const frames = dice.oneIn(10) ? sample.toSpliced(dice.below(sample.length), 0, dice.pick(errors)) : sample
  const mutated = [mutate(dice, frames, 5)].flat()
  return dice.oneIn(3) ? disorder(dice, mutated) : mutated
}

const HINTS = ["", "7", "-1", "1e999", "9".repeat(400), "NaN", "Wed, 21 Oct 2015 07:28:00 GMT", "true", "a:b#c"]
const HINTED = ["retry-after", "retry-after-ms", "x-should-retry", "x-request-id", "x-amzn-errortype", "content-type"]

const messages = [Message.user("Hi")]
const tools = [{ name: "weather", parameters: forecast, strict: true }]
const REQUESTS = [{ messages }, { messages, tools }, { messages, output: { schema: forecast } }]

const assertValid = <A, I>(schema: Schema.Schema<A, I>) => {
  const validate = decodeInput(Schema.typeSchema(schema))
  return (value: A) => {
    const checked = validate(value, "result")
    if (Either.isLeft(checked)) assert.fail(checked.left.message)
  }
}
const assertResponse = assertValid(ModelResponse.ModelResponse)
const assertEvent = assertValid(StreamEvent.StreamEvent)
const assertError = assertValid(ModelError.ModelError)

const TARGETS = [
  [anthropic, samples.anthropic],
  [chat, samples.chat],
  [responses, samples.responses],
  [gemini, samples.gemini],
  [bedrock, samples.bedrock]
] as const

for (const [protocol, sample] of TARGETS) {
  const toFrame = protocol === bedrock ? binaryFrame : textFrame

  const replyFor = (dice: Dice, isStream: boolean, show: (input: string) => void): Scripted => {
    const status = dice.oneIn(8) ? dice.pick([200, 302, 400, 401, 429, 500, 529]) : undefined
    const frames = isStream && status === undefined ? framesFor(dice, sample) : undefined
    const text = spell(frames ?? mutate(dice, dice.pick(status ? sample.errors : sample.bodies), 5))
    show(text)
    const whole = frames ? Buffer.concat(frames.map(toFrame)) : Buffer.from(text)
    const bytes = dice.oneIn(8) ? damageBytes(dice, whole) : whole
    const chunks = Stream.fromChunks(...cuts(dice, bytes.length).map((cut) => Chunk.of(bytes.subarray(...cut))))
    return {
      status: status ?? 200,
      headers: {
        "content-type": frames ? "text/event-stream" : "application/json",
        [dice.pick(HINTED)]: dice.pick(HINTS)
      },
      body: dice.oneIn(20) ? Stream.concat(chunks, Stream.fail(new Error("socket hang up"))) : chunks
    }
  }

  for (const isStream of [false, true]) {
    fuzz(
      `any ${isStream ? "streamed" : "plain"} reply from ${protocol.name} gives a valid response or a typed error`,
      { runs: 15, share: 1 / 2 },
      Effect.gen(function* () {
        let reply: Scripted
        const http = scriptedClient(() => reply)
        const services = yield* Layer.build(Layer.provide(protocol.layer({ maxRetries: 0 }), http.layer))
        const model = Context.get(services, ModelAdapter.ModelAdapter)
        return (dice, show) =>
          Effect.gen(function* () {
            reply = replyFor(dice, isStream, show)
            const request = dice.pick(REQUESTS)
            if (isStream) {
              const events = [...(yield* Stream.runCollect(model.stream(request)))]
              assert.strictEqual(events.at(-1)?.type, "finalResult")
              events.forEach(assertEvent)
            } else assertResponse(yield* model.request(request))
            return true
          }).pipe(
            Effect.catchTag("ApiError", "ResponseParseError", (error) => (assertError(error), Effect.succeed(false))),
            Effect.ensuring(Effect.sync(() => http.sent.splice(0)))
          )
      })
    )
  }
}
