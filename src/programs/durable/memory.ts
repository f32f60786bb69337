import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { SetupError } from "../../schema/ModelError.js"
import { type DurableError, durableError } from "./errors.js"
import type { Journal, Started, Store, Worker } from "./store.js"

interface Entry {
  readonly started: Started
  readonly cancelled: Deferred.Deferred<void>
  readonly outcome: Fiber.RuntimeFiber<string>
}

/** No run is ever replayed, so steps are not kept. They pass through the stored format all the same. */
const journalOf = (cancelled: Entry["cancelled"]): Journal => ({
  record: (_name, work) => work,
  isCancelled: Deferred.isDone(cancelled),
  awaitCancel: Deferred.await(cancelled)
})

export const makeMemoryStore = (worker: Worker): Effect.Effect<Store, never, Scope.Scope> =>
  Effect.map(Effect.interruptible(FiberSet.makeRuntime()), (fork) => {
    const entries = new Map<string, Entry>()
    const withEntry = <A>(id: string, use: (entry: Entry) => Effect.Effect<A>): Effect.Effect<A, DurableError> =>
      Effect.suspend(() => (entries.has(id) ? use(entries.get(id)!) : durableError("unknownKey")))

    return {
      start: (run) =>
        Effect.flatMap(Deferred.make<void>(), (cancelled) => {
          if (!worker.agents.includes(run.agent)) {
            return new SetupError({ message: `No runner has the agent "${run.agent}". Add it to the layer's agents.` })
          }
          const work = Effect.zipRight(Effect.yieldNow(), worker.work(run, journalOf(cancelled)))
          const entry = entries.get(run.id) ?? { started: run, cancelled, outcome: fork(work) }
          entries.set(run.id, entry)
          return Effect.succeed(entry.started)
        }),
      poll: (id) => withEntry(id, ({ outcome }) => Effect.flatMap(outcome.poll, Effect.transposeOption)),
      await: (id) => withEntry(id, ({ outcome }) => Effect.flatten(outcome.await)),
      cancel: (id) => withEntry(id, ({ cancelled }) => Effect.asVoid(Deferred.succeed(cancelled, undefined))),
      remove: (id) =>
        Effect.suspend(() =>
          entries.get(id)?.outcome.unsafePoll() === null
            ? durableError("stillRunning")
            : Effect.sync(() => void entries.delete(id))
        )
    }
  })
