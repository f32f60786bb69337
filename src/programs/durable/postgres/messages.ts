import { IncomingRequest } from "@effect/cluster/Message"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { retryForever, rootCause } from "./database.js"

type Messages = MessageStorage["Type"]

/**
 * Reading hides a message for ten minutes, even if the answer is lost or the reader has just lost the shard. A reset
 * shows it again, and the cluster skips those that it is working on.
 */
const RESET_EVERY_MILLIS = 15_000

const UNIQUE_VIOLATION = "23505"

const isSavedAlready = (error: unknown): boolean => rootCause(error).code === UNIQUE_VIOLATION

/**
 * The cluster gives up on saving a reply within a second, and a step that was paid for would then run again. Here the
 * reply is held until the database is back, and no work is taken before it is saved.
 */
export const withReplyRetries = (messages: Messages): Effect.Effect<Messages, never, Scope.Scope> =>
  Effect.map(FiberSet.make(), (unsaved) => {
    const respond: Messages["saveReply"] = (reply) => {
      // Whoever waits for the reply is sent to read the one that was there first.
      const save = Effect.catchIf(messages.saveReply(reply), isSavedAlready, () =>
        messages.unregisterReplyHandler(reply.reply.requestId)
      )
      return Effect.catchTag(save, "PersistenceError", () =>
        Effect.interruptible(Effect.flatMap(FiberSet.run(unsaved, retryForever(save)), Fiber.join))
      )
    }

    let nextReset = 0

    return {
      ...messages,
      unprocessedMessages: (shards) =>
        Effect.gen(function* () {
          yield* FiberSet.awaitEmpty(unsaved)
          const now = yield* Clock.currentTimeMillis
          if (now >= nextReset) {
            yield* messages.resetShards(shards)
            nextReset = now + RESET_EVERY_MILLIS
          }
          const read = yield* messages.unprocessedMessages(shards)
          return read.map((one) => (one._tag === "IncomingRequest" ? new IncomingRequest({ ...one, respond }) : one))
        }),
      // The only envelopes would interrupt steps when their run moves, and those are to finish instead.
      saveEnvelope: () => Effect.void
    }
  })
