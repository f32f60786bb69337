import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { streamingBedrock } from "../../../layers/providers/bedrock/protocol.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { isObject, type Json } from "../../../schema/internal/json.js"
import { lastUsed } from "../../../schema/internal/lastUsed.js"
import { SetupError } from "../../../schema/ModelError.js"
import type { LogItem, Skip } from "../entry.js"
import { type Item, itemsAt, makeReader, NOT_AN_OBJECT } from "./formats.js"
import { type Log, mergeByTime } from "./merge.js"
import { inOrderOnce } from "./order.js"
import { readRequestLine } from "./requestLine.js"
import type { Source } from "./sources.js"
import { readValues } from "./values.js"

const EXPECTED =
  'Each line should be {"url": "https://api.anthropic.com/v1/messages", "body": {…}}, with "at" (an ISO time) and "usage" if you have them.'
const OTHER_FORMATS = "Audit logs, HAR files, LiteLLM's logs, OTLP JSON and Claude Code's transcripts are read too."
const NO_CACHE_COUNTS =
  "The log has no cache counts, so they are taken to be 0. If it only leaves them out, the misses are not real."

const formatSkip = ({ file, line, reason }: Skip): string =>
  `${file === undefined ? "Line" : `${file}, line`} ${line}: ${reason}`

/** Fails at the end if there was no request. `name` stands for the log in that error. */
const checked = <E, R>(
  name: string,
  expected: string,
  items: Stream.Stream<Item, E, R>
): Stream.Stream<LogItem, E | SetupError, R> =>
  Stream.suspend(() => {
    let firstSkip: Skip | undefined
    let [hasRequest, hasCacheCounts] = [false, false]
    const watch = (item: Item): Item => {
      if (Either.isLeft(item)) firstSkip ??= item.left
      else [hasRequest, hasCacheCounts] = [true, hasCacheCounts || !item.right.lacksCacheCounts]
      return item
    }
    const end = Effect.suspend(() => {
      if (hasRequest) return hasCacheCounts ? Effect.void : Effect.logWarning(NO_CACHE_COUNTS)
      const sentences = [`${name} has no usable request.`, ...(firstSkip ? [formatSkip(firstSkip)] : []), expected]
      return Effect.fail(new SetupError({ message: sentences.join(" ") }))
    })
    return Stream.concat(inOrderOnce(Stream.map(items, watch)), Stream.execute(end))
  })

/** For lines of the doctor's own format that are already in memory. */
export const readEntries = <E, R>(entries: Stream.Stream<unknown, E, R>): Stream.Stream<LogItem, E | SetupError, R> => {
  const read = (entry: Json) => (isObject(entry) ? readRequestLine(entry) : NOT_AN_OBJECT)
  const items = Stream.mapConcat(Stream.zipWithIndex(entries), ([entry, at]) =>
    itemsAt({ line: at + 1 }, read(entry as Json))
  )
  return checked("The log", EXPECTED, items)
}

/** Like lines within one file are calls that started together. The same lines in another file are copies of them. */
const withIds = <E>(items: Stream.Stream<Item, E>): Stream.Stream<Item, E> =>
  Stream.suspend(() => {
    const counts = lastUsed<number>(1000)
    return Stream.map(
      items,
      Either.map((entry) => {
        if (entry.id !== undefined || entry.at === undefined) return entry
        const key = sha256(JSON.stringify([entry.at, entry.usage, entry.outline]))
        const count = (counts.get(key) ?? 0) + 1
        counts.set(key, count)
        return { ...entry, id: `${key} ${count}` }
      })
    )
  })

/** A file in a folder is no log if this many of its lines are of no use before the first request. */
const MAX_FOREIGN_LINES = 100

const LOG_NAME = /\.(jsonl|ndjson|har)$/i

/** When the file's first request was sent. It gives none for a file in a folder that is no log. */
const startOf = (
  source: Source,
  items: Stream.Stream<Item, SetupError>
): Effect.Effect<Option.Option<number>, SetupError> => {
  if (source.stats === undefined) return Effect.succeedSome(0)
  const passOver = (why: string) =>
    Effect.as(LOG_NAME.test(source.name) ? Effect.logWarning(why) : Effect.void, Option.none())
  const start = items.pipe(
    Stream.takeUntil(Either.isRight),
    Stream.take(MAX_FOREIGN_LINES),
    Stream.runCollect,
    Effect.flatMap((head) => {
      const [skips, [first]] = Chunk.separate(head)
      if (first !== undefined || !source.isFound) return Effect.succeedSome(first?.at ?? 0)
      const [skip] = skips
      return skip === undefined ? Effect.succeedNone : passOver(`${formatSkip(skip)} The file was passed over.`)
    })
  )
  if (!source.isFound) return start
  // A large document may well be a log, whatever its name.
  return Effect.catchAll(start, ({ message }) =>
    Effect.as(Effect.logWarning(`${message} The file was passed over.`), Option.none())
  )
}

/** The requests of all the sources, in the order in which they were sent, each once. `paths` names them in an error. */
export const readLogs = (
  paths: ReadonlyArray<string>,
  sources: ReadonlyArray<Source>,
  onBytes?: (count: number) => void
): Stream.Stream<LogItem, SetupError> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const aws = (yield* streamingBedrock).streamFraming!
      const only = sources.length === 1 && !sources[0]!.isFound ? sources[0] : undefined
      const read = (source: Source) =>
        Stream.suspend(() => readValues(source, makeReader(only ? undefined : source.name, aws)))
      const readCounted = (source: Source) =>
        read({ ...source, bytes: Stream.map(source.bytes, (bytes) => (onBytes?.(bytes.length), bytes)) })
      const expected = `${EXPECTED} ${OTHER_FORMATS}`
      if (only !== undefined) return checked(only.name, expected, readCounted(only))

      const logs: Array<Log<SetupError>> = []
      for (const source of sources) {
        const start = yield* startOf(source, read(source))
        if (Option.isSome(start)) logs.push({ start: start.value, items: withIds(readCounted(source)) })
      }
      return checked(paths.length === 1 ? paths[0]! : "The set of logs", expected, mergeByTime(logs))
    })
  )
