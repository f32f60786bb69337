// A long conversation is sent again on every turn, and writing it as JSON is half of what a call costs. So the bytes of
// its messages are kept for as long as the caller keeps the history, and used again where they are the same.
import * as Arr from "effect/Array"
import { sumBy } from "../../../../schema/context/estimate.js"
import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import type { Message } from "../../../../schema/Message.js"

/** The index of the message that is a conversation's key. Short histories gain little, and often share their start. */
const KEY_MESSAGE = 15

/** Messages are written this many at a time. One string for all of a long history would need fresh pages of memory. */
const SLICE = 16

/** Where the protocols put the conversation. */
const LISTS = ["messages", "input", "contents"]

interface WrittenSlice {
  /** A copy, as a caller may change what it has sent. Its strings are shared, and so are quick to compare. */
  readonly slice: Json | undefined
  readonly bytes: Buffer
}

const conversations = new WeakMap<Message, ReadonlyArray<WrittenSlice>>()

const copyOf = (value: Json | undefined): Json | undefined => {
  if (isList(value)) return value.map(copyOf) as Json
  if (!isObject(value)) return value
  // The output of `toJSON` may not show in the fields, so it gets a copy that equals nothing.
  if (typeof value.toJSON === "function") return NaN
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, copyOf(inner)]))
}

const isSame = (a: Json | undefined, b: Json | undefined): boolean => {
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, at) => isSame(item, b[at]))
  if (!isObject(a) || !isObject(b)) return a === b
  const [ours, theirs] = [Object.keys(a), Object.keys(b)]
  return ours.length === theirs.length && ours.every((key, at) => key === theirs[at] && isSame(a[key], b[key]))
}

/** Not from Node's shared pool, which would keep other requests' bytes alive as long. */
const toKeep = (text: string): Buffer => {
  const bytes = Buffer.allocUnsafeSlow(Buffer.byteLength(text))
  bytes.write(text)
  return bytes
}

const join = (pieces: ReadonlyArray<string | Buffer>): Buffer => {
  const bytes = Buffer.allocUnsafe(sumBy(pieces, (piece) => Buffer.byteLength(piece)))
  let at = 0
  for (const piece of pieces) at += typeof piece === "string" ? bytes.write(piece, at) : piece.copy(bytes, at)
  return bytes
}

const withoutBrackets = (messages: ReadonlyArray<Json>): string =>
  stringifyExact(messages).slice("[".length, -"]".length)

/** Not `Arr.chunksOf`, which copies the rest of the list for each chunk. */
const slicesOf = (messages: ReadonlyArray<Json>): ReadonlyArray<ReadonlyArray<Json>> =>
  Array.from({ length: Math.ceil(messages.length / SLICE) }, (_, at) => messages.slice(at * SLICE, (at + 1) * SLICE))

const writeMessages = (messages: ReadonlyArray<Json>, key: Message): ReadonlyArray<string | Buffer> => {
  const [slices, earlier] = [slicesOf(messages), conversations.get(key)]
  if (earlier === undefined) {
    // Nothing is kept of a history that is sent only once.
    conversations.set(key, [])
    return slices.map(withoutBrackets)
  }
  const written = slices.map((slice, at): WrittenSlice => {
    const known = earlier[at]
    return known && isSame(slice, known.slice) ? known : { slice: copyOf(slice), bytes: toKeep(withoutBrackets(slice)) }
  })
  conversations.set(key, written)
  return written.map(({ bytes }) => bytes)
}

/** The same bytes as `stringifyExact` gives. `history` is what the body was made from. */
export const bodyBytes = (body: JsonObject, history: ReadonlyArray<Message>): Buffer => {
  const key = history[KEY_MESSAGE]
  const name = key && LISTS.find((name) => isList(body[name]))
  if (key === undefined || name === undefined) return Buffer.from(stringifyExact(body))
  const entries = Object.entries(body)
  const place = entries.findIndex(([field]) => field === name)
  const front = stringifyExact(Object.fromEntries([...entries.slice(0, place), [name, []]])).slice(0, -"]}".length)
  const back = stringifyExact(Object.fromEntries(entries.slice(place + 1))).slice(1)
  const messages = writeMessages(body[name] as ReadonlyArray<Json>, key)
  return join([front, ...Arr.intersperse(messages, ","), back === "}" ? "]}" : `],${back}`])
}
