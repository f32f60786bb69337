import { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { withShortcut } from "../../services/internal/httpClientMarks.js"
import { viaDispatcher } from "./viaDispatcher.js"

/**
 * `NodeHttpClient.layerUndici`, with a shorter way from the socket to a provider layer. It uses the
 * `NodeHttpClient.Dispatcher` that it is given, such as a proxy's, or else one of its own.
 */
export const layer: Layer.Layer<HttpClient> = Layer.scoped(
  HttpClient,
  Effect.gen(function* () {
    // Loaded on use: undici is slow to import.
    const Node = yield* Effect.promise(() => import("@effect/platform-node/NodeHttpClient"))
    const dispatcher = yield* Effect.orElse(Effect.serviceOptional(Node.Dispatcher), () => Node.makeDispatcher)
    return withShortcut(Node.makeUndici(dispatcher), viaDispatcher(dispatcher))
  })
)
