import { unescape } from "node:querystring"
import { isList, isObject, type Json, type JsonObject, pointerKey } from "../../../schema/internal/json.js"
import { listOf, objectOf } from "../../../schema/internal/wire.js"

export interface SchemaNode {
  readonly node: JsonObject
  /** A JSON Pointer, such as `#/properties/name`. */
  readonly pointer: string
  /** How many objects it lies within. */
  readonly depth: number
}

const BY_NAME = ["properties", "patternProperties", "$defs", "definitions"]
const DIRECT = ["items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"]

/** The schema and all within it, without following references. A property that is named like a keyword is none. */
export const nodesOf = (schema: Json | undefined): ReadonlyArray<SchemaNode> => {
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

export const hasType = ({ type }: JsonObject, name: string): boolean => type === name || listOf(type).includes(name)

export const optionalNames = (node: JsonObject): ReadonlyArray<string> => {
  const required = new Set(listOf(node.required))
  return Object.keys(objectOf(node.properties)).filter((name) => !required.has(name))
}

/** What the strict modes of both providers refuse. */
export const commonFault = (node: JsonObject, root: Json | undefined): string | undefined => {
  if (hasType(node, "object") && node.additionalProperties !== false) return "'additionalProperties' must be false"
  if (typeof node.pattern === "string" && /(?<!\\)\(\?<?[=!]/.test(node.pattern)) return "lookaround is not supported"
  if (node.$ref !== undefined && resolveRef(root, node.$ref) === undefined) return "'$ref' must point into this schema"
  return undefined
}
