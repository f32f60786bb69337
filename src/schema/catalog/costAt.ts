import * as Record from "effect/Record"
import type { Cost } from "../Cost.js"
import { add, fromUnits, scaleOf, times, toUnits } from "../spend/decimal.js"
import type { Usage } from "../Usage.js"
import { BATCH, type Rates, REGIONAL, STANDARD, type TokenRates } from "./prices.js"

/** Hears the name of a rate that a price lacks, such as `audioInput` or `serviceTiers.flex`. */
export type OnMissing = (rate: string) => void

/** Rates are per million tokens. */
const MILLION_DIGITS = 6

const NO_COST: Cost = { total: "0", input: "0", cacheWrite: "0", cacheRead: "0", output: "0", saved: "0" }

/** A price with the provider's own bill beside it. Where only the bill is known, that is the total. */
export const withBill = (priced: Cost | undefined, billed: string | undefined): Cost | undefined =>
  billed === undefined ? priced : { ...(priced ?? { ...NO_COST, total: billed, other: billed }), reported: billed }

/** How many tokens each rate applies to. Counters that contradict each other never bill more than the totals hold. */
const splitTokens = (usage: Usage): Readonly<Record<keyof TokenRates, number>> => {
  const { inputTokens, cacheWriteTokens, cacheWrite1hTokens, cacheWrite12hTokens = 0, outputTokens } = usage
  const written = Math.min(Math.max(cacheWriteTokens, cacheWrite1hTokens + cacheWrite12hTokens), inputTokens)
  const cacheWrite1h = Math.min(cacheWrite1hTokens, written)
  const cacheWrite12h = Math.min(cacheWrite12hTokens, written - cacheWrite1h)
  const read = Math.min(usage.cacheReadTokens, inputTokens - written)
  const uncached = inputTokens - written - read
  const audioCacheRead = Math.min(usage.audioCacheReadTokens ?? 0, read)
  const audioInput = Math.min(Math.max((usage.audioInputTokens ?? 0) - audioCacheRead, 0), uncached)
  const imageOutput = Math.min(usage.imageOutputTokens ?? 0, outputTokens)
  const audioOutput = Math.min(usage.audioOutputTokens ?? 0, outputTokens - imageOutput)
  return {
    input: uncached - audioInput,
    audioInput,
    cacheWrite: written - cacheWrite1h - cacheWrite12h,
    cacheWrite1h,
    cacheWrite12h,
    cacheRead: read - audioCacheRead,
    audioCacheRead,
    output: outputTokens - imageOutput - audioOutput,
    imageOutput,
    audioOutput
  }
}

/** Every rate as a whole number of units of 10^-scale dollars a token. */
interface UnitRates {
  readonly scale: number
  readonly units: Readonly<Record<keyof TokenRates, bigint>>
}

const toUnitRates = (rates: TokenRates): UnitRates => {
  const { input, output, cacheRead = input, cacheWrite = input, cacheWrite1h = cacheWrite } = rates
  const { cacheWrite12h = "0", imageOutput = "0", audioOutput = "0", audioInput = "0" } = rates
  const { audioCacheRead = audioInput } = rates
  const text = { input, output, cacheRead, cacheWrite, cacheWrite1h, cacheWrite12h }
  const all = { ...text, imageOutput, audioInput, audioCacheRead, audioOutput }
  const scale = Math.max(...Object.values(all).map(scaleOf))
  return { scale: scale + MILLION_DIGITS, units: Record.map(all, (rate) => toUnits(rate, scale)) }
}

/** Reading the digits of the rates is most of the work of pricing a reply. */
const unitRates = new WeakMap<TokenRates, UnitRates>()

const charge = (tokens: number, units: bigint): bigint => (tokens === 0 ? 0n : BigInt(tokens) * units)

