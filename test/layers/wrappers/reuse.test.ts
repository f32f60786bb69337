import { assert, it } from "@effect/vitest"
import { Clock, Context, Effect, Layer } from "effect"
import {
  Agent,
  Budget,
  CacheAutopilot,
  ConcurrencyLimitedModel,
  FallbackModel,
  FunctionModel,
  HookedModel,
  ModelAdapter,
  type ModelError,
  ModelHooks,
  ModelResponse,
  ProfileOverrideModel,
  SpendStore,
  TestModel,
  Usage
} from "../../../src/index.js"
import { call, reply, returnsIn } from "../../programs/agent/kit.js"
import { hurried } from "../../support/outcomes.js"
import { ask, overloaded } from "./models.js"

type Model = Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError>
type Wrapper = Layer.Layer<
  ModelAdapter.ModelAdapter,
  ModelError.SetupError,
  ModelAdapter.ModelAdapter | ModelHooks.ModelHooks
>

const hooks = ModelHooks.layer({ afterResponse: () => {} })
const over = (wrapper: Wrapper, ...models: Array<Model>) =>
  models.map((model) => Layer.provide(wrapper, [model, hooks]))

const costly = () => ModelResponse.fromText("ok", { usage: Usage.make({ inputTokens: 1000 }) })
const spendsAll = () => Layer.provide(Budget.layer({ tokens: 1000 }), FunctionModel.layer(costly))

class Other extends Context.Tag("Other")<Other, ModelAdapter.Service>() {}
const asOther = (model: Model) => Layer.provide(Layer.effect(Other, ModelAdapter.ModelAdapter), model)
const askOther = Effect.provideServiceEffect(ask, ModelAdapter.ModelAdapter, Other)

it.effect.each<[string, Wrapper]>([
  ["Budget", Budget.layer({ tokens: 1e6 })],
  ["CacheAutopilot", CacheAutopilot.layer()],
  ["ConcurrencyLimitedModel", ConcurrencyLimitedModel.layer(1)],
  ["HookedModel", HookedModel.layer()],
  ["ProfileOverrideModel", ProfileOverrideModel.layer({})]
])("one value of %s wraps each model that it is put over", ([, wrapper]) =>
  Effect.gen(function* () {
    const list = FallbackModel.layer(over(wrapper, TestModel.withResponses([overloaded]), TestModel.withText("second")))
    assert.equal(yield* Effect.provide(ask, list), "second")
    const [a, b] = over(wrapper, TestModel.withText("a"), TestModel.withText("b"))
    assert.deepEqual(yield* Effect.provide(Effect.all([ask, askOther]), [a!, asOther(b!)]), ["a", "b"])
  })
)

it.effect("the models of a list share one budget value's limit, which starts again with each build", () =>
  Effect.gen(function* () {
    const first = () => TestModel.withResponses([overloaded, costly()])
    const list = FallbackModel.layer(over(Budget.layer({ tokens: 1000 }), first(), FunctionModel.layer(costly)))
    const twice = Effect.provide(Effect.zipRight(ask, Effect.flip(ask)), list)
    assert.deepEqual([(yield* twice)._tag, (yield* twice)._tag], ["BudgetExceeded", "BudgetExceeded"])
  })
)

it.effect("the models of a list share one concurrency value's permits", () =>
  Effect.gen(function* () {
    const slow = Effect.as(Effect.sleep(1000), ModelResponse.fromText("ok"))
    let calls = 0
    const first = FunctionModel.layer(() => (calls++ === 0 ? Effect.fail(overloaded) : slow))
    const list = FallbackModel.layer(
      over(
        ConcurrencyLimitedModel.layer(1),
        first,
        FunctionModel.layer(() => slow)
      )
    )
    const ends = Effect.replicateEffect(Effect.zipRight(ask, Clock.currentTimeMillis), 2, { concurrency: 2 })
    assert.sameMembers(yield* hurried(Effect.provide(ends, list)), [1000, 2000])
  })
)

it.effect("a wrapped model that is used in a list and beside it has one budget", () =>
  Effect.gen(function* () {
    const model = spendsAll()
    const both = Effect.zipRight(ask, Effect.flip(askOther))
    assert.equal((yield* Effect.provide(both, [FallbackModel.layer([model]), asOther(model)]))._tag, "BudgetExceeded")
  })
)

it.effect("a child agent's model keeps its budget from one call to the next", () =>
  Effect.gen(function* () {
    const child = Agent.asTool(Agent.make(), { name: "child", description: "Helps.", model: spendsAll() })
    const calls = ["1", "2"].map((id) => reply(call("child", { prompt: "Hi" }, id)))
    const run = Agent.run(Agent.make({ tools: [child] }), "Go")
    const { messages } = yield* Effect.provide(run, TestModel.withResponses([...calls, "done"]))
    assert.deepEqual(
      returnsIn(messages).map((part) => part.type === "toolResult" && part.isError === true),
      [false, true]
    )
  })
)

it.effect("a list is refused if a layer that Effect builds once makes two of its models the same", () =>
  Effect.gen(function* () {
    const hooked = Layer.provide(HookedModel.layer(), hooks)
    const [a, b] = [TestModel.withText("a"), TestModel.withText("b")]
    const error = yield* Effect.flip(Effect.provide(ask, FallbackModel.layer(over(hooked, a, b))))
    assert.include(error.message, "models[0] and models[1]")
    assert.equal(yield* Effect.provide(ask, FallbackModel.layer([a, a])), "a")
  })
)

it.effect("one budget value has one limit in all its uses, and a new one for each Effect.provide", () =>
  Effect.gen(function* () {
    const [limit, model] = [Budget.layer({ tokens: 1000 }), FunctionModel.layer(costly)]
    const uses = Layer.merge(Layer.provide(limit, model), asOther(Layer.provide(limit, model)))
    assert.equal((yield* Effect.provide(Effect.zipRight(ask, Effect.flip(askOther)), uses))._tag, "BudgetExceeded")

    const nested = Effect.flatMap(ModelAdapter.ModelAdapter, (inner) => {
      const within = Effect.provide(Layer.provide(limit, Layer.succeed(ModelAdapter.ModelAdapter, inner)))
      return within(Effect.all([ask, within(ask)]))
    })
    assert.deepEqual(yield* Effect.provide(nested, model), ["ok", "ok"])
  })
)

it.effect("a stored budget on a list's first model does not count what the other models spend", () =>
  Effect.gen(function* () {
    const monthly = (tokens: number, model: Model) => Layer.provide(Budget.layer({ tokens, per: "month" }), model)
    const first = monthly(1000, TestModel.withResponses([overloaded, "first"]))
    const list = monthly(1e6, FallbackModel.layer([first, TestModel.withResponses([costly()])]))
    assert.deepEqual(yield* Effect.provide(Effect.all([ask, ask]), [list, SpendStore.layerMemory()]), ["ok", "first"])
  })
)
