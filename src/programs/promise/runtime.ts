// How the fibers of a client run among code that knows nothing of Effect.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import { constTrue, constVoid, identity } from "effect/Function"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as Runtime from "effect/Runtime"
import * as Scheduler from "effect/Scheduler"
import { AsyncLocalStorage } from "node:async_hooks"
import { clearInterval, clearTimeout, setInterval, setTimeout } from "node:timers"
import { MAX_TIMER_MILLIS } from "../../schema/internal/time.js"
import { serviceIn } from "../../services/internal/lookup.js"
import { inSpendScope, listenersIn, type SpendListener } from "../../services/spendScope.js"
import { HeldLock } from "../agent/run/reentry.js"

/** A wait that nobody awaits, such as the autopilot's for its next renewal, must not keep the process alive. */
const clock: Clock.Clock = Object.assign(Clock.make(), {
  sleep: (duration: Duration.Duration) =>
    Effect.async<void>((resume) => {
      const timer = setTimeout(resume, Math.min(Duration.toMillis(duration), MAX_TIMER_MILLIS), Effect.void).unref()
      return Effect.sync(() => clearTimeout(timer))
    })
})

/** Keeps the process alive until `promise` settles, in place of the clock's timers. */
export const keepAlive = <A>(promise: Promise<A>): Promise<A> => {
  const timer = setInterval(constVoid, MAX_TIMER_MILLIS)
  return promise.finally(() => clearInterval(timer))
}

/** As in Effect's own scheduler, timers and sockets get a turn after this many microtasks. */
const MAX_MICROTASKS = 2048

/**
 * One call may wake another, as when it leaves room in a budget. The tools of the second would then see the first
 * caller's `AsyncLocalStorage`. So each call runs on a chain of promises that its own caller began.
 */
const callersScheduler = (): Scheduler.Scheduler => {
  let wake: (work: () => void) => void
  const wait = (): void =>
    void new Promise<() => void>((resolve) => (wake = resolve)).then((work) => {
      wait()
      work()
    })
  wait()
  const runner = new Scheduler.SchedulerRunner((depth, drain) =>
    wake(() => (depth < MAX_MICROTASKS ? drain(depth + 1) : setTimeout(drain, 0, 0)))
  )
  return Scheduler.make((task, priority) => runner.scheduleTask(task, priority))
}

/** Effect's own logger writes to stdout, which may be the program's output. */
const logger: Logger.Logger<unknown, unknown> = Logger.make(({ message }) =>
  console.warn(`heddle: ${[message].flat().join(" ")}`)
)

const runtime = Runtime.setFiberRef(Runtime.defaultRuntime, FiberRef.currentLoggers, HashSet.make(logger))

/** Within a tool, the listeners of its run and the lock of its session. */
const parents = new AsyncLocalStorage<{ listeners: ReadonlyArray<SpendListener>; lock: unknown }>()

export const fork = <A, E>(effect: Effect.Effect<A, E>): Fiber.RuntimeFiber<A, E> => {
  const { listeners, lock } = parents.getStore() ?? {}
  const charged = listeners?.length ? inSpendScope(effect, listeners) : effect
  // Nothing shows whether the tool awaits this call.
  const nested = lock ? Effect.provideService(charged, HeldLock, { lock, waitsFor: constTrue }) : charged
  return Runtime.runFork(runtime)(Effect.withClock(nested, clock), { scheduler: callersScheduler() })
}

/** Calls the user's function, async or not. What it throws is a failure, and `signal` tells it of an interruption. */
export const fromAsync = <A>(call: (signal: AbortSignal) => A | PromiseLike<A>): Effect.Effect<A, unknown> =>
  Effect.suspend(() => {
    // The signal of `tryPromise` misses an interruption that `call` itself causes before it returns.
    const controller = new AbortController()
    return Effect.onInterrupt(Effect.tryPromise({ try: async () => call(controller.signal), catch: identity }), () =>
      Effect.sync(() => controller.abort())
    )
  })

/** As `fromAsync`, for a tool: the calls that it makes on any client count towards its run's cost and limits. */
export const fromAsyncInRun = <A>(call: (signal: AbortSignal) => A | PromiseLike<A>): Effect.Effect<A, unknown> =>
  Effect.flatMap(Effect.context<never>(), (context) => {
    const parent = { listeners: listenersIn(context), lock: serviceIn(context, HeldLock)?.lock }
    return Effect.ensuring(
      fromAsync((signal) => parents.run(parent, call, signal)),
      // A timer or a connection that the tool started carries `parent` for as long as it lives.
      Effect.sync(() => Object.assign(parent, { listeners: [], lock: undefined }))
    )
  })
