// The body of a response: server-sent events for a reader that may fall behind or leave.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Stream from "effect/Stream"
import { fromProducer, type Push } from "../../services/internal/eventStream.js"
import { STALLED } from "./failure.js"
import type { Encoder, Update } from "./protocol.js"

export interface Browser {
  /** It waits while the browser is behind. */
  readonly send: (updates: ReadonlyArray<Update>) => Effect.Effect<void>
  readonly isGone: () => boolean
  readonly whenGone: Effect.Effect<void>
}

/** Proxies close a connection that is silent, as it is while a tool runs. */
const KEEP_ALIVE = "15 seconds"

/** A browser that takes nothing for so long counts as gone, or it would hold up the chat's other requests. */
const STALL_LIMIT = "30 seconds"

/** A large event goes out in pieces, so that a slow reader is seen to make progress. */
const PIECE_BYTES = 64 * 1024

const frames = (events: ReadonlyArray<object>): string =>
  events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("")

/** A reader that leaves does not interrupt `work`. It tells it, and waits for it to end. */
export const eventStream = <R>(
  { start, encode }: Encoder<object>,
  trailer: string,
  work: (browser: Browser) => Effect.Effect<void, never, R>
): Stream.Stream<Uint8Array, never, R> =>
  fromProducer((push: Push<Uint8Array>) => {
    const gone = Effect.unsafeMakeLatch()
    let isGone = false
    const leave = Effect.suspend(() => ((isGone = true), gone.open))

    // If it reads on after all, it learns that the reply was cut short.
    const giveUp = (rest: Buffer): Effect.Effect<void> => {
      void push([Buffer.concat([rest, Buffer.from(frames(encode({ type: "error", ...STALLED })) + trailer)])])
      return leave
    }
    const writeBytes = (bytes: Buffer): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (isGone || bytes.length === 0) return Effect.void
        const [room, rest] = [push([bytes.subarray(0, PIECE_BYTES)]), bytes.subarray(PIECE_BYTES)]
        if (room === undefined) return writeBytes(rest)
        return Effect.race(room, gone.await).pipe(
          Effect.timeoutTo({ duration: STALL_LIMIT, onSuccess: () => writeBytes, onTimeout: () => giveUp }),
          Effect.flatMap((next) => next(rest))
        )
      })
    // A comment must not land between the pieces of an event.
    const exclusive = Effect.unsafeMakeSemaphore(1).withPermits(1)
    const write = (text: string): Effect.Effect<void> => exclusive(writeBytes(Buffer.from(text)))

    const browser: Browser = {
      send: (updates) => Effect.suspend(() => write(frames(updates.flatMap(encode)))),
      isGone: () => isGone,
      whenGone: gone.await
    }
    const keepAlive = Effect.forever(Effect.flatMap(Effect.sleep(KEEP_ALIVE), () => write(":\n\n")))
    return Effect.acquireUseRelease(
      Effect.forkDaemon(Effect.interruptible(Effect.zipRight(write(frames([start])), work(browser)))),
      (fiber) => Effect.flatMap(Effect.raceFirst(Fiber.join(fiber), keepAlive), () => write(trailer)),
      (fiber) => Effect.zipRight(leave, Fiber.await(fiber))
    )
  })
