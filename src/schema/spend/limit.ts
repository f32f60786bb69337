import * as DateTime from "effect/DateTime"
import { add, isAbove, toDecimal } from "./decimal.js"
import { chargedUsage, chargedUsd, type Spend } from "./spend.js"

export interface Amount {
  readonly usd: string
  readonly tokens: number
}

export const NO_AMOUNT: Amount = { usd: "0", tokens: 0 }

export const addAmounts = (a: Amount, b: Amount): Amount => ({ usd: add(a.usd, b.usd), tokens: a.tokens + b.tokens })

export const amountOf = (spend: Spend): Amount => ({
  usd: chargedUsd(spend) ?? "0",
  tokens: chargedUsage(spend).totalTokens
})

export interface Limit {
  readonly usd?: number | string | undefined
  readonly tokens?: number | undefined
  /** Without a period, the limit never starts again. */
  readonly per?: "day" | "week" | "month" | undefined
}

/** Who an attempt is charged to. */
export interface Account {
  /** Its kind and its name, as in `key:team-a`. */
  readonly id: string
  /** Only an account with a limit has a stored total. */
  readonly limit?: Limit | undefined
  /** Whether a dollar limit stops further requests after a reply with no known cost. */
  readonly unpriced: "refuse" | "allow"
}

/** No request starts once a limit is reached. */
export const isReached = (used: number | string, limit: number | string | undefined): boolean =>
  limit !== undefined && !isAbove(toDecimal(limit), toDecimal(used))

export const reachedLimit = (limit: Limit, used: Amount): keyof Amount | undefined =>
  (["tokens", "usd"] as const).find((unit) => isReached(used[unit], limit[unit]))

export interface Period {
  readonly name: string
  readonly start: number
  readonly end: number
}

const ALL_TIME: Period = { name: "all", start: -Infinity, end: Infinity }

/** The last of each kind, as calendar arithmetic is too slow for every request. */
const periods = new Map<Limit["per"], Period>()

/** Periods are in UTC, and a week starts on Monday. */
export const periodAt = (now: number, per: Limit["per"]): Period => {
  if (per === undefined) return ALL_TIME
  const last = periods.get(per)
  if (last !== undefined && now >= last.start && now < last.end) return last
  const start = DateTime.startOf(DateTime.unsafeMake(now), per, { weekStartsOn: 1 })
  const end = DateTime.add(start, { [`${per}s`]: 1 }).epochMillis
  periods.set(per, { name: `${per}:${DateTime.formatIsoDate(start)}`, start: start.epochMillis, end })
  return periods.get(per)!
}
