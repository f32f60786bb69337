// A model call, from its body to its reply: decode, plan, the response cache, the routes, encode.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { pricesAt, ratesFor } from "../../../schema/catalog/estimate.js"
import type { Offering } from "../../../schema/catalog/offering.js"
import { sha256 } from "../../../schema/internal/digest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { scaleOf, toUnits } from "../../../schema/spend/decimal.js"
import { finalResult } from "../../../schema/StreamEvent.js"
import { modelListsOf } from "../access/holders.js"
import type { GatewayError } from "../error.js"
import type { InboundCall, InboundProtocol, ReplyHead } from "../inbound/protocol.js"
import { isInCatalog } from "../routing/directory.js"
import { candidatesFor, measure, type MeasuredCall, orderPlan } from "../routing/plan.js"
import { affordable } from "./budget.js"
import { type GatewayReply, type RequestContext, tenantOf, tryStore } from "./context.js"
import { loadItems } from "./items.js"
import { place, type Placement, recordOwner } from "./ownership.js"
import { refusedReply, streamReply, wholeReply } from "./replies.js"
import { cacheKeyFor, keep, lookUp, MAX_ENTRY_BYTES } from "./responseCache.js"
import { RoutedCall } from "./routedCall.js"
import { nameUnenforced, unenforcedOn } from "./unenforced.js"

const STICKY_MILLIS = 30 * 60_000

/** Millionths of a dollar, rounded up. */
const toMicros = (usd: string): bigint => {
  const scale = Math.max(6, scaleOf(usd))
  const one = 10n ** BigInt(scale - 6)
  return (toUnits(usd, scale) + one - 1n) / one
}

/** A header that is absent means that its cost is not known, and never that it is zero. */
const costHeaders = ({ usage, cost, cacheUsageReported }: ModelResponse, offering: Offering, at: number) => {
  const prices = offering.promptCache === true && cacheUsageReported ? pricesAt(offering, at) : undefined
  const rates = prices && ratesFor(prices, usage.inputTokens)
  // Where only the provider's bill is known, all of it is `other`.
  if (cost === undefined || cost.other === cost.total) return {}
  if ((rates?.cacheWrite ?? rates?.cacheRead) === undefined) return {}
  const write = rates?.cacheWrite === undefined ? undefined : toMicros(cost.cacheWrite)
  const read = rates?.cacheRead === undefined ? undefined : toMicros(cost.cacheRead)
  const isWhole = (write !== undefined || !usage.cacheWriteTokens) && (read !== undefined || !usage.cacheReadTokens)
  const header = (name: string, micros: bigint | undefined) =>
    micros !== undefined && {
      [`X-Cache-${name}-Cost`]: `${micros / 1_000_000n}.${String(micros % 1_000_000n).padStart(6, "0")}`
    }
  const total = isWhole ? (write ?? 0n) + (read ?? 0n) : undefined
  return { ...header("Write", write), ...header("Read", read), ...header("Total", total) }
}

const stickyKeyFor = (context: RequestContext, { request, options }: InboundCall): string | undefined => {
  const who = request.context?.sessionId ?? options.user ?? options.promptCacheKey
  return who && sha256(`${tenantOf(context)}\n${who}`)
}

