import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { BAD_TAG, isBadTag } from "../../../schema/internal/decodeInput.js"
import { isList, isObject, type Json, type JsonObject, pointerKey, setData } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import { memoizedDecoder } from "./memoizedDecoder.js"
import { type Complaint, describeIssue, formatProblem, MAX_PROBLEMS } from "./problems.js"
import { type AnySchema, isStandardSchema, RawSchema } from "./schema.js"
import { converterOf, standardDecoder } from "./standardSchema.js"

/** The JSON Schema that the model is shown, and the decoder for what it writes. */
export interface CompiledSchema {
  readonly jsonSchema: JsonObject
  /** Fails with what is wrong, a sentence for each problem. */
  readonly decode: (value: Json) => Effect.Effect<unknown, ReadonlyArray<Complaint>>
}

const invalidSchemaError = (what: string, cause: unknown): SetupError =>
  new SetupError({
    message: `${what} cannot be used: ${(cause instanceof Error ? cause.message : String(cause)).replace(/\s*\n\s*/g, "; ")}`
  })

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

const compileJsonSchema = (jsonSchema: object, what: string): Effect.Effect<CompiledSchema, SetupError> =>
  Effect.tryPromise({
    try: () => {
      const compiled = compiledJsonSchemas.get(jsonSchema) ?? compileValidator(jsonSchema as JsonObject)
      compiledJsonSchemas.set(jsonSchema, compiled)
      return compiled
    },
    catch: (cause) => invalidSchemaError(what, cause)
  })

const PROTO = "__proto__"
const PROTO_ALIAS = "__proto__0f3c9a7e"

const holdsProto = (value: Json | undefined): boolean =>
  typeof value === "object" && value !== null && (Object.hasOwn(value, PROTO) || Object.values(value).some(holdsProto))

const aliasProtoKeys = (value: Json | undefined): Json | undefined => {
  if (isList(value)) return value.map((item) => aliasProtoKeys(item) ?? null)
  if (!isObject(value)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key === PROTO ? PROTO_ALIAS : key, aliasProtoKeys(item)])
  )
}

const restoreProtoKeys = (value: unknown, seen: Set<unknown>): void => {
  if (typeof value !== "object" || value === null || seen.has(value)) return
  seen.add(value)
  if (value instanceof Map && value.has(PROTO_ALIAS)) value.set(PROTO, value.get(PROTO_ALIAS)).delete(PROTO_ALIAS)
  if (Object.hasOwn(value, PROTO_ALIAS)) {
    // Every key is set again, which keeps their order.
    for (const [key, item] of Object.entries(value)) {
      Reflect.deleteProperty(value, key)
      setData(value, key === PROTO_ALIAS ? PROTO : key, item)
    }
  }
  for (const inner of value instanceof Map ? value.values() : Object.values(value)) restoreProtoKeys(inner, seen)
}

/**
 * `Schema.Record` assigns its keys, so `__proto__` would become the prototype of its result. That key goes through
 * the decoder under another name.
 */
const preserveProtoKeys =
  <R>(decode: (value: unknown) => Effect.Effect<unknown, ReadonlyArray<string>, R>) =>
  (value: Json): Effect.Effect<unknown, ReadonlyArray<string>, R> =>
    holdsProto(value)
      ? Effect.mapBoth(decode(aliasProtoKeys(value)), {
          onFailure: (problems) => problems.map((problem) => problem.replaceAll(PROTO_ALIAS, PROTO)),
          onSuccess: (decoded) => (restoreProtoKeys(decoded, new Set()), decoded)
        })
      : decode(value)

const NO_FIELDS = { type: "object", properties: {}, required: [], additionalProperties: false }

/** Effect writes a named type as a reference to its definition, where providers want to see the object itself. */
const hoistRoot = (root: JsonObject): JsonObject => {
  const { $ref, $defs, ...rest } = root
  if (typeof $ref !== "string" || !isObject($defs)) return root
  const name = pointerKey($ref.replace("#/$defs/", ""))
  const { [name]: definition, ...others } = $defs
  if (!isObject(definition)) return root
  const kept = JSON.stringify($defs).includes(JSON.stringify($ref)) ? $defs : others
  return { ...definition, ...rest, ...(Object.keys(kept).length > 0 && { $defs: kept }) }
}

const tidy = (written: unknown): JsonObject => {
  const { $schema, ...root } = JSON.parse(JSON.stringify(written)) as JsonObject
  const { $id, anyOf, ...annotations } = hoistRoot(root)
  // Effect reads an empty struct as TypeScript reads `{}`, which admits arrays too.
  return $id === "/schemas/%7B%7D" ? { ...annotations, ...NO_FIELDS } : hoistRoot(root)
}

/** The type of the run has already made the caller provide what the schema requires. */
export const decoderOf = (type: Schema.Schema.Any, onExcessProperty: "error" | "ignore"): CompiledSchema["decode"] => {
  const decode = memoizedDecoder(type.ast, { errors: "all", onExcessProperty })
  return preserveProtoKeys((value) =>
    Effect.catchSomeDefect(
      Effect.suspend(() => Effect.mapError(decode(value), describeIssue)),
      (defect) => (isBadTag(defect) ? Option.some(Effect.fail([formatProblem([], BAD_TAG)])) : Option.none())
    )
  )
}

const compiledSchemas = new WeakMap<object, CompiledSchema>()

const compileOnce = (
  schema: object,
  what: string,
  compile: () => CompiledSchema
): Either.Either<CompiledSchema, SetupError> =>
  Either.try({
    try: () => compiledSchemas.get(schema) ?? compiledSchemas.set(schema, compile()).get(schema)!,
    catch: (cause) => invalidSchemaError(what, cause)
  })

/** `what` names the schema in an error. */
export const compileSchema = (schema: AnySchema, what: string): Effect.Effect<CompiledSchema, SetupError> => {
  if (schema instanceof RawSchema) return compileJsonSchema(schema.jsonSchema, what)
  if (Schema.isSchema(schema)) {
    return compileOnce(schema, what, () => ({
      jsonSchema: tidy(JSONSchema.make(schema)),
      decode: decoderOf(schema, "error")
    }))
  }
  if (isStandardSchema(schema)) {
    return Effect.flatMap(converterOf(schema), (convert) =>
      compileOnce(schema, what, () => ({ jsonSchema: tidy(convert()), decode: standardDecoder(schema) }))
    )
  }
  const fix =
    "For a raw JSON Schema, or a schema of the older @effect/schema, see Tool.fromJsonSchema and OutputPolicy.structured."
  return new SetupError({ message: `${what} must be a Schema from the effect package, or a Standard Schema. ${fix}` })
}

/** A class carries its identifier on the type that it decodes to. */
const identifierOf = (ast: AST.AST): string | undefined =>
  Option.getOrUndefined(AST.getJSONIdentifier(ast)) ?? (AST.isTransformation(ast) ? identifierOf(ast.to) : undefined)

/** `Order.Summary` gives `order_summary`. */
export const nameOf = (type: AnySchema): string | undefined =>
  (Schema.isSchema(type) ? identifierOf(type.ast) : undefined)
    ?.toLowerCase()
    .replace(/[^a-z0-9]+/g, "_")
    .slice(0, 64) || undefined
