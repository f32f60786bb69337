// What several parts of the config, and the admin API, are made of.
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { matching } from "../../../schema/internal/decodeInput.js"
import { isInstant } from "../../../schema/internal/time.js"

/** In YAML a key with nothing after it is null, as when all the lines under it are commented out. */
export const optional = <A, I>(
  schema: Schema.Schema<A, I>
): Schema.optionalWith<Schema.Schema<A, I>, { nullable: true }> => Schema.optionalWith(schema, { nullable: true })

export const Count: Schema.Schema<number> = Schema.Number.pipe(
  Schema.filter((count) => Number.isSafeInteger(count) && count > 0, {
    description: "a whole number from 1 up",
    jsonSchema: { type: "integer", minimum: 1 }
  })
)

export const Usd: Schema.Schema<number> = Schema.Finite.pipe(
  Schema.nonNegative({ description: "US dollars, zero or more" })
)

/** A bare number is refused, as some would mean seconds by it and some milliseconds. */
export const spanOf = (
  range: { readonly minimum: Duration.DurationInput; readonly maximum: Duration.DurationInput },
  description: string
): Schema.Schema<Duration.DurationInput> =>
  Schema.declare(
    (input): input is Duration.DurationInput =>
      typeof input !== "number" && Option.exists(Duration.decodeUnknown(input), Duration.between(range)),
    { description }
  )

const TIME = { description: 'a time such as "2027-01-31" or "2027-01-31T12:00Z"', jsonSchema: {} }

/** Looser than `Instant`, as every config that a release has taken must still open. */
export const Expiry: Schema.Schema<string> = Schema.String.pipe(Schema.filter(isInstant, TIME))

/** `Date.parse` takes the 31st of February for a day in March. */
export const Instant: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter(
    (time) => isInstant(time) && new Date(time.slice(0, 10)).getUTCDate() === Number(time.slice(8, 10)),
    TIME
  )
)

export const ModelNames: Schema.Schema<ReadonlyArray<string>> = Schema.Array(
  matching(/^[^\s*]*\*$|^[^\s*]+$/, 'a model id or a route id, or the start of one and "*"')
)

export const VariableName: Schema.Schema<string> = matching(
  /^[A-Z_][A-Z\d_]*$/,
  "the name of a variable in capitals, and not its value"
)
