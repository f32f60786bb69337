import * as Effect from "effect/Effect"
import { sha256 } from "../../../schema/internal/digest.js"
import { accountOf } from "../../../schema/spend/totals.js"
import { type Holder, holdersOf } from "../access/holders.js"
import type { LiveKey } from "../access/keyring.js"
import { hasExpired, hasScope, type Key, type Scope } from "../config/access.js"
import { GatewayError } from "../error.js"
import { checkBudget } from "./budget.js"
import { isOpen, type RequestContext, tryStore } from "./context.js"

/** What an endpoint asks of its caller's key. */
export type Need = Scope | "anyKey"

const WINDOW_MILLIS = 60_000

export const mayCallModels = (key: Key, now: number): boolean =>
  key.active !== false && !hasExpired(key, now) && hasScope(key, "chat:write")

const unauthenticated = (message: string) => new GatewayError({ status: 401, code: "invalid_api_key", message })

/** Claude Code may send both, one of them left over from its own login. */
const hashesIn = ({ headers }: RequestContext): ReadonlyArray<string> =>
  [/^Bearer +(\S+)$/i.exec(String(headers.authorization))?.[1], headers["x-api-key"]].flatMap((given) =>
    given ? sha256(String(given)) : []
  )

/** A lookup by hash takes a time that says nothing of how much of a key was right. */
const lookUp = ({ state, snapshot }: RequestContext, hashes: ReadonlyArray<string>): LiveKey | undefined =>
  hashes.reduce<LiveKey | undefined>((found, hash) => found ?? state.spend.keyring.find(snapshot, hash), undefined)

/** A key that is not known may just have been added, and one that was read too long ago may have been revoked. */
const findKey = (context: RequestContext, need: Need, hashes: ReadonlyArray<string>) => {
  const { state, snapshot, record } = context
  const { keyring } = state.spend
  const found = lookUp(context, hashes)
  const trustsOldKeys = snapshot.config.whenStoreIsDown === "allow" || need === "metrics:read"
  const isSettled = found ? !found.added || !keyring.isStale || trustsOldKeys : hashes.length === 0 || isOpen(context)
  if (isSettled) return Effect.succeed(found)
  return Effect.matchEffect(keyring.refresh, {
    onSuccess: () => Effect.succeed(lookUp(context, hashes)),
    onFailure: ({ message }) => {
      state.metrics.storeFailed()
      record.storeError = message
      return keyring.hasHadKeys
        ? new GatewayError({ status: 503, message: "Keys cannot be checked just now. The gateway's log says why." })
        : Effect.succeed(undefined)
    }
  })
}

const identify = (
  context: RequestContext,
  hashes: ReadonlyArray<string>,
  key: Key | undefined
): Effect.Effect<RequestContext, GatewayError> => {
  const { state, snapshot, record, now } = context
  if (key === undefined) {
    if (isOpen(context)) return Effect.succeed(context)
    if (hashes.length === 0) return unauthenticated("A key is needed. Send it as Authorization: Bearer KEY.")
    const isRevoked = hashes.some((hash) => state.spend.keyring.isRevoked(hash))
    return unauthenticated(isRevoked ? "This key has been revoked." : "This key is not known here.")
  }
  record.key = key.id
  if (key.team !== undefined) record.team = key.team
  if (hasExpired(key, now())) return unauthenticated("This key has expired.")
  if (key.active === false) return new GatewayError({ status: 403, message: "This key is disabled." })
  const holders = holdersOf(key, snapshot)
  return holders === undefined
    ? new GatewayError({ status: 403, message: "This key's team is not in the gateway's config." })
    : Effect.succeed({ ...context, key, holders })
}

/** While the store is down, each replica counts by itself, from the last count that the store gave it. */
const checkRate = (context: RequestContext, name: string, limit: number, whose: string) => {
  const { state, now, replyHeaders } = context
  const { count } = state.spend.shared ?? state.store
  return Effect.flatMap(tryStore(context, count(name, WINDOW_MILLIS, limit)), (shared) => {
    if (shared !== undefined) state.ownWindows.set(name, shared, now())
    const { count, leftMillis } = shared ?? state.ownWindows.count(name, WINDOW_MILLIS, now())
    // The headers tell of the limit that is nearer.
    if (limit - count < Number(replyHeaders["X-RateLimit-Remaining"] ?? Infinity)) {
      replyHeaders["X-RateLimit-Limit"] = String(limit)
      replyHeaders["X-RateLimit-Remaining"] = String(Math.max(0, limit - count))
      replyHeaders["X-RateLimit-Reset"] = String(Math.ceil((now() + leftMillis) / 1000))
    }
    if (count <= limit) return Effect.void
    const message = `${whose} limit of ${limit} requests a minute is reached.`
    return new GatewayError({ status: 429, code: "rate_limit_exceeded", message, retryAfterMillis: leftMillis })
  })
}

export const ownRateLimit = ({ key, snapshot }: RequestContext): number | undefined =>
  key?.requestsPerMinute ?? snapshot.config.requestsPerMinute

const checkTeamRate = (context: RequestContext, { name, limits: { requestsPerMinute } }: Holder) =>
  requestsPerMinute ? checkRate(context, accountOf("team", name), requestsPerMinute, "This team's") : Effect.void

/**
 * Checks the key, its own limits, its team's and the scope, in that order. So a key whose requests are refused takes
 * nothing of its team's rate limit. It gives the context with its key.
 */
export const authorize: (anonymous: RequestContext, need: Need) => Effect.Effect<RequestContext, GatewayError> =
  Effect.fnUntraced(function* (anonymous, need) {
    const hashes = hashesIn(anonymous)
    const context = yield* identify(anonymous, hashes, (yield* findKey(anonymous, need, hashes))?.key)
    const { key, holders } = context
    // People have to see and fix a gateway whose limits are reached, or whose store is down.
    if (need === "chat:write" || need === "models:read") {
      const limit = ownRateLimit(context)
      if (limit !== undefined) yield* checkRate(context, key?.id ?? "", limit, "The")
      for (const holder of holders) {
        if (holder.kind === "team") yield* checkTeamRate(context, holder)
        yield* checkBudget(context, holder)
      }
    }
    if (key !== undefined && need !== "anyKey" && !hasScope(key, need))
      return yield* new GatewayError({ status: 403, message: `This key lacks the scope ${need}.` })
    return context
  })
