// The requests of one chat run one at a time in a process.
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import { exclusiveOnKey } from "../agent/store/lock.js"

/** Each request that waits holds its body in memory. */
const MAX_REQUESTS = 8

/** How many requests run or wait, by session id. */
const sizes = new Map<string, number>()

export const isIdle = (sessionId: string): boolean => !sizes.has(sessionId)

const resize = (sessionId: string, by: number): number => {
  const size = (sizes.get(sessionId) ?? 0) + by
  if (size === 0) sizes.delete(sessionId)
  else sizes.set(sessionId, size)
  return size
}

/** Runs `work` after the chat's earlier requests, or `ifFull` at once if there are too many. */
export const enqueue = <R>(
  sessionId: string,
  work: Effect.Effect<void, never, R>,
  ifFull: Effect.Effect<void>
): Effect.Effect<void, never, R | KeyValueStore> =>
  Effect.acquireUseRelease(
    Effect.sync(() => resize(sessionId, 1)),
    (size) =>
      size > MAX_REQUESTS
        ? ifFull
        : Effect.flatMap(KeyValueStore, (store) => exclusiveOnKey(store, `ui-${sessionId}`)(work)),
    () => Effect.sync(() => resize(sessionId, -1))
  )
