import type { Cost } from "../Cost.js"
import { fromUnits, scaleOf, toUnits } from "../spend/decimal.js"
import type { Usage } from "../Usage.js"
import { findOffering } from "./lookup.js"
import type { Offering, Snapshot } from "./offering.js"
import { type Prices, type Rates, type ScheduledPrices, tiersOf } from "./prices.js"

/** Rates are per million tokens. */
const MILLION_DIGITS = 6

/** Counters that contradict each other never bill more tokens than the input holds. */
const splitInput = (usage: Usage) => {
  const { inputTokens, cacheWriteTokens, cacheWrite1hTokens, cacheWrite12hTokens = 0, cacheReadTokens } = usage
  const written = Math.min(Math.max(cacheWriteTokens, cacheWrite1hTokens + cacheWrite12hTokens), inputTokens)
  const written1h = Math.min(cacheWrite1hTokens, written)
  const written12h = Math.min(cacheWrite12hTokens, written - written1h)
  const read = Math.min(cacheReadTokens, inputTokens - written)
  return {
    uncached: inputTokens - written - read,
    written: written - written1h - written12h,
    written1h,
    written12h,
    read
  }
}

const costAt = (rates: Rates, usage: Usage): Cost | undefined => {
  const imageTokens = Math.min(usage.imageOutputTokens ?? 0, usage.outputTokens)
  // Images cost ten times the text rate or more, so that rate is no stand-in.
  if (imageTokens > 0 && rates.imageOutput === undefined) return undefined
  const tokens = splitInput(usage)
  // Nor is the usual write rate one for 12 hours, which cost twice as much.
  if (tokens.written12h > 0 && rates.cacheWrite12h === undefined) return undefined
  const {
    input,
    output,
    cacheRead = input,
    cacheWrite = input,
    cacheWrite1h = cacheWrite,
    cacheWrite12h = cacheWrite,
    imageOutput = output
  } = rates
  const scale = Math.max(
    ...[input, output, cacheRead, cacheWrite, cacheWrite1h, cacheWrite12h, imageOutput].map(scaleOf)
  )
  const charge = (tokens: number, rate: string) => (tokens === 0 ? 0n : BigInt(tokens) * toUnits(rate, scale))
  const dollars = (units: bigint) => fromUnits(units, scale + MILLION_DIGITS)

  const forUncached = charge(tokens.uncached, input)
  const forWrites =
    charge(tokens.written, cacheWrite) +
    charge(tokens.written1h, cacheWrite1h) +
    charge(tokens.written12h, cacheWrite12h)
  const forReads = charge(tokens.read, cacheRead)
  const forInput = forUncached + forWrites + forReads
  const forOutput = charge(usage.outputTokens - imageTokens, output) + charge(imageTokens, imageOutput)
  return {
    total: dollars(forInput + forOutput),
    input: dollars(forUncached),
    cacheWrite: dollars(forWrites),
    cacheRead: dollars(forReads),
    output: dollars(forOutput),
    saved: dollars(charge(usage.inputTokens, input) - forInput)
  }
}

export const ratesFor = (prices: Prices, inputTokens: number): Rates | undefined =>
  tiersOf(prices).find(({ maxInputTokens = Infinity }) => inputTokens <= maxInputTokens)

/** Gives no cost for summed usage on tiered prices, since each request has its own tier. */
export const estimate = (prices: Prices, usage: Usage): Cost | undefined => {
  if (tiersOf(prices).length > 1 && usage.requests > 1) return undefined
  const rates = ratesFor(prices, usage.inputTokens)
  return rates && costAt(rates, usage)
}

const applies = ({ from, hours, weekdays }: ScheduledPrices, time: Date): boolean =>
  (from === undefined || time.getTime() >= Date.parse(from)) &&
  (hours?.includes(time.getUTCHours()) ?? true) &&
  (weekdays?.includes(time.getUTCDay()) ?? true)

/** `at` is in milliseconds since the epoch. */
export const pricesAt = ({ prices, scheduledPrices }: Offering, at: number): Prices | undefined =>
  scheduledPrices?.findLast((entry) => applies(entry, new Date(at)))?.prices ?? prices

/** One request to be priced. */
export interface PriceQuery {
  readonly providerName: string
  readonly modelName: string
  readonly usage: Usage
  /** When it was made, in milliseconds since the epoch. */
  readonly at: number
}

export const listPrice = (snapshot: Snapshot, { providerName, modelName, usage, at }: PriceQuery): Cost | undefined => {
  const offering = findOffering(snapshot, providerName, modelName)
  const prices = offering && pricesAt(offering, at)
  return prices && estimate(prices, usage)
}
