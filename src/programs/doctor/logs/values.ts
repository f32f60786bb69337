import * as Chunk from "effect/Chunk"
import * as Either from "effect/Either"
import * as Stream from "effect/Stream"
import { NOT_UTF8 } from "../../../layers/stores/fileProblem.js"
import { type Line, MAX_LINE_MIB, parseLine, type RawLine, splitLines } from "../../../layers/stores/jsonLines.js"
import { SetupError } from "../../../schema/ModelError.js"
import type { Source } from "./sources.js"

/** A line of a JSON Lines file, or all of a file that is one JSON document. */
export interface Value extends Line {
  readonly isDocument?: boolean
}

/** Whether one value runs over these first two lines. A first line that was only cut short is followed by another record. */
const opensDocument = (first: RawLine, second: RawLine): boolean => {
  const start = Buffer.from(first.raw.slice(0, 1024), "latin1").toString().trim()
  const fits = /^\[\s*(\{|$)/.test(start) || (start.startsWith("{") && /^\s*["}]/.test(second.raw))
  return fits && parseLine(first).value === undefined
}

const MAX_DOCUMENT_BYTES = MAX_LINE_MIB * 2 ** 20

const TOO_LARGE = `is one JSON document of more than ${MAX_LINE_MIB} MiB. Export less at a time, or write one entry to a line.`
const NOT_JSON =
  "starts as one JSON document, but is cut short or not valid JSON. If it holds several values, write each on one line, as jq -c does."

/** Takes the lines of a file as they come. A problem completes a sentence that starts with the file's name. */
interface Parser {
  readonly take: (lines: ReadonlyArray<RawLine>) => Either.Either<ReadonlyArray<Value>, string>
  readonly end: () => Either.Either<ReadonlyArray<Value>, string>
}

const lineParser: Parser = { take: (lines) => Either.right(lines.map(parseLine)), end: () => Either.right([]) }

/** `size` is the file's, where that is known beforehand. */
const documentParser = (size: number): Parser => {
  const parts: Array<string> = []
  let bytes = 0
  return {
    take: (lines) => {
      parts.push(lines.map(({ raw }) => `${raw}\n`).join(""))
      bytes += parts.at(-1)!.length
      return Math.max(size, bytes) > MAX_DOCUMENT_BYTES ? Either.left(TOO_LARGE) : Either.right([])
    },
    end: () => {
      const whole = parseLine({ line: 1, raw: parts.splice(0).join("") })
      if (whole.isNotUtf8) return Either.left(NOT_UTF8)
      return whole.value === undefined ? Either.left(NOT_JSON) : Either.right([{ ...whole, isDocument: true }])
    }
  }
}

/** Each value goes straight to `read`. As an element of the stream, it would stay in memory while the file waits its turn. */
export const readValues = <A>(
  { name, stats, bytes }: Source,
  read: (value: Value) => ReadonlyArray<A>
): Stream.Stream<A, SetupError> =>
  Stream.suspend(() => {
    let head: ReadonlyArray<RawLine> = []
    let parser: Parser | undefined
    const take = (lines: ReadonlyArray<RawLine>): ReturnType<Parser["take"]> => {
      if (parser !== undefined) return parser.take(lines)
      const all = (head = [...head, ...lines])
      if (all.length < 2) return Either.right([])
      head = []
      parser = opensDocument(all[0]!, all[1]!) ? documentParser(Number(stats?.size ?? 0)) : lineParser
      return parser.take(all)
    }
    const readAll = Either.map((values: ReadonlyArray<Value>) => values.flatMap(read))
    return splitLines(name, bytes).pipe(
      Stream.chunks,
      Stream.map((lines) => readAll(take(Chunk.toReadonlyArray(lines)))),
      Stream.concat(Stream.sync(() => readAll(parser?.end() ?? lineParser.take(head)))),
      Stream.mapConcatEffect(Either.mapLeft((problem) => new SetupError({ message: `${name} ${problem}` })))
    )
  })
