// Overrides of @effect/cluster's storage that change how the cluster behaves. They rely on its internals, so check them
// against each new version.
import type { EntityAddress } from "@effect/cluster/EntityAddress"
import { type Incoming, IncomingRequest } from "@effect/cluster/Message"
import type { MessageStorage } from "@effect/cluster/MessageStorage"
import type { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as Clock from "effect/Clock"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { isUniqueViolation, retryForever, uncancelled } from "./database.js"
import { stepOf } from "./workflow.js"

type Runners = RunnerStorage["Type"]
type Messages = MessageStorage["Type"]
type StoredMessage = Effect.Effect.Success<ReturnType<Messages["unprocessedMessages"]>>[number]

/**
 * Reading hides a message for ten minutes, even if the answer is lost or the reader has just lost the shard. A reset
 * shows it again, and the cluster skips those that it is working on.
 */
const RESET_EVERY_MILLIS = 15_000

/**
 * The cluster gives up on saving a reply within a second, and a step that was paid for would then run again. Here the
 * reply is held until the database is back, and no work is taken before it is saved.
 */
export const withReplyRetries = (messages: Messages): Effect.Effect<Messages, never, Scope.Scope> =>
  Effect.map(FiberSet.make(), (unsaved) => {
    const respond: Messages["saveReply"] = (reply) => {
      // If a reply is already saved, dropping the handler makes the waiter read that one.
      const save = Effect.catchIf(messages.saveReply(reply), isUniqueViolation, () =>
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
      // A run that moves is interrupted, perhaps while it asks for a step.
      saveRequest: (request) => uncancelled(messages.saveRequest(request)),
      // This resumes a suspended run, and the engine takes a failure for a success.
      clearReplies: (requestId) => retryForever(messages.clearReplies(requestId)),
      // The only envelopes sent are interrupts for the steps of a run that moves. Those steps should finish instead.
      saveEnvelope: () => Effect.void
    }
  })

/**
 * A step that its last runner left unfinished is delivered at once, and waits in the engine until the replay reaches
 * it. A replay that is abandoned never does, and the cluster would keep the shard for that step.
 */
export interface ReplayGate {
  /** Lets the step's message through while `waiting` runs. */
  readonly open: <A>(step: string, waiting: Effect.Effect<A>) => Effect.Effect<A>
  /** Withholds each step's message until the step is opened. */
  readonly patch: (messages: Messages) => Messages
}

/** A pending message is read several times in this period, so an older entry belongs to a run that has moved. */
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

/**
 * The grace period of a runner that stops. The cluster has one deadline for that and for a shard that moves, and a
 * stop does not wait for the shards that were already moving.
 */
export interface GracePeriod {
  /** Abandons `effect` when the period expires. No reply is saved after that, so the next runner repeats the work. */
  readonly untilExpired: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A | void, E, R>
  /** Shutdown waits for this step to be recorded, and interrupts it when the period expires. */
  readonly trackStep: (step: string, work: Effect.Effect<string>) => Effect.Effect<string>
  readonly patch: (messages: Messages) => Messages
  /** The period starts before the finalizers of `takeRuns`, and the scope's earlier ones wait for its end. */
  readonly around: <R>(takeRuns: Effect.Effect<void, never, R>) => Effect.Effect<void, never, R | Scope.Scope>
}

export const makeGracePeriod = (period: Duration.DurationInput): GracePeriod => {
  const stopping = Effect.unsafeMakeLatch()
  const expired = Effect.unsafeMakeLatch()
  const unrecorded = new Set<string | undefined>()
  let isExpired = false

  const end = Effect.suspend(() => {
    isExpired = true
    return expired.open
  })
  // Replies are saved and scopes closed in uninterruptible regions, so both sides of the race must opt in.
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

/** A finalizer cannot be interrupted, so the cluster's own deadlines do not hold there. A new fiber's does. */
const withHardTimeout = (cleanup: Effect.Effect<void, unknown>): Effect.Effect<void> =>
  Effect.forkDaemon(Effect.interruptible(Effect.timeout(cleanup, "5 seconds"))).pipe(
    Effect.flatMap(Fiber.await),
    Effect.asVoid
  )

/** Lets a runner stop while the database is down. The rows that it leaves behind expire. */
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
