import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type { Toolset } from "../tools/toolset.js"

export interface Reopening {
  readonly toolset: (toolset: Toolset<unknown>) => Toolset<unknown>
  readonly model: <A, E, R>(build: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

/** How a child agent that has waited for approval gets its toolsets and model again. A durable step keeps trying. */
export class Reopen extends Context.Reference<Reopen>()("heddle/Reopen", {
  defaultValue: (): Reopening => ({ toolset: identity, model: identity })
}) {}
