import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { ModelAdapter, ModelResponse } from "../../../../../src/index.js"
import { gemini, geminiChunk } from "../../../../support/clouds.js"
import { checkedResponse, deltasOf } from "../../../../support/outcomes.js"
import { responses, type Scripted, sse } from "../../../../support/provider.js"
import { answeredBy, chatWire, eventsOf, geminiWire, responsesWire, type Wire, wires } from "./wires.js"

const BREST = '{"port":"Brest"}'

/** The arguments of each call, which its deltas must add up to. */
const argumentsOf = ({ model }: Wire, stream: Scripted) =>
  Effect.map(eventsOf(model, stream), (events) =>
    checkedResponse(events).parts.map((part, index) => {
      const own = events.filter((event) => "index" in event && event.index === index)
      const streamed = deltasOf(own, "toolCallArguments").join("")
      if (part.type !== "toolCall") return `${part.type} ${streamed}`
      expect(JSON.parse(streamed)).toEqual(part.arguments)
      return JSON.stringify(part.arguments)
    })
  )

describe.each(wires.filter((wire) => wire !== geminiWire))("arguments streamed over $name", (wire) => {
  it.effect.each([
    [["{}", BREST], BREST],
    [["{}", "", ...BREST], BREST],
    [["{", " }", "{}", ` ${BREST}`], BREST],
    [[BREST, "{}"], BREST],
    [["{}"], "{}"],
    [["{}", "{}"], "{}"],
    [['{"a":', "{}", "}"], '{"a":{}}'],
    [['{"a":"}', "{}", '"}'], '{"a":"}{}"}'],
    [["{"], "invalidToolCall {"],
    [['{"port":"Oslo"}', BREST], `invalidToolCall {"port":"Oslo"}${BREST}`]
  ] as const)("lose an empty placeholder and nothing else: %j", ([args, expected]) =>
    Effect.map(argumentsOf(wire, wire.stream([{ args }], wire.reasons[0])), (all) => expect(all).toEqual([expected]))
  )
})

describe("over Chat Completions", () => {
  const delta = (index: number, id: string | undefined, name: string | undefined, args: unknown) => ({
    choices: [{ delta: { tool_calls: [{ index, id, function: { name, arguments: args } }] } }]
  })

  it.effect.each([
    ["the id and the name repeated", [delta(0, "a", "tide", "{}"), delta(0, "a", "tide", BREST)], [BREST]],
    ["the name repeated", [delta(0, undefined, "tide", "{}"), delta(0, undefined, "tide", BREST)], [BREST]],
    ["parsed objects", [delta(0, "a", "tide", {}), delta(0, "a", "tide", { port: "Brest" })], [BREST]],
    ["a new id", [delta(0, "a", "tide", "{}"), delta(0, "b", "tide", BREST)], ["{}", BREST]],
    [
      "two calls at once",
      [0, 1]
        .map((at) => delta(at, `c${at}`, "tide", "{}"))
        .concat([0, 1].map((at) => delta(at, undefined, undefined, BREST))),
      [BREST, BREST]
    ]
  ] as const)("a placeholder is told from a call without arguments: %s", ([, frames, expected]) =>
    Effect.map(argumentsOf(chatWire, sse([...frames, "[DONE]"])), (all) => expect(all).toEqual(expected))
  )
})

it.effect.each([chatWire, responsesWire])("a plain $name reply that a proxy joined loses its placeholder too", (wire) =>
  ModelAdapter.request("Hi").pipe(
    Effect.map((reply) => expect(ModelResponse.toolCalls(reply)).toMatchObject([{ arguments: { port: "Brest" } }])),
    answeredBy(wire.model, wire.plain([{ args: ["{}", BREST] }], wire.reasons[0]))
  )
)

it.effect.each([[`${BREST}{}`], [BREST, "{", "}"], [BREST, "\n{}"]].map((args) => ({ args })))(
  "a placeholder after the arguments is dropped however it is cut: $args",
  ({ args }) =>
    Effect.map(eventsOf(chatWire.model, chatWire.stream([{ args }], chatWire.reasons[0])), (events) =>
      expect(checkedResponse(events).parts).toMatchObject([{ type: "toolCall", arguments: { port: "Brest" } }])
    )
)

it.effect("Responses may send the real arguments in the finished item alone", () => {
  const item = { type: "function_call", call_id: "a", name: "tide" }
  const stream = sse([
    { type: "response.output_item.added", output_index: 0, item },
    { type: "response.function_call_arguments.delta", output_index: 0, delta: "{}" },
    { type: "response.completed", response: { ...responses.body(), output: [{ ...item, arguments: BREST }] } }
  ])
  return Effect.map(argumentsOf(responsesWire, stream), (all) => expect(all).toEqual([BREST]))
})

it.effect("Gemini may send the real arguments in a later piece", () => {
  const stream = gemini.stream([
    geminiChunk([{ functionCall: { name: "tide", args: {}, willContinue: true } }]),
    geminiChunk([{ functionCall: { args: { port: "Brest" } } }], "STOP")
  ])
  return Effect.map(argumentsOf(geminiWire, stream), (all) => expect(all).toEqual([BREST]))
})
