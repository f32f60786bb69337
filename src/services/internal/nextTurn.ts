import * as Effect from "effect/Effect"

/** Lets the event loop serve its sockets, which `Effect.yieldNow` does not. */
export const nextTurn: Effect.Effect<void> = Effect.async((resume) => void setImmediate(resume, Effect.void))
