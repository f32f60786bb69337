import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Agent, Message, ModelAdapter, ModelResponse, OutputPolicy } from "../../../../../src/index.js"
import { Reply } from "../../../../../src/layers/providers/shared/reply/reply.js"
import { deltasOf, streamOf } from "../../../../support/outcomes.js"
import { responses, sse, textFrames } from "../../../../support/provider.js"
import { CLAUDE, send } from "../../../../support/sending.js"
import { answeredBy, anthropicWire, bothWays, chatWire, eventsOf, wires } from "./wires.js"

const inShort = ({ parts }: ModelResponse.ModelResponse) =>
  parts.map((part) => ("text" in part ? `${part.type}:${part.text}` : part.type))

const CASES: ReadonlyArray<[string, ReadonlyArray<string>]> = [
  ['<think>Two.</think>{"days":2}', ["thinking:Two.", 'text:{"days":2}']],
  ["\n <think>\na <b </thin</think>\n\nYes \n", ["thinking:\na <b </thin", "text:Yes \n"]],
  ["<think></think>Yes", ["thinking:", "text:Yes"]],
  ["<think>a</think><think>b</think>", ["thinking:a", "text:<think>b</think>"]],
  ["<think>Only.</think>\n", ["thinking:Only."]],
  ["Use <think>a</think>", ["text:Use <think>a</think>"]],
  [" <thinker>", ["text: <thinker>"]],
  ["<thin", ["text:<thin"]],
  [" \n", ["text: \n"]]
]

const UNOPENED: typeof CASES = [
  ["Hm.\n</think>\n\nYes", ["thinking:Hm.\n", "text:Yes"]],
  ["\n</think>\nYes", ["thinking:\n", "text:Yes"]],
  ["Cut at </think>\n", ["text:Cut at </think>\n"]],
  ["So:\n<think>\na\n</think>\nb", ["text:So:\n<think>\na\n</think>\nb"]]
]

it.each([
  ...CASES.map(([text, expected]) => [text, false, expected] as const),
  ...[...CASES, ...UNOPENED].map(([text, expected]) => [text, true, expected] as const)
])("%j is read alike wherever it is cut in three, waiting for a closing tag: %s", (text, waits, expected) => {
  const readings = new Set<string>()
  for (let first = 0; first <= text.length; first++) {
    for (let second = first; second <= text.length; second++) {
      const reply = new Reply("openai-chat", (name) => name, waits)
      const draft = reply.open("text")
      for (const piece of [text.slice(0, first), text.slice(first, second), text.slice(second)])
        reply.append(draft, piece)
      reply.end(draft)
      readings.add(JSON.stringify(reply.drafts.map(({ kind, text }) => `${kind}:${text}`)))
    }
  }
  expect([...readings]).toEqual([JSON.stringify(expected)])
})

