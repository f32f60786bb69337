import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Item } from "./formats.js"
import { bytesOf } from "./intern.js"

export interface Log<E> {
  /** The time of its first request. It is not opened before then. */
  readonly start: number
  readonly items: Stream.Stream<Item, E>
}

interface Cursor<E> {
  /** Of its next item, or of its last one while the next has not been read. */
  time: number
  /** Read and not yet passed on, the next one last. */
  rest: Array<Item>
  /** Absent once the log has been read to its end. */
  readonly reader: Reader<E> | undefined
}

interface Reader<E> {
  readonly pull: Effect.Effect<Chunk.Chunk<Item>, Option.Option<E>>
  /** Frees what the log's stream holds. */
  readonly close: Effect.Effect<void>
}

/** About what a stream holds while it waits, so a log with less than this left is smaller when it is read. */
const READ_AHEAD_BYTES = 256 * 1024

const MAX_CHUNK = 1000

const readAhead = <E>(time: number, reader: Reader<E>): Effect.Effect<Cursor<E>, Option.Option<E>> =>
  Effect.gen(function* () {
    const items: Array<Item> = []
    for (let bytes = 0; bytes < READ_AHEAD_BYTES;) {
      const chunk = yield* Effect.catchIf(reader.pull, Option.isNone, () => Effect.as(reader.close, undefined))
      if (chunk === undefined) return { time, rest: items.reverse(), reader: undefined }
      for (const item of chunk) {
        items.push(item)
        bytes += Either.match(item, { onLeft: ({ reason }) => reason.length, onRight: bytesOf })
      }
    }
    return { time, rest: items.reverse(), reader }
  })

/** In a list with the latest first: after all that are not earlier. */
const placeFor = (cursors: ReadonlyArray<{ readonly time: number }>, time: number): number => {
  let [low, high] = [0, cursors.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (cursors[middle]!.time >= time) low = middle + 1
    else high = middle
  }
  return low
}

/** Interleaves logs by time. It holds a little of each log that has begun and not ended. */
export const mergeByTime = <E>(logs: ReadonlyArray<Log<E>>): Stream.Stream<Item, E> =>
  Stream.unwrapScoped(
    Effect.gen(function* () {
      const parent = yield* Effect.scope
      const open = ({ start, items }: Log<E>): Effect.Effect<Cursor<E>> =>
        Effect.gen(function* () {
          const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential)
          const pull = yield* Scope.extend(Stream.toPull(items), scope)
          return { time: start, rest: [], reader: { pull, close: Scope.close(scope, Exit.void) } }
        })
      // The earliest is last.
      const cursors = yield* Effect.forEach(logs.toSorted((a, b) => a.start - b.start).reverse(), open)

      const putBack = (cursor: Cursor<E>): void => {
        const next = cursor.rest.at(-1)
        if (next === undefined && cursor.reader === undefined) return
        if (next !== undefined && Either.isRight(next)) cursor.time = next.right.at ?? cursor.time
        cursors.splice(placeFor(cursors, cursor.time), 0, cursor)
      }

      /** Ends at a log that has to be read on, as its next item may be the earliest of all. */
      const takeReady = (): Chunk.Chunk<Item> => {
        const ready: Array<Item> = []
        while (ready.length < MAX_CHUNK && cursors.at(-1)?.rest.length) {
          const cursor = cursors.pop()!
          ready.push(cursor.rest.pop()!)
          putBack(cursor)
        }
        return Chunk.unsafeFromArray(ready)
      }

      return Stream.repeatEffectChunkOption(
        Effect.suspend(() => {
          if (cursors.at(-1)?.rest.length) return Effect.sync(takeReady)
          const cursor = cursors.pop()
          if (cursor?.reader === undefined) return Effect.fail(Option.none())
          return readAhead(cursor.time, cursor.reader).pipe(Effect.map(putBack), Effect.map(takeReady))
        })
      )
    })
  )
