import { ttlMillis } from "../cache/cache.js"
import type { Cost } from "../Cost.js"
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

const TTLS = { marks: ["5m", "1h"], breakpoints: ["30m", "12h"] } as const
const LONG_WRITES = { marks: "cacheWrite1hTokens", breakpoints: "cacheWrite12hTokens" } as const

const USUAL = { read: 0.1, write: 1.25, minTokens: 1024 }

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
  const input = dollars()
  const [read, short] = [dollars("cacheReadTokens") / input, dollars("cacheWriteTokens") / input]
  const long = dollars("cacheWriteTokens", LONG_WRITES[scheme]) / input
  const isPriced = read < 1 && Number.isFinite(short)
  const lifetime = (at: 0 | 1, write: number): Lifetime => {
    const ttl = TTLS[scheme][at]
    return { ttl, millis: ttlMillis(ttl), write }
  }
  return {
    read: isPriced ? read : USUAL.read,
    lifetimes: [lifetime(0, isPriced ? short : USUAL.write), ...(isPriced && long > short ? [lifetime(1, long)] : [])],
    minTokens: minTokens ?? USUAL.minTokens,
    isPriced
  }
}

export const shortestOnly = (tariff: Tariff): Tariff => ({ ...tariff, lifetimes: [tariff.lifetimes[0]] })

/** For a point of the caller's own, whose lifetime may be one that has no price. */
export const lifetimeOf = ({ lifetimes }: Tariff, ttl: string | undefined): Lifetime =>
  lifetimes.find((it) => it.ttl === ttl) ?? lifetimes[0]
