import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { parseJson } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"

export const parseText = (text: string): unknown => parseJson(text.trim())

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
