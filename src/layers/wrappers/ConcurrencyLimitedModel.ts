import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { type ModelError, SetupError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"

/** For each semaphore, what makes the cache renewals that hold its permits give them up. */
const renewals = new WeakMap<Effect.Semaphore, Set<Effect.Latch>>()

const limited = (inner: Service, permits: Effect.Semaphore): Service => {
  const running = renewals.get(permits) ?? renewals.set(permits, new Set()).get(permits)!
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
  const displace = (free: Option.Option<void>): void => {
    const [first] = running
    if (Option.isNone(free) && first && running.delete(first)) first.unsafeOpen()
  }
  const makeWay = Effect.suspend(() => (running.size === 0 ? Effect.void : Effect.map(ifFree(Effect.void), displace)))

  // `acquireRelease` would make the wait uninterruptible.
  const holdPermit = Effect.uninterruptibleMask((restore) =>
    Effect.zipRight(
      restore(Effect.zipRight(makeWay, permits.take(1))),
      Effect.addFinalizer(() => permits.release(1))
    )
  )
  return markReporting<Service>({
    ...inner,
    request: (request) =>
      request?.context?.renewal
        ? Effect.suspend(() => renew(request))
        : Effect.zipRight(makeWay, permits.withPermits(1)(Effect.suspend(() => inner.request(request)))),
    stream: (request) => Stream.unwrapScoped(Effect.map(holdPermit, () => inner.stream(request)))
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
  Layer.effect(ModelAdapter, Effect.zipWith(Effect.map(ModelAdapter, reportingAttempts), toSemaphore(limit), limited))
