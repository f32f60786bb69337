import { isList, isObject, type Json, type JsonObject, memberOf, pointerKeys } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"

/** A schema, and the address against which its references are read. */
export interface Located {
  readonly schema: Json
  readonly base: string
}

/** The address of a schema that gives itself none. */
const DEFAULT_BASE = "schema://local/"

/** `$recursiveAnchor` is a dynamic anchor without a name. */
export const RECURSIVE = ""

const VALUES = new Set(["const", "enum", "default", "examples"])
const MAPS = new Set(["$defs", "definitions", "properties", "patternProperties", "dependencies", "dependentSchemas"])

const split = (reference: string, base: string): readonly [address: string, fragment: string] => {
  const [address = "", ...fragment] = reference.split("#")
  if (address !== "" && !URL.canParse(address, base)) throw new Error(`${JSON.stringify(reference)} is no valid URI`)
  return [address === "" ? base : new URL(address, base).href, fragment.join("#")]
}

export const locate = (schema: Json, outerBase: string = DEFAULT_BASE): Located => ({
  schema,
  base: isObject(schema) && typeof schema.$id === "string" ? split(schema.$id, outerBase)[0] : outerBase
})

interface References {
  /** Throws unless the reference names exactly one part of the schema. Nothing is ever fetched. */
  readonly resolve: (reference: string, base: string) => Located
  /** By their names, for each address. */
  readonly dynamicAnchors: ReadonlyMap<string, ReadonlyMap<string, Located>>
}

export const indexReferences = (root: JsonObject): References => {
  // A name may be given twice as long as nothing refers to it: Effect gives every `Unknown` the same `$id`.
  const named = new Map<string, Located | "ambiguous">()
  const dynamicAnchors = new Map<string, Map<string, Located>>()

  const name = (uri: string, located: Located): void => {
    const other = named.get(uri) ?? located
    const same = other !== "ambiguous" && (other === located || JSON.stringify(other) === JSON.stringify(located))
    named.set(uri, same ? other : "ambiguous")
  }

  // Keywords that no draft knows are searched too, as OpenAPI keeps its schemas under `components`.
  const visit = (schema: Json, outerBase?: string): void => {
    if (isList(schema)) return schema.forEach((item) => visit(item, outerBase))
    if (!isObject(schema)) return
    const located = locate(schema, outerBase)
    const { base } = located
    const { $id, $anchor, $dynamicAnchor, $recursiveAnchor } = schema
    if (base !== outerBase) name(`${base}#`, located)
    for (const anchor of [$anchor, $dynamicAnchor, typeof $id === "string" && split($id, base)[1]])
      if (typeof anchor === "string" && anchor !== "") name(`${base}#${anchor}`, located)
    const dynamic = $recursiveAnchor === true && base !== outerBase ? RECURSIVE : $dynamicAnchor
    if (typeof dynamic === "string")
      dynamicAnchors.set(base, (dynamicAnchors.get(base) ?? new Map<string, Located>()).set(dynamic, located))
    for (const [keyword, value] of entriesOf(schema))
      if (!VALUES.has(keyword)) visit(MAPS.has(keyword) ? entriesOf(value).map(([, inner]) => inner) : value, base)
  }
  visit(root)

  const resolve = (reference: string, base: string): Located => {
    const [address, fragment] = split(reference, base)
    const isPointer = fragment.startsWith("/")
    let found = named.get(`${address}#${isPointer ? "" : fragment}`)
    if (found === "ambiguous") throw new Error(`the reference ${JSON.stringify(reference)} names several schemas`)
    for (const key of isPointer && fragment !== "/" ? pointerKeys(fragment) : []) {
      const inner: Json | undefined = memberOf(found?.schema, key)
      found = inner === undefined ? undefined : locate(inner, found?.base)
    }
    if (found === undefined) throw new Error(`the reference ${JSON.stringify(reference)} names no part of it`)
    return found
  }
  return { resolve, dynamicAnchors }
}
