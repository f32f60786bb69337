import * as NodeHttpServerRequest from "@effect/platform-node/NodeHttpServerRequest"
import * as NodeStream from "@effect/platform-node/NodeStream"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { PassThrough } from "node:stream"
import { CALLER_LEFT, type Handler } from "./handle.js"

/** The handler runs in the request's scope, since a stream goes on after its response has been returned. */
export const toHttpApp = (handle: Handler): HttpApp.Default<never, Scope.Scope> =>
  Effect.gen(function* () {
    const request = yield* HttpServerRequest
    const message = NodeHttpServerRequest.toIncomingMessage(request)
    const response = yield* Deferred.make<HttpServerResponse.HttpServerResponse>()
    const respond = (value: HttpServerResponse.HttpServerResponse): void =>
      Deferred.unsafeDone(response, Effect.succeed(value))

    yield* handle(message, request.url, {
      send: (status, headers, body) =>
        respond(
          body === ""
            ? HttpServerResponse.empty({ status, headers })
            : HttpServerResponse.text(body, { status, headers, contentType: headers["Content-Type"] })
        ),
      open: (headers) => {
        const body = new PassThrough()
        const bytes = NodeStream.fromReadable<unknown, Uint8Array>(() => body, identity).pipe(
          // A server that gives up on a body ends it cleanly, and a client would take the reply for whole.
          Stream.ensuring(Effect.sync(() => body.readableEnded || message.socket.destroy()))
        )
        respond(HttpServerResponse.stream(bytes, { headers, contentType: headers["Content-Type"] }))
        return body
      }
    }).pipe(
      Effect.ensuring(Effect.sync(() => respond(HttpServerResponse.empty({ status: CALLER_LEFT })))),
      Effect.interruptible,
      Effect.forkScoped
    )
    return yield* Effect.interruptible(Deferred.await(response))
  })
