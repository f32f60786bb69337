import { Clock, Duration, Effect } from "effect"

/** A clock that jumps. Effect's `TestClock` waits in real time at each step, which a replay cannot afford. */
export const makeVirtualClock = () => {
  let now = 0
  const sleepers = new Set()
  const settle = Effect.yieldNow({ priority: Number.MAX_SAFE_INTEGER })
  const clock = {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: () => now,
    currentTimeMillis: Effect.sync(() => now),
    unsafeCurrentTimeNanos: () => BigInt(now) * 1_000_000n,
    currentTimeNanos: Effect.sync(() => BigInt(now) * 1_000_000n),
    sleep: (duration) =>
      Effect.async((resume) => {
        const sleeper = { until: now + Duration.toMillis(duration), resume }
        sleepers.add(sleeper)
        return Effect.sync(() => sleepers.delete(sleeper))
      })
  }
  /** Wakes each sleeper in turn, and lets it run until it sleeps again or ends. */
  const advanceTo = (time) =>
    Effect.gen(function* () {
      for (;;) {
        for (let turn = 0; turn < 5; turn++) yield* settle
        let first
        for (const sleeper of sleepers) if (sleeper.until <= time && !(first?.until <= sleeper.until)) first = sleeper
        if (first === undefined) return void (now = Math.min(time, Number.MAX_SAFE_INTEGER))
        sleepers.delete(first)
        now = first.until
        first.resume(Effect.void)
      }
    })
  return { clock, advanceTo }
}
