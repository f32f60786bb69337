// Budgets are fitted to the history, so that they tell the same story on any date.
import { DAY_MILLIS } from "../../schema/internal/time.js"
import { periodAt } from "../../schema/spend/limit.js"
import { chargedUsd, type Spend } from "../../schema/spend/spend.js"
import { accountOf } from "../../schema/spend/totals.js"
import type { Budget } from "../gateway/config/access.js"
import { TIGHT_KEY, TIGHT_TEAM } from "./company.js"

const roundUp = (usd: number, step: number): number => Math.ceil(usd / step) * step

const spentBy = (account: string, spends: ReadonlyArray<Spend>, since: number): number =>
  spends
    .filter(({ accounts, at }) => accounts!.includes(account) && Date.parse(at) >= since)
    .reduce((sum, spend) => sum + Number(chargedUsd(spend) ?? 0), 0)

export const teamBudget = (team: string, spends: ReadonlyArray<Spend>, now: number): Budget & { per: "month" } => {
  const since = (time: number) => spentBy(accountOf("team", team), spends, time)
  const [usual, used] = [since(now - 31 * DAY_MILLIS), since(periodAt(now, "month").start)]
  // Early in a month, a limit just above what is used would be absurdly low.
  const usd = team === TIGHT_TEAM ? roundUp(Math.max(used / 0.9, usual / 2), 5) : roundUp(1.5 * usual, 50)
  return { usd, per: "month" }
}

export const keyBudget = (id: string, spends: ReadonlyArray<Spend>): Budget | undefined =>
  id === TIGHT_KEY ? { usd: roundUp(spentBy(accountOf("key", id), spends, -Infinity) / 0.97, 5) } : undefined
