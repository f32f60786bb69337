import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream, TestClock } from "effect"
import { ModelAdapter, ModelResponse } from "../../../../../src/index.js"
import { answering, checkedResponse, deltasOf, eitherWay, replyTo, streamed } from "../../../../support/outcomes.js"
import {
  anthropic,
  inChunks,
  json,
  protocols,
  scriptedModel,
  sse,
  sseBody,
  sseText,
  stalls,
  status,
  type Step,
  textFrames
} from "../../../../support/provider.js"

describe.each(protocols)("a reply on $name", (protocol) => {
  const TEXT = "né€😀\u2028!"
  const frames = textFrames(protocol, "né€", "", "😀\u2028!")
  const wire = sseText(frames)
  const read = (step: Step) => streamed.pipe(answering(protocol, step))

  it.effect("is the same streamed and plain", () =>
    Effect.gen(function* () {
      expect(yield* eitherWay(protocol, protocol.body(TEXT), frames)).toMatchObject({
        parts: [{ type: "text", text: TEXT }],
        finishReason: "stop",
        id: protocol.body().id,
        usage: { requests: 1, inputTokens: 10, outputTokens: 5, totalTokens: 15 },
        diagnostics: []
      })
    })
  )

  it.effect("is asked for as a stream only by a stream call", () => {
    const { layer, sent } = scriptedModel(protocol)
    return Effect.gen(function* () {
      yield* Effect.all([streamed, ModelAdapter.request("Hi")])
      expect(sent.map(({ body, headers }) => [body.stream ?? false, headers.accept])).toEqual([
        [true, "text/event-stream"],
        [false, "application/json"]
      ])
    }).pipe(Effect.provide(layer))
  })

  it.effect("gives its first events while the rest is still to come", () =>
    Effect.gen(function* () {
      const step = stalls([...protocol.opening, protocol.delta("Hal")])
      const events = yield* ModelAdapter.stream("Hi").pipe(Stream.take(2), Stream.runCollect, answering(protocol, step))
      expect([...events]).toEqual([
        { type: "partStart", index: 0, partKind: "text" },
        { type: "partDelta", index: 0, delta: { type: "text", text: "Hal" } }
      ])
    })
  )

  it.effect.each([
    { with: "CRLF line ends", text: wire.replaceAll("\n", "\r\n") },
    { with: "CR line ends", text: wire.replaceAll("\n", "\r") },
    { with: "a byte order mark", text: `\ufeff${wire}` },
    { with: "no space after the colon", text: wire.replaceAll("data: ", "data:") },
    { with: "data over several lines", text: wire.replaceAll(',"', ',\ndata: "') },
    { with: "no line end after the last event", text: wire.trimEnd() },
    { with: "comments, names and ids", text: wire.replaceAll("data: ", ": hi\nevent: error\nid: 1\nretry: x\ndata: ") },
    {
      with: "empty, ping and unknown events",
      text: wire.replaceAll("data: ", `${sseText(["", { type: "ping" }, { type: "new" }])}data: `)
    },
    { with: "rubbish after its end", text: wire + sseText(["{oops", protocol.delta("more")]) }
  ])("is read with $with, however it is cut into chunks", ({ text }) =>
    Effect.gen(function* () {
      const plain = yield* replyTo(protocol, protocol.body(TEXT))
      for (const size of [text === wire.replaceAll("\n", "\r\n") ? 1 : 23, text.length * 4]) {
        const { events } = yield* read(sseBody(inChunks(text, size)))
        expect(deltasOf(events)).toEqual(["né€", "😀\u2028!"])
        expect(checkedResponse(events)).toEqual(plain)
      }
    })
  )

  it.effect("is read in the form that it comes in, whichever was asked for", () =>
    Effect.gen(function* () {
      const fromJson = checkedResponse((yield* read(json(protocol.body(TEXT)))).events)
      const fromEvents = yield* ModelAdapter.request("Hi").pipe(answering(protocol, sse(frames)))
      const unlabelled = checkedResponse((yield* read({ status: 200, headers: {}, body: Stream.make(wire) })).events)
      expect([fromJson, fromEvents, unlabelled].map(ModelResponse.text)).toEqual([TEXT, TEXT, TEXT])
    })
  )

  it.effect.each(["{oops", "[1]", "null"])("fails on the event %s, after the events before it", (payload) =>
    Effect.gen(function* () {
      const garbled = [...protocol.opening, protocol.delta("Hal"), payload, ...protocol.closing("Hal")]
      const { events, error } = yield* read(sse(garbled, { chunkBytes: 9999 }))
      expect(error?._tag).toBe("ResponseParseError")
      expect(events.map(({ type }) => type)).toEqual(["partStart", "partDelta"])
    })
  )

  it.effect.each(["", "{}", "[]", "<html>Sign in</html>", JSON.stringify(protocol.body()).slice(0, -9)])(
    "fails on a body that is no reply: case %#",
    (body) =>
      Effect.gen(function* () {
        expect((yield* Effect.flip(replyTo(protocol, body)))._tag).toBe("ResponseParseError")
        expect((yield* read(status(200, body, { "content-type": "text/html" }))).error?._tag).toBe("ResponseParseError")
      })
  )

  it.effect("is never a success when it is empty, or in another protocol", () =>
    Effect.gen(function* () {
      const others = protocols.filter((other) => other !== protocol)
      for (const step of [sse([]), sse(["[DONE]"]), ...others.map((other) => sse(textFrames(other, "ok")))]) {
        expect(yield* read(step)).toMatchObject({ events: [], error: expect.any(Error) })
      }
      for (const other of others) {
        expect((yield* Effect.flip(replyTo(protocol, other.body())))._tag).toBe("ResponseParseError")
      }
    })
  )
})

describe("a large reply", () => {
  const mebibyte = "x".repeat(2 ** 20)
  const withText = (mebibytes: number) => {
    const [before, after] = sseText([...anthropic.opening, anthropic.delta("@"), ...anthropic.closing("")]).split("@")
    const chunks = Stream.rechunk(Stream.make(before!, ...Array<string>(mebibytes).fill(mebibyte), after!), 1)
    return streamed.pipe(answering(anthropic, sseBody(chunks)))
  }

  it.effect("may hold an event of up to 32 MiB", () =>
    Effect.gen(function* () {
      expect(deltasOf((yield* withText(31)).events).map(({ length }) => length)).toEqual([31 * 2 ** 20])
      expect((yield* withText(33)).error?.message).toContain("an event of more than 32 MiB")
    })
  )

  it.effect("is read no faster than it is consumed", () => {
    let sent = 0
    const endless = Stream.repeatEffect(Effect.sync(() => sseText([anthropic.delta(`${sent++}`)])))
    return Effect.gen(function* () {
      const fiber = yield* Effect.fork(Stream.runForEach(ModelAdapter.stream("Hi"), () => Effect.never))
      yield* TestClock.adjust("1 minute")
      expect(sent).toBeGreaterThan(0)
      expect(sent).toBeLessThan(5)
      yield* Fiber.interrupt(fiber)
    }).pipe(answering(anthropic, sse(anthropic.opening, { then: endless })))
  })
})
