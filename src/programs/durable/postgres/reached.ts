import type { EntityAddress } from "@effect/cluster/EntityAddress"
import type { Incoming } from "@effect/cluster/Message"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { stepOf } from "./workflow.js"

type Messages = MessageStorage["Type"]

/**
 * A step that its last runner left unfinished is delivered at once, and waits in the engine until the replay reaches
 * it. A replay that is abandoned never does, and the cluster would keep the shard for that step.
 */
export interface Reached {
  /** Counts the step as reached while `waiting` runs. */
  readonly during: <A>(step: string, waiting: Effect.Effect<A>) => Effect.Effect<A>
  /** Keeps back each step's message until the step is reached. */
  readonly gate: (messages: Messages) => Messages
}

/** A message that is still due is read several times in this while, so an older one is of a run that has gone. */
const FORGET_AFTER_MILLIS = 60_000

export const makeReached = (): Reached => {
  const reached = new Set<string>()
  const keptBack = new Map<string, { readonly address: EntityAddress; readonly at: number }>()

  const admit = (message: Incoming<never>, at: number): boolean => {
    const step = stepOf(message)
    if (step === undefined || reached.has(step)) return true
    keptBack.set(step, { address: message.envelope.address, at })
    return false
  }

  return {
    during: (step, waiting) =>
      Effect.acquireUseRelease(
        Effect.sync(() => reached.add(step)),
        () => waiting,
        () => Effect.sync(() => reached.delete(step))
      ),
    gate: (messages) => ({
      ...messages,
      unprocessedMessages: (shards) =>
        Effect.gen(function* () {
          const now = yield* Clock.currentTimeMillis
          for (const [step, { address, at }] of keptBack) {
            // It is read anew, since another runner may have finished it meanwhile.
            if (reached.has(step)) yield* messages.resetAddress(address)
            else if (now - at < FORGET_AFTER_MILLIS) continue
            keptBack.delete(step)
          }
          return (yield* messages.unprocessedMessages(shards)).filter((message) => admit(message, now))
        })
    })
  }
}
