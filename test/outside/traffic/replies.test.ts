import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, Schema, Stream, Struct } from "effect"
import { type ModelError, ModelResponse, type StreamEvent } from "../../../src/index.js"
import { sample } from "../../support/thorough.js"
import { randomChunks } from "./chunks.js"
import { bytesOf, type Exchange, type Failure, type Success } from "./corpus.js"
import { protocols } from "./protocols.js"
import { originOf, replay } from "./replay.js"

const LARGEST_CHUNKS = [64, 4096]

const expectFailure = (error: ModelError.ModelError, { error: expected }: Failure) => {
  expect(error).toMatchObject({ _tag: "ApiError", statusCode: expected.status })
  expect(error.message).toContain(expected.messageIncludes.replace(/\s+/g, " "))
  if (expected.type !== null) expect(error).toHaveProperty("type", expected.type)
}

const expectSuccess = (response: ModelResponse.ModelResponse, expected: Success, askedFor: string) => {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens } = response.usage
  const reported = response.cost?.reported
  expect({
    text: ModelResponse.text(response),
    thinking: ModelResponse.thinking(response),
    toolCalls: ModelResponse.toolCalls(response).map(({ id, name, arguments: args }) => ({ id, name, args })),
    providerFinishReason: response.rawStopReason ?? null,
    usage: response.usageReported
      ? { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, reasoningTokens }
      : null,
    reportedCost: reported === undefined ? null : Number(reported),
    model: response.modelName
  }).toEqual({
    ...expected,
    toolCalls: expected.toolCalls.map((call) => ({ ...call, id: call.id ?? expect.stringMatching(/./) })),
    reportedCost: expected.reportedCost === null ? null : expect.closeTo(expected.reportedCost, 12),
    model: expected.model ?? askedFor
  })
  const saved = JSON.parse(JSON.stringify(response))
  expect(Schema.decodeSync(ModelResponse.ModelResponse)(saved), "the response, saved and loaded").toEqual(response)
}

/** A consumer of the events alone learns what the final response says. */
const expectEventsToBuild = (
  events: ReadonlyArray<StreamEvent.StreamEvent>,
  { parts }: ModelResponse.ModelResponse
) => {
  const ofPart = (index: number) => events.filter((event) => "index" in event && event.index === index)
  expect(parts.flatMap((_, index) => ofPart(index))).toHaveLength(events.length - 1)
  expect(events.flatMap((event) => (event.type === "citation" ? event.citation : []))).toEqual(
    ModelResponse.citations({ parts })
  )
  for (const [index, part] of parts.entries()) {
    const own = ofPart(index).filter(({ type }) => type !== "citation")
    const joined = (type: string) =>
      own.map((event) => (event.type === "partDelta" && event.delta.type === type ? event.delta.text : "")).join("")
    expect(own.map(({ type }) => type).join(" ")).toMatch(/^partStart( partDelta)* partEnd$/)
    if (part.type === "text" || part.type === "thinking") expect(joined(part.type)).toBe(part.text)
    if (part.type === "providerToolCall" || part.type === "providerToolResult")
      expect(own.at(-1)).toHaveProperty("part", Struct.omit(part, "providerData", "raw"))
    if (part.type === "toolCall") {
      expect(joined("toolCallName")).toBe(part.name)
      expect(JSON.parse(joined("toolCallArguments") || "{}")).toEqual(part.arguments)
    }
  }
}

const deliveriesOf = (exchange: Exchange, seed: string) => {
  const bytes = bytesOf(exchange)
  const cut = exchange.stream ? LARGEST_CHUNKS.map((largest) => randomChunks(bytes, seed, largest)) : []
  return [Stream.make(bytes), ...cut]
}

describe.each(protocols)("$name", (protocol) => {
  it("has all its recordings", () => expect(protocol.exchanges).toHaveLength(protocol.size))

  describe.each(["told", "not told"])("%s the vendor, heddle reads what the vendor's SDK reads", (knowledge) => {
    for (const exchange of sample(protocol.exchanges, knowledge === "told" ? 2 : 9)) {
      it.live(exchange.id, () =>
        Effect.gen(function* () {
          const { expected } = exchange
          const options = knowledge === "told" ? originOf(protocol, exchange) : { model: "unnamed" }
          for (const body of deliveriesOf(exchange, `${exchange.id} ${knowledge}`)) {
            const { events, outcome } = yield* replay(protocol, exchange, options, body)
            if ("error" in expected) {
              expectFailure(
                Either.getOrThrowWith(Either.flip(outcome), () => new Error("It succeeded.")),
                expected
              )
              continue
            }
            const response = yield* outcome
            expectSuccess(response, expected, options.model)
            if (exchange.stream) expectEventsToBuild(events, response)
          }
        })
      )
    }
  })
})
