import { unescape } from "node:querystring"
import { isList, isObject, type Json, type JsonObject, pointerKey } from "../../../schema/internal/json.js"
import { listOf, objectOf, objectsOf } from "../../../schema/internal/wire.js"
import { type Refusals, refuse } from "./endpoint.js"

interface SchemaNode {
  readonly node: JsonObject
  /** A JSON Pointer, such as `#/properties/name`. */
  readonly pointer: string
  /** How many objects it lies within. */
  readonly depth: number
}

const BY_NAME = ["properties", "patternProperties", "$defs", "definitions"]
const DIRECT = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"]

/** The schema and all within it, without following references. A property named like a keyword is not read as one. */
const nodesOf = (schema: Json | undefined): ReadonlyArray<SchemaNode> => {
  const nodes: Array<SchemaNode> = []
  const visit = (node: Json | undefined, pointer: string, depth: number): void => {
    if (isList(node)) node.forEach((member, at) => visit(member, `${pointer}/${at}`, depth))
    if (!isObject(node)) return
    nodes.push({ node, pointer, depth })
    for (const keyword of DIRECT) visit(node[keyword], `${pointer}/${keyword}`, depth)
    for (const keyword of BY_NAME) {
      for (const [name, child] of Object.entries(objectOf(node[keyword])))
        visit(child, `${pointer}/${keyword}/${name}`, depth + Number(keyword === "properties"))
    }
  }
  visit(schema, "#", 0)
  return nodes
}

/** Gives `undefined` for a reference to another document, or to nothing. */
export const resolveRef = (root: Json | undefined, ref: Json | undefined): Json | undefined => {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) return undefined
  const steps = ref
    .split("/")
    .slice(1)
    .map((step) => pointerKey(unescape(step)))
  return steps.reduce((node, step) => (isList(node) ? node[Number(step)] : objectOf(node)[step]), root)
}

const hasType = ({ type }: JsonObject, name: string): boolean => type === name || listOf(type).includes(name)

const optionalNames = (node: JsonObject): ReadonlyArray<string> => {
  const required = new Set(listOf(node.required))
  return Object.keys(objectOf(node.properties)).filter((name) => !required.has(name))
}

/** What the strict modes of both providers refuse. */
const commonProblem = (node: JsonObject, root: Json | undefined): string | undefined => {
  if (hasType(node, "object") && node.additionalProperties !== false) return "'additionalProperties' must be false"
  if (typeof node.pattern === "string" && /(?<!\\)\(\?<?[=!]/.test(node.pattern)) return "lookaround is not supported"
  if (node.$ref !== undefined && resolveRef(root, node.$ref) === undefined) return "'$ref' must point into this schema"
  return undefined
}

const MAX_OPTIONAL = 24

const ANTHROPIC_REFUSED = [
  ...["oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "maxItems"]
]

const anthropicProblem = (node: JsonObject, root: Json): string | undefined => {
  const refused = ANTHROPIC_REFUSED.find((keyword) => node[keyword] !== undefined)
  if (refused !== undefined) return `'${refused}' is not supported`
  if (Number(node.minItems) > 1) return "'minItems' must be 0 or 1"
  if (node.anyOf !== undefined && (node.type ?? node.properties) !== undefined)
    return "'anyOf' cannot stand beside 'type' or 'properties'"
  return commonProblem(node, root)
}

/** Takes away the schemas that refer to no other, again and again. Whatever is left lies on a cycle or leads to one. */
const isRecursive = (root: JsonObject): boolean => {
  const waiting = new Map<JsonObject, number>([[root, 0]])
  const referrers = new Map<JsonObject, Array<JsonObject>>()
  for (const [schema] of waiting) {
    const targets = nodesOf({ ...schema, $defs: undefined, definitions: undefined })
      .map(({ node }) => resolveRef(root, node.$ref))
      .filter(isObject)
    waiting.set(schema, targets.length)
    for (const target of targets) {
      if (!waiting.has(target)) waiting.set(target, 0)
      if (referrers.get(target)?.push(schema) === undefined) referrers.set(target, [schema])
    }
  }
  const settled = [...waiting.keys()].filter((schema) => waiting.get(schema) === 0)
  for (const schema of settled) {
    for (const referrer of referrers.get(schema) ?? []) {
      waiting.set(referrer, waiting.get(referrer)! - 1)
      if (waiting.get(referrer) === 0) settled.push(referrer)
    }
  }
  return settled.length < waiting.size
}

/** The output format and the strict tools are compiled together, and share the limit on optional properties. */
export function* checkAnthropicSchemas(body: JsonObject): Refusals {
  const schemas = [
    ["output_config.format.schema", objectOf(objectOf(body.output_config).format).schema] as const,
    ...objectsOf(body.tools).map(
      ({ strict, input_schema }, at) => [`tools.${at}.input_schema`, strict === true ? input_schema : null] as const
    )
  ]
  let optional = 0
  for (const [path, root] of schemas) {
    if (!isObject(root)) continue
    for (const { node, pointer } of nodesOf(root)) {
      const problem = anthropicProblem(node, root)
      if (problem !== undefined) yield refuse(path, `at ${pointer}, ${problem}.`)
      optional += optionalNames(node).length
    }
    if (isRecursive(root)) yield refuse(path, "recursive schemas are not supported.")
    if (optional > MAX_OPTIONAL)
      yield refuse(path, `the strict schemas have ${optional} optional properties; the limit is ${MAX_OPTIONAL}.`)
  }
}

const OPENAI_REFUSED = ["allOf", "oneOf", "not", "if", "propertyNames", "uniqueItems"]
const MAX_DEPTH = 10

const namesIn = (...maps: ReadonlyArray<Json | undefined>) => maps.flatMap((map) => Object.keys(objectOf(map)))

const TOTALS: ReadonlyArray<readonly [what: string, limit: number, count: (node: JsonObject) => number]> = [
  ["properties", 5_000, (node) => namesIn(node.properties).length],
  ["enum values", 1_000, (node) => listOf(node.enum).length],
  [
    "characters in names and values",
    120_000,
    (node) =>
      [...namesIn(node.properties, node.$defs), ...listOf(node.enum), node.const]
        .filter((value) => typeof value === "string")
        .join("").length
  ]
]

const openAiProblem = ({ node, depth }: SchemaNode, root: Json | undefined): string | undefined => {
  const refused = OPENAI_REFUSED.find((keyword) => node[keyword] !== undefined)
  if (refused !== undefined) return `'${refused}' is not permitted`
  if (depth > MAX_DEPTH) return `objects nest more than ${MAX_DEPTH} deep`
  const [optional] = optionalNames(node)
  return commonProblem(node, root) ?? (optional && `'required' must list every property, and lacks '${optional}'`)
}

export function* checkOpenAiSchema(root: Json | undefined, path: string, code: string): Refusals {
  const invalid = (problem: string) => refuse(path, `invalid schema: ${problem}.`, code)
  if (!hasType(objectOf(root), "object") || objectOf(root).anyOf !== undefined)
    yield invalid("the root must have the type 'object', and no 'anyOf'")
  const nodes = nodesOf(root)
  for (const found of nodes) {
    const problem = openAiProblem(found, root)
    if (problem !== undefined) yield invalid(`at ${found.pointer}, ${problem}`)
  }
  for (const [what, limit, count] of TOTALS) {
    const total = nodes.reduce((sum, { node }) => sum + count(node), 0)
    if (total > limit) yield invalid(`it has ${total} ${what}; the limit is ${limit}`)
  }
}
