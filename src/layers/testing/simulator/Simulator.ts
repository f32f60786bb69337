import type { HttpBody } from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError } from "@effect/platform/HttpClientError"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { SetupError } from "../../../schema/ModelError.js"
import { markOffline } from "../../../services/internal/httpClientMarks.js"
import type { Options } from "./script.js"
import { makeSimulator, readBody } from "./simulate.js"

export type { Options, Reply, Request, Responder } from "./script.js"

const bytesOf = (body: HttpBody): Stream.Stream<Uint8Array, unknown> => {
  if (body._tag === "Stream") return body.stream
  if (body._tag === "Uint8Array") return Stream.succeed(body.body)
  return body._tag === "Raw" && typeof body.body === "string" ? Stream.succeed(Buffer.from(body.body)) : Stream.empty
}

/**
 * An offline `HttpClient` that answers as Anthropic and OpenAI do, for use under the real provider layers. It refuses
 * what they refuse, and keeps a prompt cache on Effect's `Clock`. Its token counts are estimates.
 */
export const layer = (options?: Options): Layer.Layer<HttpClient.HttpClient, SetupError> =>
  Layer.effect(
    HttpClient.HttpClient,
    Effect.map(makeSimulator(options), (simulate) =>
      markOffline(
        HttpClient.make((request, url) =>
          readBody(bytesOf(request.body)).pipe(
            Effect.mapError((cause) => new RequestError({ request, reason: "Encode", cause })),
            Effect.flatMap((body) =>
              simulate({ method: request.method, url: url.href, headers: request.headers, body })
            ),
            Effect.map(({ body, ...head }) => HttpClientResponse.fromWeb(request, new Response(body, head)))
          )
        )
      )
    )
  )
