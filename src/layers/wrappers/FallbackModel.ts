import * as Channel from "effect/Channel"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { JsonObject } from "../../schema/internal/json.js"
import type { Message } from "../../schema/Message.js"
import { FallbackExhausted, type ModelError, SetupError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { Diagnostic, ModelResponse } from "../../schema/ModelResponse.js"
import { cachePoint, type Part } from "../../schema/Part.js"
import { type EventChannel, mapFinalResult } from "../../services/internal/eventStream.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"

/** When to try the next model. */
export interface Options {
  /** In place of `isUnavailable`. It is never asked about `RequestBlocked`, nor once a stream has given an event. */
  readonly when?: ((error: ModelError) => boolean) | undefined
}

/**
 * The default reason to try the next model: a retryable failure, a model that is not found, an account without funds,
 * or a spent inner list.
 */
export const isUnavailable = (error: ModelError): boolean =>
  error._tag === "ApiError"
    ? error.retryable || error.kind === "not_found" || error.kind === "billing"
    : error._tag === "FallbackExhausted"

type Failures = FallbackExhausted["failures"]

const describe = ({ modelName, providerName, error }: Failures[number]): JsonObject => ({
  modelName,
  providerName,
  error: error._tag,
  ...(error._tag === "ApiError" && { kind: error.kind, ...(error.statusCode && { statusCode: error.statusCode }) }),
  message: error.message
})

const hasLifetime = (part: Part): boolean => part.type === "cachePoint" && part.ttl !== undefined

/** No lifetime suits both Claude and GPT, and a hint to one cache must not keep another model from answering. */
const withoutRefusedLifetimes = (request: ModelRequest, error: ModelError): ModelRequest | undefined => {
  const isRefused = error._tag === "MappingError" && ["perPointTtl", "invalidCacheControl"].includes(error.reason)
  if (!isRefused || !request.messages.some(({ parts }) => parts.some(hasLifetime))) return undefined
  const messages = request.messages.map(
    (message) =>
      ({ ...message, parts: message.parts.map((part) => (hasLifetime(part) ? cachePoint() : part)) }) as Message
  )
  return { ...request, messages }
}

const LIFETIMES_DROPPED: Diagnostic = {
  kind: "settingDropped",
  message: "cachePoint.ttl was left out: the model that answered has other lifetimes.",
  data: { setting: "cachePoint.ttl" }
}

const withRoute = (response: ModelResponse, model: Service, failures: Failures, refitted: boolean): ModelResponse => ({
  ...response,
  ...(refitted && { diagnostics: [...response.diagnostics, LIFETIMES_DROPPED] }),
  metadata: {
    ...response.metadata,
    fallback: {
      selectedAttempt: failures.length + 1,
      selectedModel: model.modelName,
      selectedProvider: model.providerName,
      failures: failures.map(describe)
    }
  }
})

const inTurn = (first: Service, models: ReadonlyArray<Service>, when: (error: ModelError) => boolean): Service => {
  const movesOn = (error: ModelError): boolean => error._tag !== "RequestBlocked" && when(error)
  const after = (failures: Failures, { modelName, providerName }: Service, error: ModelError): Failures => [
    ...failures,
    { modelName, providerName, error }
  ]

  const answer = (
    request: ModelRequest,
    failures: Failures,
    sent = request
  ): Effect.Effect<ModelResponse, ModelError> => {
    const model = models[failures.length]
    if (model === undefined) return Effect.fail(new FallbackExhausted({ failures }))
    return Effect.matchEffect(model.request(sent), {
      onSuccess: (response) => Effect.succeed(withRoute(response, model, failures, sent !== request)),
      onFailure: (error) => {
        const refitted = withoutRefusedLifetimes(sent, error)
        if (refitted !== undefined) return answer(request, failures, refitted)
        return movesOn(error) ? answer(request, after(failures, model, error)) : Effect.fail(error)
      }
    })
  }

  const events = (request: ModelRequest, failures: Failures, sent = request): EventChannel => {
    const model = models[failures.length]
    if (model === undefined) return Channel.fail(new FallbackExhausted({ failures }))
    let delivered = false
    return mapFinalResult(
      model.stream(sent),
      (response) => Effect.succeed(withRoute(response, model, failures, sent !== request)),
      () => void (delivered = true)
    ).pipe(
      Channel.catchAll((error) => {
        if (delivered) return Channel.fail(error)
        const refitted = withoutRefusedLifetimes(sent, error)
        if (refitted !== undefined) return events(request, failures, refitted)
        return movesOn(error) ? events(request, after(failures, model, error)) : Channel.fail(error)
      })
    )
  }

  return {
    ...first,
    request: (request) => Effect.suspend(() => answer(request, [])),
    stream: (request) => Stream.fromChannel(Channel.suspend(() => events(request, [])))
  }
}

/** Unlike Effect's own `Layer.Context`, this gives `never` for an empty list. */
type Needs<Model> = Model extends Layer.Layer<ModelAdapter, infer E, infer R> ? { error: E; context: R } : never

/**
 * Tries each model in order, and shows the first one's name and profile. Each gets the caller's own request and shapes
 * it for itself, after its own retries. The response's `metadata.fallback` says which one answered.
 */
export function layer<const Models extends ReadonlyArray<Layer.Layer<ModelAdapter, unknown, unknown>>>(
  models: Models,
  options?: Options
): Layer.Layer<ModelAdapter, SetupError | Needs<Models[number]>["error"], Needs<Models[number]>["context"]>
export function layer<E, R>(
  models: ReadonlyArray<Layer.Layer<ModelAdapter, E, R>>,
  { when = isUnavailable }: Options = {}
): Layer.Layer<ModelAdapter, SetupError | E, R> {
  return Layer.scoped(
    ModelAdapter,
    Effect.gen(function* () {
      // With the program's own memo map, so that a client or a ledger under several models is built once.
      const [memoMap, scope] = yield* Effect.all([Layer.CurrentMemoMap, Effect.scope])
      const built = yield* Effect.forEach(models, (model) =>
        Effect.map(Layer.buildWithMemoMap(model, memoMap, scope), Context.get(ModelAdapter))
      )
      const [first] = built
      if (first === undefined) return yield* new SetupError({ message: "FallbackModel needs at least one model." })
      return inTurn(first, built, when)
    })
  )
}
