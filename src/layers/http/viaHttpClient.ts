import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientError } from "@effect/platform/HttpClientError"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import type { HttpClientResponse } from "@effect/platform/HttpClientResponse"
import * as Channel from "effect/Channel"
import type * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { constTrue } from "effect/Function"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { registerSecrets } from "../../services/internal/httpClientMarks.js"
import { findService } from "../../services/internal/lookup.js"
import {
  type HttpRequest,
  LINGER_MILLIS,
  type Receiver,
  type Transport,
  type TransportFailure
} from "../../services/internal/transport.js"
import { withFetchOptions } from "./fetchOptions.js"

/** Tells the timer when the provider is being waited for. Time spent waiting for a slow consumer is not silence. */
interface Listening {
  readonly start: () => void
  readonly stop: () => void
}

/**
 * Interrupts `run` and fails with `onSilence` once it has listened for `millis` in one stretch. One timer serves the
 * whole exchange: a timeout around each read would cost more than decoding it.
 */
const withIdleTimeout = <A, E, R, E2>(
  millis: number,
  onSilence: () => E2,
  run: (listening: Listening) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | E2, R> =>
  Effect.clockWith((clock) => {
    let since: number | undefined = clock.unsafeCurrentTimeMillis()
    const listening: Listening = {
      start: () => void (since = clock.unsafeCurrentTimeMillis()),
      stop: () => void (since = undefined)
    }
    const watch: Effect.Effect<never, E2> = Effect.suspend(() => {
      const left = since === undefined ? millis : since + millis - clock.unsafeCurrentTimeMillis()
      return left > 0 ? Effect.zipRight(Effect.sleep(left), watch) : Effect.fail(onSilence())
    })
    return Effect.raceFirst(Effect.interruptible(run(listening)), Effect.interruptible(watch))
  })

type Send = Effect.Effect<HttpClientResponse, HttpClientError, Scope.Scope>
type Pull = Effect.Effect<Either.Either<Chunk.Chunk<Uint8Array>, unknown>, HttpClientError>

const sendWith = (client: HttpClient.HttpClient.With<HttpClientError, Scope.Scope>, request: HttpRequest): Send => {
  const { method, url, headers, secrets, lookup } = request
  // Secrets are known by the body, so even an empty one is a new object.
  const body =
    method === "POST"
      ? HttpBody.uint8Array(request.body, headers["content-type"])
      : (Object.create(HttpBody.empty) as HttpBody.Empty)
  registerSecrets(body, secrets)
  const init = findService(lookup, FetchHttpClient.RequestInit)
  return client.execute(HttpClientRequest.modify(HttpClientRequest.make(method)(url), { headers, body })).pipe(
    (send) => (init === undefined ? send : Effect.provideService(send, FetchHttpClient.RequestInit, init)),
    // A client with a status filter has still received the provider's explanation.
    Effect.catchAll((error) => (error.reason === "StatusCode" ? Effect.succeed(error.response) : Effect.fail(error)))
  )
}

const drain = (pull: Pull): Effect.Effect<void, HttpClientError> =>
  Effect.flatMap(pull, (next) => (Either.isLeft(next) ? Effect.void : drain(pull)))

const transfer = (send: Send, listening: Listening, receiver: Receiver): Effect.Effect<unknown, HttpClientError> => {
  /** Gives the rest of the body when it is worth draining. */
  const read = (pull: Pull): Effect.Effect<Pull | undefined, HttpClientError> => {
    listening.start()
    return Effect.flatMap(pull, (next) => {
      listening.stop()
      if (Either.isLeft(next)) return Effect.succeed(undefined)
      for (const bytes of next.right) {
        const decision = receiver.bytes(bytes)
        if (decision !== "more") return Effect.succeed(decision === "finished" ? pull : undefined)
      }
      const wait = receiver.deliver()
      return wait === undefined ? read(pull) : Effect.flatMap(wait, () => read(pull))
    })
  }

  return Effect.acquireUseRelease(
    Scope.make(),
    (scope) =>
      Scope.extend(send, scope).pipe(
        Effect.flatMap((response) => {
          receiver.head({ status: response.status, headers: response.headers })
          return Channel.toPullIn(Stream.toChannel(response.stream), scope)
        }),
        Effect.flatMap(read)
      ),
    (scope, exit) =>
      Exit.isSuccess(exit) && exit.value !== undefined
        ? drain(exit.value).pipe(
            // A fiber forked by a finalizer cannot be interrupted, and so could not time out.
            Effect.interruptible,
            Effect.timeout(LINGER_MILLIS),
            Effect.ensuring(Scope.close(scope, exit)),
            Effect.ignore,
            Effect.forkDaemon
          )
        : Scope.close(scope, exit)
  )
}

export const viaHttpClient = (given: HttpClient.HttpClient): Transport => {
  // The client's own span would record the URL's query and, on failure, the whole request.
  const client = given.pipe(withFetchOptions, HttpClient.withTracerDisabledWhen(constTrue), HttpClient.withScope)
  return (request, receiver) => {
    const { idleMillis, firstEventTimeoutMillis, span } = request
    const exchange = withIdleTimeout(
      idleMillis,
      (): TransportFailure => ({ type: "silence", millis: idleMillis }),
      (listening) => {
        receiver.sending()
        receiver.connected()
        return Effect.catchAll(transfer(sendWith(client, request), listening, receiver), ({ reason, cause }) =>
          reason === "EmptyBody" ? Effect.void : Effect.fail<TransportFailure>({ type: "broken", cause })
        )
      }
    ).pipe(Effect.withParentSpan(span))
    if (firstEventTimeoutMillis === undefined) return exchange
    const deadline = Effect.flatMap(Effect.sleep(firstEventTimeoutMillis), () =>
      receiver.hasAnswered()
        ? Effect.never
        : Effect.fail<TransportFailure>({ type: "silence", millis: firstEventTimeoutMillis })
    )
    return Effect.raceFirst(exchange, deadline)
  }
}
