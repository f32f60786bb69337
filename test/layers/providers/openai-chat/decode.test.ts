import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ModelAdapter, ModelResponse } from "../../../../src/index.js"
import { answering, eitherWay, replyTo, streamOf } from "../../../support/outcomes.js"
import { chat, sse } from "../../../support/provider.js"

const body = (finish_reason: string | null, message: object) => ({ id: "c1", choices: [{ message, finish_reason }] })
const chunks = (finish_reason: string | null, ...deltas: Array<object>) => [
  ...deltas.map((delta) => ({ id: "c1", choices: [{ index: 0, delta, finish_reason: null }] })),
  { id: "c1", choices: [{ index: 0, delta: {}, finish_reason }] },
  "[DONE]"
]
const call = (fields: object, name: string | undefined, args: unknown) => ({
  ...fields,
  function: { name, arguments: args }
})
const calling = (...calls: Array<object>) => calls.map((one) => ({ tool_calls: [one] }))
const sealed = { type: "reasoning.encrypted", data: "SEALED", index: 0 }

describe("a Chat reply", () => {
  it.effect.each([
    ["stop", "stop"],
    ["length", "length"],
    ["tool_calls", "toolCalls"],
    ["function_call", "toolCalls"],
    ["content_filter", "contentFilter"],
    ["something_new", "unknown"]
  ] as const)("maps its finish reason and keeps the raw one: %j", ([rawStopReason, finishReason]) =>
    Effect.gen(function* () {
      const message = { content: "a" }
      const response = yield* eitherWay(chat, body(rawStopReason, message), chunks(rawStopReason, message))
      expect(response).toMatchObject({ finishReason, rawStopReason })
    })
  )

  it.effect("is whole after a finish reason or after [DONE]", () =>
    Effect.gen(function* () {
      const noDone = yield* streamOf(chat, chunks("stop", { content: "a" }).slice(0, -1))
      const noReason = yield* streamOf(chat, chunks(null, { content: "a" }))
      expect([noDone.finishReason, noReason.finishReason]).toEqual(["stop", "unknown"])
    })
  )

  it.effect("shows a refusal as text that a filter ended", () =>
    Effect.gen(function* () {
      const plain = body("stop", { content: null, refusal: "I cannot." })
      const response = yield* eitherWay(chat, plain, chunks("stop", { refusal: "I " }, { refusal: "cannot." }))
      expect(response).toMatchObject({
        parts: [{ text: "I cannot." }],
        finishReason: "contentFilter",
        rawStopReason: "stop"
      })
    })
  )

  it.effect("keeps images, annotations and blocks that are new", () =>
    Effect.gen(function* () {
      const url = "data:image/webp;base64,AAAA"
      const block = { type: "hologram", depth: 3 }
      const annotations = [{ type: "url_citation" }]
      const message = { content: [{ type: "text", text: "a" }, block], images: [{ image_url: { url } }], annotations }
      expect((yield* eitherWay(chat, body("stop", message), chunks("stop", message))).parts).toEqual([
        { type: "text", text: "a", providerData: { "openai-chat": { annotations } } },
        { type: "opaque", kind: "hologram", providerData: { "openai-chat": { block } } },
        { type: "file", url, mediaType: "image/webp" }
      ])
    })
  )

  it.effect("is the first choice alone, and takes its id from the first chunk that has one", () =>
    Effect.gen(function* () {
      const preamble = { id: "", model: "", choices: [] }
      const second = { choices: [{ index: 1, delta: { content: "b" }, finish_reason: "length" }] }
      const response = yield* streamOf(chat, [preamble, second, ...chunks("stop", { content: "a" })])
      expect(response).toMatchObject({ id: "c1", modelName: "gpt-5.6-terra", parts: [{ text: "a" }] })
    })
  )

  it.effect.each([{ choices: [] }, { choices: [{ finish_reason: "stop" }] }, body("stop", { content: 7 })])(
    "is garbled without a message that can be read: %j",
    (plain) =>
      Effect.gen(function* () {
        expect((yield* Effect.flip(replyTo(chat, plain)))._tag).toBe("ResponseParseError")
      })
  )
})

