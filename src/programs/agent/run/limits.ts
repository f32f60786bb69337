import * as Effect from "effect/Effect"
import { isAbove, toDecimal } from "../../../schema/spend/decimal.js"
import { isReached } from "../../../schema/spend/limit.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { RunLimitExceeded } from "../RunError.js"
import type { Limits } from "./config.js"

const DEFAULT_MAX_STEPS = 50

export const checkSteps = (
  { maxSteps = DEFAULT_MAX_STEPS }: Limits,
  steps: number
): Effect.Effect<void, RunLimitExceeded> =>
  steps < maxSteps
    ? Effect.void
    : Effect.fail(new RunLimitExceeded({ limit: "maxSteps", allowed: String(maxSteps), used: String(steps) }))

const check = (
  limits: Limits,
  totals: Totals,
  isOver: (used: string, allowed: string) => boolean
): Effect.Effect<void, RunLimitExceeded> => {
  const amounts = [
    ["maxInputTokens", totals.usage.inputTokens],
    ["maxOutputTokens", totals.usage.outputTokens],
    ["maxTotalTokens", totals.usage.totalTokens],
    ["maxCost", totals.cost?.total ?? 0]
  ] as const
  for (const [limit, amount] of amounts) {
    const given = limits[limit]
    if (given === undefined) continue
    const [allowed, used] = [toDecimal(given), toDecimal(amount)]
    if (isOver(used, allowed)) return new RunLimitExceeded({ limit, allowed, used })
    if (limit === "maxCost" && totals.unpricedRequests > 0) return new RunLimitExceeded({ limit, allowed })
  }
  return Effect.void
}

/** Before a request, by the rule of a budget. A limit of zero still lets a run use a model that is free. */
export const checkBudget = (limits: Limits, totals: Totals): Effect.Effect<void, RunLimitExceeded> =>
  check(limits, totals, (used, allowed) => used !== "0" && isReached(used, allowed))

/** After a reply, which is still good if it has used a limit to its end. */
export const checkSpend = (limits: Limits, totals: Totals): Effect.Effect<void, RunLimitExceeded> =>
  check(limits, totals, isAbove)
