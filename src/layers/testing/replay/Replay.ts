import * as HttpClient from "@effect/platform/HttpClient"
import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { SetupError } from "../../../schema/ModelError.js"
import { runListener } from "../../../services/internal/callbacks.js"
import { type Append, appendLines, readRecords } from "../../stores/jsonLines.js"
import { Exchange, hasNoBody, maskFor, RECORDING_FORMAT, storedRequest, storedResponse } from "./exchange.js"
import { playback } from "./playback.js"

/** Passes each reply on as it arrives, and stores as much of it as was read. */
const recording = (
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

/** Wraps an `HttpClient`, and adds each exchange to `file`. Credentials are left out; prompts and replies are kept. */
export const record = (file: string): Layer.Layer<HttpClient.HttpClient, SetupError, HttpClient.HttpClient> =>
  Layer.scoped(
    HttpClient.HttpClient,
    Effect.flatten(Effect.zipWith(HttpClient.HttpClient, appendLines(file), recording))
  )

/**
 * An offline `HttpClient` that answers from a recording, so a provider layer over it needs no key. A request that was
 * not recorded fails with a `MappingError` that says where it first differs from the nearest one.
 */
export const layer = (file: string): Layer.Layer<HttpClient.HttpClient, SetupError> =>
  Layer.effect(
    HttpClient.HttpClient,
    Effect.flatMap(Stream.runCollect(readRecords(file, RECORDING_FORMAT, Exchange)), (lines) => {
      const recorded = Arr.fromIterable(lines)
      return Arr.isNonEmptyArray(recorded)
        ? Effect.succeed(playback(file, recorded))
        : Effect.fail(new SetupError({ message: `${file} holds no exchange. Make a recording with Replay.record.` }))
    })
  )
