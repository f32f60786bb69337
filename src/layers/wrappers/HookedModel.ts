import * as Cause from "effect/Cause"
import * as Channel from "effect/Channel"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { asModelError } from "../../schema/internal/extension.js"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { asEffect, type CallbackResult, runListener } from "../../services/internal/callbacks.js"
import { mapFinalResult, missingFinalResult } from "../../services/internal/eventStream.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { type Hook, type Metadata, ModelHooks } from "../../services/ModelHooks.js"

const runHook = (phase: keyof Hook, call: () => CallbackResult): Effect.Effect<unknown, ModelError> =>
  Effect.mapError(asEffect(call), (error) => asModelError(`A hook's ${phase}`, error))

/** The hooks of one call. Each is `open` from its `beforeRequest` until its one closing call begins. */
class HookedCall {
  readonly #open: Array<Hook> = []
  readonly #metadata: Metadata
  answered = false

  constructor(
    { modelName, providerName }: Service,
    private readonly request: ModelRequest,
    stream: boolean
  ) {
    this.#metadata = { ...request.context, modelName, providerName, stream, contextMetadata: request.metadata ?? {} }
  }

  #closeEach<E>(close: (hook: Hook) => Effect.Effect<unknown, E>): Effect.Effect<void, E> {
    return Effect.suspend(() => {
      const hook = this.#open.shift()
      return hook === undefined ? Effect.void : Effect.zipRight(close(hook), this.#closeEach(close))
    })
  }

  begin(hooks: ReadonlyArray<Hook>): Effect.Effect<void, ModelError> {
    const open = (hook: Hook): Effect.Effect<unknown, ModelError> =>
      Effect.uninterruptibleMask((restore) =>
        Effect.map(restore(runHook("beforeRequest", () => hook.beforeRequest?.(this.#metadata, this.request))), () =>
          this.#open.push(hook)
        )
      )
    return Effect.forEach(hooks, open, { discard: true })
  }

  readonly respond = (response: ModelResponse): Effect.Effect<ModelResponse, ModelError> => {
    this.answered = true
    return Effect.as(
      this.#closeEach((hook) => runHook("afterResponse", () => hook.afterResponse?.(this.#metadata, response))),
      response
    )
  }

  /** Closes those that are still open. Without a failure or a defect in `cause`, the caller has left. */
  end(cause: Cause.Cause<unknown>): Effect.Effect<void> {
    if (Cause.isInterruptedOnly(cause)) {
      return this.#closeEach((hook) => runListener("A hook's onInterrupt", () => hook.onInterrupt?.(this.#metadata)))
    }
    const error = asModelError("The model or a hook", Cause.squash(cause))
    return this.#closeEach((hook) => runListener("A hook's onError", () => hook.onError?.(this.#metadata, error)))
  }
}

const hooked = (inner: Service, hooks: ReadonlyArray<Hook>): Service => ({
  ...inner,
  request: (request) =>
    Effect.suspend(() => {
      const call = new HookedCall(inner, request, false)
      return call.begin(hooks).pipe(
        Effect.flatMap(() => inner.request(request)),
        Effect.flatMap(call.respond),
        Effect.onError((cause) => call.end(cause))
      )
    }),
  stream: (request) =>
    Stream.fromChannel(
      Channel.suspend(() => {
        const call = new HookedCall(inner, request, true)
        return Channel.fromEffect(call.begin(hooks)).pipe(
          Channel.flatMap(() => mapFinalResult(inner.stream(request), call.respond)),
          Channel.flatMap(() => (call.answered ? Channel.void : Channel.fail(missingFinalResult()))),
          // Only the stream's own failures come this way. A finalizer also sees those of its consumer.
          Channel.catchAllCause((cause) =>
            Channel.fromEffect(Effect.zipRight(Effect.uninterruptible(call.end(cause)), Effect.failCause(cause)))
          ),
          Channel.ensuring(call.end(Cause.empty))
        )
      })
    )
})

/** The model that it is given, with the `ModelHooks` that it is given around each call. */
export const layer = (): Layer.Layer<ModelAdapter, never, ModelAdapter | ModelHooks> =>
  Layer.effect(
    ModelAdapter,
    Effect.zipWith(Effect.map(ModelAdapter, reportingAttempts), ModelHooks, (inner, hooks) =>
      markReporting(hooked(inner, hooks))
    )
  ).pipe(Layer.fresh)
