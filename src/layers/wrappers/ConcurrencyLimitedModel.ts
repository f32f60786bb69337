import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { type ModelError, SetupError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import type { StreamEvent } from "../../schema/StreamEvent.js"
import { forEachChunk, fromProducer, type Push } from "../../services/internal/eventStream.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { limitLayer } from "./limitLayer.js"

/** What the models that share a semaphore know of each other. */
class Queue {
  /** What makes the cache renewals that hold its permits give them up. */
  readonly renewals = new Set<Effect.Latch>()
  /** Open while a call waits for a permit. */
  readonly awaited = Effect.unsafeMakeLatch()
  readonly #waiters = new Set<object>()

  /** Gives the function by which the call leaves again. */
  join(): () => void {
    const waiter = {}
    const [renewal] = this.renewals
    if (renewal && this.renewals.delete(renewal)) renewal.unsafeOpen()
    this.#waiters.add(waiter)
    this.awaited.unsafeOpen()
    return () => {
      if (this.#waiters.delete(waiter) && this.#waiters.size === 0) this.awaited.unsafeClose()
    }
  }
}

const queues = new WeakMap<Effect.Semaphore, Queue>()

const limited = (inner: Service, permits: Effect.Semaphore): Service => {
  const queue = queues.get(permits) ?? queues.set(permits, new Queue()).get(permits)!
  const { renewals: running, awaited } = queue
  const ifFree = permits.withPermitsIfAvailable(1)

  /** A renewal runs only on a permit that no other call wants. */
  const renew = (request: ModelRequest): Effect.Effect<ModelResponse, ModelError> => {
    const wanted = Effect.unsafeMakeLatch()
    const renewing = Effect.suspend(() => {
      running.add(wanted)
      return Effect.raceFirst(inner.request(request), wanted.whenOpen(Effect.interrupt))
    })
    const held = Effect.ensuring(
      renewing,
      Effect.sync(() => running.delete(wanted))
    )
    return Effect.flatMap(ifFree(held), Option.match({ onNone: () => Effect.interrupt, onSome: Effect.succeed }))
  }

  const withPermit = <A>(call: () => Effect.Effect<A, ModelError>): Effect.Effect<A, ModelError> => {
    const wait = () =>
      Effect.acquireUseRelease(
        Effect.sync(() => queue.join()),
        (leave) => permits.withPermits(1)(Effect.suspend(() => (leave(), call()))),
        (leave) => Effect.sync(leave)
      )
    return Effect.flatMap(ifFree(Effect.suspend(call)), Option.match({ onNone: wait, onSome: Effect.succeed }))
  }

  return markReporting<Service>({
    ...inner,
    request: (request) =>
      request?.context?.renewal ? Effect.suspend(() => renew(request)) : withPermit(() => inner.request(request)),
    stream: (request) =>
      fromProducer((push: Push<StreamEvent>) => {
        // A stream stops waiting for a slow reader while a call waits for a permit. That reader may be the one that waits.
        const pass = (chunk: Chunk.Chunk<StreamEvent>): Effect.Effect<void> => {
          const reader = push(Chunk.toArray(chunk))
          return reader ? Effect.race(reader, awaited.await) : Effect.void
        }
        return withPermit(() => forEachChunk(inner.stream(request), pass))
      })
  })
}

const toSemaphore = (limit: number | Effect.Semaphore): Effect.Effect<Effect.Semaphore, SetupError> => {
  if (typeof limit === "object" && Predicate.hasProperty(limit, "withPermits")) return Effect.succeed(limit)
  return typeof limit === "number" && Number.isSafeInteger(limit) && limit >= 1
    ? Effect.makeSemaphore(limit)
    : Effect.fail(new SetupError({ message: "A concurrency limit must be a whole number from 1 up, or a semaphore." }))
}

/**
 * Lets at most `limit` calls run at once; the others wait, and can be interrupted while they do. A stream counts until
 * it ends. Several models share one limit by sharing a semaphore.
 */
export const layer = (limit: number | Effect.Semaphore): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  limitLayer(
    ModelAdapter,
    () => toSemaphore(limit),
    (inner, permits) => limited(reportingAttempts(inner), permits)
  )
