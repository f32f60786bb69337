import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { SetupError } from "../../schema/ModelError.js"
import {
  type DurableError,
  durableError,
  type Journal,
  type Pause,
  type Standing,
  type Store,
  type StoredRun,
  type Worker
} from "./store.js"

interface State {
  readonly cancelled: boolean
  readonly pause?: Pause
  readonly outcome?: string
}

class Entry {
  state: State = { cancelled: false }
  readonly fiber: Fiber.RuntimeFiber<void>
  private changed = Effect.unsafeMakeLatch()

  constructor(
    readonly run: StoredRun,
    start: (entry: Entry) => Fiber.RuntimeFiber<void>
  ) {
    this.fiber = start(this)
  }

  update(change: Partial<State>): void {
    const { changed } = this
    this.state = { ...this.state, ...change }
    this.changed = Effect.unsafeMakeLatch()
    changed.unsafeOpen()
  }

  until(holds: (state: State) => boolean): Effect.Effect<State> {
    return Effect.suspend(() =>
      holds(this.state) ? Effect.succeed(this.state) : Effect.zipRight(this.changed.await, this.until(holds))
    )
  }

  setPause(before: string | undefined, after: Pause): boolean {
    if (this.state.pause?.approvals !== before) return false
    this.update({ pause: after })
    return true
  }
}

/** No step is ever replayed, so none is kept. They pass through the stored format all the same. */
const journalOf = (entry: Entry): Journal => ({
  isReplay: false,
  record: (_name, work) => work,
  isCancelled: Effect.sync(() => entry.state.cancelled),
  awaitCancel: entry.until(({ cancelled }) => cancelled),
  pause: Effect.sync(() => entry.state.pause),
  setPause: (before, after) => Effect.sync(() => entry.setPause(before, after))
})

const runToEnd = (worker: Worker, entry: Entry): Effect.Effect<void> =>
  Effect.gen(function* () {
    yield* Effect.yieldNow()
    for (;;) {
      const before = entry.state
      const outcome = yield* worker.work(entry.run, journalOf(entry))
      if (Option.isSome(outcome)) return entry.update({ outcome: outcome.value })
      yield* entry.until((state) => state !== before)
    }
  })

const standingOf = ({ pause, cancelled, outcome }: State): Standing => ({
  approvals: pause?.approvals ?? null,
  cancelled,
  ended: outcome !== undefined
})

export const makeMemoryStore = (worker: Worker): Effect.Effect<Store, never, Scope.Scope> =>
  Effect.map(Effect.interruptible(FiberSet.makeRuntime()), (fork) => {
    const entries = new Map<string, Entry>()
    const withEntry = <A>(id: string, use: (entry: Entry) => Effect.Effect<A>): Effect.Effect<A, DurableError> =>
      Effect.suspend(() => (entries.has(id) ? use(entries.get(id)!) : durableError("unknownKey")))
    // Through the fiber, so that nobody is left waiting when the layer closes.
    const ended = (entry: Entry): Effect.Effect<State> =>
      Effect.map(Effect.flatten(entry.fiber.await), () => entry.state)

    return {
      start: (run) =>
        Effect.suspend(() => {
          if (!worker.agents.includes(run.agent)) {
            return new SetupError({ message: `No runner has the agent "${run.agent}". Add it to the layer's agents.` })
          }
          const entry = entries.get(run.id) ?? new Entry(run, (entry) => fork(runToEnd(worker, entry)))
          entries.set(run.id, entry)
          return Effect.succeed(entry.run)
        }),
      poll: (id) => withEntry(id, ({ state }) => Effect.succeed(Option.fromNullable(state.outcome))),
      await: (id) => withEntry(id, (entry) => Effect.map(ended(entry), ({ outcome }) => outcome!)),
      standing: (id) => withEntry(id, ({ state }) => Effect.succeed(standingOf(state))),
      awaitChange: (id, seen) =>
        withEntry(id, (entry) => {
          const changed = entry.until((state) => standingOf(state).approvals !== seen)
          return Effect.map(Effect.raceFirst(changed, ended(entry)), standingOf)
        }),
      decide: (id, before, approvals) =>
        withEntry(id, (entry) => Effect.sync(() => entry.setPause(before, { ...entry.state.pause!, approvals }))),
      cancel: (id) => withEntry(id, (entry) => Effect.sync(() => entry.update({ cancelled: true }))),
      remove: (id) =>
        Effect.suspend(() =>
          entries.has(id) && entries.get(id)!.state.outcome === undefined
            ? durableError("stillRunning")
            : Effect.sync(() => void entries.delete(id))
        )
    }
  })
