import * as Effect from "effect/Effect"

/** Tells the timer when the provider is being waited for. Time spent waiting for a slow consumer is not silence. */
export interface Listening {
  readonly start: () => void
  readonly stop: () => void
}

/**
 * Interrupts `run` and fails with `onSilence` once it has listened for `millis` in one stretch. One timer serves the
 * whole exchange: a timeout around each read would cost more than decoding it.
 */
export const withIdleTimeout = <A, E, R, E2>(
  millis: number,
  onSilence: () => E2,
  run: (listening: Listening) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | E2, R> =>
  Effect.clockWith((clock) => {
    let since: number | undefined = clock.unsafeCurrentTimeMillis()
    const listening: Listening = {
      start: () => void (since = clock.unsafeCurrentTimeMillis()),
      stop: () => void (since = undefined)
    }
    const watch: Effect.Effect<never, E2> = Effect.suspend(() => {
      const left = since === undefined ? millis : since + millis - clock.unsafeCurrentTimeMillis()
      return left > 0 ? Effect.zipRight(Effect.sleep(left), watch) : Effect.fail(onSilence())
    })
    return Effect.raceFirst(Effect.interruptible(run(listening)), Effect.interruptible(watch))
  })
