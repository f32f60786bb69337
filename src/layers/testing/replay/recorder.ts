import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { runListener } from "../../../services/internal/callbacks.js"
import type { Append } from "../../stores/appendLines.js"
import { type Exchange, hasNoBody, maskFor, RECORDING_FORMAT, storedRequest, storedResponse } from "./exchange.js"

/** Passes each reply on as it arrives, and stores as much of it as was read. */
export const recording = (
  client: HttpClient.HttpClient,
  append: Append
): Effect.Effect<HttpClient.HttpClient, never, Scope.Scope> => {
  // A caller may finish on a reply's last event, and close the layer before the body has ended.
  const unsaved = new Set<() => Exchange>()
  const save = (exchange: () => Exchange): Effect.Effect<void> =>
    runListener("The recording", () => (unsaved.delete(exchange) ? append(exchange()) : undefined))

  const tee = (
    request: HttpClientRequest,
    response: HttpClientResponse.HttpClientResponse
  ): Effect.Effect<HttpClientResponse.HttpClientResponse> => {
    const { status, headers } = response
    const chunks: Array<Uint8Array> = []
    const exchange = (): Exchange => {
      const mask = maskFor(request)
      return {
        ...RECORDING_FORMAT,
        request: storedRequest(request, mask),
        response: storedResponse(status, headers, Buffer.concat(chunks), mask)
      }
    }
    unsaved.add(exchange)
    if (hasNoBody(status)) return Effect.as(save(exchange), response)
    return response.stream.pipe(
      Stream.map((bytes) => (chunks.push(bytes), bytes)),
      // The error itself holds the request.
      Stream.mapError(({ cause }) => cause),
      Stream.ensuring(save(exchange)),
      Stream.toReadableStreamEffect(),
      Effect.map((body) => HttpClientResponse.fromWeb(request, new Response(body, { status, headers })))
    )
  }

  return Effect.as(
    Effect.addFinalizer(() => Effect.forEach([...unsaved], save)),
    HttpClient.transform(client, (send, request) => Effect.flatMap(send, (response) => tee(request, response)))
  )
}
