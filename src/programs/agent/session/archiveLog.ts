// A session's record is written on every turn. So what compaction has taken out of its history, and out of its
// suspended runs, goes into a log instead.
import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Message } from "../../../schema/Message.js"
import { SetupError } from "../../../schema/ModelError.js"
import type { History } from "../run/state.js"
import { entryKey, removeLog } from "../store/log.js"
import { isExactly, sharedLength } from "./turns.js"

/** By the id of the suspended run. The session's own is under `undefined`. */
export type Archives = ReadonlyMap<string | undefined, History>

/** `messages` replace those of one archive from the index `from` on. Without it they are appended. */
const Change = Schema.Struct({
  runId: Schema.optional(Schema.String),
  from: Schema.optional(Schema.NonNegativeInt),
  messages: Schema.Array(Message)
})
type Change = typeof Change.Type

// Applications keep fields of their own on stored messages.
const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Schema.Array(Change)), { onExcessProperty: "preserve" })

const damagedError = (): SetupError =>
  new SetupError({
    message: `The session's transcript is missing or damaged. It belongs under the store's keys that start with "log".`
  })

export const readArchives = (
  key: string,
  entries: number
): Effect.Effect<Archives, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const archives = new Map<string | undefined, Array<Message>>()
    for (let at = 0; at < entries; at++) {
      const entry = Option.flatMap(yield* store.get(entryKey(key, 0, at)), (text) => decodeEntry(text))
      if (Option.isNone(entry)) return yield* damagedError()
      for (const { runId, from, messages } of entry.value) {
        const archive = archives.get(runId) ?? []
        if (from !== undefined) archive.splice(from)
        for (const message of messages) archive.push(message)
        archives.set(runId, archive)
      }
    }
    return archives
  })

/**
 * Writes what is new in `next`, and gives the number of entries. If the log has not been read into `before`, the
 * session's own archive in `next` is only what is to be added to it.
 */
export const writeArchives = (
  key: string,
  entries: number,
  before: Archives | undefined,
  next: Archives
): Effect.Effect<number, PlatformError, KeyValueStore> => {
  const changes = [...next].flatMap(([runId, archive]): ReadonlyArray<Change> => {
    const old = before?.get(runId) ?? []
    const from = sharedLength(old, archive, isExactly)
    if (from === old.length && from === archive.length) return []
    return [before || runId !== undefined ? { runId, from, messages: archive.slice(from) } : { messages: archive }]
  })
  if (changes.length === 0) return Effect.succeed(entries)
  const write = Effect.flatMap(KeyValueStore, (store) => store.set(entryKey(key, 0, entries), JSON.stringify(changes)))
  return Effect.as(write, entries + 1)
}

export const removeArchives = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> => removeLog(key, 0)
