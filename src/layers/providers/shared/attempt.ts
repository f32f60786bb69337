import * as Effect from "effect/Effect"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { Push } from "../../../services/internal/eventStream.js"
import type { ServiceLookup } from "../../../services/internal/lookup.js"
import type { Receiver, ResponseHead, Transport } from "../../../services/internal/transport.js"
import { type Connection, secretsOf } from "./connection.js"
import type { Outgoing } from "./credentials.js"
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
import { Reply } from "./reply/reply.js"
import { provisionalIn } from "./reply/restore.js"
import { waitsForClosingTag } from "./reply/thinkTags.js"
import type { Prepared } from "./request/prepare.js"
import type { Trace } from "./telemetry/trace.js"

/** Takes the events of one network chunk. */
export type Emit = Push<StreamEvent>

/** All that stays the same from one attempt of a call to the next. */
export interface CallContext {
  readonly protocol: Protocol
  readonly connection: Connection
  readonly request: ModelRequest
  readonly prepared: Prepared
  readonly outgoing: Outgoing
  readonly transport: Transport
  readonly idleMillis: number
  readonly lookup: ServiceLookup
  readonly trace: Trace
  /** Absent on a plain call. */
  readonly emit: Emit | undefined
}

/** One HTTP exchange. It is filled in as it goes, so that it also tells how far a failed or interrupted one got. */
export interface Attempt {
  readonly errorContext: ErrorContext
  readonly reply: Reply
  readonly at: number
  /** With the credentials of this attempt. */
  headers: HeaderMap
  sent: boolean
  head: ResponseHead | undefined
  /** Whether the caller has seen an event. */
  delivered: boolean
}

export const newAttempt = (
  { connection, request, prepared, outgoing, trace }: CallContext,
  attempts: number
): Attempt => {
  const { modelName, stream } = prepared.prompt
  const attempt: Attempt = {
    errorContext: { url: outgoing.url, request, attempts, secrets: () => secretsOf(connection, attempt.headers) },
    reply: new Reply(prepared.toolNames.toCaller, waitsForClosingTag(modelName, stream), provisionalIn(prepared)),
    at: trace.clock.unsafeCurrentTimeMillis(),
    headers: outgoing.headers,
    sent: false,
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
export const runAttempt = (call: CallContext, attempt: Attempt): Effect.Effect<void, ModelError> => {
  const { errorContext, reply, headers } = attempt
  const streamFraming = call.protocol.streamFraming?.make ?? serverSentEvents
  const decoder = call.protocol.decoder(reply)
  let framing: Framing | undefined
  let errorText = ""
  let errorFull = false
  const { firstEventTimeoutMillis, waitWhilePinged } = call.prepared.prompt.settings
  // Bytes in the first half of the wait, such as those that open the stream, do not show that it is still alive.
  const pingsCountFrom = waitWhilePinged && call.emit ? attempt.at + (firstEventTimeoutMillis ?? 0) / 2 : undefined
  let isPinged = false
  const readEnough = (): boolean => errorFull || reply.failure !== undefined || reply.progress === "closed"

  const receiver: Receiver = {
    sending: () => void (attempt.sent = true),
    hasAnswered: () => attempt.delivered || isPinged,
    head: (head) => {
      attempt.head = head
      if (!succeeded(head))
        framing = errorBody(
          () => (errorFull = true),
          (text) => (errorText = text)
        )
      else framing = (isEventStream(head, call.prepared.prompt.stream) ? streamFraming : jsonBody)(decoder, reply)
    },
    bytes: (bytes) => {
      if (pingsCountFrom !== undefined && !attempt.delivered)
        isPinged = call.trace.clock.unsafeCurrentTimeMillis() >= pingsCountFrom
      framing?.push(bytes)
      if (!readEnough()) return "more"
      return reply.progress === "closed" ? "finished" : "abandon"
    },
    deliver: () => {
      const events = reply.takeEvents()
      if (call.emit === undefined || events.length === 0) return undefined
      attempt.delivered = true
      return call.emit(events)
    }
  }

  /** `broken` is how the transfer failed. That no longer matters once the status or the reply has said it all. */
  const failureOf = (broken: ModelError | undefined, now: number): ModelError | undefined => {
    const { head } = attempt
    if (head === undefined) return broken
    if (!succeeded(head)) {
      framing?.end()
      return statusError(errorContext, head, errorText, now)
    }
    if (broken === undefined && !readEnough()) framing?.end()
    if (reply.failure !== undefined) return replyError(errorContext, head, reply.failure, now)
    if (reply.progress === "partial") return broken ?? truncatedError(errorContext)
    decoder.finish?.()
    reply.checkKept()
    if (reply.failure !== undefined) return replyError(errorContext, head, reply.failure, now)
    for (const draft of reply.drafts) reply.end(draft)
    return undefined
  }

  const { outgoing, idleMillis, lookup, trace } = call
  const { url, body } = outgoing
  const post = {
    url,
    headers,
    body,
    idleMillis,
    firstEventTimeoutMillis,
    lookup,
    span: trace.span,
    secrets: errorContext.secrets
  }
  const conclude = (broken: ModelError | undefined): Effect.Effect<void, ModelError> => {
    const error = failureOf(broken, trace.clock.unsafeCurrentTimeMillis())
    const delivered = receiver.deliver() ?? Effect.void
    return error === undefined ? delivered : Effect.zipRight(delivered, Effect.fail(error))
  }
  return Effect.matchEffect(call.transport(post, receiver), {
    onSuccess: () => conclude(undefined),
    onFailure: (it) =>
      conclude(it.type === "silence" ? timeoutError(errorContext, it.millis) : transportError(errorContext, it.cause))
  })
}
