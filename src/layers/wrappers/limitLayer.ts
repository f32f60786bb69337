// Effect builds a layer value once, whatever feeds it, so a wrapper is `Layer.fresh`: it would otherwise wrap its first
// model wherever it is used. That must not multiply a wrapper's limit.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"

/** Wraps each model that it is put over. Its uses in one build of a program's layers share the first one's limit. */
export const limitLayer = <Id, Model, Limit, E>(
  tag: Context.Tag<Id, Model>,
  makeLimit: (inner: Model) => Effect.Effect<Limit, E>,
  wrap: (inner: Model, limit: Limit) => Model
): Layer.Layer<Id, E, Id> => {
  const limits = new WeakMap<Layer.MemoMap, Limit>()
  const wrapIn = (build: Layer.MemoMap) =>
    Effect.gen(function* () {
      const inner = yield* tag
      const own = yield* makeLimit(inner)
      const limit = limits.get(build) ?? own
      limits.set(build, limit)
      yield* Effect.addFinalizer(() => Effect.sync(() => limit === own && limits.delete(build)))
      return wrap(inner, limit)
    })
  return Layer.fresh(
    // Only this callback still sees the program's memo map. Any effect within `Layer.fresh` gets a new one.
    Layer.suspend(() => {
      const { currentContext } = Option.getOrThrow(Fiber.getCurrentFiber())
      return Layer.scoped(tag, wrapIn(Context.get(currentContext, Layer.CurrentMemoMap)))
    })
  )
}
