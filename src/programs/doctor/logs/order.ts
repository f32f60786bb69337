import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import { lastUsed } from "../../../schema/internal/lastUsed.js"
import type { LogItem, ParsedEntry } from "../entry.js"
import type { Item } from "./formats.js"
import { bytesOf, makeInterner } from "./intern.js"
import type { Request } from "./request.js"
import { groupSerial } from "./serial.js"

type Entry = Request & ParsedEntry

interface Held {
  entry: Entry
  /** One without a time stays behind the request before it. */
  readonly time: number
  readonly bytes: number
}

const HELD_BYTES = 32 * 2 ** 20
/** So much more is taken in before the earliest are passed on, since each time takes a sort. */
const BATCH_BYTES = 4 * 2 ** 20
const REMEMBERED_IDS = 50_000

/** Less than this changes little against a lifetime of five minutes. */
const TOLERATED_MILLIS = 60_000

/** Claude Code repeats a reply for each of its blocks, and the count of its output grows from one to the next. */
const joinRepeat = (first: Entry, repeat: Entry): Entry => {
  const isLater = (repeat.usage?.outputTokens ?? -1) >= (first.usage?.outputTokens ?? 0)
  return {
    // Of two records of one call, only one may have the prompt.
    ...(first.outline.blocks.length < repeat.outline.blocks.length ? repeat : first),
    usage: isLater ? repeat.usage : first.usage,
    owner: first.owner ?? repeat.owner,
    conversation: first.conversation ?? repeat.conversation,
    endsInToolCall: first.endsInToolCall || (repeat.endsInToolCall ?? first.endsInToolCall)
  }
}

/**
 * Puts requests in the order in which they were sent, and passes each on once. Most logs are written as requests end,
 * so a request is held back while there is room, for the earlier ones and the repeats that may follow.
 */
export const inOrderOnce = <E, R>(items: Stream.Stream<Item, E, R>): Stream.Stream<LogItem, E, R> =>
  Stream.suspend(() => {
    const held: Array<Held> = []
    const heldById = new Map<string, Held>()
    const passedIds = lastUsed<true>(REMEMBERED_IDS)
    const repeats = lastUsed<boolean>(2 * REMEMBERED_IDS)
    const intern = makeInterner()
    let [bytes, time, passedTime, late] = [0, 0, -Infinity, 0]

    const withTrueConversation = (entry: Entry): Entry =>
      entry.mayHaveNoConversation && repeats.peek(entry.conversation ?? "") === false
        ? { ...entry, conversation: undefined }
        : entry

    const pass = ({ entry, time }: Held): ParsedEntry => {
      const { id, mayHaveNoConversation, lacksCacheCounts, ...rest } = withTrueConversation(entry)
      if (id !== undefined && heldById.delete(id)) passedIds.set(id, true)
      late += Number(time < passedTime - TOLERATED_MILLIS)
      passedTime = Math.max(passedTime, time)
      return rest
    }

    const passDownTo = (room: number): ReadonlyArray<LogItem> => {
      held.sort((a, b) => a.time - b.time)
      const count = held.findIndex((next) => (bytes -= next.bytes) <= room) + 1
      const group = groupSerial(held.map(({ entry }) => withTrueConversation(entry)))
      return held.splice(0, count).map((next) => Either.right(group(pass(next))))
    }

    const take = (item: Item): ReadonlyArray<LogItem> => {
      if (Either.isLeft(item)) return [item]
      const entry = intern(item.right)
      const { id, conversation } = entry
      const first = id === undefined ? undefined : heldById.get(id)
      if (first !== undefined) first.entry = joinRepeat(first.entry, entry)
      if (first !== undefined || (id !== undefined && passedIds.has(id))) return []

      const next = { entry, time: (time = entry.at ?? time), bytes: bytesOf(entry) }
      held.push(next)
      if (id !== undefined) heldById.set(id, next)
      if (entry.mayHaveNoConversation && conversation !== undefined)
        repeats.set(conversation, repeats.has(conversation))
      return (bytes += next.bytes) > HELD_BYTES + BATCH_BYTES ? passDownTo(HELD_BYTES) : []
    }

    const warn = Effect.suspend(() =>
      late === 0
        ? Effect.void
        : Effect.logWarning(
            `Requests too far out of order to be sorted: ${late}. Findings near them may be wrong. Sort the log by time.`
          )
    )
    return Stream.mapConcat(items, take).pipe(
      Stream.concat(Stream.suspend(() => Stream.fromIterable(passDownTo(0)))),
      Stream.concat(Stream.execute(warn))
    )
  })
