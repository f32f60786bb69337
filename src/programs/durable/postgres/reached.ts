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
export interface ReplayGate {
  /** Counts the step as reached while `waiting` runs. */
  readonly open: <A>(step: string, waiting: Effect.Effect<A>) => Effect.Effect<A>
  /** Keeps back each step's message until the step is reached. */
  readonly patch: (messages: Messages) => Messages
}

/** A message that is still due is read several times in this while, so an older one is of a run that has gone. */
const FORGET_AFTER_MILLIS = 60_000

export const makeReplayGate = (): ReplayGate => {
  const openSteps = new Set<string>()
  const withheld = new Map<string, { readonly address: EntityAddress; readonly at: number }>()

  const isDeliverable = (message: Incoming<never>, at: number): boolean => {
    const step = stepOf(message)
    if (step === undefined || openSteps.has(step)) return true
    withheld.set(step, { address: message.envelope.address, at })
    return false
  }

  return {
    open: (step, waiting) =>
      Effect.acquireUseRelease(
        Effect.sync(() => openSteps.add(step)),
        () => waiting,
        () => Effect.sync(() => openSteps.delete(step))
      ),
    patch: (messages) => ({
      ...messages,
      unprocessedMessages: (shards) =>
        Effect.gen(function* () {
          const now = yield* Clock.currentTimeMillis
          for (const [step, { address, at }] of withheld) {
            // It is read anew, since another runner may have finished it meanwhile.
            if (openSteps.has(step)) yield* messages.resetAddress(address)
            else if (now - at < FORGET_AFTER_MILLIS) continue
            withheld.delete(step)
          }
          return (yield* messages.unprocessedMessages(shards)).filter((message) => isDeliverable(message, now))
        })
    })
  }
}
