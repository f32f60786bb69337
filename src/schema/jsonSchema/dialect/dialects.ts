import { isList, type Json } from "../../internal/json.js"
import type { SchemaDialect } from "../../ModelProfile.js"

/** How large a schema may be where it is enforced. */
export interface Limits {
  readonly properties?: number
  readonly "optional properties"?: number
  readonly "levels of nesting"?: number
  readonly "enum values"?: number
  readonly "characters in names and enum values"?: number
}

/** The part of JSON Schema that a provider takes. */
export interface Dialect {
  /** Whether it takes a keyword with this value. The keywords that give a schema its structure are not asked about. */
  readonly takes: (keyword: string, value: Json) => boolean
  /** Every value has a type, and every object lists all its keys. */
  readonly closed?: boolean
  /** Every property is required, so null stands for absent. */
  readonly nullForAbsent?: boolean
  /** A map travels as a list of keys and values. */
  readonly mapsAsEntries?: boolean
  /** An array without `items` is refused. */
  readonly needsItems?: boolean
  readonly needsObjectRoot?: boolean
  /** Anything goes, so a schema that needs no repair is sent as it came. */
  readonly lenient?: boolean
  readonly recursion: "any" | "optionalOnly" | "none"
  readonly limits?: Limits
}

type Test = (value: Json) => boolean

const taking = (always: ReadonlyArray<string>, sometimes: Record<string, Test>): Dialect["takes"] => {
  const tests = new Map<string, Test>(Object.entries(sometimes))
  return (keyword, value) => always.includes(keyword) || (tests.get(keyword)?.(value) ?? false)
}

const isScalar: Test = (value) => value === null || typeof value !== "object"
const each =
  (test: Test): Test =>
  (value) =>
    isList(value) && value.every(test)
const among =
  (choices: ReadonlyArray<Json>): Test =>
  (value) =>
    choices.includes(value)
const without =
  (syntax: RegExp): Test =>
  (pattern) =>
    typeof pattern === "string" && !syntax.test(pattern)

const TEXTS = ["title", "description"]
const FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
const BOUNDS = ["minimum", "maximum", "minItems", "maxItems"]

const openai: Dialect = {
  takes: taking([...TEXTS, ...BOUNDS, "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"], {
    const: isScalar,
    enum: each(isScalar),
    format: among(FORMATS),
    pattern: without(/\(\?<?[=!]|\\[1-9k]/)
  }),
  closed: true,
  nullForAbsent: true,
  needsObjectRoot: true,
  recursion: "any",
  limits: {
    properties: 5000,
    "levels of nesting": 10,
    "enum values": 1000,
    "characters in names and enum values": 120_000
  }
}

const anthropic: Dialect = {
  takes: taking([...TEXTS, "default"], {
    const: isScalar,
    enum: each(isScalar),
    format: among([...FORMATS, "uri"]),
    minItems: among([0, 1]),
    pattern: without(/\(\?<?[=!]|\\[1-9kbB]/)
  }),
  closed: true,
  mapsAsEntries: true,
  needsObjectRoot: true,
  recursion: "none",
  limits: { "optional properties": 24 }
}

const gemini: Dialect = {
  takes: taking([...TEXTS, ...BOUNDS, "format", "propertyOrdering"], {
    enum: each((value) => typeof value === "string" || typeof value === "number")
  }),
  recursion: "optionalOnly"
}

const full: Dialect = {
  // Keywords such as `not` are passed on unread, and a reference inside one would point at a renamed definition.
  takes: (_keyword, value) => isScalar(value) || !JSON.stringify(value).includes('"$ref":'),
  lenient: true,
  recursion: "any"
}

/** What hosted providers take where they do not enforce the schema. */
const unenforced: Dialect = { ...full, needsItems: true, needsObjectRoot: true }

export type DialectName = SchemaDialect | "unenforced"

export const dialects: Readonly<Record<DialectName, Dialect>> = { openai, anthropic, gemini, full, unenforced }
