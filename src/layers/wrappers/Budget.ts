import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { checker } from "../../schema/internal/decodeInput.js"
import type { SetupError } from "../../schema/ModelError.js"
import { Dollars } from "../../schema/spend/decimal.js"
import { unwrap } from "../../services/internal/eventStream.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import { chargeTo, withSpendScope } from "../../services/spendScope.js"
import { makeMemorySpendStore } from "../stores/spend/memory.js"

/** At least one of the two limits. */
export interface Options {
  /** US dollars, as a number or an exact decimal string. */
  readonly usd?: number | string | undefined
  /** Input and output tokens together, cached ones included. */
  readonly tokens?: number | undefined
  /**
   * What a dollar limit does after a reply with no known cost. `refuse`, the default, stops further requests, since the
   * limit can no longer be kept. `allow` counts the reply as free.
   */
  readonly unpriced?: "refuse" | "allow" | undefined
}

const { optional } = Schema

const checkOptions = checker(
  Schema.Struct({
    usd: optional(Dollars),
    tokens: optional(Schema.NonNegativeInt.annotations({ description: "a whole number from 0 up" })),
    unpriced: optional(Schema.Literal("refuse", "allow"))
  }).pipe(
    Schema.filter(({ usd, tokens }) => (usd ?? tokens) !== undefined, { description: "a limit in usd, tokens or both" })
  )
)

/**
 * Fails calls with `BudgetExceeded` once those made through this layer have reached a limit. Every attempt counts,
 * failed ones too. Attempts that are under way finish, so the total can pass the limit by what they cost.
 */
export const layer = (options: Options): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  Layer.effect(
    ModelAdapter,
    Effect.gen(function* () {
      const { unpriced = "refuse", ...limit } = yield* checkOptions(options, "options")
      const budget = chargeTo({ id: `budget:${randomUUID()}`, limit, unpriced }, yield* makeMemorySpendStore)
      const model = withSpendScope(yield* ModelAdapter, [budget])
      // Providers check before each attempt. An adapter of the user's own does not.
      const check = budget.checkBudget ?? Effect.void
      return ModelAdapter.of({
        ...model,
        request: (request) => Effect.flatMap(check, () => model.request(request)),
        stream: (request) => unwrap(check, () => model.stream(request))
      })
    })
  )
