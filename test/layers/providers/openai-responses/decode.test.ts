import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ModelAdapter } from "../../../../src/index.js"
import { answering, eitherWay, streamOf } from "../../../support/outcomes.js"
import { responses, sse } from "../../../support/provider.js"

const body = (...output: Array<object>) => ({ ...responses.body(), output })
const incomplete = (reason: string, ...output: Array<object>) => ({
  ...body(...output),
  status: "incomplete",
  incomplete_details: { reason }
})
const closing = (response: Record<string, unknown>) => ({ type: `response.${String(response.status)}`, response })
const added = (output_index: number | undefined, item: object) => ({
  type: "response.output_item.added",
  output_index,
  item
})
const done = (output_index: number | undefined, item: object) => ({
  type: "response.output_item.done",
  output_index,
  item
})
const delta = (of: string, where: object, delta: unknown) => ({ type: `response.${of}.delta`, ...where, delta })

const message = (text: string) => ({ type: "message", id: "msg_1", content: [{ type: "output_text", text }] })
const call = (n: number, args: string) => ({
  type: "function_call",
  id: `fc_${n}`,
  call_id: `call_${n}`,
  name: "find",
  arguments: args
})
const summary = [{ type: "summary_text", text: "Hmm." }]
const reasoning = { type: "reasoning", id: "rs_1", summary, encrypted_content: "SEALED" }
const answer = { ...message("Let me look."), phase: "commentary" }
const full = body(reasoning, answer, call(1, '{"n":1}'))

/** The stream of `full`. `where` says how a delta names its item. */
const fullFrames = (where: (output_index: number, item_id: string) => { output_index?: number; item_id?: string }) => {
  const [first, second, third] = [where(0, "rs_1"), where(1, "msg_1"), where(2, "fc_1")]
  return [
    added(first.output_index, { ...reasoning, summary: [], encrypted_content: "SEA" }),
    delta("reasoning_summary_text", first, "Hmm."),
    done(first.output_index, reasoning),
    added(second.output_index, { ...answer, content: [] }),
    delta("output_text", second, "Let me "),
    delta("output_text", second, "look."),
    done(second.output_index, answer),
    added(third.output_index, call(1, "")),
    delta("function_call_arguments", third, '{"n"'),
    done(third.output_index, call(1, '{"n":1}')),
    closing(full)
  ]
}
const frames = fullFrames((output_index, item_id) => ({ output_index, item_id }))
const own = (data: object) => ({ providerData: { "openai-responses": data } })

