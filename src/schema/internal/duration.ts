import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

export const PositiveDuration: Schema.Schema<Duration.DurationInput> = Schema.declare(
  (input): input is Duration.DurationInput => Option.exists(Duration.decodeUnknown(input), Duration.greaterThan(0)),
  { description: 'a positive duration, such as "90 seconds"' }
)
