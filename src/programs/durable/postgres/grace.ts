import { IncomingRequest } from "@effect/cluster/Message"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { stepOf } from "./workflow.js"

type Messages = MessageStorage["Type"]
type StoredMessage = Effect.Effect.Success<ReturnType<Messages["unprocessedMessages"]>>[number]

/**
 * The grace period of a runner that stops. The cluster has one deadline for that and for a shard that moves, and a
 * stop does not wait for the shards that were already moving.
 */
export interface GracePeriod {
  /** Gives up when the period runs out. No reply is saved from then on, so the next runner does the work again. */
  readonly untilExpired: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A | void, E, R>
  /** A stop waits until the step is recorded, or else cuts it short. */
  readonly trackStep: (step: string, work: Effect.Effect<string>) => Effect.Effect<string>
  readonly patch: (messages: Messages) => Messages
  /** The period starts before the finalizers of `takeRuns`, and the scope's earlier ones wait for its end. */
  readonly around: <R>(takeRuns: Effect.Effect<void, never, R>) => Effect.Effect<void, never, R | Scope.Scope>
}

export const makeGracePeriod = (period: Duration.Duration): GracePeriod => {
  const stopping = Effect.unsafeMakeLatch()
  const expired = Effect.unsafeMakeLatch()
  const unrecorded = new Set<string | undefined>()
  let isExpired = false

  const end = Effect.suspend(() => {
    isExpired = true
    return expired.open
  })
  // Replies are saved, and scopes closed, where nothing can be interrupted unless it says so.
  const untilExpired: GracePeriod["untilExpired"] = (effect) =>
    Effect.suspend(() =>
      isExpired ? Effect.void : Effect.raceFirst(Effect.interruptible(effect), Effect.interruptible(expired.await))
    )
  const forget = (step: string | undefined): Effect.Effect<unknown> => Effect.sync(() => unrecorded.delete(step))
  const allRecorded = Effect.repeat(Effect.void, { until: () => unrecorded.size === 0, schedule: Schedule.spaced(20) })

  const watch = (message: StoredMessage): StoredMessage =>
    message._tag === "IncomingRequest"
      ? new IncomingRequest({
          ...message,
          respond: (reply) => Effect.ensuring(untilExpired(message.respond(reply)), forget(stepOf(message)))
        })
      : message

  return {
    untilExpired,
    trackStep: (step, work) =>
      Effect.sync(() => unrecorded.add(step)).pipe(
        Effect.zipRight(untilExpired(work)),
        Effect.map((record) => record ?? ""),
        Effect.onInterrupt(() => forget(step))
      ),
    patch: (messages) => ({
      ...messages,
      unprocessedMessages: (shards) => Effect.map(messages.unprocessedMessages(shards), (read) => read.map(watch))
    }),
    around: (takeRuns) =>
      Effect.gen(function* () {
        yield* Effect.forkScoped(Effect.interruptible(stopping.whenOpen(Effect.delay(end, period))))
        yield* Effect.addFinalizer(() => Effect.zipRight(untilExpired(allRecorded), end))
        yield* takeRuns
        yield* Effect.addFinalizer(() => stopping.open)
      })
  }
}
