import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Agent, Message, Part, Simulator, Tool } from "../../../../../src/index.js"
import {
  bodyOf,
  call,
  CLAUDE,
  GPT,
  hour,
  layerOf,
  lookup,
  marksOf,
  overChat,
  point,
  ROUTED_CLAUDE,
  send,
  signed
} from "../../../../support/sending.js"

const auto = { instructions: "Rules", tools: [lookup], settings: { cache: "auto" } } as const

describe('cache: "auto"', () => {
  it("is off for a single plain request", async () =>
    expect(marksOf(await bodyOf(CLAUDE, { instructions: "Rules", tools: [lookup] }))).toEqual([]))

  it("marks the tools, the static instructions and the end of the conversation on Claude", async () => {
    const instructions = ["Rules", { text: "12:00", dynamic: true }]
    expect(marksOf(await bodyOf(CLAUDE, { ...auto, instructions }))).toEqual(["lookup", "Rules", "Hi"])
  })

  it("adds a point where the last request ended when a turn adds more blocks than Claude looks back over", async () => {
    const after = (count: number) => {
      const calls = Array.from({ length: count }, (_, at) => call(`c${at}`))
      const results = calls.map((one) => Part.toolResult(one, "found"))
      return bodyOf(CLAUDE, {
        ...auto,
        messages: [Message.user("Hi"), Message.assistant(...calls), Message.tool(...results)]
      })
    }
    expect(marksOf(await after(9))).toEqual(["lookup", "Rules", "c8"])
    expect(marksOf(await after(10))).toEqual(["lookup", "Rules", "Hi", "c9"])
  })

  it("takes only the slots that the caller leaves, with lifetimes that keep the order", async () => {
    const messages = [Message.user("a", hour, "b", point, "c")]
    expect(marksOf(await bodyOf(CLAUDE, { ...auto, messages }))).toEqual(["Rules 1h", "a 1h", "b", "c"])
  })

  it("passes over reasoning, which cannot hold a point", async () => {
    const messages = [Message.user("Hi"), Message.assistant(signed)]
    expect(marksOf(await bodyOf("anthropic/claude-haiku-4-5", { ...auto, messages }))).toEqual([
      "lookup",
      "Rules",
      "Hi"
    ])
  })

  it("sends and reports nothing for a model that caches by itself", async () => {
    const { body, notes } = await send("openai/gpt-4.1", auto)
    expect([marksOf(body), notes]).toEqual([[], []])
  })
})

describe.each([CLAUDE, ROUTED_CLAUDE, GPT, overChat(GPT)])("a simulated 30-step tool loop on %j", (model) => {
  const find = Tool.make({
    name: "find",
    parameters: Schema.Struct({ id: Schema.Number }),
    run: ({ id }) => Effect.succeed(`Order ${id} is on its way. `.repeat(10))
  })
  const agent = Agent.make({ instructions: "Be kind. ".repeat(4_500), tools: [find] })

  it.effect.each([1, 25])("reads 90%% of its input from the cache, with %i calls in one step", (width) =>
    Effect.gen(function* () {
      const replies: Simulator.Responder = ({ call: step }) => {
        const ids = Array.from({ length: step === 10 ? width : 1 }, (_, at) => step * 100 + at)
        return step === 30 ? "Done." : { toolCalls: ids.map((id) => ({ name: "find", arguments: { id } })) }
      }
      const layer = Layer.provide(layerOf(model), Simulator.layer({ replies }))
      const { usage, steps } = yield* Effect.provide(Agent.run(agent, "Go."), layer)
      expect(steps).toBe(30)
      expect(usage.inputTokens).toBeGreaterThan(300_000)
      expect(usage.cacheReadTokens / usage.inputTokens).toBeGreaterThan(0.9)
      // Each token is written once: no step lost the conversation and read only the instructions.
      expect(usage.cacheWriteTokens).toBeLessThan(18_000)
    })
  )
})
