import * as Effect from "effect/Effect"
import { isAbove, toDecimal } from "../../../schema/spend/decimal.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { RunLimitExceeded } from "../RunError.js"
import type { Limits } from "./config.js"

const DEFAULT_MAX_STEPS = 50

const TOKEN_LIMITS = [
  ["maxInputTokens", "inputTokens"],
  ["maxOutputTokens", "outputTokens"],
  ["maxTotalTokens", "totalTokens"]
] as const

export const checkSteps = (
  { maxSteps = DEFAULT_MAX_STEPS }: Limits,
  steps: number
): Effect.Effect<void, RunLimitExceeded> =>
  steps < maxSteps
    ? Effect.void
    : Effect.fail(new RunLimitExceeded({ limit: "maxSteps", allowed: String(maxSteps), used: String(steps) }))

export const checkSpend = (limits: Limits, totals: Totals): Effect.Effect<void, RunLimitExceeded> => {
  for (const [limit, field] of TOKEN_LIMITS) {
    const used = totals.usage[field]
    if (used > (limits[limit] ?? Infinity)) {
      return Effect.fail(new RunLimitExceeded({ limit, allowed: String(limits[limit]), used: String(used) }))
    }
  }
  if (limits.maxCost === undefined) return Effect.void
  const allowed = toDecimal(limits.maxCost)
  const used = totals.cost?.total ?? "0"
  if (isAbove(used, allowed)) {
    return Effect.fail(new RunLimitExceeded({ limit: "maxCost", allowed, used }))
  }
  return totals.unpricedRequests > 0 ? Effect.fail(new RunLimitExceeded({ limit: "maxCost", allowed })) : Effect.void
}
