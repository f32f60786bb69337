import { assert, describe, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import {
  Budget,
  ConcurrencyLimitedModel,
  FallbackModel,
  HookedModel,
  Ledger,
  ModelAdapter,
  type ModelError,
  ModelHooks,
  ProfileOverrideModel,
  TestModel
} from "../../../src/index.js"
import { deltasOf, streamed } from "../../support/outcomes.js"
import { anthropic, scriptedModel, stalls } from "../../support/provider.js"
import { ask, drain, overloaded } from "./models.js"

type Model = Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError>

const wrappers: Record<string, (inner: Model) => Model> = {
  hooks: (inner) => Layer.provide(HookedModel.layer(), [ModelHooks.layer({ afterResponse: () => {} }), inner]),
  fallback: (inner) => FallbackModel.layer([inner]),
  limit: (inner) => Layer.provide(ConcurrencyLimitedModel.layer(1), inner),
  override: (inner) => Layer.provide(ProfileOverrideModel.layer({ profile: (own) => own }), inner),
  budget: (inner) => Layer.provide(Budget.layer({ tokens: 1000 }), inner)
}
const names = Object.keys(wrappers)

it.effect.each(names)("%s over two models wraps each of them", (name) =>
  Effect.gen(function* () {
    const wrap = wrappers[name]!
    const both = FallbackModel.layer([wrap(TestModel.withResponses([overloaded])), wrap(TestModel.withText("second"))])
    assert.equal(yield* Effect.provide(ask, both), "second")
  })
)

describe.each(names.flatMap((outer) => names.map((inner) => [outer, inner])))("%s over %s", (outer, inner) => {
  const wrap = (model: Model) =>
    Effect.provide(Layer.merge(wrappers[outer]!(wrappers[inner]!(model)), Ledger.layerMemory()))

  it.effect("gives whole replies, each counted once", () =>
    Effect.gen(function* () {
      assert.equal(yield* ask, "ok")
      assert.deepEqual(deltasOf((yield* streamed).events), ["ok"])
      assert.include((yield* Ledger.summary).total.usage, { requests: 2, totalTokens: 30 })
    }).pipe(wrap(scriptedModel(anthropic).layer))
  )

  it.effect("passes events on while the reply is still open, and hangs up when they are no longer read", () =>
    Effect.gen(function* () {
      assert.deepEqual(deltasOf([...(yield* Stream.runCollect(Stream.take(ModelAdapter.stream("Hi"), 2)))]), ["he"])
      assert.deepEqual(
        (yield* Ledger.entries).map(({ outcome }) => outcome),
        ["interrupted"]
      )
    }).pipe(wrap(scriptedModel(anthropic, {}, stalls([...anthropic.opening, anthropic.delta("he")])).layer))
  )
})

it.effect("hooks put twice over one model run twice, outermost first", () =>
  Effect.gen(function* () {
    const log: Array<string> = []
    const hooked = (name: string) =>
      Layer.provide(
        HookedModel.layer(),
        ModelHooks.layer({
          beforeRequest: () => void log.push(`${name}(`),
          afterResponse: () => void log.push(`)${name}`)
        })
      )
    yield* Effect.provide(drain, hooked("a").pipe(Layer.provide(hooked("b")), Layer.provide(TestModel.withText("ok"))))
    assert.deepEqual(log, ["a(", "b(", ")b", ")a"])
  })
)
