import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { longNumbersIn, parseExact, toPlainJson } from "../../../schema/internal/exactJson.js"
import { isJson, type Json, MAX_JSON_DEPTH } from "../../../schema/internal/json.js"
import type * as Part from "../../../schema/Part.js"
import { exactArguments } from "../../../schema/request/toolText.js"
import type { CompiledSchema } from "./compiledSchema.js"
import { OutputRetry, QuotingRetry } from "./policy.js"
import { type Complaint, formatProblem, formatProblemList, inFull } from "./problems.js"

/** Some thirty times what any model can write in one reply. */
export const MAX_OUTPUT_LENGTH = 16 * 1024 * 1024

const FENCE = "```"

export const unfence = (text: string): string =>
  text.startsWith(FENCE) && text.endsWith(FENCE) && text.length >= 2 * FENCE.length
    ? text.slice(FENCE.length, -FENCE.length).replace(/^(json|[ \t]*[\w-]*[ \t]*(?=\r?\n\s*\S))(?![\w-])/i, "")
    : text

/**
 * The exact JSON of a reply's text, or what is wrong with it. The parser's message is not used, as it quotes the text.
 */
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

const TOO_LONG = formatProblem(
  [],
  "holds a number with too many digits, which fits only where a string does. Do not round or shorten it."
)

const holdsAny = (value: unknown, numbers: ReadonlySet<unknown>, seen = new Set<unknown>()): boolean => {
  if (typeof value !== "object" || value === null || seen.has(value)) return numbers.has(value)
  seen.add(value)
  const inner = Symbol.iterator in value ? [...(value as Iterable<unknown>)] : Object.values(value)
  return inner.some((item) => holdsAny(item, numbers, seen))
}

const leavesOf = (value: Json | undefined, found: Array<unknown> = []): ReadonlyArray<unknown> => {
  if (typeof value !== "object" || value === null) found.push(value)
  else for (const item of Object.values(value)) leavesOf(item, found)
  return found
}

/** An integer above 2^53 that happens to round-trip is not marked as long, but it may still be an id. */
const isUnsafe = (value: unknown): boolean =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21

const withUnsafeAsDigits = (plain: Json): Json =>
  JSON.parse(JSON.stringify(plain, (_key, value: Json) => (isUnsafe(value) ? String(Number(value)) : value))) as Json

const isLongId = (value: unknown): value is string =>
  typeof value === "string" && /^-?[1-9]\d{15}\d*$/.test(value) && String(Number(value)) !== value

/** Decodes exact JSON. A long number goes in as the string of its digits, and must not come out rounded. */
export const decodeExact = (schema: CompiledSchema, exact: Json): ReturnType<CompiledSchema["decode"]> => {
  const plain = toPlainJson(exact)
  const leaves = leavesOf(plain)
  const long = longNumbersIn(exact)
  // As `Schema.NumberFromString` would give them.
  const rounded = new Set<unknown>([...long, ...leaves.filter(isLongId)].map(Number))
  for (const leaf of leaves) rounded.delete(leaf)
  return schema.decode(plain).pipe(
    Effect.catchAll((problems) =>
      leaves.some(isUnsafe)
        ? Effect.orElseFail(schema.decode(withUnsafeAsDigits(plain)), () => problems)
        : Effect.fail(problems)
    ),
    Effect.mapError((problems) =>
      long.length > 0 && problems.some((problem) => /number|integer/.test(inFull(problem)))
        ? [...problems, TOO_LONG]
        : problems
    ),
    Effect.filterOrFail(
      (value) => rounded.size === 0 || !holdsAny(value, rounded),
      () => [TOO_LONG]
    )
  )
}

export const unreadableCall = ({ error, name }: Part.InvalidToolCall): string =>
  `${error} Call ${name} again, with its whole arguments as JSON.`

export const toRetry = (heading: string, problems: ReadonlyArray<Complaint>): OutputRetry => {
  const [full, redacted] = [formatProblemList(heading, problems.map(inFull)), formatProblemList(heading, problems)]
  return redacted === full ? new OutputRetry(full) : new QuotingRetry(full, redacted)
}

export const readArguments = (
  call: Part.ToolCall | Part.InvalidToolCall,
  schema: CompiledSchema
): Effect.Effect<unknown, OutputRetry> =>
  call.type === "invalidToolCall"
    ? Effect.fail(new OutputRetry(unreadableCall(call)))
    : Effect.mapError(decodeExact(schema, exactArguments(call)), (problems) =>
        toRetry(`The arguments do not fit the schema. Correct these and call ${call.name} again:`, problems)
      )

/** Fails with the error message for the model. */
export const decodeArguments = (call: Part.ToolCall, schema: CompiledSchema): Effect.Effect<unknown, string> =>
  Effect.mapError(readArguments(call, schema), ({ message }) => message)
