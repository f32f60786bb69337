import type { ErrorObject, Options, ValidateFunction } from "ajv"
import * as Effect from "effect/Effect"
import { type Json, type JsonObject, pointerKey } from "../../../schema/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { MAX_PROBLEMS, problemAt, type Shape, unusable } from "./shape.js"

// Loaded on first use: a program with typed outputs never pays for it.
const DRAFTS = {
  "2020-12": async () => (await import("ajv/dist/2020.js")).Ajv2020,
  "2019-09": async () => (await import("ajv/dist/2019.js")).Ajv2019,
  "07": async () => (await import("ajv")).Ajv
}
type Draft = keyof typeof DRAFTS

/** With no `$schema` the newest draft is tried first. Drafts 4 and 6 are read as 7, which says where they differ. */
const draftsFor = ($schema: Json | undefined): ReadonlyArray<Draft> => {
  if (typeof $schema !== "string" || /json-schema\.org\/schema#?$/.test($schema)) return ["2020-12", "07"]
  if (/draft-0[467]/.test($schema)) return ["07"]
  const draft = (["2020-12", "2019-09"] as const).find((name) => $schema.includes(name))
  if (draft === undefined) throw new Error("its $schema is not known. Use draft 7, 2019-09 or 2020-12, or leave it out")
  return [draft]
}

/** Patterns in the wild hold escapes such as `\_`, which only the Unicode flag refuses. */
const lenientRegExp = Object.assign(
  (pattern: string, flags: string): RegExp => {
    try {
      return new RegExp(pattern, flags)
    } catch {
      return new RegExp(pattern)
    }
  },
  { code: "new RegExp" }
)

const OPTIONS: Options = {
  // Unknown keywords and formats are annotations, as the standard says.
  strict: false,
  logger: false,
  ownProperties: true,
  // Or 0.07 would be no multiple of 0.01.
  multipleOfPrecision: 9,
  code: { regExp: lenientRegExp }
}

/** Effect gives every `Unknown` of a schema the same `$id`, which a validator must refuse. */
const withoutEffectIds = (key: string, value: Json): Json | undefined =>
  key === "$id" && typeof value === "string" && /^\/schemas\/(any|unknown|void|never|object|%7B%7D|\{\})$/.test(value)
    ? undefined
    : value

const describe = ({ instancePath, keyword, params, message }: ErrorObject): string => {
  const keys = instancePath
    .split("/")
    .slice(1)
    .map((key) => (/^\d+$/.test(key) ? Number(key) : pointerKey(key)))
  const { missingProperty, additionalProperty, unevaluatedProperty, allowedValues, allowedValue } = params as JsonObject
  const extra = additionalProperty ?? unevaluatedProperty
  if (typeof extra === "string") return problemAt([...keys, extra], "is not allowed")
  if (typeof missingProperty === "string") return problemAt([...keys, missingProperty], "is missing")
  if (keyword === "enum") return problemAt(keys, `must be one of ${JSON.stringify(allowedValues)}`)
  return problemAt(keys, keyword === "const" ? `must be ${JSON.stringify(allowedValue)}` : (message ?? keyword))
}

/** Gathering every error takes ajv quadratic time, so a longer value is told of its first only. */
const MAX_LENGTH_FOR_ALL_ERRORS = 50_000

const compileAs = async (draft: Draft, schema: JsonObject): Promise<Shape["decode"]> => {
  const [Ajv, formats] = await Promise.all([DRAFTS[draft](), import("ajv-formats")])
  const compile = (options: Options): ValidateFunction =>
    formats.default.default(new Ajv({ ...OPTIONS, ...options })).compile(schema)
  const firstError = compile({})
  let allErrors: ValidateFunction | undefined
  return (value) =>
    Effect.suspend(() => {
      if (firstError(value)) return Effect.succeed(value)
      const short = JSON.stringify(value).length <= MAX_LENGTH_FOR_ALL_ERRORS
      const validate = short ? (allErrors ??= compile({ allErrors: true, validateSchema: false })) : firstError
      validate(value)
      return Effect.fail([...new Set((validate.errors ?? []).slice(0, MAX_PROBLEMS).map(describe))])
    })
}

const compile = async (jsonSchema: JsonObject): Promise<Shape> => {
  // `$async` would make the check return a promise, which passes for success.
  const { $schema, $async, ...schema } = JSON.parse(JSON.stringify(jsonSchema, withoutEffectIds)) as JsonObject
  let firstFailure: unknown
  for (const draft of draftsFor($schema)) {
    try {
      return { jsonSchema, decode: await compileAs(draft, schema) }
    } catch (failure) {
      firstFailure ??= failure
    }
  }
  throw firstFailure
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
