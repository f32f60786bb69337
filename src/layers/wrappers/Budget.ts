import * as Channel from "effect/Channel"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { checker } from "../../schema/internal/decodeInput.js"
import { BudgetExceeded, SetupError } from "../../schema/ModelError.js"
import { Dollars, isAbove, toDecimal } from "../../schema/spend/decimal.js"
import { addSpend, mayBeBilled, noSpend, type Spend } from "../../schema/spend/spend.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { onSpend } from "../../services/spend.js"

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

const budgeted = (inner: Service, { usd, tokens, unpriced = "refuse" }: Options): Service => {
  const dollars = usd === undefined ? undefined : toDecimal(usd)
  let totals = noSpend
  let blind = false
  const listener = (spend: Spend): void => {
    totals = addSpend(totals, spend)
    // A stream left before its usage has no cost either, but says nothing about the model's price.
    blind ||= unpriced === "refuse" && spend.outcome === "success" && spend.cost === undefined && mayBeBilled(spend)
  }

  const admit = Effect.suspend(() => {
    const { totalTokens } = totals.usage
    const used = totals.cost?.total ?? "0"
    if (tokens !== undefined && totalTokens >= tokens) {
      return Effect.fail(new BudgetExceeded({ reason: "tokens", limit: String(tokens), used: String(totalTokens) }))
    }
    if (dollars === undefined) return Effect.void
    if (!isAbove(dollars, used)) return Effect.fail(new BudgetExceeded({ reason: "usd", limit: dollars, used }))
    return blind ? Effect.fail(new BudgetExceeded({ reason: "unpriced", limit: dollars, used })) : Effect.void
  })

  const model = onSpend(inner, { onSpend: listener, admit })
  return {
    ...inner,
    request: (request) => Effect.flatMap(admit, () => model.request(request)),
    stream: (request) =>
      Stream.fromChannel(Channel.flatMap(Channel.fromEffect(admit), () => Stream.toChannel(model.stream(request))))
  }
}

/**
 * Fails calls with `BudgetExceeded` once those made through this layer have reached a limit. Every attempt counts,
 * failed ones too. Attempts that are under way finish, so the total can pass the limit by what they cost.
 */
export const layer = (options: Options): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  Layer.effect(ModelAdapter, Effect.zipWith(ModelAdapter, checkOptions(options, "options"), budgeted))
