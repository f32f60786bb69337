import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import { checker } from "../../schema/checker.js"
import { sha256 } from "../../schema/digest.js"
import { parseJson } from "../../schema/json.js"
import { SetupError } from "../../schema/ModelError.js"

const VERSION = 1

const parseText = (text: string): unknown => parseJson(text.trim())

/** The version of a record that a later release wrote. */
export const newerVersion = (record: unknown): number | undefined =>
  Predicate.hasProperty(record, "version") && typeof record.version === "number" && record.version > VERSION
    ? record.version
    : undefined

/** Reads a stored record, given as a value or as JSON text. `what` names it in an error. */
export const versionedReader = <A, I>(
  schema: Schema.Schema<A, I>,
  what: string
): ((stored: unknown) => Either.Either<A, SetupError>) => {
  // Applications keep fields of their own on stored messages.
  const decode = checker(schema, "preserve")
  const refuse = (message: string): Either.Either<never, SetupError> => Either.left(new SetupError({ message }))
  return (stored) => {
    const record = typeof stored === "string" ? parseText(stored) : stored
    if (record === undefined) return refuse(`The ${what} is not valid JSON. It may have been cut short.`)
    const version = newerVersion(record)
    if (version !== undefined)
      return refuse(`The ${what} has version ${version}, and this heddle reads up to ${VERSION}. Upgrade heddle.`)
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

const spareOf = (key: string): string => `spare-${key}`

const removeKey = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.flatMap(KeyValueStore, (store) => store.remove(key)).pipe(
    Effect.catchIf(
      (error) => error._tag === "SystemError" && error.reason === "NotFound",
      () => Effect.void
    )
  )

/** A store of files overwrites in place, so a spare copy stands until the write is whole. */
export const writeRecord = (key: string, record: object): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const text = JSON.stringify(record)
    // After a torn write the spare is the only whole copy.
    const spare = Option.filter(yield* store.get(spareOf(key)), (left) => parseText(left) !== undefined)
    if (Option.isSome(spare)) yield* store.set(key, spare.value)
    yield* store.set(spareOf(key), text)
    yield* store.set(key, text)
    yield* removeKey(spareOf(key))
  }).pipe(Effect.uninterruptible)

export const removeRecord = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.zipRight(removeKey(spareOf(key)), removeKey(key))

export const readRecord = <A>(
  key: string,
  read: (stored: unknown) => Either.Either<A, SetupError>
): Effect.Effect<Option.Option<A>, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const text = yield* store.get(key)
    if (Option.isNone(text)) return Option.none()
    const stored = parseText(text.value) ?? Option.getOrElse(yield* store.get(spareOf(key)), () => text.value)
    return Option.some(yield* read(stored))
  })
