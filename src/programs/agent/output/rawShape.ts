import * as Effect from "effect/Effect"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { MAX_PROBLEMS, problemAt, type Shape, unusable } from "./shape.js"

const compile = async (jsonSchema: JsonObject): Promise<Shape> => {
  // Loaded on first use: a program with typed outputs never pays for it.
  const { makeValidator } = await import("../../../schema/jsonSchema/validator/validator.js")
  const validate = makeValidator(jsonSchema)
  return {
    jsonSchema,
    decode: (value) =>
      Effect.suspend(() => {
        const problems = validate(value, MAX_PROBLEMS).map(({ keys, text }) => problemAt(keys, text))
        return problems.length === 0 ? Effect.succeed(value) : Effect.fail([...new Set(problems)])
      })
  }
}

const shapes = new WeakMap<object, Promise<Shape>>()

/** `what` names the schema in an error. */
export const rawShape = (jsonSchema: object, what: string): Effect.Effect<Shape, SetupError> =>
  Effect.tryPromise({
    try: () => {
      const shape = shapes.get(jsonSchema) ?? compile(jsonSchema as JsonObject)
      shapes.set(jsonSchema, shape)
      return shape
    },
    catch: (cause) => unusable(what, cause)
  })