describe("a Responses reply", () => {
  it.effect.each([
    { with: "indexes and ids", frames },
    { with: "indexes alone", frames: fullFrames((output_index) => ({ output_index })) },
    { with: "ids alone", frames: fullFrames((_, item_id) => ({ item_id })) },
    { with: "neither", frames: fullFrames(() => ({})) },
    { with: "ids that change", frames: fullFrames((output_index, id) => ({ output_index, item_id: `${id}x` })) },
    { with: "no deltas", frames: frames.filter(({ type }) => !type.endsWith("delta")) },
    { with: "no item done", frames: frames.filter(({ type }) => !type.endsWith("done")) },
    { with: "each item done twice", frames: frames.flatMap((one) => (one.type.endsWith("done") ? [one, one] : [one])) },
    { with: "nothing but its last event", frames: frames.slice(-1) },
    { with: "an empty closing list", frames: [...frames.slice(0, -1), closing(body())] }
  ])("holds reasoning, text and calls, with what a replay needs, when streamed with $with", ({ frames }) =>
    Effect.gen(function* () {
      const response = yield* eitherWay(responses, full, frames)
      expect(response).toMatchObject({ finishReason: "toolCalls", rawStopReason: "completed" })
      expect(response.parts).toEqual([
        { type: "thinking", text: "Hmm.", ...own({ id: "rs_1", summary, encrypted_content: "SEALED" }) },
        { type: "text", text: "Let me look.", ...own({ id: "msg_1", phase: "commentary" }) },
        { type: "toolCall", id: "call_1", name: "find", arguments: { n: 1 }, ...own({ id: "fc_1" }) }
      ])
    })
  )

  it.effect("shows only text and the start of thinking in the privacy-safe view", () =>
    Effect.gen(function* () {
      const seen: Array<unknown> = []
      const record = (...args: Array<unknown>) => Effect.sync(() => seen.push(args))
      yield* ModelAdapter.requestWithSignals("Hi", { onTextDelta: record, onThinkingStart: record })
      expect(seen).toEqual([[], [1, "Let me "], [1, "look."]])
    }).pipe(answering(responses, sse(frames)))
  )

  it.effect("keeps interleaved calls apart", () =>
    Effect.gen(function* () {
      const writes = (output_index: number, text: string) => delta("function_call_arguments", { output_index }, text)
      const deltas = [writes(0, '{"n":'), writes(1, '{"n":'), writes(0, "1}"), writes(1, "2}")]
      const { parts } = yield* streamOf(responses, [
        added(0, call(1, "")),
        added(1, call(2, "")),
        ...deltas,
        closing(body())
      ])
      expect(parts).toMatchObject([1, 2].map((n) => ({ id: `call_${n}`, arguments: { n } })))
    })
  )

  it.effect("does not repeat an item that the closing list gives another id", () =>
    Effect.gen(function* () {
      const renamed = body(...full.output.map((item) => ({ ...item, id: "other" })))
      expect((yield* streamOf(responses, [...frames.slice(0, -1), closing(renamed)])).parts).toHaveLength(3)
    })
  )

  it.effect.each([
    ["max_output_tokens", "length"],
    ["content_filter", "contentFilter"],
    ["steered", "length"]
  ] as const)("that is incomplete says why, and its last call is invalid: %j", ([rawStopReason, finishReason]) =>
    Effect.gen(function* () {
      for (const raw of ["", '{"n":']) {
        const plain = incomplete(rawStopReason, call(1, "{}"), call(2, raw))
        expect(yield* eitherWay(responses, plain, [closing(plain)])).toMatchObject({
          finishReason,
          rawStopReason,
          parts: [{ type: "toolCall" }, { type: "invalidToolCall", raw, error: expect.stringMatching(/ended before/) }]
        })
      }
    })
  )

  it.effect("shows a refusal as text that a filter ended", () =>
    Effect.gen(function* () {
      const plain = body({ ...message(""), content: [{ type: "refusal", refusal: "I cannot." }] })
      const response = yield* eitherWay(responses, plain, [delta("refusal", { output_index: 0 }, "I "), closing(plain)])
      expect(response).toMatchObject({ parts: [{ text: "I cannot." }], finishReason: "contentFilter" })
    })
  )

  it.effect("gives an image as a file, and keeps items that are new", () =>
    Effect.gen(function* () {
      const image = { type: "image_generation_call", id: "ig_1", output_format: "webp", result: "AAAA" }
      const novel = { type: "hologram", id: "h_1", depth: 3 }
      const plain = body(image, novel)
      const streamedItems = [
        added(0, { ...image, result: null }),
        done(0, image),
        added(1, { type: "hologram" }),
        done(1, novel)
      ]
      expect((yield* eitherWay(responses, plain, [...streamedItems, closing(plain)])).parts).toEqual([
        { type: "file", url: "data:image/webp;base64,AAAA", mediaType: "image/webp", ...own({ id: "ig_1" }) },
        { type: "opaque", kind: "hologram", ...own(novel) }
      ])
    })
  )

  it.effect("is cut if it ends before its last event, even with [DONE]", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(streamOf(responses, [...frames.slice(0, -1), "[DONE]"]))
      expect(error).toMatchObject({ kind: "transport" })
    })
  )

  it.effect.each([
    delta("output_text", {}, 7),
    { type: "response.output_item.added" },
    { type: "response.output_item.done", item: 7 }
  ])("is garbled by %j", (frame) =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(streamOf(responses, [frame, closing(full)])))._tag).toBe("ResponseParseError")
    })
  )
})
