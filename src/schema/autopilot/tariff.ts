import { LIFETIMES, ttlMillis } from "../cache/cache.js"
import { USUAL_MINIMUM } from "../cache/rules.js"
import type { Cost } from "../Cost.js"
import type { Protocol } from "../ModelProfile.js"
import * as Usage from "../Usage.js"

export interface Lifetime {
  /** Such as `5m`. */
  readonly ttl: string
  readonly millis: number
  readonly write: number
}

/** What a model's cache charges, as multiples of the price of plain input. */
export interface Tariff {
  readonly read: number
  /** The shortest first. */
  readonly lifetimes: readonly [Lifetime, ...Array<Lifetime>]
  /** A shorter prefix is not cached. */
  readonly minTokens: number
  /** False if the figures are only the usual ones. */
  readonly isPriced: boolean
}

/** `marks`: Claude's way, with entries only at points. `breakpoints`: that of GPT-5.6, which also writes unasked. */
export type Scheme = "marks" | "breakpoints"

const USUAL = { read: 0.1, write: 1.25 }

/** Within every model's lowest price tier. */
const SAMPLE_TOKENS = 10_000

/** It asks `price`, so a user's own prices count. A model with no rate for the long lifetime has only the short one. */
export const tariffOf = (
  scheme: Scheme,
  minTokens: number | undefined,
  price: (usage: Usage.Usage) => Cost | undefined
): Tariff => {
  const dollars = (...fields: ReadonlyArray<keyof Usage.Usage>): number => {
    const counts = ["inputTokens", ...fields].map((field) => [field, SAMPLE_TOKENS] as const)
    return Number(price(Usage.make(Object.fromEntries(counts)))?.total)
  }
  const ttls = LIFETIMES[scheme]
  const input = dollars()
  const [read, short] = [dollars("cacheReadTokens") / input, dollars("cacheWriteTokens") / input]
  const long = dollars("cacheWriteTokens", ttls.longWrites) / input
  const isPriced = read < 1 && Number.isFinite(short)
  const lifetime = (ttl: string, write: number): Lifetime => ({ ttl, millis: ttlMillis(ttl), write })
  return {
    read: isPriced ? read : USUAL.read,
    lifetimes: [
      lifetime(ttls.usual, isPriced ? short : USUAL.write),
      ...(isPriced && long > short ? [lifetime(ttls.long, long)] : [])
    ],
    minTokens: minTokens ?? USUAL_MINIMUM,
    isPriced
  }
}

const shortestOnly = (tariff: Tariff): Tariff => ({ ...tariff, lifetimes: [tariff.lifetimes[0]] })

/** Chat Completions cannot ask GPT for its long lifetime. */
export const overProtocol = (tariff: Tariff, scheme: Scheme, protocol: Protocol): Tariff =>
  scheme === "breakpoints" && protocol === "openai-chat" ? shortestOnly(tariff) : tariff

/** OpenAI may refuse a lifetime in a request that also has `prompt_cache_retention`. */
export const besideRetention = (tariff: Tariff, retention: string | undefined): Tariff =>
  retention === undefined ? tariff : shortestOnly(tariff)

/** What a mark has to say for this lifetime. The shortest goes without saying, and some hosts refuse a ttl. */
export const statedTtl = ({ lifetimes }: Tariff, { ttl }: Lifetime): string | undefined =>
  ttl === lifetimes[0].ttl ? undefined : ttl

/** For a point of the caller's own, whose lifetime may be one that has no price. */
export const lifetimeOf = ({ lifetimes }: Tariff, ttl: string | undefined): Lifetime =>
  lifetimes.find((it) => it.ttl === ttl) ?? lifetimes[0]