describe("Chat reasoning", () => {
  const places = [
    { place: "reasoning_content", put: (text: string) => ({ reasoning_content: text }) },
    { place: "reasoning", put: (text: string) => ({ reasoning: text, content: "" }) },
    { place: "reasoning_details", put: (text: string) => ({ reasoning_details: [{ type: "reasoning.text", text }] }) },
    { place: "two fields at once", put: (text: string) => ({ reasoning_content: text, reasoning: text }) },
    {
      place: "content",
      put: (text: string) => ({ content: [{ type: "thinking", thinking: [{ type: "text", text }] }] })
    }
  ]

  it.effect.each(places)("in $place is one thinking part, and stays out of the privacy-safe view", ({ put }) =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const record = (...args: Array<unknown>) => Effect.sync(() => seen.push(args))
      const frames = chunks("stop", put("Hm"), put("m."), { content: "a" }, ...calling(call({ id: "1" }, "f", "{}")))
      const response = yield* ModelAdapter.requestWithSignals("Hi", {
        onTextDelta: record,
        onThinkingStart: record
      }).pipe(answering(chat, sse(frames)))
      expect(seen).toEqual([[], [1, "a"]])
      expect(response.parts[0]).toMatchObject({ type: "thinking", text: "Hmm." })
      expect((yield* replyTo(chat, body("stop", put("Hmm.")))).parts).toEqual([response.parts[0]])
    })
  )

  it.effect("has its fragments joined into the details that the provider wants back", () =>
    Effect.gen(function* () {
      const detail = (fields: object) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] })
      const reasoning_details = [...detail({ text: "Hmm.", signature: "SIG" }).reasoning_details, sealed]
      const response = yield* eitherWay(
        chat,
        body("stop", { reasoning_details, content: "a" }),
        chunks(
          "stop",
          detail({ text: "Hm" }),
          detail({ text: "m." }),
          detail({ signature: "SIG" }),
          { content: "a" },
          { reasoning_details: [sealed] }
        )
      )
      expect(response.parts[0]?.providerData).toMatchObject({ "openai-chat": { reasoning_details } })
    })
  )

  it.effect("that is only encrypted is kept as redacted thinking", () =>
    Effect.gen(function* () {
      const plain = body("stop", { reasoning_details: [sealed], content: "a" })
      const response = yield* eitherWay(chat, plain, chunks("stop", { reasoning_details: [sealed] }, { content: "a" }))
      expect(response.parts).toMatchObject([{ text: "a" }, { type: "opaque", kind: "redactedThinking" }])
    })
  )
})

