import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { JsonObject } from "../schema/internal/json.js"
import type { ModelError } from "../schema/ModelError.js"
import type { ModelRequest } from "../schema/ModelRequest.js"
import type { ModelResponse } from "../schema/ModelResponse.js"
import { asEffect, type CallbackResult } from "./internal/callbacks.js"

/** What a call is, with no prompt text. Every hook gets the same object in each phase of one call. */
export interface Metadata {
  readonly modelName: string
  readonly providerName: string
  readonly stream: boolean
  readonly runId?: string | undefined
  readonly conversationId?: string | undefined
  readonly sessionId?: string | undefined
  readonly agentName?: string | undefined
  readonly agentId?: string | undefined
  /** The request's `metadata`. */
  readonly contextMetadata: JsonObject
}

/** Watches calls. Once its `beforeRequest` has succeeded, or if it has none, exactly one of the other three is called. */
export interface Hook<R = never> {
  /** A failure stops the call before it reaches the model. */
  readonly beforeRequest?: ((metadata: Metadata, request: ModelRequest) => CallbackResult<R>) | undefined
  /** A failure fails the call. On a stream, the final result waits for it. */
  readonly afterResponse?: ((metadata: Metadata, response: ModelResponse) => CallbackResult<R>) | undefined
  /** The model or another hook failed. */
  readonly onError?: ((metadata: Metadata, error: ModelError) => CallbackResult<R>) | undefined
  /** The call was interrupted, or its stream was left before the final result. */
  readonly onInterrupt?: ((metadata: Metadata) => CallbackResult<R>) | undefined
}

/** The hooks that a `HookedModel` runs, in order. */
export class ModelHooks extends Context.Tag("heddle/ModelHooks")<ModelHooks, ReadonlyArray<Hook>>() {}

type Returned<Method> = Method extends (...args: never) => infer Result ? Result : never
type Needs<Result> = Result extends Effect.Effect<unknown, unknown, infer R> ? R : never
type HookNeeds<H> = H extends unknown ? Needs<Returned<H[keyof H & keyof Hook]>> : never

const provide = <R>(hook: Hook<R>, services: Context.Context<R>): Hook => {
  const run = (call: () => CallbackResult<R>): CallbackResult =>
    Effect.mapInputContext(asEffect(call), (caller: Context.Context<never>) => Context.merge(services, caller))
  return {
    beforeRequest: (metadata, request) => run(() => hook.beforeRequest?.(metadata, request)),
    afterResponse: (metadata, response) => run(() => hook.afterResponse?.(metadata, response)),
    onError: (metadata, error) => run(() => hook.onError?.(metadata, error)),
    onInterrupt: (metadata) => run(() => hook.onInterrupt?.(metadata))
  }
}

const METHODS = ["beforeRequest", "afterResponse", "onError", "onInterrupt"]

/** A list, or a hook whose only method is misspelt, would never be called. */
const isMistake = (hook: object): boolean => Object.keys(hook).length > 0 && !METHODS.some((name) => name in hook)

/** These hooks, in this order. The layer needs whatever services they do. */
export function layer<const Hooks extends ReadonlyArray<Hook<unknown>>>(
  ...hooks: Hooks
): Layer.Layer<ModelHooks, never, HookNeeds<Hooks[number]>>
export function layer<R>(...hooks: ReadonlyArray<Hook<R>>): Layer.Layer<ModelHooks, never, R> {
  if (hooks.some(isMistake))
    return Layer.die(new TypeError(`Give each hook as an argument of its own, with some of ${METHODS.join(", ")}.`))
  return Layer.effect(
    ModelHooks,
    Effect.map(Effect.context<R>(), (services) => hooks.map((hook) => provide(hook, services)))
  )
}
