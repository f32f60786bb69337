import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { isPlainObject } from "./json.js"

/** A value that may be given plain or `Redacted`. */
export const secret = <A>(value: Schema.Schema<A>, description: string): Schema.Schema<A | Redacted.Redacted<A>> =>
  Schema.Union(value, Schema.RedactedFromSelf(value)).annotations({ description })

export const reveal = <A>(value: A | Redacted.Redacted<A>): A =>
  Redacted.isRedacted(value) ? Redacted.value(value) : value

export type HeaderMap = Readonly<Record<string, string>>

const NAME = /^[\w!#$%&'*+.^`|~-]+$/

/** Checked before sending: HTTP clients refuse a bad header with an error that quotes its value. */
export const HeaderValue: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^[\t\x20-\x7e]*$/, { description: "one line of ASCII text" })
)

type MapOf<A> = Readonly<Record<string, A>>

export const headerMapOf = <A>(value: Schema.Schema<A>): Schema.Schema<MapOf<A>> =>
  Schema.compose(
    Schema.declare((input): input is MapOf<A> => isPlainObject(input)),
    Schema.Record({ key: Schema.String, value }).pipe(
      Schema.filter((headers) => Object.keys(headers).every((name) => NAME.test(name)), {
        description: "an object whose keys are HTTP header names"
      })
    )
  ).annotations({ description: "a plain object, such as Object.fromEntries makes of a Headers or a Map" })

const joinFlags = (a: string, b: string): string =>
  [...new Set(`${a},${b}`.split(",").map((item) => item.trim()))].filter(Boolean).join(",")

/** Later maps win and names come out in lower case. Beta flags add up, as each one switches on its own feature. */
export const mergeHeaders = (...maps: ReadonlyArray<HeaderMap | undefined>): HeaderMap => {
  const merged: Record<string, string> = {}
  for (const map of maps) {
    for (const given in map) {
      const [name, value] = [given.toLowerCase(), map[given]!]
      merged[name] = name === "anthropic-beta" ? joinFlags(merged[name] ?? "", value) : value
    }
  }
  return merged
}

export const bearer = (token: string): HeaderMap => ({ authorization: `Bearer ${token}` })
