import type { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

type Runners = RunnerStorage["Type"]

/** A finalizer cannot be interrupted, so the cluster's own deadlines do not hold there. A new fiber's does. */
const withHardTimeout = (cleanup: Effect.Effect<void, unknown>): Effect.Effect<void> =>
  Effect.forkDaemon(Effect.interruptible(Effect.timeout(cleanup, "5 seconds"))).pipe(
    Effect.flatMap(Fiber.await),
    Effect.asVoid
  )

/** A runner must be able to stop while the database is down. What it leaves there expires. */
export const withShutdownTimeouts = (runners: Runners): Runners => {
  let isStopping = false
  let known: Effect.Effect.Success<Runners["getRunners"]> = []
  return {
    ...runners,
    // The last runner to leave would find none, and warn of that every second until it had stopped.
    getRunners: Effect.map(runners.getRunners, (found) => (isStopping && found.length === 0 ? known : (known = found))),
    unregister: (address) =>
      Effect.suspend(() => {
        isStopping = true
        return withHardTimeout(runners.unregister(address))
      }),
    releaseAll: (address) => withHardTimeout(runners.releaseAll(address))
  }
}
