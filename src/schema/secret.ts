import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"

/** A value that may be given plain or `Redacted`. */
export const secret = <A>(value: Schema.Schema<A>, description: string): Schema.Schema<A | Redacted.Redacted<A>> =>
  Schema.Union(value, Schema.RedactedFromSelf(value)).annotations({ description })

export const reveal = <A>(value: A | Redacted.Redacted<A>): A =>
  Redacted.isRedacted(value) ? Redacted.value(value) : value
