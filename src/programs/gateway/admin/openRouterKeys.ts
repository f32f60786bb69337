// Between our keys and OpenRouter's words for them.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { isAbove, subtract } from "../../../schema/spend/decimal.js"
import { accountOf } from "../../../schema/spend/totals.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { type BudgetUse, budgetUses, holderOfKey } from "../access/holders.js"
import type { LiveKey } from "../access/keyring.js"
import type { NewKey } from "../access/manage.js"
import { DEFAULT_SCOPES, hasScope, Per } from "../config/access.js"
import { badField, type GatewayError } from "../error.js"
import { ownRateLimit } from "../pipeline/authorize.js"
import type { RequestContext } from "../pipeline/context.js"
import { type CurrentKey, type KeyEntry, type KeyUpdate, type KeyUse, RESETS } from "./api/keys.js"

type Reading<A> = Effect.Effect<A, StoreUnavailable>

const PERIODS = [undefined, ...Per.literals] as const

const remainingOf = (uses: ReadonlyArray<BudgetUse>): number | null => {
  const left = uses.flatMap(({ unit, limit, used }) =>
    unit === "usd" ? (isAbove(used, limit) ? 0 : Number(subtract(limit, used))) : []
  )
  return left.length === 0 ? null : Math.min(...left)
}

const usesOf = ({ state, now }: RequestContext, keys: ReadonlyArray<LiveKey>): Reading<ReadonlyArray<KeyUse>> =>
  Effect.gen(function* () {
    const { limits, database = limits } = state.spend
    const accounts = keys.flatMap(({ key }) =>
      PERIODS.map((per) => ({ id: accountOf("key", key.id), limit: { per }, unpriced: "allow" as const }))
    )
    const standings = (yield* database?.standings(accounts) ?? Effect.succeed([])).map(({ used }) => Number(used.usd))
    const holders = keys.map(({ key }) => holderOfKey(key))
    const budgets = (yield* budgetUses(limits, holders, now())).filter(({ unit }) => unit === "usd")
    const remaining = new Map(budgets.map((use) => [use.name, remainingOf([use])]))
    return keys.map(({ key, added }, at): KeyUse => {
      const [usage = 0, daily = 0, weekly = 0, monthly = 0] = standings.slice(
        PERIODS.length * at,
        PERIODS.length * (at + 1)
      )
      const { id, label = id, team, budget, expires, scopes = DEFAULT_SCOPES, cache } = key
      return {
        label,
        limit: budget?.usd ?? null,
        limit_remaining: remaining.get(id) ?? null,
        limit_reset: budget?.per ? RESETS[budget.per] : null,
        usage,
        usage_daily: daily,
        usage_weekly: weekly,
        usage_monthly: monthly,
        expires_at: expires ? new Date(expires).toISOString() : null,
        workspace_id: team ?? "",
        creator_user_id: added?.by ?? null,
        include_byok_in_limit: false,
        byok_usage: 0,
        byok_usage_daily: 0,
        byok_usage_weekly: 0,
        byok_usage_monthly: 0,
        id,
        team: team ?? null,
        scopes,
        models: key.models ?? null,
        requests_per_minute: key.requestsPerMinute ?? null,
        cache: cache ? { auto: cache.auto, keep_warm: cache.keepWarm } : null
      }
    })
  })

export const keyEntries = (context: RequestContext, keys: ReadonlyArray<LiveKey>): Reading<ReadonlyArray<KeyEntry>> =>
  Effect.map(usesOf(context, keys), (uses) =>
    keys.map(({ key, added, updated }, at) => ({
      hash: key.sha256,
      name: key.name ?? key.id,
      disabled: key.active === false,
      created_at: added?.at ?? new Date(context.snapshot.loadedAt).toISOString(),
      updated_at: updated?.at ?? null,
      external_user: null,
      source: added ? "database" : "config",
      ...uses[at]!
    }))
  )

export const currentKey = (context: RequestContext, own: LiveKey): Reading<CurrentKey> =>
  Effect.gen(function* () {
    const { state, holders, now } = context
    const [use] = yield* usesOf(context, [own])
    const budgets = yield* budgetUses(state.spend.limits, holders, now())
    const rates = [ownRateLimit(context), holders[1]?.limits.requestsPerMinute].filter((it) => it !== undefined)
    const isAdmin = hasScope(own.key, "admin")
    return {
      ...use!,
      limit_remaining: remainingOf(budgets),
      is_management_key: isAdmin,
      is_provisioning_key: isAdmin,
      is_free_tier: false,
      organization_id: null,
      allowed_data_regions: ["global"],
      free_model_daily_requests: { limit: 0, remaining: 0, used: 0 },
      rate_limit: { requests: rates.length > 0 ? Math.min(...rates) : -1, interval: "60s", note: "" },
      budgets
    }
  })

/** Null takes a setting away, and one that is not given stays. */
const changed = <A>(given: A | null | undefined, before: A | undefined): A | undefined =>
  given === undefined ? before : (given ?? undefined)

export const withSettings = <K extends NewKey>(key: K, given: KeyUpdate): Either.Either<K, GatewayError> => {
  const { limit_reset: reset, workspace_id: workspace, team = workspace, disabled, cache } = given
  if (workspace !== undefined && team !== workspace)
    return Either.left(badField("workspace_id", "is another name for team, and differs from it."))
  const usd = changed(given.limit, key.budget?.usd)
  const per = changed(reset && Per.literals.find((per) => RESETS[per] === reset), key.budget?.per)
  return Either.right({
    ...key,
    name: given.name ?? key.name,
    team: changed(team, key.team),
    scopes: given.scopes ?? key.scopes,
    active: disabled === undefined ? key.active : disabled ? false : undefined,
    expires: changed(given.expires_at, key.expires),
    models: changed(given.models, key.models),
    requestsPerMinute: changed(given.requests_per_minute, key.requestsPerMinute),
    // A period is kept without a limit too, as a client may set the two in either order.
    budget: (usd ?? key.budget?.tokens ?? per) === undefined ? undefined : { ...key.budget, usd, per },
    cache: changed(cache && { auto: cache.auto, keepWarm: cache.keep_warm }, key.cache)
  })
}
