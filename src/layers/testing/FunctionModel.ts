import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { asModelError } from "../../schema/internal/extension.js"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import * as ModelResponse from "../../schema/ModelResponse.js"
import { finalResult, type StreamEvent } from "../../schema/StreamEvent.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import { finalResponseOf, identityOf, makeDouble, type Options, type Requests } from "./double.js"

export { requests } from "./double.js"

type Reply = ModelResponse.ModelResponse | string

const toModelError = (error: unknown): ModelError => asModelError("FunctionModel", error)

/** A model that answers with what `reply` returns. A failure that is no `ModelError` becomes an `ExtensionError`. */
export const layer = <E = never, R = never>(
  reply: (request: ModelRequest) => Reply | Effect.Effect<Reply, E, R>,
  options: Options = {}
): Layer.Layer<ModelAdapter | Requests, never, R> =>
  Layer.effectContext(
    Effect.flatMap(Effect.context<R>(), (services) => {
      const request = (request: ModelRequest): Effect.Effect<ModelResponse.ModelResponse, ModelError> => {
        const result = reply(request)
        const answer: Effect.Effect<Reply, E, R> = Effect.isEffect(result) ? result : Effect.succeed(result)
        return answer.pipe(
          Effect.mapInputContext((caller: Context.Context<never>) => Context.merge(services, caller)),
          Effect.mapBoth({
            onFailure: toModelError,
            onSuccess: (value) =>
              typeof value === "string" ? ModelResponse.fromText(value, identityOf("function", options)) : value
          })
        )
      }
      return makeDouble("function", options, {
        request,
        stream: (received) => Stream.fromEffect(Effect.map(request(received), finalResult))
      })
    })
  )

/** A model that streams the events that `events` returns. A plain call gives their final result. */
export const layerStream = <E = never, R = never>(
  events: (request: ModelRequest) => ReadonlyArray<StreamEvent> | Stream.Stream<StreamEvent, E, R>,
  options: Options = {}
): Layer.Layer<ModelAdapter | Requests, never, R> =>
  Layer.effectContext(
    Effect.flatMap(Effect.context<R>(), (services) => {
      const stream = (request: ModelRequest): Stream.Stream<StreamEvent, ModelError> => {
        const result = events(request)
        const answer: Stream.Stream<StreamEvent, E, R> =
          Stream.StreamTypeId in result ? result : Stream.fromIterable(result)
        return answer.pipe(
          Stream.mapInputContext((caller: Context.Context<never>) => Context.merge(services, caller)),
          Stream.mapError(toModelError)
        )
      }
      return makeDouble("function", options, { stream, request: (request) => finalResponseOf(stream(request)) })
    })
  )
