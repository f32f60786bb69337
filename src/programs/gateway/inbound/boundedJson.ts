import * as Either from "effect/Either"
import { endOfString, parseExact } from "../../../schema/internal/exactJson.js"
import type { Json } from "../../../schema/internal/json.js"

/** Half of what the library takes, which leaves room for what a protocol wraps around a value. */
export const MAX_DEPTH = 128

/** A conversation that fills a million-token window has about a tenth of this. */
export const MAX_VALUES = 200_000

const [QUOTE, COMMA, OPEN, CLOSE] = [...'",{}'].map((character) => character.charCodeAt(0))

/** Makes a square bracket equal to its curly one. */
const CURLY = 0x20

/** As `parseExact`, or else the limit that the text passes. */
export type BoundedParse = (text: string, keys?: ReadonlySet<string>) => Either.Either<Json | undefined, string>

/**
 * Measures before it parses, since `JSON.parse` would hold up every other request for seconds on a few megabytes of
 * brackets. All texts of one request share the limit on values.
 */
export const makeBoundedParse = (): BoundedParse => {
  let values = 0
  return (text, keys) => {
    for (let at = 0, depth = 0; at < text.length; at++) {
      const code = text.charCodeAt(at)
      if (code === QUOTE) at = endOfString(text, at)
      else if ((code | CURLY) === CLOSE) depth--
      else if (code === COMMA || (code | CURLY) === OPEN) {
        if (code !== COMMA && ++depth > MAX_DEPTH) return Either.left(`is nested more than ${MAX_DEPTH} levels deep.`)
        if (++values > MAX_VALUES) return Either.left(`takes the request past ${MAX_VALUES} JSON values.`)
      }
    }
    return Either.right(parseExact(text, keys))
  }
}
