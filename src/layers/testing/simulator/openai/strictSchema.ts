import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { listOf, objectOf } from "../../../../schema/internal/wire.js"
import { type Refusals, refuse } from "../endpoint.js"
import { commonFault, hasType, nodesOf, optionalNames, type SchemaNode } from "../schemaNodes.js"

const REFUSED = ["allOf", "oneOf", "not", "if", "propertyNames", "uniqueItems"]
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

const faultOf = ({ node, depth }: SchemaNode, root: Json | undefined): string | undefined => {
  const refused = REFUSED.find((keyword) => node[keyword] !== undefined)
  if (refused !== undefined) return `'${refused}' is not permitted`
  if (depth > MAX_DEPTH) return `objects nest more than ${MAX_DEPTH} deep`
  const [optional] = optionalNames(node)
  return commonFault(node, root) ?? (optional && `'required' must list every property, and lacks '${optional}'`)
}

export function* checkStrictSchema(root: Json | undefined, path: string, code: string): Refusals {
  const invalid = (problem: string) => refuse(path, `invalid schema: ${problem}.`, code)
  if (!hasType(objectOf(root), "object") || objectOf(root).anyOf !== undefined)
    yield invalid("the root must have the type 'object', and no 'anyOf'")
  const nodes = nodesOf(root)
  for (const found of nodes) {
    const fault = faultOf(found, root)
    if (fault !== undefined) yield invalid(`at ${found.pointer}, ${fault}`)
  }
  for (const [what, limit, count] of TOTALS) {
    const total = nodes.reduce((sum, { node }) => sum + count(node), 0)
    if (total > limit) yield invalid(`it has ${total} ${what}; the limit is ${limit}`)
  }
}
