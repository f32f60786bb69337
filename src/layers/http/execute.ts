// The one loop that every request to a provider goes through: reserve, guard, sign, send, account, retry.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Random from "effect/Random"
import { mergeHeaders } from "../../schema/internal/headers.js"
import type { ModelError } from "../../schema/ModelError.js"
import { errorOf, withExit } from "../../services/internal/exit.js"
import { thenForget } from "../../services/internal/forget.js"
import { allowsRequests, requestBlocked } from "../../services/internal/guard.js"
import { findService } from "../../services/internal/lookup.js"
import { type Hold, reserve, type Restore } from "../../services/internal/reserve.js"
import type { Receiver, ResponseHead } from "../../services/internal/transport.js"
import { RequestGuard } from "../../services/RequestGuard.js"
import { account } from "./accounting.js"
import { collect, type Framing, MIB } from "./body.js"
import { type Remote, secretsOf } from "./connection.js"
import { statusError, timeoutError, transportError } from "./errors/failures.js"
import type { Attempt, Ending, Operation, Reader } from "./operation.js"

const MAX_ERROR_BYTES = 4 * MIB

const succeeded = ({ status }: ResponseHead): boolean => status >= 200 && status < 300

const exchange = <A>(
  { transport, idleMillis }: Remote,
  { outgoing: { method, url, body }, firstEventTimeoutMillis, lookup, trace }: Operation<A>,
  attempt: Attempt,
  reader: Reader<A>
): Effect.Effect<void, ModelError> => {
  let refusal: Framing | undefined
  let refusalText = ""
  let isRefusalFull = false
  const receiver: Receiver = {
    sending: () => void (attempt.sent = true),
    connected: () => void (attempt.connected = true),
    hasAnswered: () => attempt.delivered || reader.hasAnswered?.() === true,
    head: (head) => {
      attempt.head = head
      if (succeeded(head)) return reader.head?.(head)
      refusal = collect(
        MAX_ERROR_BYTES,
        () => (isRefusalFull = true),
        (text) => (refusalText = text)
      )
    },
    bytes: (bytes) => {
      if (refusal === undefined) return reader.bytes(bytes)
      refusal.push(bytes)
      return isRefusalFull ? "abandon" : "more"
    },
    deliver: () => reader.deliver?.()
  }

  /** `broken` is how the transfer failed. That no longer matters once the status has said it all. */
  const conclude = (broken: ModelError | undefined): Effect.Effect<void, ModelError> => {
    const [{ head }, now] = [attempt, trace.clock.unsafeCurrentTimeMillis()]
    refusal?.end()
    const error = !head
      ? broken
      : refusal
        ? statusError(attempt, head, refusalText, now)
        : reader.end(head, broken, now)
    const delivered = receiver.deliver() ?? Effect.void
    return error === undefined ? delivered : Effect.zipRight(delivered, Effect.fail(error))
  }
  const { headers, secrets } = attempt
  const request = { method, url, headers, body, idleMillis, firstEventTimeoutMillis, lookup, span: trace.span, secrets }
  return Effect.matchEffect(transport(request, receiver), {
    onSuccess: () => conclude(undefined),
    onFailure: (it) =>
      conclude(it.type === "silence" ? timeoutError(attempt, it.millis) : transportError(attempt, it.cause))
  })
}

/** The guard comes before the credentials, as fetching them may be a real request too. */
const send = <A>(
  remote: Remote,
  operation: Operation<A>,
  attempt: Attempt,
  reader: Reader<A>
): Effect.Effect<void, ModelError> => {
  const { outgoing, lookup, trace } = operation
  if (!remote.offline && !allowsRequests(findService(lookup, RequestGuard)))
    return Effect.fail(requestBlocked(outgoing.url))
  if (remote.authorizer === undefined) return exchange(remote, operation, attempt, reader)
  return Effect.flatMap(Effect.withParentSpan(remote.authorizer.sign(outgoing), trace.span), (signed) => {
    attempt.headers = mergeHeaders(attempt.headers, signed)
    return exchange(remote, operation, attempt, reader)
  })
}

const FIRST_WAIT_MILLIS = 500
const LONGEST_BACKOFF_MILLIS = 8_000

/** A caller that is asked to wait longer would rather hear of it. */
const LONGEST_RETRY_AFTER_MILLIS = 60_000

/** Waits until it is time for the next attempt, or fails with `error` if there is to be none. */
export const waitToRetry = (
  error: ModelError,
  { attempts, delivered, head }: Pick<Attempt, "attempts"> & Partial<Pick<Attempt, "delivered" | "head">>,
  maxRetries: number
): Effect.Effect<void, ModelError> => {
  const hasMoved = head !== undefined && head.status < 400 && head.status >= 300
  if (error._tag !== "ApiError" || delivered || hasMoved || attempts > maxRetries) return Effect.fail(error)
  const advice = head?.headers["x-should-retry"]
  const asked = error.retryAfter ?? 0
  if (advice === "false" || !(error.retryable || advice === "true") || asked > LONGEST_RETRY_AFTER_MILLIS) {
    return Effect.fail(error)
  }
  const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempts - 1), LONGEST_BACKOFF_MILLIS)
  return Effect.flatMap(Random.nextRange(0.75, 1), (jitter) => Effect.sleep(Math.max(backoff * jitter, asked)))
}

/**
 * Run it once, and uninterruptibly. It gives `restore` only its sending and waiting, so that every attempt is accounted
 * for.
 */
export const execute = <A>(remote: Remote, operation: Operation<A>, restore: Restore): Effect.Effect<A, ModelError> => {
  const { outgoing, lookup, trace, prompts, quote, isNative = false, maxRetries = remote.maxRetries } = operation
  const renew = remote.authorizer?.renew
  const from = (attempts: number, renewals: number, hold: Hold | undefined): Effect.Effect<A, ModelError> => {
    const attempt: Attempt = {
      url: outgoing.url,
      prompts,
      attempts,
      secrets: () => secretsOf(remote.connection, attempt.headers),
      isNative,
      at: trace.clock.unsafeCurrentTimeMillis(),
      hold,
      headers: outgoing.headers,
      sent: false,
      connected: false,
      head: undefined,
      delivered: false
    }
    const reader = operation.reader(attempt)
    const goOn = (exit: Ending): Effect.Effect<A, ModelError> => {
      if (Exit.isSuccess(exit)) return Exit.succeed(reader.result())
      const error = errorOf(exit)
      if (error === undefined) return Exit.failCause(exit.cause)
      const renews = renew !== undefined && attempt.head?.status === 401 && renewals === 0
      const wait = renews ? renew(attempt.headers) : waitToRetry(error, attempt, maxRetries + renewals)
      return Effect.flatMap(restore(wait), () => reserved(attempts + 1, renewals + Number(renews)))
    }
    const sending = Effect.suspend(thenForget(() => send(remote, operation, attempt, reader)))
    return withExit(restore(sending), (exit) => {
      const bill = reader.bill?.(exit)
      return bill ? Effect.flatMap(account(operation, attempt, bill, errorOf(exit)), () => goOn(exit)) : goOn(exit)
    })
  }
  const reserved = (attempts: number, renewals: number): Effect.Effect<A, ModelError> =>
    quote === undefined
      ? from(attempts, renewals, undefined)
      : Effect.flatMap(reserve(lookup[0], quote, restore), (hold) => from(attempts, renewals, hold))
  return reserved(1, 0)
}
