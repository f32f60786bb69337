import * as Effect from "effect/Effect"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { type CompiledSchema, formatProblem, invalidSchemaError, MAX_PROBLEMS } from "./shape.js"

const compileValidator = async (jsonSchema: JsonObject): Promise<CompiledSchema> => {
  // Loaded on first use: a program with typed outputs never pays for it.
  const { makeValidator } = await import("../../../schema/jsonSchema/validator/validator.js")
  const validate = makeValidator(jsonSchema)
  return {
    jsonSchema,
    decode: (value) =>
      Effect.suspend(() => {
        const problems = validate(value, MAX_PROBLEMS).map(({ keys, text }) => formatProblem(keys, text))
        return problems.length === 0 ? Effect.succeed(value) : Effect.fail([...new Set(problems)])
      })
  }
}

const compiledJsonSchemas = new WeakMap<object, Promise<CompiledSchema>>()

/** `what` names the schema in an error. */
export const compileJsonSchema = (jsonSchema: object, what: string): Effect.Effect<CompiledSchema, SetupError> =>
  Effect.tryPromise({
    try: () => {
      const compiled = compiledJsonSchemas.get(jsonSchema) ?? compileValidator(jsonSchema as JsonObject)
      compiledJsonSchemas.set(jsonSchema, compiled)
      return compiled
    },
    catch: (cause) => invalidSchemaError(what, cause)
  })
