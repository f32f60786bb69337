import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Span } from "effect/Tracer"

/** What a callback of the user's may return: an effect, a promise, or anything else when it has already done its work. */
export type CallbackResult<R = never> = Effect.Effect<unknown, unknown, R> | PromiseLike<unknown> | void

export const asEffect = <R>(call: () => CallbackResult<R>): Effect.Effect<unknown, unknown, R> =>
  Effect.suspend(() => {
    const result = call()
    if (Effect.isEffect(result)) return result
    return Predicate.isPromiseLike(result) ? Effect.tryPromise({ try: () => result, catch: (e) => e }) : Effect.void
  })

/** Its class and code only: the message of a database or HTTP error tends to quote what it was given. */
export const nameOfError = (error: unknown): string => {
  const field = (name: string): unknown => (Predicate.hasProperty(error, name) ? error[name] : undefined)
  return [field("_tag") ?? field("name"), field("code")].filter(Predicate.isString).join(" ") || "an unnamed error"
}

/** Runs a callback that only watches a call. Whatever becomes of it, the call goes on. */
export const runListener = (who: string, call: () => CallbackResult, span?: Span): Effect.Effect<void> =>
  Effect.catchAllCause(Effect.asVoid(span ? Effect.withParentSpan(asEffect(call), span) : asEffect(call)), (cause) =>
    Effect.logWarning(`${who} failed with ${nameOfError(Cause.squash(cause))}. The model call is not affected.`)
  )
