import type { Json, JsonObject } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"
import { TYPES } from "./values.js"

export type Draft = "07" | "2019-09" | "2020-12"

/** With no `$schema` the newest draft is tried first. Drafts 4 and 6 are read as 7, which says where they differ. */
export const draftsFor = ($schema: Json | undefined): ReadonlyArray<Draft> => {
  if (typeof $schema !== "string" || /json-schema\.org\/schema#?$/.test($schema)) return ["2020-12", "07"]
  if (/draft-0[467]/.test($schema)) return ["07"]
  const draft = (["2020-12", "2019-09"] as const).find((name) => $schema.includes(name))
  if (draft === undefined) throw new Error("its $schema is not known. Use draft 7, 2019-09 or 2020-12, or leave it out")
  return [draft]
}

const each = (keywords: string, schema: Json): JsonObject =>
  Object.fromEntries(keywords.split(" ").map((keyword) => [keyword, schema]))

const SCHEMA = { $ref: "#" }
const SCHEMAS = { type: "array", minItems: 1, items: SCHEMA }
const COUNT = { type: "integer", minimum: 0 }
const NAMES = { type: "array", items: { type: "string" }, uniqueItems: true }
const TYPE = { enum: Object.keys(TYPES) }
const mapOf = (values: Json): JsonObject => ({ type: "object", additionalProperties: values })

const COMMON = {
  ...each("$id $schema $ref $comment title description pattern format", { type: "string" }),
  ...each("contentMediaType contentEncoding", { type: "string" }),
  ...each("minimum maximum exclusiveMinimum exclusiveMaximum", { type: "number" }),
  ...each("minLength maxLength minItems maxItems minProperties maxProperties", COUNT),
  ...each("uniqueItems readOnly nullable", { type: "boolean" }),
  ...each("additionalProperties propertyNames contains not if then else", SCHEMA),
  ...each("allOf anyOf oneOf", SCHEMAS),
  ...each("definitions properties patternProperties", mapOf(SCHEMA)),
  ...each("const default formatMinimum formatMaximum formatExclusiveMinimum formatExclusiveMaximum", true),
  type: { anyOf: [TYPE, { type: "array", items: TYPE, minItems: 1, uniqueItems: true }] },
  enum: { type: "array", minItems: 1 },
  examples: { type: "array" },
  multipleOf: { type: "number", exclusiveMinimum: 0 },
  required: NAMES,
  dependencies: mapOf({ anyOf: [SCHEMA, NAMES] })
}

const BEFORE_2020 = { items: { anyOf: [SCHEMA, SCHEMAS] }, additionalItems: SCHEMA }

const SINCE_2019 = {
  ...each("$anchor $dynamicAnchor $dynamicRef $recursiveRef", { type: "string" }),
  ...each("$recursiveAnchor deprecated writeOnly", { type: "boolean" }),
  ...each("minContains maxContains", COUNT),
  ...each("unevaluatedProperties unevaluatedItems contentSchema", SCHEMA),
  ...each("$defs dependentSchemas", mapOf(SCHEMA)),
  dependentRequired: mapOf(NAMES)
}

const metaSchema = (properties: JsonObject) => ({ type: ["object", "boolean"], properties })

/** The keywords of each draft, and what they may hold. */
export const META_SCHEMAS: Readonly<Record<Draft, JsonObject & { readonly properties: JsonObject }>> = {
  "07": metaSchema({ ...COMMON, ...BEFORE_2020 }),
  "2019-09": metaSchema({ ...COMMON, ...SINCE_2019, ...BEFORE_2020 }),
  "2020-12": metaSchema({
    ...COMMON,
    ...SINCE_2019,
    // Only the older drafts name a schema by a fragment in `$id`.
    $id: { type: "string", pattern: "^[^#]*#?$" },
    items: SCHEMA,
    prefixItems: SCHEMAS
  })
}

/** A keyword that the draft lacks is an annotation, as the standard says. */
export const keywordsIn = (draft: Draft, schema: JsonObject): JsonObject =>
  Object.fromEntries(entriesOf(schema).filter(([keyword]) => Object.hasOwn(META_SCHEMAS[draft].properties, keyword)))
