import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { sha256 } from "../../../schema/internal/digest.js"
import { withExit } from "../../../services/internal/exit.js"
import { readBody } from "../http/body.js"
import { type Exchange, tenantOf, tryStore } from "../http/exchange.js"
import { GatewayError } from "../refusal.js"
import { followPlan } from "../routing/attempts.js"
import { type Candidate, candidatesFor, orderPlan } from "../routing/plan.js"
import { callRoute } from "./attempt.js"
import { flawOf, toCompletion } from "./completion.js"
import { costHeaders } from "./costHeaders.js"
import { keepAlive, sendAsStream, sendPlain } from "./frames.js"
import { Relay } from "./relay.js"
import { type Chat, readChat } from "./request.js"
import { cacheKeyFor, isWorthKeeping, keep, lookUp } from "./responseCache.js"

const STICKY_MILLIS = 30 * 60_000

/** The names are the caller's, so they are kept to what is plain and short in a header. */
const asHeader = (names: ReadonlyArray<string>): string =>
  names
    .slice(0, 50)
    .map((name) => name.slice(0, 64).replace(/[^\w.-]/g, "?"))
    .join(",")

const stickyKeyFor = (exchange: Exchange, { body }: Chat): string | undefined => {
  const who = body.session_id || body.user || body.prompt_cache_key
  return who ? sha256(`${tenantOf(exchange)}\n${who}`) : undefined
}

const askProviders = (
  exchange: Exchange,
  chat: Chat,
  candidates: ReadonlyArray<Candidate>,
  cacheKey: string | undefined,
  arrival: number
): Effect.Effect<void, GatewayError> => {
  let relay: Relay | undefined
  const answering = Effect.gen(function* () {
    const { state, response, record } = exchange
    const { stickyProviders } = state.store
    const start = exchange.now()
    const stickyKey = stickyKeyFor(exchange, chat)
    const sticky =
      stickyKey && candidates.length > 1 ? yield* tryStore(exchange, stickyProviders.get(stickyKey)) : undefined

    const answer = yield* followPlan(orderPlan(candidates, chat, sticky, exchange), exchange, {
      make: (route, terms) => {
        record.model = route.offering.model
        record.provider = route.offering.provider
        relay = chat.body.stream ? new Relay(exchange, chat, route) : undefined
        return callRoute(exchange, chat, route, relay, terms)
      },
      flawOf
    })
    const completion = toCompletion(answer, chat)
    // Before the last byte, so that the caller's next request finds both.
    if (cacheKey && isWorthKeeping(answer, completion)) yield* keep(exchange, cacheKey, completion)
    if (stickyKey) yield* tryStore(exchange, stickyProviders.set(stickyKey, completion.provider, STICKY_MILLIS))

    if (relay !== undefined) return relay.finish(answer, completion)
    const costs = chat.hasControls ? costHeaders(answer, start) : {}
    for (const [name, value] of Object.entries(costs)) response.setHeader(name, value)
    sendPlain(exchange, completion)
  })
  const stopKeepAlive = chat.body.stream ? keepAlive(exchange, arrival) : undefined
  return withExit(answering, (exit) => {
    stopKeepAlive?.()
    const { headersSent, destroyed } = exchange.response
    const stopped = () => new GatewayError({ status: 502, message: "The gateway had to stop this reply." })
    if (Exit.isFailure(exit) && headersSent && !destroyed)
      relay?.fail(Option.getOrElse(Cause.failureOption(exit.cause), stopped))
    return exit
  })
}

/** `POST …/chat/completions`, once its key has been let in. */
export const complete = (exchange: Exchange): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const { response, record, generation, now } = exchange
    const arrival = now()
    const chat = yield* readChat(yield* Effect.interruptible(readBody(exchange)), exchange.dialect)
    if (chat.unenforced.length > 0) response.setHeader("X-Heddle-Unenforced-Fields", asHeader(chat.unenforced))
    const candidates = yield* candidatesFor(chat, generation, exchange.key?.models, now())

    const cacheKey = cacheKeyFor(exchange, chat, candidates)
    const hit = cacheKey === undefined ? undefined : yield* lookUp(exchange, cacheKey)
    if (cacheKey !== undefined) response.setHeader("X-Cache", (record.cache = hit ? "HIT" : "MISS"))
    if (hit === undefined) return yield* askProviders(exchange, chat, candidates, cacheKey, arrival)

    const { storedAt, completion } = hit
    Object.assign(record, { model: completion.model, provider: completion.provider })
    response.setHeader("X-Cache-Age", Math.max(0, Math.floor((now() - storedAt) / 1000)))
    if (chat.body.stream) sendAsStream(exchange, completion, chat)
    else sendPlain(exchange, completion)
  })
