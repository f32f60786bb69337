import type { Context } from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Scope } from "effect/Scope"

/** As `Layer.buildWithMemoMap`, which memoizes only what is inside the layer that it is given, and not that layer. */
export const buildOnce = <A, E, R>(
  layer: Layer.Layer<A, E, R>,
  memoMap: Layer.MemoMap,
  scope: Scope
): Effect.Effect<Context<A>, E, R> =>
  Layer.buildWithMemoMap(
    Layer.suspend(() => layer),
    memoMap,
    scope
  )
