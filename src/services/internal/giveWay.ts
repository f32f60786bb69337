import * as Effect from "effect/Effect"

const TURNS = 16

/** So that the work still ends on a process that is always busy. */
const MOST_MILLIS = 5

/**
 * For between the steps of long work. A model call takes many turns of the event loop, and with only one turn between
 * steps it would wait for a step in each. Turns with nothing to do take microseconds.
 */
export const giveWay: Effect.Effect<void> = Effect.async((resume) => {
  const deadline = performance.now() + MOST_MILLIS
  const turn = (left: number): void =>
    left === 0 || performance.now() > deadline ? resume(Effect.void) : void setImmediate(turn, left - 1)
  turn(TURNS)
})