describe("Chat tool calls", () => {
  const [A, B] = ['{"n":{"m":1}}', '{"n":2}']
  const halves = (head: object, name: string, args: string, tail: object, tailName?: string) => [
    call(head, name, args.slice(0, 5)),
    call(tail, tailName, args.slice(5))
  ]
  const both = (fields: (index: number, id: string) => [object, object, string?]) =>
    [A, B].map((args, index) => {
      const [head, tail, tailName] = fields(index, `id${index}`)
      return halves(head, "find", args, tail, tailName)
    })
  const interleaved = ([a, b]: Array<Array<object>>) => [a![0]!, b![0]!, a![1]!, b![1]!]

  it.effect.each([
    { with: "indexes", deltas: both((index, id) => [{ index, id }, { index }]).flat() },
    { with: "interleaved indexes", deltas: interleaved(both((index, id) => [{ index, id }, { index }])) },
    {
      with: "interleaved ids under one index",
      deltas: interleaved(
        both((_, id) => [
          { index: 0, id },
          { index: 0, id }
        ])
      )
    },
    { with: "no index", deltas: both((_, id) => [{ id }, {}]).flat() },
    { with: "an index on the first delta only", deltas: both((index, id) => [{ index, id }, {}]).flat() },
    { with: "one index for all", deltas: both((_, id) => [{ index: 0, id }, { index: 0 }]).flat() },
    { with: "indexes from 1", deltas: both((index, id) => [{ index: index + 1, id }, { index: index + 1 }]).flat() },
    { with: "empty ids and names later", deltas: both((index, id) => [{ index, id }, { index, id: "" }, ""]).flat() },
    { with: "id and name on each delta", deltas: both((index, id) => [{ index, id }, { index, id }, "find"]).flat() },
    {
      with: "a new id on each delta",
      deltas: both((index, id) => [
        { index, id },
        { index, id: `${id}b` }
      ]).flat()
    },
    { with: "empty ids", deltas: both((index) => [{ index, id: "" }, { index }]).flat() },
    { with: "no ids, and one index for all", deltas: both(() => [{ index: 0 }, { index: 0 }, "find"]).flat() },
    { with: "one id for all", deltas: both((index) => [{ index, id: "same" }, { index }]).flat() },
    { with: "parsed arguments", deltas: [A, B].map((args) => call({}, "find", JSON.parse(args))) },
    {
      with: "the name after the id",
      deltas: [A, B].flatMap((args, index) => [
        call({ index, id: `id${index}` }, undefined, ""),
        call({ index }, "find", args)
      ])
    }
  ])("come out whole and apart with $with", ({ deltas }) =>
    Effect.gen(function* () {
      const { parts } = yield* streamOf(chat, chunks("tool_calls", ...calling(...deltas)))
      expect(parts).toMatchObject(
        [A, B].map((args) => ({ type: "toolCall", name: "find", arguments: JSON.parse(args) }))
      )
      const given = deltas.flatMap((delta) => ("id" in delta && delta.id ? [delta.id] : []))
      const ids = parts.map((part) => "id" in part && part.id)
      if (given.length > 0) expect(given).toEqual(expect.arrayContaining(ids))
      else expect(new Set(ids.filter(Boolean)).size).toBe(2)
    })
  )

  it.effect.each(["stop", null])("end the turn as toolCalls when the wire says %s", (reason) =>
    Effect.gen(function* () {
      const message = { tool_calls: [call({}, "now", "")] }
      const response = yield* eitherWay(chat, body(reason, message), chunks(reason, message))
      expect(response).toMatchObject({ finishReason: "toolCalls", parts: [{ id: expect.stringMatching(/^call_/) }] })
      expect(ModelResponse.toolCalls(response)[0]?.arguments).toEqual({})
    })
  )

  it.effect("may come in the old function_call field", () =>
    Effect.gen(function* () {
      const plain = body("function_call", { function_call: { name: "find", arguments: B } })
      const deltas = halves({}, "find", B, {}).map((half) => ({ function_call: half.function }))
      const response = yield* eitherWay(chat, plain, chunks("function_call", ...deltas))
      expect(response.parts).toMatchObject([{ name: "find", arguments: { n: 2 } }])
    })
  )

  it.effect.each([
    { reason: "tool_calls", name: "find", raw: "{n: 2}", error: /not valid JSON/ },
    { reason: "tool_calls", name: "", raw: B, error: /names no tool/ },
    { reason: "length", name: "find", raw: '{"n":', error: /ended before/ },
    { reason: "length", name: "find", raw: "", error: /ended before/ },
    { reason: "length", name: "find", raw: "", error: /ended before/, more: { reasoning_details: [sealed] } }
  ])("are invalid, and never {}, after $reason with $raw: case %#", ({ reason, name, raw, error, more }) =>
    Effect.gen(function* () {
      const calls = [call({ index: 0, id: "a" }, "find", A), call({ index: 1, id: "b" }, name, raw)]
      const plain = body(reason, { ...more, tool_calls: calls })
      const { parts } = yield* eitherWay(chat, plain, chunks(reason, { ...more }, ...calling(...calls)))
      expect(parts[0]?.type).toBe("toolCall")
      expect(parts[1]).toEqual({ type: "invalidToolCall", id: "b", name, raw, error: expect.stringMatching(error) })
    })
  )
})
