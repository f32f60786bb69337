import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Json } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { loadOptional } from "../../../services/internal/optionalPackage.js"
import { formatProblem, MAX_PROBLEMS } from "./problems.js"

const target = "draft-2020-12"

const valibot = loadOptional("A Valibot schema", "@valibot/to-json-schema", () => import("@valibot/to-json-schema"))
const zod = loadOptional("A zod/mini schema", "zod", () => import("zod/v4/core"))

/**
 * Gives a function that writes the JSON Schema of the input, and throws if there is none. Valibot and `zod/mini` keep
 * theirs in another module, to stay small.
 */
export const converterOf = (schema: StandardSchemaV1): Effect.Effect<() => unknown, SetupError> => {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema["~standard"]
  const { vendor, jsonSchema } = standard
  if (jsonSchema !== undefined) return Effect.succeed(() => jsonSchema.input({ target }))
  if (vendor === "valibot") {
    // A check that JSON Schema cannot state is still made on what the model writes.
    const config = { target, typeMode: "input", errorMode: "ignore" } as const
    return Effect.map(
      valibot,
      ({ toJsonSchema }) =>
        () =>
          toJsonSchema(schema as never, config)
    )
  }
  if ("_zod" in schema) {
    return Effect.map(
      zod,
      ({ toJSONSchema }) =>
        () =>
          toJSONSchema(schema as never, { target, io: "input" })
    )
  }
  return Effect.succeed(() => {
    throw new Error(`this version of ${vendor} gives no JSON Schema. Upgrade it, or use Tool.fromJsonSchema.`)
  })
}

const describe = ({ path = [], message }: StandardSchemaV1.Issue): string =>
  formatProblem(
    Array.from(path, (segment) => (Predicate.isObject(segment) ? segment.key : segment)),
    `is not valid: ${message}`
  )

/** The schema gets a copy, since some libraries transform in place and the value is part of the history. */
export const standardDecoder =
  (schema: StandardSchemaV1) =>
  (value: Json): Effect.Effect<unknown, ReadonlyArray<string>> =>
    Effect.flatMap(
      // A transform such as `BigInt` or `new URL` throws on what the model wrote, which is the model's to correct.
      Effect.tryPromise({
        try: async () => schema["~standard"].validate(structuredClone(value)),
        catch: (error) => [describe({ message: error instanceof Error ? error.message : String(error) })]
      }),
      (result) =>
        result.issues
          ? Effect.fail(Array.from(result.issues, describe).slice(0, MAX_PROBLEMS))
          : Effect.succeed(result.value)
    )
