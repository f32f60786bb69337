import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Message, ModelAdapter, Part } from "../../../../../src/index.js"
import { bodyBytes } from "../../../../../src/layers/providers/shared/request/bodyBytes.js"
import { protocols, scriptedModel } from "../../../../support/provider.js"

const longHistory = () => Array.from({ length: 21 }, (_, at) => (at % 2 ? Message.assistant : Message.user)(`é"${at}`))

it("gives what JSON.stringify does, however the body changes between turns", () => {
  const history = longHistory()
  const [a, b] = [
    { role: "user", content: ["x"] },
    { content: ["x"], role: "user" }
  ]
  for (const body of [
    { messages: [a] },
    { messages: [a, b] },
    { model: "m", gone: undefined, messages: [b, a], key: "k" },
    {
      messages: [
        { ...b, content: ["x", "y"] },
        { ...a, more: 1 }
      ],
      gone: undefined
    },
    { messages: [{ ...b, content: { 0: "x", 1: "y" } }, null] },
    { input: [], 7: "first" },
    { input: "text" }
  ])
    expect(String(bodyBytes(body, history))).toBe(JSON.stringify(body))
})

it("gives the same bytes for a list of any length, on its first turn and on later ones", () => {
  const history = longHistory()
  const items = Array.from({ length: 50 }, (_, at) => ({ text: `é\ud83d ${at} 🧵` }))
  for (const length of [50, 50, 0, 15, 16, 17, 32, 33, 50]) {
    const body = { model: "ü", messages: items.slice(0, length), last: "ß" }
    expect(bodyBytes(body, history)).toEqual(Buffer.from(JSON.stringify(body)))
    expect(bodyBytes(body, longHistory())).toEqual(Buffer.from(JSON.stringify(body)))
  }
})

it.effect.each(protocols)(
  "on $name, a history that grows, moves its cache points or is changed in place is sent as a fresh one is",
  (protocol) => {
    const { sent, layer } = scriptedModel(protocol, { settings: { cache: "auto" } })
    const args = { city: "Oslo" }
    const call = Part.toolCall({ id: "call_1", name: "weather", arguments: args })
    const messages = [...longHistory(), Message.assistant(call), Message.tool(Part.toolResult(call, "Snow"))]
    return Effect.gen(function* () {
      for (const city of ["Oslo", "Oslo", "Oslo", "Lima"]) {
        args.city = city
        messages.push(Message.assistant("So"), Message.user("And?"))
        yield* ModelAdapter.request({ messages })
        yield* ModelAdapter.request({ messages: structuredClone(messages) })
        expect(sent.at(-2)!.raw).toBe(sent.at(-1)!.raw)
      }
    }).pipe(Effect.provide(layer))
  }
)

it("a value that writes itself is written afresh", () => {
  const history = longHistory()
  let count = 0
  const counter = Object.create({ toJSON: () => count })
  for (; count < 4; count++) expect(String(bodyBytes({ messages: [counter] }, history))).toBe(`{"messages":[${count}]}`)
})

it("the copying of a history's list grows no faster than its length", () => {
  let copied = 0
  // `slice` and `map` make their result with the constructor of their list.
  class Counted extends Array<string> {
    constructor(length = 0) {
      super(length)
      copied += length
    }
  }
  const messages = new Counted(2000).fill("text")
  expect(String(bodyBytes({ messages }, longHistory()))).toBe(JSON.stringify({ messages }))
  expect(copied).toBeLessThan(5 * messages.length)
})
