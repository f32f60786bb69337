import { estimate, pricesAt } from "../../../schema/catalog/estimate.js"
import type { Offering } from "../../../schema/catalog/offering.js"
import type { Spend } from "../../../schema/spend/spend.js"
import * as Usage from "../../../schema/Usage.js"

/** What a key is charged for one attempt. */
export interface Bill {
  readonly usage: Usage.Usage
  /** Absent when the offering has no price. */
  readonly usd: string | undefined
  readonly estimated: boolean
}

/** What the gateway saw of an attempt for itself. */
interface Observed {
  readonly inputTokens: number
  readonly outputTokens: number
  readonly timedOut: boolean
}

/**
 * The provider's own count, or an estimate where the model was at work and that count is missing or early. Otherwise a
 * caller could read a stream for nothing by hanging up before its last event.
 */
export const billOf = (spend: Spend, offering: Offering, { inputTokens, outputTokens, timedOut }: Observed): Bill => {
  const { usage, cost, outcome, partial } = spend
  const isUncounted =
    outcome === "success"
      ? usage.totalTokens === 0
      : partial && (outcome === "interrupted" || timedOut || outputTokens > 0)
  if (!isUncounted) return { usage, usd: cost && (cost.reported ?? cost.total), estimated: false }
  const guess = Usage.make({
    ...usage,
    requests: 1,
    inputTokens: usage.inputTokens || inputTokens,
    outputTokens: Math.max(usage.outputTokens, outputTokens)
  })
  const prices = pricesAt(offering, Date.parse(spend.at))
  return { usage: guess, usd: prices && estimate(prices, guess)?.total, estimated: true }
}
