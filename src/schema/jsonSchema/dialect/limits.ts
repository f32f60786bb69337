import { isObject, type Json, type JsonObject } from "../../internal/json.js"
import { listOf } from "../../internal/wire.js"
import type { Limits } from "./dialects.js"
import { entriesOf, resolve } from "./flatten.js"
import { literalsOf } from "./node.js"

export type Size = Required<Limits>

/** The size of a schema that `write` made. A definition counts once, but adds to the depth wherever it is used. */
export const measure = (root: JsonObject): Size => {
  const depths = new Map<string, number>()
  let [properties, optional, literals, characters] = [0, 0, 0, 0]

  const depthOf = (schema: Json | undefined): number => {
    if (!isObject(schema)) return 0
    const { $ref } = schema
    if (typeof $ref === "string") {
      if (!depths.has($ref)) {
        characters += $ref.length
        depths.set($ref, 0).set($ref, depthOf(resolve(root, $ref)))
      }
      return depths.get($ref)!
    }
    const fields = entriesOf(schema.properties)
    const values = literalsOf(schema) ?? []
    properties += fields.length
    optional += fields.length - listOf(schema.required).length
    literals += listOf(schema.enum).length
    for (const text of [...fields.map(([key]) => key), ...values])
      characters += typeof text === "string" ? text.length : 0
    const children = [...fields.map(([, field]) => field), schema.items, ...listOf(schema.anyOf)]
    const below = children.reduce((deepest: number, child) => Math.max(deepest, depthOf(child)), 0)
    return below + ((schema.properties ?? schema.items) === undefined ? 0 : 1)
  }

  return {
    "levels of nesting": depthOf(root),
    properties,
    "optional properties": optional,
    "enum values": literals,
    "characters in names and enum values": characters
  }
}

/** Completes "The schema …" with the first limit that it passes. */
export const passedLimit = (size: Size, limits: Limits): string | undefined => {
  const passed = (Object.keys(limits) as Array<keyof Limits>).find((what) => size[what] > limits[what]!)
  return passed && `has more than ${limits[passed]} ${passed}`
}
