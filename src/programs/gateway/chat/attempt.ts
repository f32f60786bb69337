import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { callModel } from "../../../layers/providers/shared/call.js"
import { DEFAULT_MAX_TOKENS } from "../../../layers/providers/shared/claude/thinking.js"
import type { Prompt } from "../../../layers/providers/shared/protocol.js"
import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import { add } from "../../../schema/spend/decimal.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { errorOf, withExit } from "../../../services/internal/exit.js"
import type { Transport } from "../../../services/internal/transport.js"
import { chargeBudget } from "../access/budget.js"
import { type Exchange, tenantOf } from "../http/exchange.js"
import type { Terms } from "../routing/attempts.js"
import type { Route } from "../routing/directory.js"
import { isOwnTimeout } from "../routing/failures.js"
import { type Bill, billOf } from "./bill.js"
import type { Answer } from "./completion.js"
import { requestFor } from "./forRoute.js"
import type { Relay } from "./relay.js"
import type { Chat } from "./request.js"
import { estimateParts, tokensOfBytes } from "./size.js"

const book = (exchange: Exchange, route: Route, { usage, usd }: Bill): Effect.Effect<void> => {
  const { record, state } = exchange
  if (usage.totalTokens === 0) return Effect.void
  record.inputTokens = (record.inputTokens ?? 0) + usage.inputTokens
  record.outputTokens = (record.outputTokens ?? 0) + usage.outputTokens
  if (usd !== undefined) record.cost = record.cost === undefined ? usd : add(record.cost, usd)
  state.metrics.spent(tenantOf(exchange), route.id, usage, usd)
  return chargeBudget(exchange, { usd: usd ?? "0", tokens: usage.totalTokens })
}

/** A stream whose provider is still sending pings when its time is up has only the idle limit from then on. */
const whileAlive =
  (transport: Transport, now: () => number, answerMillis: number): Transport =>
  (post, receiver) => {
    const halfTime = now() + answerMillis / 2
    let isAlive = false
    return transport(post, {
      ...receiver,
      hasAnswered: () => isAlive || receiver.hasAnswered(),
      bytes: (bytes) => {
        isAlive ||= receiver.hasAnswered() || now() >= halfTime
        return receiver.bytes(bytes)
      }
    })
  }

/** The most that the model may write: the limit that it is sent, or else its own. */
const outputLimitOf = ({ settings, profile }: Prompt): number =>
  Math.min(
    settings.maxTokens ?? (profile.protocol === "anthropic" ? DEFAULT_MAX_TOKENS : Infinity),
    profile.maxOutputTokens ?? Infinity
  )

/** Calls one route, and charges the key for that call however it ends. With a relay the reply is streamed. */
export const callRoute = (
  exchange: Exchange,
  chat: Chat,
  route: Route,
  relay: Relay | undefined,
  { begin, answerMillis }: Terms
): Effect.Effect<Answer, ModelError | SetupError> =>
  Effect.flatMap(route.client(), (client) => {
    const { offering } = route
    const metadata = { requestId: exchange.record.requestId, tenant: exchange.key?.id }
    const request = requestFor(chat, client, offering.promptCache === true, metadata)
    let spend: Spend | undefined
    // An operator who limits each attempt wants the next route by then, pings or not.
    const isPatient = relay !== undefined && exchange.generation.millis.attempt === Infinity
    const transport = isPatient ? whileAlive(client.transport, exchange.now, answerMillis) : client.transport
    let outputLimit = Infinity
    const call = callModel({ ...client, transport }, request, {
      // The library may lower the limit, or raise it for reasoning.
      onPrepared: ({ prompt }) => (outputLimit = outputLimitOf(prompt)),
      listen: relay && ((prepared) => relay.listen(prepared, begin)),
      onSpend: (reported) => (spend = reported),
      answerMillis,
      isSound: true
    })
    return withExit(Effect.interruptible(call), (exit) => {
      const written = exit._tag === "Success" ? estimateParts(exit.value.parts) : tokensOfBytes(relay?.written ?? 0)
      const bill =
        spend &&
        billOf(spend, offering, {
          inputTokens: chat.inputTokens,
          outputTokens: written,
          timedOut: isOwnTimeout(errorOf(exit))
        })
      const answer = Exit.map(exit, (response) => ({
        route,
        protocol: client.protocol.name,
        response,
        bill: bill!,
        outputLimit
      }))
      return bill === undefined ? answer : Effect.flatMap(book(exchange, route, bill), () => answer)
    })
  })
