import * as NodeHttpServerRequest from "@effect/platform-node/NodeHttpServerRequest"
import * as NodeStream from "@effect/platform-node/NodeStream"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import { identity } from "effect/Function"
import * as Stream from "effect/Stream"
import { PassThrough } from "node:stream"
import { CALLER_LEFT, type Handler } from "./handle.js"
import { onceClosed } from "./reply.js"

/** A stream goes on after its response has been returned, so the handler runs in `running`, which the gateway owns. */
export const toHttpApp = (handle: Handler, running: FiberSet.FiberSet): HttpApp.Default =>
  Effect.gen(function* () {
    const request = yield* HttpServerRequest
    const message = NodeHttpServerRequest.toIncomingMessage(request)
    const response = yield* Deferred.make<HttpServerResponse.HttpServerResponse>()
    const respond = (value: HttpServerResponse.HttpServerResponse): void =>
      Deferred.unsafeDone(response, Effect.succeed(value))

    const fiber = yield* handle(message, request.url, {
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
      (handling) => FiberSet.run(running, handling)
    )
    onceClosed(message, NodeHttpServerRequest.toServerResponse(request), () =>
      fiber.unsafeInterruptAsFork(FiberId.none)
    )
    return yield* Effect.onInterrupt(Effect.interruptible(Deferred.await(response)), () => Fiber.interrupt(fiber))
  })
