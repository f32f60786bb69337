import { isList, isObject, type Json, type JsonObject, memberOf, pointerKeys } from "../../internal/json.js"
import { entriesOf } from "../../internal/wire.js"
import { applicatorsOf } from "./applicators.js"
import { assertionsOf, never } from "./assertions.js"
import { type Draft, draftsFor, keywordsIn, META_SCHEMAS } from "./drafts.js"
import { evaluate, type Rules, toViolation, type Violation } from "./evaluate.js"

/** A schema, and the address against which its references are read. */
export interface Located {
  readonly schema: Json
  readonly base: string
}

/** The address of a schema that gives itself none. */
const DEFAULT_BASE = "schema://local/"

/** `$recursiveAnchor` is a dynamic anchor without a name. */
const RECURSIVE = ""

const VALUES = new Set(["const", "enum", "default", "examples"])
/** The keywords that hold schemas by name. */
export const MAPS = new Set([
  "$defs",
  "definitions",
  "properties",
  "patternProperties",
  "dependencies",
  "dependentSchemas"
])

const split = (reference: string, base: string): readonly [address: string, fragment: string] => {
  const [address = "", ...fragment] = reference.split("#")
  if (address !== "" && !URL.canParse(address, base)) throw new Error(`${JSON.stringify(reference)} is no valid URI`)
  return [address === "" ? base : new URL(address, base).href, fragment.join("#")]
}

const locate = (schema: Json, outerBase: string = DEFAULT_BASE): Located => ({
  schema,
  base: isObject(schema) && typeof schema.$id === "string" ? split(schema.$id, outerBase)[0] : outerBase
})

interface References {
  /** Throws unless the reference names exactly one part of the schema. Nothing is ever fetched. */
  readonly resolve: (reference: string, base: string) => Located
  /** By their names, for each address. */
  readonly dynamicAnchors: ReadonlyMap<string, ReadonlyMap<string, Located>>
}