describe.each(wires)("think tags over $name", (wire) => {
  it.effect.each(CASES)("are read alike whole and a character at a time: %j", ([text, expected]) =>
    Effect.map(bothWays(wire, [{ text: [...text] }]), (response) => expect(inShort(response)).toEqual(expected))
  )

  it.effect("hold no answer when the reply is cut off inside them", () =>
    Effect.map(bothWays(wire, [{ text: ["<think>Hm", "m</thi"] }], wire.reasons[1]), (response) =>
      expect([response.finishReason, ...inShort(response)]).toEqual(["length", "thinking:Hmm</thi"])
    )
  )

  it.effect("make a malformed reply if the model stops inside them", () =>
    Effect.map(bothWays(wire, [{ text: ["<think>Two", " days."] }]), (response) =>
      expect([response.finishReason, ...inShort(response)]).toEqual(["malformed", "thinking:Two days."])
    )
  )

  it.effect.each(UNOPENED)("may have been opened by the chat template: %j", ([text, expected]) =>
    ModelAdapter.request("Hi").pipe(
      Effect.map((response) => expect(inShort(response)).toEqual(expected)),
      answeredBy(wire.model, wire.plain([{ text: [text] }], wire.reasons[0]))
    )
  )

  it.effect.each([
    ["<think>Ask.</think>\n\n", ["thinking:Ask.", "toolCall"]],
    ["<think>Ask.</th", ["thinking:Ask.</th", "toolCall"]],
    ["<think>Ask.</think>Wait.", ["thinking:Ask.", "text:Wait.", "toolCall"]],
    ["<th", ["text:<th", "toolCall"]]
  ] as const)("leave the calls after them in their places: %j", ([text, expected]) =>
    Effect.map(bothWays(wire, [{ text: [...text] }, { args: ['{"port":"Brest"}'] }]), (response) =>
      expect(inShort(response)).toEqual(expected)
    )
  )

  it.effect("hold back no more of a stream than may be a tag", () =>
    Effect.gen(function* () {
      const text = ["<think>a", "b<", "c</th", "ink>d", "<", "e"]
      const events = yield* eventsOf(wire.model, wire.stream([{ text }], wire.reasons[0]))
      expect([deltasOf(events, "thinking"), deltasOf(events)]).toEqual([
        ["a", "b", "<c"],
        ["d", "<", "e"]
      ])
    })
  )

  it.effect("do not get in the way of typed output", () =>
    Agent.run(Agent.make({ output: OutputPolicy.typed(Schema.Struct({ days: Schema.Number })) }), "When?").pipe(
      Effect.map(({ output }) => expect(output).toEqual({ days: 2 })),
      answeredBy(wire.model, wire.plain([{ text: ['<think>{"days":9}?</think>{"days":2}'] }], wire.reasons[0]))
    )
  )

  it.each(["<think>\nHm.\n</think>\n\nYes.", "<think>Hm.</think>"])(
    "go back to their server as they came, and to no other: %j",
    async (text) => {
      const reply = await Effect.runPromise(bothWays(wire, [{ text: [text] }]))
      const history = (answer: Message.Message) => ({ messages: [Message.user("Hi"), answer, Message.user("Why?")] })
      const [own, asText, elsewhere] = await Promise.all([
        send(wire.model, history(ModelResponse.toMessage(reply))),
        send(wire.model, history(Message.assistant(text))),
        send(CLAUDE, history(ModelResponse.toMessage(reply)))
      ])
      expect([own.raw, own.notes]).toEqual([asText.raw, []])
      expect(elsewhere.raw).not.toContain("Hm.")
    }
  )
})

it.effect("the stream of a model that always reasons waits for the closing tag", () =>
  Effect.gen(function* () {
    const stream = chatWire.stream([{ text: ["Hm.", "\n</th", "ink>\n\nTwo", " days."] }], chatWire.reasons[0])
    const events = yield* eventsOf("vllm/Qwen/Qwen3-30B-A3B-Thinking-2507", stream)
    expect([deltasOf(events, "thinking"), deltasOf(events)]).toEqual([["Hm.\n"], ["Two", " days."]])
  })
)

it.effect("a block that opens a later text part stays text", () =>
  Effect.map(bothWays(anthropicWire, [{ text: ["Like so:"] }, { text: ["<think>a</think>"] }]), (response) =>
    expect(inShort(response)).toEqual(["text:Like so:", "text:<think>a</think>"])
  )
)

it.effect("what only the finished item of a Responses stream holds is split too", () =>
  Effect.gen(function* () {
    const frames = [...responses.opening, responses.delta("<think>a"), ...responses.closing("<think>ab</think>c")]
    expect(inShort(yield* streamOf(responses, frames))).toEqual(["thinking:ab", "text:c"])
  })
)

it.effect("a finished item that differs from its deltas has the last word, without its tags", () =>
  Effect.gen(function* () {
    const { model, reasons, plain } = wires[1]!
    const frames = textFrames(responses, "<think>a</think>b").slice(0, -2)
    const stream = sse([...frames, ...responses.closing("<think>c</think>d")])
    const last = (yield* eventsOf(model, stream)).at(-1)
    const whole = yield* answeredBy(
      model,
      plain([{ text: ["<think>c</think>d"] }], reasons[0])
    )(ModelAdapter.request("Hi"))
    expect(last?.type === "finalResult" && inShort(last.response)).toEqual(inShort(whole))
  })
)