const askProviders = (
  context: RequestContext,
  protocol: InboundProtocol,
  call: MeasuredCall,
  placement: Placement,
  cacheKey: string | undefined
): Effect.Effect<GatewayReply, GatewayError> => {
  const { store, circuits, pools } = context.state
  const { candidates } = placement
  const stickyKey = stickyKeyFor(context, call)

  const ask = (sticky?: string): Effect.Effect<GatewayReply, GatewayError> => {
    /** The frames that have been passed through, for as long as they may fit in the cache. */
    let frames = ""
    const keepFrames = (text: string): void => void (frames.length <= MAX_ENTRY_BYTES && (frames += text))

    // Before the last byte, so that the caller's next request finds all of it.
    const remember = (response: ModelResponse, head: ReplyHead): Effect.Effect<void> =>
      Effect.gen(function* () {
        const { native } = response
        if (native) yield* recordOwner(context, call.native!.madeIds(response), response, routes.route, routes.account)
        const whole = native ? { ...response, native: { body: frames + native.body } } : response
        if (cacheKey && isInCatalog(routes.route)) yield* keep(context, cacheKey, whole, head)
        if (stickyKey) yield* tryStore(context, store.stickyProviders.set(stickyKey, head.provider, STICKY_MILLIS))
      }).pipe(Effect.uninterruptible)

    const now = context.now()
    const ordered = orderPlan(candidates, call, { sticky, circuits, tenant: tenantOf(context), now })
    const plan = Arr.partition(ordered, (route) => pools.isExhausted(route, now)).flat()
    const onAnswer = (cacheKey ?? stickyKey ?? call.native) ? remember : undefined
    const routes: RoutedCall = new RoutedCall(context, protocol, call, plan, placement, onAnswer)
    if (call.stream) return Effect.succeed(streamReply(context, call, routes, cacheKey ? keepFrames : undefined))
    return Effect.flatMap(Effect.interruptible(routes.request()), (response) => {
      if (call.hasCachePoints) Object.assign(context.replyHeaders, costHeaders(response, routes.route.offering, now))
      return wholeReply(context, call, response, routes.head())
    })
  }
  return stickyKey && candidates.length > 1
    ? Effect.flatMap(tryStore(context, store.stickyProviders.get(stickyKey)), ask)
    : ask()
}

/** The routes and the account that the call's key, its budget and its stored ids leave it. */
export const placeCall = (context: RequestContext, call: MeasuredCall): Effect.Effect<Placement, GatewayError> => {
  const { holders, snapshot, now } = context
  return Effect.flatMap(candidatesFor(call, snapshot, modelListsOf(holders), now()), (candidates) =>
    place(context, call.native?.storedIds, affordable(context, candidates))
  )
}

const decode = (context: RequestContext, protocol: InboundProtocol, body: string) =>
  Effect.flatMap(protocol.decode(body, context.headers), (call) =>
    call.items?.wanted.length
      ? Effect.flatMap(loadItems(context, call.items), (items) => protocol.decode(body, context.headers, items))
      : Effect.succeed(call)
  )

/** Answers a request whose key has been let in. */
export const handleModelCall: (
  context: RequestContext,
  protocol: InboundProtocol,
  readBody: Effect.Effect<string, GatewayError>
) => Effect.Effect<GatewayReply, GatewayError> = Effect.fnUntraced(function* (context, protocol, readBody) {
  const { replyHeaders, record, now } = context
  // The text has no name here, so that a large one that is not passed through can be freed while the provider works.
  const call = measure(yield* Effect.flatMap(readBody, (body) => decode(context, protocol, body)))
  const placed = yield* Effect.either(placeCall(context, call))
  if (Either.isLeft(placed)) return yield* refusedReply(context, call, placed.left)

  const cacheKey = cacheKeyFor(context, protocol, call, placed.right.candidates)
  const hit = cacheKey === undefined ? undefined : yield* lookUp(context, cacheKey)
  if (cacheKey !== undefined) replyHeaders["X-Cache"] = record.cache = hit ? "HIT" : "MISS"
  if (hit === undefined) return yield* askProviders(context, protocol, call, placed.right, cacheKey)

  const { storedAt, route, secret, response } = hit
  Object.assign(record, { model: route.model, provider: route.provider })
  replyHeaders["X-Cache-Age"] = String(Math.max(0, Math.floor((now() - storedAt) / 1000)))
  nameUnenforced(context, response.native ? [] : unenforcedOn(call, route.protocol))
  const head = { ...route, secret, requestId: record.requestId, createdAt: now() }
  return call.stream
    ? streamReply(context, call, { stream: (onEvents) => onEvents([finalResult(response)]), head: () => head })
    : yield* wholeReply(context, call, response, head)
})
