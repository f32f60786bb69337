// What an attempt may cost, before it is sent.
import type { OnMissingRate, PriceQuery } from "../../schema/catalog/estimate.js"
import { type Cost, sum } from "../../schema/Cost.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import { add, isAbove, times } from "../../schema/spend/decimal.js"
import type { Forecast } from "../../schema/spend/estimate.js"
import { chargedUsage, chargedUsd, type Spend } from "../../schema/spend/spend.js"
import type * as Usage from "../../schema/Usage.js"
import type { Demand, PriceGap } from "../spendScope.js"

/** An attempt that is about to be made. */
export interface Quote extends Forecast, Pick<Spend, "providerName" | "modelName"> {
  readonly request: ModelRequest
  /** What it may use in place of `most`. Those that have a price count, if it is higher. */
  readonly dearer?: ReadonlyArray<Usage.Usage>
  /** What other models may use on top of it. Their tokens are in the total of `most`. */
  readonly others?: ReadonlyArray<{ readonly modelName: string; readonly usage: Usage.Usage }>
  /** The model to price it as, if its own has no price. */
  readonly pricedAs?: string | undefined
  /** The model's latest attempt whose reply stated its own cost. */
  readonly billed?: Spend | undefined
  /** False for a model that may state a cost of its own. */
  readonly isPricedAhead: boolean
  readonly price: (query: PriceQuery, onMissing?: OnMissingRate) => Cost | undefined
}

/** Says what is missing, if `query` has no price. */
export const gapIn = ({ price }: Quote, query: PriceQuery): PriceGap | undefined => {
  let gap: PriceGap = { model: `${query.providerName}/${query.modelName}` }
  const cost = price(query, ({ modelName, rate }) => {
    gap = { model: `${query.providerName}/${modelName}`, ...(rate !== "prices" && { rate }) }
  })
  return cost === undefined ? gap : undefined
}

/** Whatever the rates behind a bill are, they give no more than this for `usage`. */
const scaledBill = (billed: Spend, { inputTokens, outputTokens }: Usage.Usage): string => {
  const before = chargedUsage(billed)
  const ratio = (tokens: number, earlier: number): number => (earlier > 0 ? Math.ceil(tokens / earlier) : 1)
  const factor = Math.max(1, ratio(inputTokens, before.inputTokens), ratio(outputTokens, before.outputTokens))
  return times(chargedUsd(billed)!, String(factor))
}

/** For a model that has no prices, its last bill is the best guess at the next. */
export const likeBill = (billed: Spend | undefined): Cost | undefined => billed?.cost && sum([billed.cost])

export interface Priced extends Pick<Demand, "usd" | "gap"> {
  readonly likelyCost: Cost | undefined
}

export const priceQuote = (quote: Quote, at: number): Priced => {
  const { providerName, modelName, pricedAs, billed, price, most, dearer = [], others = [] } = quote
  const costOf = (usage: Usage.Usage, name = modelName): Cost | undefined =>
    price({ providerName, modelName: name, usage, at }) ??
    (pricedAs === undefined ? undefined : price({ providerName, modelName: pricedAs, usage, at }))
  const highest = (usage: Usage.Usage, name?: string): string | undefined => {
    const cost = costOf(usage, name)
    // Where writing to the cache saves money, not writing is the dearest case.
    return cost && (isAbove(cost.saved, "0") ? add(cost.total, cost.saved) : cost.total)
  }
  const listed = highest(most)
  if (listed === undefined) {
    const gap = quote.isPricedAhead ? gapIn(quote, { providerName, modelName, usage: most, at }) : undefined
    return { usd: billed && scaledBill(billed, most), gap, likelyCost: likeBill(billed) }
  }
  const own = dearer.flatMap((usage) => highest(usage) ?? []).reduce((a, b) => (isAbove(b, a) ? b : a), listed)
  const usd = others.reduce((sum, it) => add(sum, highest(it.usage, it.modelName) ?? highest(it.usage) ?? "0"), own)
  return { usd, gap: undefined, likelyCost: costOf(quote.likely) }
}
