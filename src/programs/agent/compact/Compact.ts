import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { clearOlder } from "./clear.js"
import { findCut } from "./cut.js"
import type { Compact } from "./strategy.js"
import { summariseOlder } from "./summarise.js"

export type { Compact }

/** What both strategies take. */
export interface Options {
  /** The fewest of the newest steps to keep as they are, as far as they fit in half of the room. 1 by default. */
  readonly keepSteps?: number | undefined
}

/** What `summarise` takes. */
export interface SummariseOptions extends Options {
  /** Added to the request for a summary, such as what it must not leave out. */
  readonly instructions?: string | undefined
}

const fields = {
  keepSteps: Schema.optional(Schema.Int.pipe(Schema.positive({ description: "a whole number, 1 or more" })))
}
const orThrow = <A, E>(checked: Either.Either<A, E>): A => Either.getOrThrowWith(checked, identity)
const checkOptions = checker(Schema.Struct(fields))
const checkSummariseOptions = checker(Schema.Struct({ ...fields, instructions: Schema.optional(Schema.String) }))

/**
 * Replaces old tool results and long arguments with a placeholder, and removes the oldest steps once that frees too
 * little. It makes no request. It throws a `SetupError` on an invalid option.
 */
export const clearToolResults = (options: Options = {}): Compact => {
  const { keepSteps = 1 } = orThrow(checkOptions(options, "options"))
  return (messages, admission, request) =>
    Effect.sync(() => {
      const cut = findCut({ ...request, messages }, admission, keepSteps)
      return cut ? clearOlder(cut) : messages
    })
}

/**
 * Replaces old steps with the model's summary of them, from a request that reads the cached prefix. It throws a
 * `SetupError` on an invalid option.
 */
export const summarise = (options: SummariseOptions = {}): Compact<ModelAdapter> => {
  const { keepSteps = 1, instructions } = orThrow(checkSummariseOptions(options, "options"))
  return (messages, admission, request) =>
    Effect.suspend(() => {
      const cut = findCut({ ...request, messages }, admission, keepSteps)
      return cut ? summariseOlder(cut, request, admission, instructions) : Effect.succeed(messages)
    })
}
