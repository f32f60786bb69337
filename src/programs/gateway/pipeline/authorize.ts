import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { sha256 } from "../../../schema/internal/digest.js"
import { toDecimal } from "../../../schema/spend/decimal.js"
import { type Account, NO_AMOUNT, periodAt, reachedLimit } from "../../../schema/spend/limit.js"
import { chargeTo, type SpendListener } from "../../../services/spendScope.js"
import type { SpendStore } from "../../../services/spendStore.js"
import type { Budget, Key, Scope } from "../config/config.js"
import { budgetUnreadable, GatewayError } from "../error.js"
import { type RequestContext, tenantOf, tryStore } from "./context.js"

const WINDOW_MILLIS = 60_000
const DEFAULT_SCOPES: ReadonlyArray<Scope> = ["chat:write", "models:read"]

/** A lookup by hash takes a time that says nothing of how much of a key was right. */
const authenticate = ({ headers, snapshot, record, now }: RequestContext): Either.Either<Key, GatewayError> => {
  const refuse = (message: string) => Either.left(new GatewayError({ status: 401, code: "invalid_api_key", message }))
  const given = /^Bearer +(\S+)$/i.exec(String(headers.authorization))?.[1] ?? headers["x-api-key"]
  if (!given) return refuse("A key is needed. Send it as Authorization: Bearer KEY.")
  const key = snapshot.keys.get(sha256(String(given)))
  if (key === undefined) return refuse("This key is not known here.")
  record.key = key.id
  if (key.expires !== undefined && now() >= Date.parse(key.expires)) return refuse("This key has expired.")
  return key.active === false
    ? Either.left(new GatewayError({ status: 403, message: "This key is disabled." }))
    : Either.right(key)
}

/** While the store is down, each replica counts by itself, from the last count that the store gave it. */
const checkRate = (context: RequestContext, limit: number): Effect.Effect<void, GatewayError> => {
  const { state, now, replyHeaders } = context
  const tenant = tenantOf(context)
  return Effect.flatMap(tryStore(context, state.store.count(tenant, WINDOW_MILLIS)), (shared) => {
    if (shared !== undefined) state.ownWindows.set(tenant, shared, now())
    const { count, leftMillis } = shared ?? state.ownWindows.count(tenant, WINDOW_MILLIS, now())
    replyHeaders["X-RateLimit-Limit"] = String(limit)
    replyHeaders["X-RateLimit-Remaining"] = String(Math.max(0, limit - count))
    replyHeaders["X-RateLimit-Reset"] = String(Math.ceil((now() + leftMillis) / 1000))
    if (count <= limit) return Effect.void
    const message = `The limit of ${limit} requests a minute is reached.`
    return new GatewayError({ status: 429, code: "rate_limit_exceeded", message, retryAfterMillis: leftMillis })
  })
}

const accountOf = ({ id, budget }: Key): Account => ({ id: `key:${id}`, limit: budget, unpriced: "allow" })

/** The gateway's store, which fails while it is down unless the config says to go on. */
const spendStoreOf = ({ state, snapshot }: RequestContext): SpendStore["Type"] => ({
  settle: state.spendStore.settle,
  used: (account) =>
    Effect.catchAll(state.spendStore.used(account), (error) => {
      state.metrics.storeFailed()
      return snapshot.config.whenStoreIsDown === "allow" ? Effect.succeed(NO_AMOUNT) : error
    })
})

/** What charges a request's attempts to its key. */
export const chargeToKey = (context: RequestContext): SpendListener =>
  context.key === undefined ? {} : chargeTo(accountOf(context.key), spendStoreOf(context))

/** Each attempt is checked too. This spares the gateway the body of a request that could make none. */
const checkBudget = (context: RequestContext, key: Key, budget: Budget): Effect.Effect<void, GatewayError> =>
  Effect.matchEffect(spendStoreOf(context).used(accountOf(key)), {
    onFailure: budgetUnreadable,
    onSuccess: (used) => {
      const unit = reachedLimit(budget, used)
      if (unit === undefined) return Effect.void
      const limit = unit === "usd" ? `$${toDecimal(budget.usd!)}` : `${budget.tokens} tokens`
      const end = new Date(periodAt(context.now(), budget.per).end).toISOString()
      const message = `This key's budget of ${limit} a ${budget.per} is used up, with $${used.usd} and ${used.tokens} tokens spent. It starts again at ${end}.`
      return new GatewayError({ status: 402, code: "insufficient_quota", message })
    }
  })

/** Checks the key, the rate limit, the budget and the scope, in that order. It gives the context with its key. */
export const authorize = (anonymous: RequestContext, scope: Scope): Effect.Effect<RequestContext, GatewayError> =>
  Effect.gen(function* () {
    const { keys, config } = anonymous.snapshot
    const key = keys.size === 0 ? undefined : yield* authenticate(anonymous)
    const context = { ...anonymous, key }
    // An operator has to see and fix a gateway whose limits are reached, or whose store is down.
    if (scope !== "metrics:read" && scope !== "admin") {
      const limit = key?.requestsPerMinute ?? config.requestsPerMinute
      if (limit !== undefined) yield* checkRate(context, limit)
      if (key?.budget !== undefined) yield* checkBudget(context, key, key.budget)
    }
    if (key !== undefined && !(key.scopes ?? DEFAULT_SCOPES).some((held) => held === "*" || held === scope))
      return yield* new GatewayError({ status: 403, message: `This key lacks the scope ${scope}.` })
    return context
  })
