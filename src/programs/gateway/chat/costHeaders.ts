import { pricesAt, ratesFor } from "../../../schema/catalog/estimate.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import { scaleOf, toUnits } from "../../../schema/spend/decimal.js"
import type { Answer } from "./completion.js"

type Charge = readonly [tokens: number, rate: string]

/** A rate is per million tokens, so tokens times rate is millionths of a dollar. It is rounded up. */
const micros = (...charges: ReadonlyArray<Charge>): bigint => {
  const scale = Math.max(...charges.map(([, rate]) => scaleOf(rate)))
  const units = charges.reduce((sum, [tokens, rate]) => sum + BigInt(tokens) * toUnits(rate, scale), 0n)
  const one = 10n ** BigInt(scale)
  return (units + one - 1n) / one
}

const dollars = (amount: bigint): string => `${amount / 1_000_000n}.${String(amount % 1_000_000n).padStart(6, "0")}`

/** A header that is absent means that its cost is not known, and never that it is zero. */
export const costHeaders = (
  { route: { offering }, response: { usage, cacheUsageReported } }: Answer,
  at: number
): HeaderMap => {
  const prices = offering.promptCache === true && cacheUsageReported ? pricesAt(offering, at) : undefined
  const { cacheWrite, cacheWrite1h, cacheRead } = (prices && ratesFor(prices, usage.inputTokens)) ?? {}
  const { cacheWriteTokens: written, cacheReadTokens: read } = usage
  const written1h = Math.min(usage.cacheWrite1hTokens, written)
  const forWrites = cacheWrite && micros([written - written1h, cacheWrite], [written1h, cacheWrite1h ?? cacheWrite])
  const forReads = cacheRead && micros([read, cacheRead])
  const isWhole = (cacheWrite ?? cacheRead) && (cacheWrite || written === 0) && (cacheRead || read === 0)
  const header = (name: string, amount: bigint | "" | undefined): HeaderMap =>
    typeof amount === "bigint" ? { [`X-Cache-${name}-Cost`]: dollars(amount) } : {}
  return {
    ...header("Write", forWrites),
    ...header("Read", forReads),
    ...header("Total", isWhole ? (forWrites || 0n) + (forReads || 0n) : undefined)
  }
}
