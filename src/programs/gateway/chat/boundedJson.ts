import * as Either from "effect/Either"
import { type Json, parseJson } from "../../../schema/json.js"

/** Half of what the library takes, which leaves room for what a protocol wraps around a value. */
export const MAX_DEPTH = 128

/** A conversation that fills a million-token window has about a tenth of this. */
export const MAX_VALUES = 200_000

const [QUOTE, BACKSLASH, COMMA, OPEN, CLOSE] = [...'"\\,{}'].map((character) => character.charCodeAt(0))

/** Makes a square bracket equal to its curly one. */
const CURLY = 0x20

const endOfString = (text: string, start: number): number => {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0
    while (text.charCodeAt(at - slashes - 1) === BACKSLASH) slashes++
    if (slashes % 2 === 0) return at
  }
  return text.length
}

/** Gives the limit that the text passes, or `undefined` for text that is not JSON. */
export type BoundedParse = (text: string) => Either.Either<Json | undefined, string>

/**
 * Measures before it parses, since `JSON.parse` would hold up every other request for seconds on a few megabytes of
 * brackets. All texts of one request share the limit on values.
 */
export const makeBoundedParse = (): BoundedParse => {
  let values = 0
  return (text) => {
    for (let at = 0, depth = 0; at < text.length; at++) {
      const code = text.charCodeAt(at)
      if (code === QUOTE) at = endOfString(text, at)
      else if ((code | CURLY) === CLOSE) depth--
      else if (code === COMMA || (code | CURLY) === OPEN) {
        if (code !== COMMA && ++depth > MAX_DEPTH) return Either.left(`is nested more than ${MAX_DEPTH} levels deep.`)
        if (++values > MAX_VALUES) return Either.left(`takes the request past ${MAX_VALUES} JSON values.`)
      }
    }
    return Either.right(parseJson(text))
  }
}
