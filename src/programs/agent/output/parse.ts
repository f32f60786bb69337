import * as Either from "effect/Either"
import { parseExact } from "../../../schema/internal/exactJson.js"
import { isJson, type Json, MAX_JSON_DEPTH } from "../../../schema/internal/json.js"

/** Some thirty times what any model can write in one reply. */
export const MAX_OUTPUT_LENGTH = 16 * 1024 * 1024

const FENCE = "```"

const unfence = (text: string): string =>
  text.startsWith(FENCE) && text.endsWith(FENCE) && text.length >= 2 * FENCE.length
    ? text.slice(FENCE.length, -FENCE.length).replace(/^(json|[ \t]*[\w-]*[ \t]*(?=\r?\n\s*\S))(?![\w-])/i, "")
    : text

/** The exact JSON of a reply's text, or what is wrong with it. The parser's own words are not used, as they quote it. */
export const parseOutput = (text: string): Either.Either<Json, string> => {
  if (text.length > MAX_OUTPUT_LENGTH) return Either.left(`The answer is longer than ${MAX_OUTPUT_LENGTH} characters.`)
  if (text.trim() === "") return Either.left("The answer is empty.")
  const json = unfence(text.trim())
  return Either.try({
    // `JSON.parse` is asked only for the place where it breaks.
    try: (): unknown => parseExact(json) ?? JSON.parse(json),
    catch: (error) => {
      const [, position] = / at position (\d+)( \(line \d+ column \d+\))?$/.exec(String(error)) ?? []
      return `The answer is not valid JSON${position === undefined ? "" : `: it breaks at position ${position}`}.`
    }
  }).pipe(Either.filterOrLeft(isJson, () => `The answer is nested more than ${MAX_JSON_DEPTH} levels deep.`))
}