const tokenCost = (rates: TokenRates, multiplier: string, usage: Usage, onMissing: OnMissing): Cost | undefined => {
  const tokens = splitTokens(usage)
  const audioTokens = tokens.audioInput + tokens.audioCacheRead
  // These cost several times the usual rate, so that is no stand-in.
  if (tokens.imageOutput > 0 && rates.imageOutput === undefined) return void onMissing("imageOutput")
  if (tokens.cacheWrite12h > 0 && rates.cacheWrite12h === undefined) return void onMissing("cacheWrite12h")
  if (audioTokens > 0 && rates.audioInput === undefined) return void onMissing("audioInput")
  if (tokens.audioOutput > 0 && rates.audioOutput === undefined) return void onMissing("audioOutput")
  if (!unitRates.has(rates)) unitRates.set(rates, toUnitRates(rates))
  const { scale, units } = unitRates.get(rates)!
  const of = (kind: keyof TokenRates): bigint => charge(tokens[kind], units[kind])
  const dollars = (amount: bigint): string =>
    multiplier === "1" ? fromUnits(amount, scale) : times(fromUnits(amount, scale), multiplier)

  const forUncached = of("input") + of("audioInput")
  const forWrites = of("cacheWrite") + of("cacheWrite1h") + of("cacheWrite12h")
  const forReads = of("cacheRead") + of("audioCacheRead")
  const forInput = forUncached + forWrites + forReads
  const forOutput = of("output") + of("imageOutput") + of("audioOutput")
  const withoutCache = charge(usage.inputTokens - audioTokens, units.input) + charge(audioTokens, units.audioInput)
  return {
    total: dollars(forInput + forOutput),
    input: dollars(forUncached),
    cacheWrite: dollars(forWrites),
    cacheRead: dollars(forReads),
    output: dollars(forOutput),
    saved: dollars(withoutCache - forInput)
  }
}

type Table = Exclude<keyof Rates, keyof TokenRates>

/** The name is the provider's, and may be `constructor`. */
const entryOf = <T extends Table>(
  rates: Rates,
  table: T,
  name: string,
  onMissing: OnMissing
): NonNullable<Rates[T]>[string] | undefined => {
  const entries = rates[table]
  return entries && Object.hasOwn(entries, name)
    ? (entries[name] as NonNullable<Rates[T]>[string])
    : void onMissing(`${table}.${name}`)
}

/** A batch costs half unless the prices say otherwise. */
const ratesOfTier = (rates: Rates, name: string, onMissing: OnMissing): TokenRates | string | undefined => {
  if (name === STANDARD) return rates
  return name === BATCH ? (rates.serviceTiers?.[BATCH] ?? "0.5") : entryOf(rates, "serviceTiers", name, onMissing)
}

/** Only some models cost more at a regional endpoint. */
const rateOfRegion = (rates: Rates, name: string, onMissing: OnMissing): string | undefined => {
  if (name === STANDARD) return "1"
  return name === REGIONAL ? (rates.regions?.[REGIONAL] ?? "1") : entryOf(rates, "regions", name, onMissing)
}

const costOnTerms = (rates: Rates, usage: Usage, onMissing: OnMissing): Cost | undefined => {
  const { serviceTier = STANDARD, speed = STANDARD, region = STANDARD } = usage
  const forTier = ratesOfTier(rates, serviceTier, onMissing)
  const forSpeed = forTier && (speed === STANDARD ? "1" : entryOf(rates, "speeds", speed, onMissing))
  const forRegion = forSpeed && rateOfRegion(rates, region, onMissing)
  if (forTier === undefined || forSpeed === undefined || forRegion === undefined) return undefined
  const multiplier = forSpeed === "1" ? forRegion : times(forSpeed, forRegion)
  return typeof forTier === "string"
    ? tokenCost(rates, times(forTier, multiplier), usage, onMissing)
    : tokenCost(forTier, multiplier, usage, onMissing)
}

/** Tools that have no fee unless the prices give them one. */
const FREE_TOOLS = { webFetch: "0" }

const isZero = (amounts: unknown): boolean =>
  typeof amounts === "string" ? amounts === "0" : Object.values(amounts ?? {}).every(isZero)

/** The cost of one model call. Fees go in `other`. */
export const costAt = (rates: Rates, usage: Usage, onMissing: OnMissing): Cost | undefined => {
  // A model that is free lacks no rate.
  if (rates.output === "0" && isZero(rates)) return { ...NO_COST }
  const cost = usage.unbilled ? { ...NO_COST } : costOnTerms(rates, usage, onMissing)
  if (cost === undefined || usage.providerToolCalls === undefined) return cost
  const withFree = { ...rates, providerTools: { ...FREE_TOOLS, ...rates.providerTools } }
  let other = "0"
  for (const [tool, calls] of Object.entries(usage.providerToolCalls).filter(([, calls]) => calls > 0)) {
    const fee = entryOf(withFree, "providerTools", tool, onMissing)
    if (fee === undefined) return undefined
    other = add(other, typeof fee === "string" ? times(fee, String(calls)) : fee.perRequest)
  }
  return other === "0" ? cost : { ...cost, total: add(cost.total, other), other }
}
