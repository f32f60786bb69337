// The schemas of fields that the protocols have in common.
import * as Schema from "effect/Schema"
import { Array as List, Literal, Struct } from "effect/Schema"
import { matching } from "../../../schema/internal/decodeInput.js"

type Maybe<A, I = A> = Schema.optional<Schema.NullOr<Schema.Schema<A, I>>>

export const MAX_MESSAGES = 10_000
export const MAX_TOOLS = 2000

/** Clients write null for what they leave out. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>): Maybe<A, I> => Schema.optional(Schema.NullOr(schema))

export const number = (description: string, fits: (value: number) => boolean): Schema.Schema<number> =>
  Schema.Number.pipe(Schema.filter(fits, { description }))

export const between = (low: number, high: number): Maybe<number> =>
  maybe(number(`a number from ${low} to ${high}`, (n) => n >= low && n <= high))

export const wholeFrom = (low: number): Schema.Schema<number> =>
  number(`a whole number from ${low} up`, (n) => Number.isSafeInteger(n) && n >= low)

export const from = (low: number): Maybe<number> => maybe(wholeFrom(low))

export const atMost = <A, I>(
  count: number,
  things: string,
  item: Schema.Schema<A, I>
): Schema.Schema<ReadonlyArray<A>, ReadonlyArray<I>> =>
  List(item).pipe(Schema.maxItems(count, { description: `a list of at most ${count} ${things}` }))

export const Name = matching(/^[^]{1,256}$/, "a string of 1 to 256 characters")
export const Effort = maybe(matching(/^[a-z]{1,16}$/i, 'an effort such as "low", "medium" or "high"'))

export const Control = Struct({ type: Literal("ephemeral"), ttl: maybe(Literal("5m", "1h")) })
export type Control = typeof Control.Type

export const Breakpoint = Struct({ mode: Literal("explicit") })

export const FormatName = matching(/^[\w-]{1,64}$/, "1 to 64 letters, digits, _ or -")

export const atLeastOne = <A, I>(thing: string, list: Schema.Schema<ReadonlyArray<A>, I>): typeof list =>
  list.pipe(Schema.minItems(1, { description: `a list of at least one ${thing}` }))
