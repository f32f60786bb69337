import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import type { ConversionConfig } from "@valibot/to-json-schema"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Json } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { loadOptional, rethrow } from "../../../services/internal/optionalPackage.js"
import { type Complaint, formatProblem, MAX_PROBLEMS } from "./problems.js"

const target = "draft-2020-12"

const valibot = loadOptional("A Valibot schema", "@valibot/to-json-schema", () =>
  import("@valibot/to-json-schema").catch(rethrow)
)
const zod = loadOptional("A zod/mini schema", "zod", () => import("zod/v4/core").catch(rethrow))

const VALIBOT_CONFIG: ConversionConfig = {
  target,
  typeMode: "input",
  // A check that JSON Schema cannot state is still made on what the model writes.
  overrideAction: ({ jsonSchema }) => jsonSchema,
  // The converter objects to a record whose keys are a list of choices, though it writes that correctly.
  overrideSchema: ({ valibotSchema, jsonSchema }) => (valibotSchema.type === "record" ? jsonSchema : undefined)
}

/**
 * Gives a function that writes the JSON Schema of the input, and throws if there is none. Valibot and `zod/mini` keep
 * theirs in another module, to stay small.
 */
export const converterOf = (schema: StandardSchemaV1): Effect.Effect<() => unknown, SetupError> => {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema["~standard"]
  const { vendor, jsonSchema } = standard
  if (jsonSchema !== undefined) return Effect.succeed(() => jsonSchema.input({ target }))
  if (vendor === "valibot") {
    return Effect.map(
      valibot,
      ({ toJsonSchema }) =>
        () =>
          toJsonSchema(schema as never, VALIBOT_CONFIG)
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
    if (vendor === "effect") throw new Error("pass an Effect 4 schema through Schema.toStandardJSONSchemaV1 too.")
    throw new Error(`this version of ${vendor} gives no JSON Schema. Upgrade it, or use Tool.fromJsonSchema.`)
  })
}

/** `own` is the text of the JSON Schema. A key that it lacks, such as one of a record, is the model's. */
const describe = ({ path = [], message }: StandardSchemaV1.Issue, own: string): Complaint => {
  const keys = Array.from(path, (segment) => (Predicate.isObject(segment) ? segment.key : segment))
  const isOwn = (key: PropertyKey) => typeof key === "number" || own.includes(JSON.stringify(String(key)))
  const ownKeys = keys.map((key) => (isOwn(key) ? key : "…"))
  return { full: formatProblem(keys, `is not valid: ${message}`), redacted: formatProblem(ownKeys, "is not valid") }
}

const describeAll = (
  schema: StandardSchemaV1,
  issues: ReadonlyArray<StandardSchemaV1.Issue>
): Effect.Effect<ReadonlyArray<Complaint>> =>
  converterOf(schema).pipe(
    Effect.flatMap((convert) => Effect.try(() => JSON.stringify(convert()))),
    // `Agent.structured` also takes a schema that has no JSON Schema.
    Effect.orElseSucceed(() => ""),
    Effect.map((own) => Array.from(issues, (issue) => describe(issue, own)).slice(0, MAX_PROBLEMS))
  )

/** The schema gets a copy, since some libraries transform in place and the value is part of the history. */
export const standardDecoder =
  (schema: StandardSchemaV1) =>
  (value: Json): Effect.Effect<unknown, ReadonlyArray<Complaint>> =>
    Effect.tryPromise({
      try: async () => schema["~standard"].validate(structuredClone(value)),
      // A transform such as `BigInt` or `new URL` throws on what the model wrote, which is the model's to correct.
      catch: (error): StandardSchemaV1.FailureResult => ({
        issues: [{ message: error instanceof Error ? error.message : String(error) }]
      })
    }).pipe(
      Effect.merge,
      Effect.flatMap((result) =>
        result.issues ? Effect.flip(describeAll(schema, result.issues)) : Effect.succeed(result.value)
      )
    )
