import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Dollars, fromNumber, fromUnits, scaleOf, toUnits } from "../spend/decimal.js"

/** The service tier, speed or region that the plain rates are for. */
export const STANDARD = "standard"

/** The service tier of an item of a batch. */
export const BATCH = "batch"

/** The region of OpenAI's regional hosts, and of every Vertex AI location other than `global`. */
export const REGIONAL = "regional"

/** One form for each value, so that equal catalogs get equal generation ids. */
const normalize = (value: string | number): string =>
  typeof value === "number" ? fromNumber(value) : fromUnits(toUnits(value, scaleOf(value)), scaleOf(value))

const decimal = (description: string) =>
  Schema.transform(Dollars.annotations({ description }), Schema.String, {
    decode: normalize,
    encode: (text) => text
  }).annotations({ description })

const Rate = decimal('US dollars per million tokens, zero or more, such as 2.5 or "2.50"')
const Multiplier = decimal("a multiplier of the token rates, zero or more, such as 0.5")
const Fee = decimal("US dollars, zero or more, such as 0.01")

const byName = <A, I>(value: Schema.Schema<A, I>) => optional(Schema.Record({ key: Schema.String, value }))

const TokenRates = Schema.Struct({
  input: Rate,
  output: Rate,
  /** By default the input rate. */
  cacheWrite: optional(Rate),
  /** For writes that last an hour. By default the write rate. */
  cacheWrite1h: optional(Rate),
  /** For writes that last 12 hours. Without it, a reply that counts some has no price. */
  cacheWrite12h: optional(Rate),
  /** By default the input rate. */
  cacheRead: optional(Rate),
  /** For the tokens of generated images. Without it, a reply that counts some has no price. */
  imageOutput: optional(Rate),
  /** Without it, a reply that counts audio in its input has no price. */
  audioInput: optional(Rate),
  /** By default the audio input rate. */
  audioCacheRead: optional(Rate),
  /** Without it, a reply that counts audio in its output has no price. */
  audioOutput: optional(Rate)
})
export interface TokenRates extends Schema.Schema.Type<typeof TokenRates> {}

/** A reply has no price if it names a service tier, a speed, a region or a provider tool that is not listed here. */
const Rates = Schema.Struct({
  ...TokenRates.fields,
  /** For each, a multiplier of the token rates, or token rates that replace them. `batch` is 0.5 by default. */
  serviceTiers: byName(Schema.Union(Multiplier, TokenRates)),
  speeds: byName(Multiplier),
  regions: byName(Multiplier),
  /** The fee for each call, or one for a request however many calls it makes. No multiplier applies to a fee. */
  providerTools: byName(Schema.Union(Fee, Schema.Struct({ perRequest: Fee })))
})
export interface Rates extends Schema.Schema.Type<typeof Rates> {}

const Tier = Schema.Struct({
  /** The largest input, cached tokens included, that this tier prices. The last tier has none. */
  maxInputTokens: optional(Schema.NonNegativeInt),
  ...Rates.fields
})
export interface Tier extends Schema.Schema.Type<typeof Tier> {}

const limitOf = (tier: Tier | undefined): number => (tier === undefined ? -1 : (tier.maxInputTokens ?? Infinity))

const Tiers = Schema.Array(Tier).pipe(
  Schema.filter(
    (tiers) => limitOf(tiers.at(-1)) === Infinity && tiers.every((tier, at) => limitOf(tier) > limitOf(tiers[at - 1])),
    { description: "a list of tiers with rising maxInputTokens, of which the last has none" }
  )
)

/**
 * US dollars per million tokens: one set of rates, or tiers, of which the first that fits a request's input prices
 * all of that request. Rates may be given as numbers, and are kept as decimal strings.
 */
export const Prices = Schema.Union(Rates, Tiers)
export type Prices = typeof Prices.Type

export const tiersOf = (prices: Prices): ReadonlyArray<Tier> => ("input" in prices ? [prices] : prices)

// Date.parse alone would take 30 February for 2 March.
const isDay = (text: string): boolean => {
  const time = Date.parse(text)
  return !Number.isNaN(time) && new Date(time).toISOString().slice(0, 10) === text
}

const upTo = (last: number, description: string) =>
  Schema.Array(Schema.Int.pipe(Schema.between(0, last, { description })))

/** Prices that hold only when all of their conditions do. Times are UTC. */
export const ScheduledPrices = Schema.Struct({
  /** The first day. */
  from: optional(Schema.String.pipe(Schema.filter(isDay, { description: 'a day, such as "2027-01-01"' }))),
  /** `[1, 2]` is from 01:00 until 03:00. */
  hours: optional(upTo(23, "an hour from 0 to 23")),
  /** Sunday is 0. */
  weekdays: optional(upTo(6, "a weekday from 0 (Sunday) to 6")),
  prices: Prices
})
export interface ScheduledPrices extends Schema.Schema.Type<typeof ScheduledPrices> {}
