import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Snapshot } from "../../../schema/catalog/offering.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { Push } from "../../../services/internal/eventStream.js"
import type { ServiceLookup } from "../../../services/internal/lookup.js"
import { type Hold, unlessAwaited } from "../../../services/internal/reserve.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"
import type { Receiver, ResponseHead, Transport } from "../../../services/internal/transport.js"
import { type Connection, secretsOf } from "./connection.js"
import type { Authorizer, Outgoing } from "./credentials.js"
import {
  type ErrorContext,
  replyError,
  statusError,
  timeoutError,
  transportError,
  truncatedError
} from "./errors/failures.js"
import type { Framing, Protocol } from "./protocol.js"
import { errorBody, jsonBody, serverSentEvents } from "./reply/framing.js"
import { Relay } from "./reply/relay.js"
import { Reply } from "./reply/reply.js"
import { provisionalIn } from "./reply/response.js"
import { waitsForClosingTag } from "./reply/thinkTags.js"
import type { Prepared } from "./request/prepare.js"
import type { Trace } from "./telemetry.js"
import type { Terms } from "./terms.js"

/** Takes the events of one network chunk. */
export type Emit = Push<StreamEvent>

/** What the last whole reply showed about the next. */
export interface Outlook {
  readonly outputTokens: number
  /** A deployment has no price of its own, but its replies name the model behind it. */
  readonly modelName: string | undefined
  /** Its record, if it stated its bill. */
  readonly billed: Spend | undefined
  /** Those that it was not asked for, which an account's own settings can cause. */
  readonly terms: Terms | undefined
}

/** All that a provider layer fixes when it is built. */
export interface Client {
  readonly protocol: Protocol
  readonly catalog: Snapshot
  readonly target: ModelTarget
  readonly extraBody: JsonObject | undefined
  readonly connection: Connection
  readonly authorizer: Authorizer | undefined
  readonly transport: Transport
  readonly offline: boolean
  readonly maxRetries: number
  readonly idleMillis: number
  /** What the layer was given. */
  readonly services: Context.Context<never>
  last: Outlook | undefined
}

/** All that one HTTP exchange needs. */
export interface Exchange {
  readonly client: Client
  readonly request: ModelRequest
  readonly prepared: Prepared
  readonly outgoing: Outgoing
  readonly lookup: ServiceLookup
  readonly trace: Pick<Trace, "span" | "clock">
  /** Absent on a plain call. */
  readonly emit: Emit | undefined
}

/** All that stays the same from one attempt of a call to the next. */
export interface CallContext extends Exchange {
  readonly trace: Trace
}

/** One HTTP exchange. It is filled in as it goes, so that it also tells how far a failed or interrupted one got. */
export interface Attempt extends ErrorContext {
  readonly reply: Reply
  readonly at: number
  /** Absent where no limit applies. */
  readonly hold: Hold | undefined
  /** With the credentials of this attempt. */
  headers: HeaderMap
  sent: boolean
  connected: boolean
  head: ResponseHead | undefined
  /** Whether the caller has seen an event. */
  delivered: boolean
}

export const newAttempt = (call: Exchange, attempts: number, hold: Hold | undefined): Attempt => {
  const { client, request, prepared, outgoing, trace } = call
  const { modelName, stream } = prepared.prompt
  const attempt: Attempt = {
    url: outgoing.url,
    request,
    attempts,
    secrets: () => secretsOf(client.connection, attempt.headers),
    isNative: prepared.native !== undefined,
    reply: new Reply(
      client.protocol.name,
      prepared.toolNames.toCaller,
      waitsForClosingTag(modelName, stream),
      provisionalIn(prepared),
      prepared.asked
    ),
    at: trace.clock.unsafeCurrentTimeMillis(),
    hold,
    headers: outgoing.headers,
    sent: false,
    connected: false,
    head: undefined,
    delivered: false
  }
  return attempt
}

const succeeded = ({ status }: ResponseHead): boolean => status >= 200 && status < 300

