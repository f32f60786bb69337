import { isNumber } from "effect/Predicate"
import { isList, isObject, type Json, type JsonObject, memberOf } from "../../internal/json.js"
import { entriesOf, listOf } from "../../internal/wire.js"
import { toRegExp } from "./assertions.js"
import { type Applicator, type Result, type Rules, toViolation } from "./evaluate.js"

/** How the schemas inside a schema become rules. */
interface Compiler {
  /** For a schema that applies to the same value. */
  readonly here: (schema: Json) => Rules
  /** For one that applies to a property, a key or an item. */
  readonly below: (schema: Json) => Rules
  /** What the schema's references lead to. */
  readonly targets: ReadonlyArray<Rules>
}

const all = (parts: ReadonlyArray<Rules>): Applicator =>
  function* (value, result) {
    for (const part of parts) result.merge(yield [part, value])
  }

const union = (members: ReadonlyArray<Rules>, exclusive: boolean): Applicator =>
  function* (value, result) {
    const failures: Array<Result> = []
    for (const member of members) {
      const inner = yield [member, value]
      if (!inner.valid) failures.push(inner)
      else if (exclusive || result.reporting.tracksEvaluated) result.merge(inner)
      else return
    }
    const matches = members.length - failures.length
    if (matches === 0) result.mergeClosest(failures)
    else if (matches > 1 && exclusive) result.fail(`must match exactly one schema in "oneOf", but matches ${matches}`)
  }

const not = (forbidden: Rules): Applicator =>
  function* (value, result) {
    if ((yield [forbidden, value]).valid) result.fail('must not match the schema in "not"')
  }

const conditional = (condition: Rules, then: Rules, otherwise: Rules): Applicator =>
  function* (value, result) {
    const inner = yield [condition, value]
    if (inner.valid) result.merge(inner)
    result.merge(yield [inner.valid ? then : otherwise, value])
  }

const dependent = (key: string, rules: Rules): Applicator =>
  function* (value, result) {
    if (isObject(value) && memberOf(value, key) !== undefined) result.merge(yield [rules, value])
  }

const propertyNames = (rules: Rules): Applicator =>
  function* (value, result) {
    for (const [key] of entriesOf(value)) {
      const [issue] = (yield [rules, key]).issues
      if (issue !== undefined) result.failAt(key, `has a name that ${toViolation(issue).text}`)
    }
  }

const properties = (schema: JsonObject, { below }: Compiler): Applicator => {
  const named = new Map(entriesOf(schema.properties).map(([key, property]) => [key, below(property)]))
  const patterns = entriesOf(schema.patternProperties).map(([key, each]) => [toRegExp(key), below(each)] as const)
  const others = schema.additionalProperties === undefined ? undefined : below(schema.additionalProperties)
  return function* (value, result) {
    if (!isObject(value)) return
    for (const key of others === undefined && patterns.length === 0 ? [] : Object.keys(value)) {
      const field = value[key]
      if (field === undefined) continue
      let listed = named.has(key)
      for (const [pattern, rules] of patterns) {
        if (!pattern.test(key)) continue
        listed = true
        result.addChild(key, yield [rules, field])
      }
      if (!listed && others !== undefined) result.addChild(key, yield [others, field])
    }
    for (const [key, rules] of named) {
      const field = memberOf(value, key)
      if (field !== undefined) result.addChild(key, yield [rules, field])
    }
  }
}

const items = (schema: JsonObject, { below }: Compiler): Applicator => {
  const [first, others] = isList(schema.items)
    ? [schema.items, schema.additionalItems]
    : [listOf(schema.prefixItems), schema.items]
  const prefix = first.map(below)
  const rest = others === undefined ? undefined : below(others)
  return function* (value, result) {
    if (!isList(value)) return
    for (let at = 0; at < value.length; at++) {
      const rules = prefix[at] ?? rest
      if (rules === undefined) return
      result.addChild(at, yield [rules, value[at]!])
    }
  }
}

const contains = (rules: Rules, { minContains, maxContains }: JsonObject): Applicator => {
  const [min, max] = [isNumber(minContains) ? minContains : 1, isNumber(maxContains) ? maxContains : Infinity]
  const amount = max === Infinity ? `${min} or more` : `${min} to ${max}`
  return function* (value, result) {
    if (!isList(value)) return
    let count = 0
    for (const [at, item] of value.entries()) {
      if (!(yield [rules, item]).valid) continue
      count++
      result.markEvaluated(at)
    }
    if (count < min || count > max) result.fail(`must have ${amount} items that match the schema in "contains"`)
  }
}

const unevaluated = (rules: Rules, partsOf: (value: Json) => Iterable<readonly [string | number, Json]>): Applicator =>
  function* (value, result) {
    for (const [key, part] of partsOf(value)) if (!result.evaluated?.has(key)) result.addChild(key, yield [rules, part])
  }

/** `schema` must fit its draft's meta-schema. */
export function* applicatorsOf(schema: JsonObject, compiler: Compiler): Generator<Applicator> {
  const { here, below, targets } = compiler
  const parts = [...targets, ...listOf(schema.allOf).map(here)]
  if (parts.length > 0) yield all(parts)
  if ((schema.properties ?? schema.patternProperties ?? schema.additionalProperties) !== undefined)
    yield properties(schema, compiler)
  if (schema.propertyNames !== undefined) yield propertyNames(below(schema.propertyNames))
  if ((schema.items ?? schema.prefixItems) !== undefined) yield items(schema, compiler)
  if (schema.contains !== undefined) yield contains(below(schema.contains), schema)
  if (isList(schema.anyOf)) yield union(schema.anyOf.map(here), false)
  if (isList(schema.oneOf)) yield union(schema.oneOf.map(here), true)
  if (schema.not !== undefined) yield not(here(schema.not))
  if (schema.if !== undefined) yield conditional(here(schema.if), here(schema.then ?? true), here(schema.else ?? true))
  for (const [key, then] of [...entriesOf(schema.dependencies), ...entriesOf(schema.dependentSchemas)])
    if (!isList(then)) yield dependent(key, here(then))
  // These come last, as they read what all the others have evaluated.
  if (schema.unevaluatedProperties !== undefined) yield unevaluated(below(schema.unevaluatedProperties), entriesOf)
  if (schema.unevaluatedItems !== undefined)
    yield unevaluated(below(schema.unevaluatedItems), (value) => listOf(value).entries())
}
