import { isList, isObject, type Json, type JsonObject } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"
import { admitsNull, alternativesOf, isMap, literalsOf, type Node, typeOf } from "./node.js"

const childOf = ({ properties, values }: Node, key: string): Node | undefined =>
  properties?.get(key) ?? (typeof values === "object" ? values : undefined)

const itemOf = ({ prefixItems, items }: Node, at: number): Node | undefined => prefixItems?.[at] ?? (items || undefined)

const standsForAbsent = ({ properties, required }: Node, key: string, value: Json): boolean =>
  value === null && properties?.has(key) === true && !required?.has(key) && !admitsNull(properties.get(key)!)

const hasType = ({ types }: Node, value: Json): boolean =>
  types.length === 0 || types.includes(typeOf(value)) || (typeOf(value) === "number" && types.includes("integer"))

interface Restorer {
  /** Whether the value is one that some dialect of `node` could have produced. It checks structure alone. */
  readonly fits: (node: Node | undefined, value: Json) => boolean
  /** What was left as it came is not copied, so a result that is identical means that nothing changed. */
  readonly restore: (node: Node | undefined, value: Json) => Json
}

/** Gives what `work` gave for the same task, node and value before, so that snapshots need not redo what they share. */
export type Recall = <A>(
  task: "fits" | "restore",
  node: Node | undefined,
  value: Json,
  work: (node: Node | undefined, value: Json) => A
) => A

/** For one value, whose depth is bounded. `whole` is false while it is still arriving. */
export const makeRestorer = (whole: boolean, recall?: Recall): Restorer => {
  // Nested unions would otherwise try the same part of the value again and again.
  const results = new Map<Node, Map<Json, boolean>>()

  const asMap = (node: Node, value: Json): Json => {
    if (!isList(value) || !isMap(node)) return value
    const isEntry = (item: Json): item is { key: string; value: Json } =>
      isObject(item) && typeof item.key === "string" && item.value !== undefined
    const entries = value.filter(isEntry)
    const unfinished = whole ? 0 : 1
    return value.length - entries.length > unfinished
      ? value
      : Object.fromEntries(entries.map((entry) => [entry.key, entry.value]))
  }

  const objectFits = (node: Node, value: JsonObject): boolean =>
    (!whole || [...(node.required ?? [])].every((key) => Object.hasOwn(value, key))) &&
    entriesOf(value).every(([key, field]) => {
      const child = childOf(node, key)
      if (child === undefined) return node.values === true || (node.values ?? node.properties) === undefined
      return standsForAbsent(node, key, field) || fits(child, field)
    })

  const plainFits = (node: Node, given: Json): boolean => {
    const value = asMap(node, given)
    if (!hasType(node, value)) return false
    if (isObject(value)) return objectFits(node, value)
    if (isList(value)) return value.every((item, at) => fits(itemOf(node, at), item))
    const begins = (literal: Json): boolean =>
      !whole && typeof literal === "string" && typeof value === "string" && literal.startsWith(value)
    return literalsOf(node.keywords)?.some((literal) => literal === value || begins(literal)) ?? true
  }

  const remembered = (node: Node, value: Json): boolean => {
    // Stored first, as a recursive schema comes back to this node before `plainFits` returns.
    if (!results.has(node)) results.set(node, new Map())
    const known = results.get(node)!
    if (!known.has(value)) known.set(value, plainFits(node, value))
    return known.get(value)!
  }

  const fitsAnew: Restorer["fits"] = (node, value) => {
    if (node === undefined) return true
    const alternatives = alternativesOf(node)
    return alternatives.length === 1
      ? plainFits(alternatives[0]!, value)
      : alternatives.some((alternative) => remembered(alternative, value))
  }

  /** A value that fits no member is restored by the only one of its type, so that a validator names the real error. */
  const memberFor = (node: Node, value: Json): Node | undefined => {
    const candidates = alternativesOf(node).filter((member) => hasType(member, value) || isMap(member))
    return candidates.length === 1 ? candidates[0] : candidates.find((member) => remembered(member, value))
  }

  const restoreAnew: Restorer["restore"] = (node, given) => {
    const member = node && typeof given === "object" && given !== null ? memberFor(node, given) : undefined
    if (member === undefined) return given
    const value = asMap(member, given)
    if (isList(value)) {
      const items = value.map((item, at) => restore(itemOf(member, at), item))
      return items.every((item, at) => item === value[at]) ? value : items
    }
    const fields = entriesOf(value)
    const restored = fields
      .filter(([key, field]) => !standsForAbsent(member, key, field))
      .map(([key, field]) => [key, restore(childOf(member, key), field)] as const)
    const same = restored.length === fields.length && restored.every(([, field], at) => field === fields[at]![1])
    return same ? value : Object.fromEntries(restored)
  }

  const fits: Restorer["fits"] = recall ? (node, value) => recall("fits", node, value, fitsAnew) : fitsAnew
  const restore: Restorer["restore"] = recall
    ? (node, value) => recall("restore", node, value, restoreAnew)
    : restoreAnew
  return { fits, restore }
}
