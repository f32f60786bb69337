// A request is held to the limits of its key and to those of its key's team, all at once.
import * as Effect from "effect/Effect"
import { toDecimal } from "../../../schema/spend/decimal.js"
import { type Account, periodAt } from "../../../schema/spend/limit.js"
import { accountOf } from "../../../schema/spend/totals.js"
import type { Service, StoreUnavailable } from "../../../services/spendStore.js"
import { type Budget, hasExpired, type Key, type Limits } from "../config/access.js"
import type { Roster } from "../config/roster.js"
import { isListed, type Route } from "../routing/directory.js"
import type { Keyring } from "./keyring.js"

/** A key or a team. */
export interface Holder {
  readonly kind: "key" | "team"
  readonly name: string
  /** Of a key. */
  readonly team?: string | undefined
  readonly limits: Limits
}

/** A key of the database may have a period and no amount yet, which is no budget. */
export const holderOfKey = (key: Key): Holder => {
  const isEmpty = key.budget !== undefined && (key.budget.usd ?? key.budget.tokens) === undefined
  return { kind: "key", name: key.id, team: key.team, limits: isEmpty ? { ...key, budget: undefined } : key }
}

const ofTeam = ([name, limits]: readonly [string, Limits]): Holder => ({ kind: "team", name, limits })

/** The key first. It gives nothing if the config lacks the key's team, whose limits are then not known. */
export const holdersOf = (key: Key, { teams }: Roster): ReadonlyArray<Holder> | undefined => {
  if (key.team === undefined) return [holderOfKey(key)]
  const team = teams.get(key.team)
  return team && [holderOfKey(key), ofTeam([key.team, team])]
}

/** The teams, and the keys that can be used. */
export const allHolders = (keyring: Keyring, roster: Roster, now: number): ReadonlyArray<Holder> => [
  ...[...roster.teams].map(ofTeam),
  ...keyring.list(roster).flatMap(({ key }) => (key.active === false || hasExpired(key, now) ? [] : holderOfKey(key)))
]

export const accountFor = ({ kind, name, limits: { budget } }: Holder): Account => ({
  id: accountOf(kind, name),
  limit: budget,
  unpriced: budget?.unpriced ?? "refuse"
})

export const hasBudget = ({ limits }: Holder): boolean => limits.budget !== undefined

export const modelListsOf = (holders: ReadonlyArray<Holder>): ReadonlyArray<ReadonlyArray<string>> =>
  holders.flatMap(({ limits: { models } }) => (models ? [models] : []))

export const mayUse = (holders: ReadonlyArray<Holder>, route: Route): boolean =>
  modelListsOf(holders).every((models) => isListed(models, route))

/** As in "$50 a day". */
export const formatBudget = ({ per, ...amounts }: Budget, unit: "usd" | "tokens"): string =>
  `${unit === "usd" ? `$${toDecimal(amounts.usd!)}` : `${amounts.tokens} tokens`}${per ? ` a ${per}` : ""}`

/** Where one budget stands in one of its units. */
export interface BudgetUse extends Omit<Holder, "limits"> {
  readonly unit: "usd" | "tokens"
  readonly limit: string
  readonly used: string
  /** 1 is all of it. */
  readonly share: number
  readonly per?: Budget["per"]
  readonly startedAt?: string
  readonly resetsAt?: string
}

/** The fullest first. `store` is the one that keeps the budgets, which a gateway has if there are any. */
export const budgetUses = (
  store: Service | undefined,
  holders: ReadonlyArray<Holder>,
  now: number
): Effect.Effect<ReadonlyArray<BudgetUse>, StoreUnavailable> => {
  const limited = holders.filter(hasBudget)
  if (limited.length === 0) return Effect.succeed([])
  return Effect.map(store!.standings(limited.map(accountFor)), (standings) =>
    limited
      .flatMap(({ limits, ...holder }, at) => {
        const { per, ...budget } = limits.budget!
        const { start, end } = periodAt(now, per)
        const period = per && { per, startedAt: new Date(start).toISOString(), resetsAt: new Date(end).toISOString() }
        return (["usd", "tokens"] as const).flatMap((unit) => {
          const [limit, used] = [budget[unit], toDecimal(standings[at]!.used[unit])]
          if (limit === undefined) return []
          return { ...holder, unit, limit: toDecimal(limit), used, share: limit ? Number(used) / limit : 1, ...period }
        })
      })
      .sort((a, b) => b.share - a.share)
  )
}
