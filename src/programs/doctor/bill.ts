import type { Outcome } from "../../schema/cache/cache.js"
import type { Cost } from "../../schema/Cost.js"
import { subtract } from "../../schema/spend/decimal.js"
import * as Usage from "../../schema/Usage.js"

export type Price = (usage: Usage.Usage) => Cost | undefined

/** What the provider would have reported, but for the output, of which a request says nothing. */
export const predictedUsage = ({ inputTokens, readTokens, writeTokens, writeTokensByTtl }: Outcome): Usage.Usage =>
  Usage.make({
    inputTokens,
    cacheReadTokens: readTokens,
    cacheWriteTokens: writeTokens,
    cacheWrite1hTokens: writeTokensByTtl["1h"],
    cacheWrite12hTokens: writeTokensByTtl["12h"]
  })

/** The lost tokens come first in the prompt, so they were among the writes if there were any, the long ones first. */
export const costOfMiss = (usage: Usage.Usage, lostTokens: number, price: Price): string | undefined => {
  const paid = price(usage)
  const hit = price({
    ...usage,
    cacheReadTokens: usage.cacheReadTokens + lostTokens,
    cacheWriteTokens: Math.max(0, usage.cacheWriteTokens - lostTokens),
    cacheWrite1hTokens: Math.max(0, usage.cacheWrite1hTokens - lostTokens),
    cacheWrite12hTokens: Math.max(0, (usage.cacheWrite12hTokens ?? 0) - lostTokens)
  })
  return paid && hit && subtract(paid.total, hit.total)
}
