import { expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { Agent, Budget, ModelAdapter, ModelResponse, Pricing, TestModel, Usage } from "../../../src/index.js"

const agent = Agent.make({ limits: { maxCost: 0.5 } })
const costly = TestModel.withResponses([ModelResponse.fromText("ok", { usage: Usage.make({ inputTokens: 1e6 }) })])

it.effect("a reply without usage passes a run's and a budget's dollar limit", () =>
  Effect.replicateEffect(Agent.run(agent, "Hi"), 2).pipe(
    Effect.provide(Layer.provide(Budget.layer({ usd: 1 }), TestModel.withResponses(["one", "two"]))),
    Effect.map((results) => expect(results.map(({ output }) => output)).toEqual(["one", "two"]))
  )
)

it.effect.each([
  ["a plain call", Effect.asVoid(Agent.run(agent, "Hi"))],
  ["a stream", Stream.runDrain(Agent.stream(agent, "Hi"))]
] as const)("scripted usage in %s is priced by the Pricing that is provided", ([, call]) =>
  Effect.flip(call).pipe(
    Effect.provide([costly, Pricing.layer({ "test/test": { input: 2, output: 2 } })]),
    Effect.map((error) => expect(error).toMatchObject({ limit: "maxCost", used: "2" }))
  )
)

it.effect("without one, scripted usage has no cost", () =>
  Effect.map(Effect.provide(ModelAdapter.request("Hi"), costly), ({ cost }) => expect(cost).toBeUndefined())
)
