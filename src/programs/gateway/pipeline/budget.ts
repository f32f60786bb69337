import * as Effect from "effect/Effect"
import { BudgetExceeded, type ModelError } from "../../../schema/ModelError.js"
import { toDecimal } from "../../../schema/spend/decimal.js"
import { periodAt, reachedLimit } from "../../../schema/spend/limit.js"
import { checkLimit, needsPrice, readStanding } from "../../../services/internal/reserve.js"
import type { Demand, Payer, SpendListener } from "../../../services/spendScope.js"
import type { Limiter, SpendStore } from "../../../services/spendStore.js"
import { accountFor, formatBudget, hasBudget, type Holder } from "../access/holders.js"
import { budgetUnreadable, GatewayError } from "../error.js"
import type { Candidate } from "../routing/plan.js"
import type { RequestContext } from "./context.js"

export const needsPrices = (holder: Holder): boolean => needsPrice(accountFor(holder))

/** For a gateway that keeps nothing. Its attempts still name their key. */
const NOWHERE: Limiter = { reserve: () => Effect.succeed([]), release: () => Effect.void, settle: () => Effect.void }

const payerOf = (holder: Holder, { state, snapshot, record }: RequestContext): Payer<SpendStore["Type"]> => ({
  store: state.spend.limits!,
  wait: { millis: snapshot.millis.budget, whileMoving: false },
  goesOnAfter: ({ message }) => {
    state.metrics.storeFailed()
    record.storeError = message
    return snapshot.config.whenStoreIsDown === "allow"
  },
  ...accountFor(holder)
})

/** What records a request's attempts, and charges them to its key and its team. */
export const chargeToKey = (context: RequestContext): SpendListener => {
  const { holders, state } = context
  const { database, limits } = state.spend
  if (holders.length === 0) return { store: database }
  const payers = holders.flatMap((holder): Payer | ReadonlyArray<Payer> => {
    const account = payerOf(holder, context)
    const recorded: Payer = { ...account, limit: undefined, store: database ?? NOWHERE }
    return !hasBudget(holder) ? recorded : limits === database ? account : [account, recorded]
  })
  const usd = holders.find(needsPrices)?.limits.budget!.usd
  const onReserve = ({ gap }: Demand): Effect.Effect<void, ModelError> =>
    gap && usd !== undefined
      ? new BudgetExceeded({ reason: "unpriced", limit: toDecimal(usd), used: "0", ...gap })
      : Effect.void
  return { payers, onReserve }
}

/** Routes that would be refused for want of a price do not take the place of those that have one. */
export const affordable = (context: RequestContext, candidates: ReadonlyArray<Candidate>): ReadonlyArray<Candidate> => {
  const priced = context.holders.some(needsPrices) ? candidates.filter(({ route }) => route.mayHavePrice) : []
  return priced.length > 0 ? priced : candidates
}

/** For a fallback, which is not made, or logged, if the attempts before it have used up a budget. */
export const recheckBudgets = (context: RequestContext): Effect.Effect<void, ModelError> =>
  Effect.forEach(context.holders.filter(hasBudget), (it) => checkLimit(payerOf(it, context)), { discard: true })

/** Each attempt reserves too. This spares the gateway the body of a request that could make none. */
export const checkBudget = (context: RequestContext, holder: Holder): Effect.Effect<void, GatewayError> => {
  const { budget } = holder.limits
  if (budget === undefined) return Effect.void
  return Effect.matchEffect(readStanding(payerOf(holder, context)), {
    onFailure: budgetUnreadable,
    onSuccess: ({ used }) => {
      const unit = reachedLimit(budget, used)
      if (unit === undefined) return Effect.void
      const end = budget.per
        ? ` It starts again at ${new Date(periodAt(context.now(), budget.per).end).toISOString()}.`
        : ""
      const message = `This ${holder.kind}'s budget of ${formatBudget(budget, unit)} is used up, with $${used.usd} and ${used.tokens} tokens spent.${end}`
      return new GatewayError({ status: 402, code: "insufficient_quota", message })
    }
  })
}
