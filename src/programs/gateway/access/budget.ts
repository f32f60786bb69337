import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import { fromNumber, isAbove } from "../../../schema/spend/decimal.js"
import type { Amount } from "../../../services/gatewayStore.js"
import type { Budget } from "../config/config.js"
import { type Exchange, tenantOf, tryStore } from "../http/exchange.js"
import { GatewayError } from "../refusal.js"

/** A meter outlasts its period by this much, for replicas whose clocks are behind. */
const SPARE_MILLIS = 3_600_000

interface Period {
  readonly name: string
  readonly start: number
  readonly end: number
}

/** The last of each kind, as calendar arithmetic is too slow for every request. */
const periods = new Map<Budget["per"], Period>()

/** Periods are in UTC, and a week starts on Monday. */
const periodAt = (now: number, per: Budget["per"]): Period => {
  const last = periods.get(per)
  if (last !== undefined && now >= last.start && now < last.end) return last
  const start = DateTime.startOf(DateTime.unsafeMake(now), per, { weekStartsOn: 1 })
  const end = DateTime.add(start, { [`${per}s`]: 1 }).epochMillis
  periods.set(per, { name: `${per}:${DateTime.formatIsoDate(start)}`, start: start.epochMillis, end })
  return periods.get(per)!
}

const meterOf = (exchange: Exchange, { per }: Budget) => {
  const { name, end } = periodAt(exchange.now(), per)
  return { name: `${tenantOf(exchange)}:${name}`, end }
}

const limitReached = ({ usd, tokens }: Budget, used: Amount): string | undefined => {
  if (usd !== undefined && !isAbove(fromNumber(usd), used.usd)) return `$${fromNumber(usd)}`
  return tokens !== undefined && used.tokens >= tokens ? `${tokens} tokens` : undefined
}

export const checkBudget = (exchange: Exchange, budget: Budget): Effect.Effect<void, GatewayError> => {
  const { name, end } = meterOf(exchange, budget)
  return Effect.flatMap(tryStore(exchange, exchange.state.store.used(name)), (used) => {
    if (used === undefined) {
      const message = "This key's budget cannot be read just now, so nothing was sent."
      return exchange.generation.config.whenStoreIsDown === "allow"
        ? Effect.void
        : new GatewayError({ status: 503, message })
    }
    const limit = limitReached(budget, used)
    if (limit === undefined) return Effect.void
    const message = `This key's budget of ${limit} a ${budget.per} is used up, with $${used.usd} and ${used.tokens} tokens spent. It starts again at ${new Date(end).toISOString()}.`
    return new GatewayError({ status: 402, code: "insufficient_quota", message })
  })
}

export const chargeBudget = (exchange: Exchange, use: Amount): Effect.Effect<void> => {
  const budget = exchange.key?.budget
  if (budget === undefined) return Effect.void
  const { name, end } = meterOf(exchange, budget)
  return exchange.state.store.charge(name, use, end - exchange.now() + SPARE_MILLIS)
}
