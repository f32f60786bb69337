import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { allowsRequests, blockedRequestError, processBlocks, requestBlocked } from "./internal/guard.js"
import { isOffline } from "./internal/httpClientMarks.js"
import { findService, makeServiceLookup } from "./internal/lookup.js"

/** Decides whether real requests may leave. Without one, they may unless the whole process is blocked. */
export class RequestGuard extends Context.Tag("heddle/RequestGuard")<RequestGuard, { readonly allows: boolean }>() {}

/** Blocks real model requests for the program or the model layer that it is provided to. */
export const block: Layer.Layer<RequestGuard> = Layer.succeed(RequestGuard, { allows: false })

/** Lifts any block for the effect that it is provided to. */
export const allow: Layer.Layer<RequestGuard> = Layer.succeed(RequestGuard, { allows: true })

/** Blocks real model requests in the whole process until the scope closes. Scopes may overlap. */
export const blockRealModelRequests: Effect.Effect<void, never, Scope.Scope> = Effect.acquireRelease(
  Effect.sync(() => void processBlocks.open++),
  () => Effect.sync(() => processBlocks.open--)
)

/** Whether a real request made from here would be let through. */
export const allowRealModelRequests: Effect.Effect<boolean> = Effect.map(Effect.flatten(makeServiceLookup), (found) =>
  allowsRequests(findService(found, RequestGuard))
)

/**
 * Wraps an `HttpClient` so that a block stops everything sent through it. Models fail with `RequestBlocked`; other
 * users of the client get a `RequestError` with that as its cause.
 */
export const httpClient: Layer.Layer<HttpClient.HttpClient, never, HttpClient.HttpClient> = Layer.fresh(
  Layer.effect(
    HttpClient.HttpClient,
    Effect.zipWith(HttpClient.HttpClient, makeServiceLookup, (client, lookup) =>
      isOffline(client)
        ? client
        : HttpClient.transform(client, (send, request) =>
            Effect.flatMap(lookup, (found) =>
              allowsRequests(findService(found, RequestGuard))
                ? send
                : Effect.fail(blockedRequestError(request, requestBlocked(request.url)))
            )
          )
    )
  )
)
