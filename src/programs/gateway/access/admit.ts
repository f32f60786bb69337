import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { sha256 } from "../../../schema/internal/digest.js"
import type { Key, Scope } from "../config/config.js"
import { type Exchange, tenantOf, tryStore } from "../http/exchange.js"
import { GatewayError } from "../refusal.js"
import { checkBudget } from "./budget.js"

const WINDOW_MILLIS = 60_000
const DEFAULT_SCOPES: ReadonlyArray<Scope> = ["chat:write", "models:read"]

/** A lookup by hash takes a time that says nothing of how much of a key was right. */
const identify = ({ request: { headers }, generation, record, now }: Exchange): Either.Either<Key, GatewayError> => {
  const refuse = (message: string) => Either.left(new GatewayError({ status: 401, code: "invalid_api_key", message }))
  const given = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? headers["x-api-key"]
  if (!given) return refuse("A key is needed. Send it as Authorization: Bearer KEY.")
  const key = generation.keys.get(sha256(String(given)))
  if (key === undefined) return refuse("This key is not known here.")
  record.key = key.id
  if (key.expires !== undefined && now() >= Date.parse(key.expires)) return refuse("This key has expired.")
  return key.active === false
    ? Either.left(new GatewayError({ status: 403, message: "This key is disabled." }))
    : Either.right(key)
}

/** While the store is down, each replica counts by itself, from the last count that the store gave it. */
const checkRate = (exchange: Exchange, limit: number): Effect.Effect<void, GatewayError> => {
  const { state, now } = exchange
  const tenant = tenantOf(exchange)
  return Effect.flatMap(tryStore(exchange, state.store.count(tenant, WINDOW_MILLIS)), (shared) => {
    if (shared !== undefined) state.ownWindows.set(tenant, shared, now())
    const { count, leftMillis } = shared ?? state.ownWindows.count(tenant, WINDOW_MILLIS, now())
    exchange.response
      .setHeader("X-RateLimit-Limit", limit)
      .setHeader("X-RateLimit-Remaining", Math.max(0, limit - count))
      .setHeader("X-RateLimit-Reset", Math.ceil((now() + leftMillis) / 1000))
    if (count <= limit) return Effect.void
    const message = `The limit of ${limit} requests a minute is reached.`
    return new GatewayError({ status: 429, code: "rate_limit_exceeded", message, retryAfterMillis: leftMillis })
  })
}

/** Checks the key, the rate limit, the budget and the scope, in that order. */
export const admit = (exchange: Exchange, scope: Scope): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const { keys, config } = exchange.generation
    const key = (exchange.key = keys.size === 0 ? undefined : yield* identify(exchange))
    // An operator has to see and fix a gateway whose limits are reached, or whose store is down.
    if (scope !== "metrics:read" && scope !== "admin") {
      const limit = key?.requestsPerMinute ?? config.requestsPerMinute
      if (limit !== undefined) yield* checkRate(exchange, limit)
      if (key?.budget !== undefined) yield* checkBudget(exchange, key.budget)
    }
    if (key !== undefined && !(key.scopes ?? DEFAULT_SCOPES).some((held) => held === "*" || held === scope))
      return yield* new GatewayError({ status: 403, message: `This key lacks the scope ${scope}.` })
  })
