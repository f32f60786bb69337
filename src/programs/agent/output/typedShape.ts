import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { BAD_TAG, isBadTag } from "../../../schema/internal/decodeInput.js"
import { isObject, type JsonObject, pointerKey } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import { describeIssue } from "./issues.js"
import { memoizedDecoder } from "./memoizedDecoder.js"
import { preserveProtoKeys } from "./protoKey.js"
import { type CompiledSchema, formatProblem, invalidSchemaError } from "./shape.js"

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

const jsonSchemaOf = (type: Schema.Schema.Any): JsonObject => {
  const { $schema, ...root } = JSON.parse(JSON.stringify(JSONSchema.make(type))) as JsonObject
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

const compiledEffectSchemas = new WeakMap<object, CompiledSchema>()

/** `what` names the schema in an error. */
export const compileEffectSchema = (
  type: Schema.Schema.Any,
  what: string
): Either.Either<CompiledSchema, SetupError> => {
  if (!Schema.isSchema(type)) {
    const fix = "For a raw JSON Schema, or a schema of the older @effect/schema, see OutputPolicy.structured."
    return Either.left(new SetupError({ message: `${what} must be a Schema from the effect package. ${fix}` }))
  }
  return Either.try({
    try: () => {
      const compiled = compiledEffectSchemas.get(type) ?? {
        jsonSchema: jsonSchemaOf(type),
        decode: decoderOf(type, "error")
      }
      compiledEffectSchemas.set(type, compiled)
      return compiled
    },
    catch: (cause) => invalidSchemaError(what, cause)
  })
}

/** A class carries its identifier on the type that it decodes to. */
const identifierOf = (ast: AST.AST): string | undefined =>
  Option.getOrUndefined(AST.getJSONIdentifier(ast)) ?? (AST.isTransformation(ast) ? identifierOf(ast.to) : undefined)

/** `Order.Summary` gives `order_summary`. */
export const nameOf = (type: Schema.Schema.Any): string | undefined =>
  identifierOf(type.ast)
    ?.toLowerCase()
    .replace(/[^a-z0-9]+/g, "_")
    .slice(0, 64) || undefined