/** An error in a 200 comes as plain JSON even when a stream was asked for, and some endpoints only stream. */
const isEventStream = ({ headers }: ResponseHead, asked: boolean): boolean =>
  /event-?stream/i.test(headers["content-type"] ?? "") || (asked && !/json|html/i.test(headers["content-type"] ?? ""))

/** Succeeds once `attempt.reply` is whole. */
export const runAttempt = (call: Exchange, attempt: Attempt): Effect.Effect<void, ModelError> => {
  const { client, prepared, outgoing, lookup, trace, emit } = call
  const { protocol, transport, idleMillis } = client
  const { reply, headers, secrets } = attempt
  const streamFraming = protocol.streamFraming?.make ?? serverSentEvents
  const decoder = protocol.decoder(reply)
  let framing: Framing | undefined
  let errorText = ""
  let errorFull = false
  const { firstEventTimeoutMillis, waitWhilePinged } = prepared.prompt.settings
  // Bytes in the first half of the wait, such as those that open the stream, do not show that it is still alive.
  const pingsCountFrom = waitWhilePinged && emit ? attempt.at + (firstEventTimeoutMillis ?? 0) / 2 : undefined
  let isPinged = false
  const readEnough = (): boolean => errorFull || reply.failure !== undefined || reply.progress === "closed"

  const receiver: Receiver = {
    sending: () => void (attempt.sent = true),
    connected: () => void (attempt.connected = true),
    hasAnswered: () => attempt.delivered || isPinged,
    head: (head) => {
      attempt.head = head
      reply.headers = head.headers
      const isStream = isEventStream(head, prepared.prompt.stream)
      // A reply in another form than the caller asked for is of no use to it as it is.
      if (attempt.isNative && isStream === prepared.prompt.stream) reply.relay = new Relay()
      if (!succeeded(head))
        framing = errorBody(
          () => (errorFull = true),
          (text) => (errorText = text)
        )
      else framing = (isStream ? streamFraming : jsonBody)(decoder, reply)
    },
    bytes: (bytes) => {
      if (pingsCountFrom !== undefined && !attempt.delivered)
        isPinged = trace.clock.unsafeCurrentTimeMillis() >= pingsCountFrom
      framing?.push(bytes)
      if (!readEnough()) return "more"
      return reply.progress === "closed" ? "finished" : "abandon"
    },
    deliver: () => {
      const events = reply.takeEvents()
      if (emit === undefined) return undefined
      reply.relay?.addTo(events, attempt.delivered)
      if (events.length === 0) return undefined
      attempt.delivered = true
      return unlessAwaited(emit(events), attempt.hold)
    }
  }

  /** `broken` is how the transfer failed. That no longer matters once the status or the reply has said it all. */
  const failureOf = (broken: ModelError | undefined, now: number): ModelError | undefined => {
    const { head } = attempt
    if (head === undefined) return broken
    if (!succeeded(head)) {
      framing?.end()
      return statusError(attempt, head, errorText, now)
    }
    if (broken === undefined && !readEnough()) framing?.end()
    if (reply.failure !== undefined) return replyError(attempt, head, reply.failure, now)
    if (reply.progress === "partial") return broken ?? truncatedError(attempt)
    decoder.finish?.()
    reply.checkKept()
    if (reply.failure !== undefined) return replyError(attempt, head, reply.failure, now)
    for (const draft of reply.drafts) reply.end(draft)
    return undefined
  }

  const { url, body } = outgoing
  const post = { url, headers, body, idleMillis, firstEventTimeoutMillis, lookup, span: trace.span, secrets }
  const conclude = (broken: ModelError | undefined): Effect.Effect<void, ModelError> => {
    const error = failureOf(broken, trace.clock.unsafeCurrentTimeMillis())
    const delivered = receiver.deliver() ?? Effect.void
    return error === undefined ? delivered : Effect.zipRight(delivered, Effect.fail(error))
  }
  return Effect.matchEffect(transport(post, receiver), {
    onSuccess: () => conclude(undefined),
    onFailure: (it) =>
      conclude(it.type === "silence" ? timeoutError(attempt, it.millis) : transportError(attempt, it.cause))
  })
}
