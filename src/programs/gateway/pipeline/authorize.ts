import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { sha256 } from "../../../schema/internal/digest.js"
import type { Key, Scope } from "../config/config.js"
import { GatewayError } from "../error.js"
import { checkBudget } from "./budget.js"
import { type RequestContext, tenantOf, tryStore } from "./context.js"

const WINDOW_MILLIS = 60_000
const DEFAULT_SCOPES: ReadonlyArray<Scope> = ["chat:write", "models:read"]

const hasExpired = ({ expires }: Key, now: number): boolean => expires !== undefined && now >= Date.parse(expires)

const hasScope = ({ scopes = DEFAULT_SCOPES }: Key, scope: Scope): boolean =>
  scopes.some((held) => held === "*" || held === scope)

export const mayCallModels = (key: Key, now: number): boolean =>
  key.active !== false && !hasExpired(key, now) && hasScope(key, "chat:write")

/** A lookup by hash takes a time that says nothing of how much of a key was right. */
const authenticate = ({ headers, snapshot, record, now }: RequestContext): Either.Either<Key, GatewayError> => {
  const refuse = (message: string) => Either.left(new GatewayError({ status: 401, code: "invalid_api_key", message }))
  const bearer = /^Bearer +(\S+)$/i.exec(String(headers.authorization))?.[1]
  const other = headers["x-api-key"]
  if (!bearer && !other) return refuse("A key is needed. Send it as Authorization: Bearer KEY.")
  const find = (given: typeof other) => (given ? snapshot.keys.get(sha256(String(given))) : undefined)
  // Claude Code may send both, one of them left over from its own login.
  const key = find(bearer) ?? find(other)
  if (key === undefined) return refuse("This key is not known here.")
  record.key = key.id
  if (hasExpired(key, now())) return refuse("This key has expired.")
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
      yield* checkBudget(context)
    }
    if (key !== undefined && !hasScope(key, scope))
      return yield* new GatewayError({ status: 403, message: `This key lacks the scope ${scope}.` })
    return context
  })
