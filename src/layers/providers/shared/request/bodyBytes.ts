// A long conversation is sent again on every turn, and writing it as JSON is half of what a call costs. So the bytes of
// its messages are kept for as long as the caller keeps the history, and used again where a message is the same.
import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import type { Message } from "../../../../schema/Message.js"

/** The index of the message that is a conversation's key. Short histories gain little, and often share their start. */
const KEY_MESSAGE = 15

/** Where the protocols put the conversation. */
const LISTS = ["messages", "input", "contents"]

interface EncodedMessage {
  /** A copy, as a caller may change what it has sent. Its strings are shared, and so are quick to compare. */
  readonly item: Json | undefined
  readonly bytes: Buffer
}

const conversations = new WeakMap<Message, ReadonlyArray<EncodedMessage>>()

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

/** The same bytes as `stringifyExact` gives. `history` is what the body was made from. */
export const bodyBytes = (body: JsonObject, history: ReadonlyArray<Message>): Buffer => {
  const key = history[KEY_MESSAGE]
  const earlier = key && conversations.get(key)
  const name = earlier && LISTS.find((name) => isList(body[name]))
  if (key === undefined || earlier === undefined || name === undefined) {
    // Nothing is kept of a history that is sent only once.
    if (key !== undefined) conversations.set(key, [])
    return Buffer.from(stringifyExact(body))
  }
  const written = (body[name] as ReadonlyArray<Json>).map((item, at): EncodedMessage => {
    const known = earlier[at]
    if (known !== undefined && isSame(item, known.item)) return known
    return { item: copyOf(item), bytes: toKeep(`${at === 0 ? "" : ","}${stringifyExact(item ?? null)}`) }
  })
  conversations.set(key, written)
  const entries = Object.entries(body)
  const place = entries.findIndex(([field]) => field === name)
  const front = stringifyExact(Object.fromEntries([...entries.slice(0, place), [name, []]])).slice(0, -"]}".length)
  const back = stringifyExact(Object.fromEntries(entries.slice(place + 1))).slice(1)
  const end = back === "}" ? "]}" : `],${back}`
  return Buffer.concat([Buffer.from(front), ...written.map(({ bytes }) => bytes), Buffer.from(end)])
}
