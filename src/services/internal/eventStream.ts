import * as Channel from "effect/Channel"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { ApiError, type ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { finalResult, type StreamEvent } from "../../schema/StreamEvent.js"
import { withExit } from "./exit.js"

/** The two ways to call a model. */
export interface Calls {
  readonly request: (request: ModelRequest) => Effect.Effect<ModelResponse, ModelError>
  readonly stream: (request: ModelRequest) => Stream.Stream<StreamEvent, ModelError>
}

type Events = Chunk.Chunk<StreamEvent>

/** A model's stream as a channel. Set-up, recovery and clean-up around a channel cost nothing for each chunk. */
export type EventChannel<E = ModelError> = Channel.Channel<Events, unknown, E, unknown, unknown>

/** As `Stream.unwrap` after a `map`, in less memory. */
export const unwrap = <X, A, E, E2, R>(
  effect: Effect.Effect<X, E, R>,
  toStream: (value: X) => Stream.Stream<A, E2>
): Stream.Stream<A, E | E2, R> =>
  Stream.fromChannel(Channel.flatMap(Channel.fromEffect(effect), (value) => Stream.toChannel(toStream(value))))

export const missingFinalResult = (): ApiError =>
  new ApiError({ kind: "transport", message: "The stream ended without a final result." })

/**
 * Passes chunks on as they are, and the final result once `onFinal` has finished with it. The events before it do not
 * wait for that. `onEvents` is told of those as they go out.
 */
export const mapFinalResult = <E, E2>(
  events: Stream.Stream<StreamEvent, E>,
  onFinal: (response: ModelResponse) => Effect.Effect<ModelResponse, E2>,
  onEvents?: (events: ReadonlyArray<StreamEvent>) => void
): EventChannel<E | E2> => {
  type Relay = Channel.Channel<Events, Events, E | E2, E, unknown>
  const next = (): Relay => relay
  const pass = (chunk: Events): Relay => {
    const all = Chunk.toReadonlyArray(chunk)
    if (all.length === 0) return relay
    const at = all.findIndex(({ type }) => type === "finalResult")
    if (at !== 0) onEvents?.(at < 0 ? all : all.slice(0, at))
    const final = all[at]
    if (final?.type !== "finalResult") return Channel.flatMap(Channel.write(chunk), next)
    return (at === 0 ? Channel.void : Channel.write(Chunk.take(chunk, at))).pipe(
      Channel.flatMap(() => Channel.fromEffect(onFinal(final.response))),
      Channel.flatMap((response) => Channel.write(Chunk.of(finalResult(response)))),
      Channel.flatMap(() => pass(Chunk.drop(chunk, at + 1)))
    )
  }
  const relay: Relay = Channel.readWithCause({ onInput: pass, onFailure: Channel.failCause, onDone: Channel.succeed })
  return Channel.pipeTo(Stream.toChannel(events), relay)
}

/**
 * Hands a batch on at once, so that a socket's callback can do it without waking a fiber. If the consumer is behind, it
 * gives what to wait for before the next.
 */
export type Push<A> = (batch: Array<A>) => Effect.Effect<void> | undefined

/** Where one fiber waits for a callback. A latch costs more than decoding an event, and a Mailbox can lose a wake-up. */
const until = (isReady: () => boolean): { readonly wait: Effect.Effect<void>; readonly check: () => void } => {
  let waiting: ((ready: Effect.Effect<void>) => void) | undefined
  const check = (): void => {
    const resume = waiting
    if (resume === undefined || !isReady()) return
    // First, since a scheduler may run the fiber at once, and that may wait again.
    waiting = undefined
    resume(Effect.void)
  }
  const wait = Effect.async<void>((resume) => {
    waiting = resume
    check()
  })
  return { wait, check }
}

/**
 * The batches that `produce` pushes, as the chunks of a stream. The producer runs one batch ahead at most, so a slow
 * consumer slows the provider, and it is interrupted when the consumer leaves.
 */
export const fromProducer = <A, E, R>(
  produce: (push: Push<A>) => Effect.Effect<unknown, E, R>
): Stream.Stream<A, E, R> =>
  Stream.fromChannel(
    // Not `unwrapScoped`, whose nested channels take kilobytes for as long as the stream is open.
    Channel.suspend(() => {
      const batches: Array<Array<A>> = []
      let ending: Exit.Exit<void, E> | undefined
      let producer: Fiber.Fiber<void> | undefined
      const arrival = until(() => batches.length > 0 || ending !== undefined)
      // Most consumers are never behind.
      let room: Effect.Latch | undefined

      const push: Push<A> = (batch) => {
        const isBehind = batches.push(batch) > 1
        if (isBehind) (room ??= Effect.unsafeMakeLatch()).unsafeClose()
        arrival.check()
        return isBehind ? room?.await : undefined
      }

      const next = (): Channel.Channel<Chunk.Chunk<A>, unknown, E> => {
        const batch = batches.shift()
        if (batches.length <= 1) room?.unsafeOpen()
        if (batch !== undefined) return Channel.flatMap(Channel.write(Chunk.unsafeFromArray(batch)), next)
        return ending === undefined ? afterArrival : Channel.fromEffect(ending)
      }
      const afterArrival = Channel.flatMap(Channel.fromEffect(arrival.wait), next)

      const end = (exit: Exit.Exit<unknown, E>): Effect.Effect<void> => {
        ending = Exit.asVoid(exit)
        arrival.check()
        return Effect.void
      }
      const start = withExit(Effect.interruptible(Effect.suspend(() => produce(push))), end).pipe(
        Effect.forkDaemon,
        Effect.map((fiber) => void (producer = fiber)),
        Effect.uninterruptible
      )
      return Channel.ensuring(
        Channel.flatMap(Channel.fromEffect(start), next),
        Effect.suspend(() => (producer ? Fiber.interrupt(producer) : Effect.void))
      )
    })
  )

/** As `Stream.runForEachChunk`, without the second fiber and the second channel that it keeps for each open stream. */
export const forEachChunk = <A, E, R>(
  stream: Stream.Stream<A, E, R>,
  consume: (chunk: Chunk.Chunk<A>) => Effect.Effect<void>
): Effect.Effect<void, E, R> =>
  Effect.scopedWith((scope) =>
    Effect.flatMap(Channel.toPullIn(Stream.toChannel(stream), scope), (pull) => {
      const next: Effect.Effect<void, E, R> = Effect.flatMap(pull, (pulled) =>
        Either.isLeft(pulled) ? Effect.void : Effect.flatMap(consume(pulled.right), () => next)
      )
      return next
    })
  )
