import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

export const HOUR_MILLIS = 3_600_000

export const DAY_MILLIS = 24 * HOUR_MILLIS

/** A longer delay would make `setTimeout` fire at once. */
export const MAX_TIMER_MILLIS = 2 ** 31 - 1

export const PositiveDuration: Schema.Schema<Duration.DurationInput> = Schema.declare(
  (input): input is Duration.DurationInput => Option.exists(Duration.decodeUnknown(input), Duration.greaterThan(0)),
  { description: 'a positive duration, such as "90 seconds"' }
)

/** A UTC day, or a time with its zone. With no zone, each machine would read a time in its own. */
export const isInstant = (time: string): boolean =>
  /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(time) && !Number.isNaN(Date.parse(time))
