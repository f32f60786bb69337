import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { parseJson } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"

const parseText = (text: string): unknown => parseJson(text.trim())

export const versionOf = (record: unknown): number =>
  Predicate.hasProperty(record, "version") && typeof record.version === "number" ? record.version : 0

/** Reads a stored record, given as a value or as JSON text. `what` names it in an error. */
export const versionedReader = <A, I>(
  schema: Schema.Schema<A, I>,
  what: string,
  newest = 1
): ((stored: unknown) => Either.Either<A, SetupError>) => {
  // Applications keep fields of their own on stored messages.
  const decode = checker(schema, "preserve")
  const setupError = (message: string): Either.Either<never, SetupError> => Either.left(new SetupError({ message }))
  return (stored) => {
    const record = typeof stored === "string" ? parseText(stored) : stored
    if (record === undefined) return setupError(`The ${what} is not valid JSON. It may have been cut short.`)
    const version = versionOf(record)
    if (version > newest)
      return setupError(`The ${what} has version ${version}, and this heddle reads up to ${newest}. Upgrade heddle.`)
    return decode(record, what)
  }
}

/** A store of files makes a key into a file's name, at up to three characters a byte and 255 in all. */
const MAX_ID_BYTES = 72

type Kind = "run" | "session"

export const keyOf = (kind: Kind, id: string): string =>
  Buffer.byteLength(id) <= MAX_ID_BYTES ? `heddle-${kind}-${id}` : `heddle-long-${kind}-${sha256(id)}`

/** All callers whose id is missing would share one record. */
export const checkedKey = (kind: Kind, id: string): Effect.Effect<string, SetupError> =>
  typeof id === "string" && id !== ""
    ? Effect.succeed(keyOf(kind, id))
    : Effect.fail(new SetupError({ message: `The ${kind}'s id must be a string that is not empty.` }))

const backupKey = (key: string): string => `spare-${key}`

export const removeKey = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.flatMap(KeyValueStore, (store) => store.remove(key)).pipe(
    Effect.catchIf(
      (error) => error._tag === "SystemError" && error.reason === "NotFound",
      () => Effect.void
    )
  )

/** A file store overwrites in place, so a backup is kept until the write is complete. */
export const writeRecord = (key: string, record: object): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const text = JSON.stringify(record)
    const isWhole = (left: Option.Option<string>): left is Option.Some<string> =>
      Option.isSome(left) && parseText(left.value) !== undefined
    // After a torn write, the backup is the only complete copy.
    const backup = yield* store.get(backupKey(key))
    if (isWhole(backup) && !isWhole(yield* store.get(key))) yield* store.set(key, backup.value)
    yield* store.set(backupKey(key), text)
    yield* store.set(key, text)
    // The record is saved, and a leftover backup does no harm.
    yield* Effect.ignoreLogged(removeKey(backupKey(key)))
  })

export const removeRecord = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.zipRight(removeKey(backupKey(key)), removeKey(key))

/** `read` is given the record's value, or its text if that is not JSON. */
export const readRecord = <A, E, R>(
  key: string,
  read: (stored: unknown) => Effect.Effect<A, E, R>
): Effect.Effect<Option.Option<A>, PlatformError | E, KeyValueStore | R> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const text = yield* store.get(key)
    if (Option.isNone(text)) return Option.none()
    const stored =
      parseText(text.value) ??
      Option.getOrUndefined(Option.map(yield* store.get(backupKey(key)), parseText)) ??
      text.value
    return Option.some(yield* read(stored))
  }).pipe(
    // Readers take no lock, so a record looks damaged to one that overlaps a write.
    Effect.retry({ times: 3, while: (error) => error instanceof SetupError })
  )
