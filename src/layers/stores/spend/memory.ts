import * as Effect from "effect/Effect"
import { type Account, addAmounts, type Amount, amountOf, NO_AMOUNT, periodAt } from "../../../schema/spend/limit.js"
import { SpendStore } from "../../../services/spendStore.js"

/** Keeps each account's latest period alone. Callers cannot name accounts, and so cannot make it grow. */
export const makeMemorySpendStore: Effect.Effect<SpendStore["Type"]> = Effect.map(Effect.clock, (clock) => {
  const totals = new Map<string, { readonly period: string; readonly used: Amount }>()
  const read = ({ id, limit }: Account) => {
    const period = periodAt(clock.unsafeCurrentTimeMillis(), limit?.per).name
    const total = totals.get(id)
    return total?.period === period ? total : { period, used: NO_AMOUNT }
  }
  return SpendStore.of({
    used: (account) => Effect.sync(() => read(account).used),
    settle: (account, spend) =>
      Effect.sync(() => {
        const { period, used } = read(account)
        totals.set(account.id, { period, used: addAmounts(used, amountOf(spend)) })
      })
  })
})