const indexReferences = (root: JsonObject): References => {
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

/** Gives the first `limit` violations, so none if the value is valid. */
export type Validator = (value: Json, limit: number) => ReadonlyArray<Violation>

/** The schemas to which dynamic references lead from here, and the targets that were compiled for them. */
interface Scope {
  readonly anchors: ReadonlyMap<string, Located>
  readonly targets: Map<string, Map<Json, Target>>
}

/** A schema that a reference names. */
interface Target {
  readonly reference: string
  readonly located: Located
  readonly scope: Scope
  readonly rules: Rules
  /** The targets that it applies to the same value. */
  readonly next: Set<Target>
}

/** Each scope needs its own copy of the rules, and a few dynamic anchors can combine in very many ways. */
const MAX_SCOPES = 256

const META_SCHEMA_URI = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/

const refuseLoops = (targets: ReadonlyArray<Target>): void => {
  const states = new Map<Target, "open" | "closed">()
  const visit = (target: Target): void => {
    if (states.get(target) === "open")
      throw new Error(`the reference "${target.reference}" leads back to itself without entering a property or an item`)
    if (states.has(target)) return
    states.set(target, "open")
    target.next.forEach(visit)
    states.set(target, "closed")
  }
  targets.forEach(visit)
}

interface Compiled {
  readonly rules: Rules
  readonly tracksEvaluated: boolean
}

/** `check` sees the root and each target before it is read. */
const compile = (root: JsonObject, draft: Draft, check: (schema: Json, reference: string) => void): Compiled => {
  const { resolve, dynamicAnchors } = indexReferences(root)
  const scopes = new Map<string, Scope>()
  const targets: Array<Target> = []
  let tracksEvaluated = false

  /** The outermost schema that has an anchor keeps it. */
  const enter = (outer: Scope, base: string): Scope => {
    const own = dynamicAnchors.get(base)
    if (own === undefined) return outer
    const anchors = new Map([...own, ...outer.anchors])
    const key = JSON.stringify([...anchors].map(([name, located]) => `${located.base}#${name}`).sort())
    if (!scopes.has(key)) scopes.set(key, { anchors, targets: new Map() })
    if (scopes.size > MAX_SCOPES) throw new Error(`its dynamic anchors combine in more than ${MAX_SCOPES} ways`)
    return scopes.get(key)!
  }

  const targetOf = (reference: string, located: Located, outer: Scope): Target => {
    const scope = enter(outer, located.base)
    const known = scope.targets.get(located.base) ?? new Map<Json, Target>()
    if (!known.has(located.schema)) {
      const rules = { assertions: [], applicators: [], shared: true }
      const target = { reference, located, scope, rules, next: new Set<Target>() }
      scope.targets.set(located.base, known.set(located.schema, target))
      targets.push(target)
    }
    return known.get(located.schema)!
  }

  /** `next` gathers the targets that apply to the same value as the enclosing target does. */
  const rulesOf = ({ schema, base }: Located, outer: Scope, next?: Set<Target>): Rules => {
    if (!isObject(schema)) return { assertions: schema === false ? [never] : [], applicators: [] }
    const scope = enter(outer, base)
    const keywords = keywordsIn(draft, schema)
    tracksEvaluated ||= (keywords.unevaluatedProperties ?? keywords.unevaluatedItems) !== undefined

    const follow = (reference: Json | undefined, anchor?: string): ReadonlyArray<Rules> => {
      if (typeof reference !== "string") return []
      if (META_SCHEMA_URI.test(reference) && !reference.startsWith(base))
        return [metaRules(draftsFor(reference)[0]!).rules]
      const named = resolve(reference, base)
      const isDynamic = anchor !== undefined && dynamicAnchors.get(named.base)?.get(anchor)?.schema === named.schema
      const target = targetOf(reference, (isDynamic && scope.anchors.get(anchor)) || named, scope)
      next?.add(target)
      return [target.rules]
    }
    const { $ref, $recursiveRef, $dynamicRef } = keywords
    const dynamicAnchor = typeof $dynamicRef === "string" ? $dynamicRef.split("#")[1] : undefined
    const applicators = applicatorsOf(keywords, {
      here: (inner) => rulesOf(locate(inner, base), scope, next),
      below: (inner) => rulesOf(locate(inner, base), scope),
      targets: [...follow($ref), ...follow($recursiveRef, RECURSIVE), ...follow($dynamicRef, dynamicAnchor)]
    })
    return { assertions: assertionsOf(keywords), applicators: [...applicators] }
  }

  const { rules } = targetOf("#", locate(root), { anchors: new Map(), targets: new Map() })
  // The list grows while it is read.
  for (const target of targets) {
    check(target.located.schema, target.reference)
    Object.assign(target.rules, rulesOf(target.located, target.scope, target.next))
  }
  refuseLoops(targets)
  return { rules, tracksEvaluated }
}

const toValidator =
  ({ rules, tracksEvaluated }: Compiled): Validator =>
  (value, limit) =>
    evaluate(rules, value, { maxIssues: limit, tracksEvaluated }).issues.map(toViolation)

const compiledMetaSchemas: Partial<Record<Draft, Compiled>> = {}

const metaRules = (draft: Draft): Compiled =>
  (compiledMetaSchemas[draft] ??= compile(META_SCHEMAS[draft], "2020-12", () => {}))

/** The schema has not the form that one draft asks for. It may have that of another. */
class Malformed extends Error {}

const checkForm =
  (draft: Draft) =>
  (schema: Json, reference: string): void => {
    const [violation] = toValidator(metaRules(draft))(schema, 1)
    if (violation !== undefined) throw new Malformed(`${[reference, ...violation.keys].join("/")} ${violation.text}`)
  }

/** Reads a JSON Schema of draft 7, 2019-09 or 2020-12, and generates no code. Throws if the schema cannot be used. */
export const makeValidator = (schema: JsonObject): Validator => {
  let firstFailure: unknown
  for (const draft of draftsFor(schema.$schema)) {
    try {
      return toValidator(compile(schema, draft, checkForm(draft)))
    } catch (failure) {
      if (!(failure instanceof Malformed)) throw failure
      firstFailure ??= failure
    }
  }
  throw firstFailure
}
