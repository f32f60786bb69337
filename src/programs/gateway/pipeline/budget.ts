import * as Effect from "effect/Effect"
import { BudgetExceeded, type ModelError } from "../../../schema/ModelError.js"
import { toDecimal } from "../../../schema/spend/decimal.js"
import { type Account, periodAt, reachedLimit } from "../../../schema/spend/limit.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { checkLimit, needsPrice, readStanding } from "../../../services/internal/reserve.js"
import type { Demand, Payer, SpendListener } from "../../../services/spendScope.js"
import type { Limiter, SpendStore } from "../../../services/spendStore.js"
import type { Key } from "../config/config.js"
import { budgetUnreadable, GatewayError } from "../error.js"
import type { Route } from "../routing/directory.js"
import type { Candidate } from "../routing/plan.js"
import { type RequestContext, tenantOf } from "./context.js"
import { recordSpend } from "./requestLog.js"

const termsOf = ({ budget }: Key): Pick<Account, "limit" | "unpriced"> => ({
  limit: budget,
  unpriced: budget?.unpriced ?? "refuse"
})

export const needsPrices = (key: Key): boolean => needsPrice(termsOf(key))

/** For a gateway that keeps nothing. Its attempts still name their key. */
const NOWHERE: Limiter = { reserve: () => Effect.succeed([]), release: () => Effect.void, settle: () => Effect.void }

const payerOf = (key: Key, { state, snapshot, record }: RequestContext): Payer<SpendStore["Type"]> => ({
  id: `key:${key.id}`,
  store: state.spend.limits!,
  wait: { millis: snapshot.millis.budget, whileMoving: false },
  goesOnAfter: ({ message }) => {
    state.metrics.storeFailed()
    record.storeError = message
    return snapshot.config.whenStoreIsDown === "allow"
  },
  ...termsOf(key)
})

/** What records a request's attempts, and charges them to its key. */
export const chargeToKey = (context: RequestContext): SpendListener => {
  const { key, state } = context
  const { database, limits } = state.spend
  if (key === undefined) return { store: database }
  const account = payerOf(key, context)
  const recorded: Payer = { ...account, limit: undefined, store: database ?? NOWHERE }
  if (key.budget === undefined) return { payers: [recorded] }
  const onReserve = ({ gap }: Demand): Effect.Effect<void, ModelError> =>
    gap && needsPrice(account)
      ? new BudgetExceeded({ reason: "unpriced", limit: toDecimal(key.budget!.usd!), used: "0", ...gap })
      : Effect.void
  return { payers: limits === database ? [account] : [account, recorded], onReserve }
}

/** Routes that would be refused for want of a price do not take the place of those that have one. */
export const affordable = ({ key }: RequestContext, candidates: ReadonlyArray<Candidate>): ReadonlyArray<Candidate> => {
  const priced = key && needsPrices(key) ? candidates.filter(({ route }) => route.mayHavePrice) : []
  return priced.length > 0 ? priced : candidates
}

/** For a fallback, which is not made, or logged, if the attempts before it have used up the budget. */
export const recheckBudget = (context: RequestContext): Effect.Effect<void, ModelError> =>
  context.key?.budget === undefined ? Effect.void : checkLimit(payerOf(context.key, context))

/** Each attempt reserves too. This spares the gateway the body of a request that could make none. */
export const checkBudget = (context: RequestContext): Effect.Effect<void, GatewayError> => {
  const { key, now } = context
  if (key?.budget === undefined) return Effect.void
  const { budget } = key
  return Effect.matchEffect(readStanding(payerOf(key, context)), {
    onFailure: budgetUnreadable,
    onSuccess: ({ used }) => {
      const unit = reachedLimit(budget, used)
      if (unit === undefined) return Effect.void
      const limit = unit === "usd" ? `$${toDecimal(budget.usd!)}` : `${budget.tokens} tokens`
      const end = new Date(periodAt(now(), budget.per).end).toISOString()
      const message = `This key's budget of ${limit} a ${budget.per} is used up, with $${used.usd} and ${used.tokens} tokens spent. It starts again at ${end}.`
      return new GatewayError({ status: 402, code: "insufficient_quota", message })
    }
  })
}

/** Puts an attempt on this route into the request's log and the metrics. */
export const countSpend = (context: RequestContext, route: Route, spend: Spend): void => {
  recordSpend(context.record, spend)
  context.state.metrics.spent(tenantOf(context), route.id, spend)
}
