import type * as Effect from "effect/Effect"
import { formatKey } from "../../../schema/internal/decodeInput.js"
import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"

/** A schema made ready for use: what the model is shown, and the check of what it writes. */
export interface CompiledSchema {
  readonly jsonSchema: JsonObject
  /** Fails with what is wrong, a sentence for each problem. None of them quotes the value. */
  readonly decode: (value: Json) => Effect.Effect<unknown, ReadonlyArray<string>>
}

export const MAX_PROBLEMS = 10

const MAX_KEY_LENGTH = 40

/** The model has to recognise the key, in whatever script it is. A long one may be a value in the wrong place. */
const formatPathKey = (key: PropertyKey): string =>
  typeof key === "string" && key.length <= MAX_KEY_LENGTH && /[^\w$./:-]/.test(key)
    ? `[${JSON.stringify(key)}]`
    : formatKey(key)

export const formatProblem = (keys: ReadonlyArray<PropertyKey>, text: string): string =>
  `$${keys.map(formatPathKey).join("")} ${text}`

export const formatProblemList = (heading: string, problems: ReadonlyArray<string>): string =>
  [heading, ...problems.map((problem) => `- ${problem}`)].join("\n")

export const invalidSchemaError = (what: string, cause: unknown): SetupError =>
  new SetupError({
    message: `${what} cannot be used: ${(cause instanceof Error ? cause.message : String(cause)).replace(/\s*\n\s*/g, "; ")}`
  })
