import { IncomingRequest } from "@effect/cluster/Message"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { stepOf } from "./workflow.js"

type Messages = MessageStorage["Type"]
type Read = Effect.Effect.Success<ReturnType<Messages["unprocessedMessages"]>>[number]

/**
 * The grace period of a runner that stops. The cluster has one deadline for that and for a shard that moves, and a
 * stop does not wait for the shards that were already moving.
 */
export interface Grace {
  /** Gives up when the period runs out. No reply is saved from then on, so the next runner does the work again. */
  readonly untilOver: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A | void, E, R>
  /** A stop waits until the step is recorded, or else cuts it short. */
  readonly cover: (step: string, work: Effect.Effect<string>) => Effect.Effect<string>
  readonly gate: (messages: Messages) => Messages
  /** The period starts before the finalizers of `takeRuns`, and the scope's earlier ones wait for its end. */
  readonly around: <R>(takeRuns: Effect.Effect<void, never, R>) => Effect.Effect<void, never, R | Scope.Scope>
}

export const makeGrace = (period: Duration.Duration): Grace => {
  const stopping = Effect.unsafeMakeLatch()
  const ranOut = Effect.unsafeMakeLatch()
  const unrecorded = new Set<string | undefined>()
  let isOver = false

  const end = Effect.suspend(() => {
    isOver = true
    return ranOut.open
  })
  // Replies are saved, and scopes closed, where nothing can be interrupted unless it says so.
  const untilOver: Grace["untilOver"] = (effect) =>
    Effect.suspend(() =>
      isOver ? Effect.void : Effect.raceFirst(Effect.interruptible(effect), Effect.interruptible(ranOut.await))
    )
  const forget = (step: string | undefined): Effect.Effect<unknown> => Effect.sync(() => unrecorded.delete(step))
  const allRecorded = Effect.repeat(Effect.void, { until: () => unrecorded.size === 0, schedule: Schedule.spaced(20) })

  const watch = (message: Read): Read =>
    message._tag === "IncomingRequest"
      ? new IncomingRequest({
          ...message,
          respond: (reply) => Effect.ensuring(untilOver(message.respond(reply)), forget(stepOf(message)))
        })
      : message

  return {
    untilOver,
    cover: (step, work) =>
      Effect.sync(() => unrecorded.add(step)).pipe(
        Effect.zipRight(untilOver(work)),
        Effect.map((record) => record ?? ""),
        Effect.onInterrupt(() => forget(step))
      ),
    gate: (messages) => ({
      ...messages,
      unprocessedMessages: (shards) => Effect.map(messages.unprocessedMessages(shards), (read) => read.map(watch))
    }),
    around: (takeRuns) =>
      Effect.gen(function* () {
        yield* Effect.forkScoped(Effect.interruptible(stopping.whenOpen(Effect.delay(end, period))))
        yield* Effect.addFinalizer(() => Effect.zipRight(untilOver(allRecorded), end))
        yield* takeRuns
        yield* Effect.addFinalizer(() => stopping.open)
      })
  }
}
