import { isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { objectOf, objectsOf } from "../../../../schema/internal/wire.js"
import { type Refusals, refuse } from "../endpoint.js"
import { commonFault, nodesOf, optionalNames, resolveRef } from "../schemaNodes.js"

const MAX_OPTIONAL = 24

const REFUSED = [
  ...["oneOf", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
  ...["minLength", "maxLength", "maxItems"]
]

const faultOf = (node: JsonObject, root: Json): string | undefined => {
  const refused = REFUSED.find((keyword) => node[keyword] !== undefined)
  if (refused !== undefined) return `'${refused}' is not supported`
  if (Number(node.minItems) > 1) return "'minItems' must be 0 or 1"
  if (node.anyOf !== undefined && (node.type ?? node.properties) !== undefined)
    return "'anyOf' cannot stand beside 'type' or 'properties'"
  return commonFault(node, root)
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
export function* checkStrictSchemas(body: JsonObject): Refusals {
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
      const fault = faultOf(node, root)
      if (fault !== undefined) yield refuse(path, `at ${pointer}, ${fault}.`)
      optional += optionalNames(node).length
    }
    if (isRecursive(root)) yield refuse(path, "recursive schemas are not supported.")
    if (optional > MAX_OPTIONAL)
      yield refuse(path, `the strict schemas have ${optional} optional properties; the limit is ${MAX_OPTIONAL}.`)
  }
}
