import { exactDigits } from "../../internal/exactJson.js"
import { isList, isObject, type Json, type JsonObject } from "../../internal/json.js"

/** One place in a schema. It is a reference, or a union, or has the other fields. */
export interface Node {
  /** All that has no field of its own here. */
  readonly keywords: JsonObject
  readonly definition?: Definition
  readonly union?: { readonly keyword: "anyOf" | "oneOf"; readonly members: ReadonlyArray<Node> }
  /** Empty when any value will do. */
  readonly types: ReadonlyArray<string>
  readonly properties?: ReadonlyMap<string, Node> | undefined
  readonly required?: ReadonlySet<string> | undefined
  /** What the keys outside `properties` hold. */
  readonly values?: Node | boolean | undefined
  readonly prefixItems?: ReadonlyArray<Node> | undefined
  readonly items?: Node | false | undefined
}

export interface Definition {
  readonly name: string
  node: Node
}

export const ANYTHING: Node = { keywords: {}, types: [] }

export const typeOf = (value: Json): string => {
  if (exactDigits(value) !== undefined) return "number"
  return value === null ? "null" : isList(value) ? "array" : typeof value
}

export const literalsOf = (keywords: JsonObject): ReadonlyArray<Json> | undefined =>
  keywords.const !== undefined ? [keywords.const] : isList(keywords.enum) ? keywords.enum : undefined

export const isObjectNode = ({ types }: Node): boolean => types.length === 1 && types[0] === "object"

/** An object with keys of the writer's choice and values of one schema. */
export const isMap = (node: Node): node is Node & { readonly values: Node } =>
  typeof node.values === "object" &&
  !node.properties?.size &&
  node.types.every((type) => type === "object" || type === "null")

const alternativesByNode = new WeakMap<Node, ReadonlyArray<Node>>()

/** The plain nodes that `node` stands for, through every reference and union. */
export const alternativesOf = (node: Node): ReadonlyArray<Node> => {
  const known = alternativesByNode.get(node)
  if (known !== undefined) return known
  const reached = new Set([node])
  for (const { definition, union } of reached)
    for (const next of definition ? [definition.node] : (union?.members ?? [])) reached.add(next)
  const alternatives = [...reached].filter(({ definition, union }) => !definition && !union)
  alternativesByNode.set(node, alternatives)
  return alternatives
}

export const admitsNull = (node: Node): boolean =>
  alternativesOf(node).some(
    ({ types, keywords }) =>
      (types.length === 0 ? !isNever(keywords) : types.includes("null")) &&
      (literalsOf(keywords)?.includes(null) ?? true)
  )

export const isNever = ({ not }: JsonObject): boolean => isObject(not) && Object.keys(not).length === 0
