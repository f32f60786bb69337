import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { checker } from "../../schema/internal/decodeInput.js"
import type { JsonObject } from "../../schema/internal/json.js"
import { PositiveDuration } from "../../schema/internal/time.js"
import type { Message } from "../../schema/Message.js"
import { type ModelError, SetupError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { Diagnostic, ModelResponse } from "../../schema/ModelResponse.js"
import { cachePoint, type Part } from "../../schema/Part.js"
import { buildOnce } from "../../services/internal/buildOnce.js"
import { asList } from "../../services/internal/budgeted.js"
import { mapFinalResult } from "../../services/internal/eventStream.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { Circuit } from "./circuitBreaker.js"
import { failover, type Failures, type Member } from "./failover.js"

/** When to try the next model. */
export interface Options {
  /** In place of `isUnavailable`. It is never asked about `RequestBlocked`, nor once a stream has given an event. */
  readonly when?: ((error: ModelError) => boolean) | undefined
  /**
   * Puts a model behind the others once its provider has failed `failures` calls in a row, for `openFor`, after which one
   * call decides. `true` means 3 calls and 30 seconds. A model whose provider sent `Retry-After` goes last for that long.
   */
  readonly circuitBreaker?:
    | boolean
    | { readonly failures?: number | undefined; readonly openFor?: Duration.DurationInput | undefined }
    | undefined
}

const checkBreaker = checker(
  Schema.Struct({
    failures: Schema.optional(Schema.Int.pipe(Schema.positive({ description: "a whole number from 1 up" }))),
    openFor: Schema.optional(PositiveDuration)
  })
)

const LACKING = ["unsupportedProviderTool", "unsupportedCitations", "unsupportedOption"]

/**
 * The default reason to try the next model: a retryable failure, a model that is not found, an account without funds,
 * a provider that lacks one of the request's provider tools, its citations or an option, or a spent inner list.
 */
export const isUnavailable = (error: ModelError): boolean =>
  error._tag === "ApiError"
    ? error.retryable || error.kind === "not_found" || error.kind === "billing"
    : error._tag === "FallbackExhausted" || (error._tag === "MappingError" && LACKING.includes(error.reason))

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

/** `model`, asked again without cache lifetimes if it refuses them. */
const lenient = (model: Service): Service => {
  const noted = (response: ModelResponse): Effect.Effect<ModelResponse> =>
    Effect.succeed({ ...response, diagnostics: [...response.diagnostics, LIFETIMES_DROPPED] })
  return {
    ...model,
    request: (request) =>
      Effect.catchAll(model.request(request), (error) => {
        const plain = withoutRefusedLifetimes(request, error)
        return plain === undefined ? Effect.fail(error) : Effect.flatMap(model.request(plain), noted)
      }),
    stream: (request) =>
      Stream.catchAll(model.stream(request), (error) => {
        const plain = withoutRefusedLifetimes(request, error)
        return plain === undefined ? Stream.fail(error) : Stream.fromChannel(mapFinalResult(model.stream(plain), noted))
      })
  }
}

const withRoute = (response: ModelResponse, model: Member, failures: Failures): ModelResponse => ({
  ...response,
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

const builtOnce = (first: number, second: number): SetupError =>
  new SetupError({
    message: `models[${first}] and models[${second}] are the same model, because both use a layer value that Effect builds only once. Make that layer anew for each, or wrap it in Layer.fresh.`
  })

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
  { when = isUnavailable, circuitBreaker = false }: Options = {}
): Layer.Layer<ModelAdapter, SetupError | E, R> {
  return Layer.scoped(
    ModelAdapter,
    Effect.gen(function* () {
      const breaker = typeof circuitBreaker === "boolean" ? {} : circuitBreaker
      const { failures, openFor } = yield* checkBreaker(breaker, "options.circuitBreaker")
      const openMillis = openFor === undefined ? undefined : Duration.toMillis(openFor)
      // With the program's own memo map, so that a client or a ledger under several models is built once.
      const [memoMap, scope] = yield* Effect.all([Layer.CurrentMemoMap, Effect.scope])
      const contexts = yield* Effect.forEach(models, (model) => buildOnce(model, memoMap, scope))
      const adapters = contexts.map(Context.get(ModelAdapter))
      for (const [at, adapter] of adapters.entries()) {
        const same = adapters.indexOf(adapter)
        if (models[same] !== models[at]) return yield* builtOnce(same, at)
      }
      const built = adapters.map(reportingAttempts)
      const [first] = built
      if (first === undefined) return yield* new SetupError({ message: "FallbackModel needs at least one model." })
      const members = built.map((model) => {
        const circuit = circuitBreaker === false ? undefined : new Circuit(failures, openMillis)
        return { ...lenient(model), circuit: () => circuit }
      })
      const onError = (error: ModelError) => (error._tag !== "RequestBlocked" && when(error) ? "next" : "stop")
      const calls = failover(members, { onError, finish: (...answer) => Effect.succeed(withRoute(...answer)) })
      return markReporting<Service>({
        ...asList(first),
        // No other model has the cache entry that a renewal is for.
        request: (request) => (request?.context?.renewal ? first : calls).request(request),
        stream: calls.stream
      })
    })
  )
}
