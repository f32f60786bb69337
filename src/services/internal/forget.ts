/**
 * For one call of `work`, after which it is let go. `Effect.async`, `interruptible` and `uninterruptibleMask` hold their
 * argument in a closure that V8 allocates as old. All that it reaches, such as a whole prompt, would outlive the call
 * until the next full collection, and bring that on sooner.
 */
export const thenForget = <B, A = void>(work: (argument: A) => B): ((argument: A) => B) => {
  const held = [work]
  return (argument) => held.pop()!(argument)
}
