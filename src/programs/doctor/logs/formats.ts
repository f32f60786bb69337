import * as Either from "effect/Either"
import { NOT_UTF8 } from "../../../layers/stores/fileProblem.js"
import { isList, isObject, type Json } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { ParsedEntry, Skip } from "../entry.js"
import { isTranscriptLine, makeTranscriptReader } from "./claudeCode.js"
import { type AwsFraming, isHarEntry, readHarEntry } from "./har.js"
import { isLiteLlm, readLiteLlm } from "./liteLlm.js"
import { isOtlp, readOtlp } from "./openTelemetry.js"
import type { Read, Request } from "./request.js"
import { readRequestLine } from "./requestLine.js"
import type { Value } from "./values.js"

export type Item = Either.Either<Request & ParsedEntry, Skip>

export const NOT_AN_OBJECT: Read = Either.left("It is not a JSON object.")

/** Gives no item for a record that is about something else. */
export const itemsAt = (place: Pick<Skip, "file" | "line">, read: Read): ReadonlyArray<Item> => {
  if (Either.isLeft(read)) return [Either.left({ ...place, reason: read.left })]
  return read.right === undefined ? [] : [Either.right({ ...read.right, ...place })]
}

/** The records of a HAR file or of a page of LiteLLM's API. Anything else is one record. */
const unwrap = (value: Json): ReadonlyArray<Json> => {
  const { url, log, data } = objectOf(value)
  const records = objectOf(log).entries ?? data
  return url === undefined && isList(records) ? records : [value]
}

const timeOf = (item: Item): number => (Either.isRight(item) ? (item.right.at ?? 0) : 0)

/** For the values of one file, in their order. Each record is known by its own fields, so formats may be mixed. */
export const makeReader = (file: string | undefined, aws: AwsFraming): ((value: Value) => ReadonlyArray<Item>) => {
  let readTranscript: ReturnType<typeof makeTranscriptReader> | undefined
  let isFirst = true

  const readRecord = (record: Json): ReadonlyArray<Read> => {
    if (!isObject(record)) return [NOT_AN_OBJECT]
    if (record.url !== undefined) return [readRequestLine(record)]
    if (isOtlp(record)) return readOtlp(record)
    if (isHarEntry(record)) return [readHarEntry(record, aws)]
    if (isLiteLlm(record)) return [readLiteLlm(record)]
    // Claude Code keeps adding kinds of line, of which some have nothing to know them by.
    const isTranscript = isTranscriptLine(record) || (readTranscript !== undefined && typeof record.type === "string")
    return [isTranscript ? (readTranscript ??= makeTranscriptReader())(record) : readRequestLine(record)]
  }

  return ({ line, value, isNotUtf8, isDocument }) => {
    const place = (line: number) => ({ ...(file !== undefined && { file }), line })
    const opensFile = isFirst
    isFirst = false
    if (isNotUtf8) return itemsAt(place(line), Either.left(`It ${NOT_UTF8}`))
    if (value === undefined) return itemsAt(place(line), Either.left("It is cut short or not JSON."))
    const records = (isList(value) && value.length > 0 ? value : [value]).flatMap(unwrap)
    // The records of a document have no lines of their own, so their positions stand in.
    const isCounted = isDocument === true || (opensFile && records[0] !== value)
    const items = records.flatMap(readRecord).flatMap((read, at) => itemsAt(place(isCounted ? at + 1 : line), read))
    // An export may list the newest first.
    const isTimed = items.every((item) => Either.isLeft(item) || item.right.at !== undefined)
    return isTimed ? items.sort((a, b) => timeOf(a) - timeOf(b)) : items
  }
}
