import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"

// Unless a literal tag picks one, Effect decodes a value with each member of a union, all the way down. In a recursive
// union that takes exponential time. So the schema is rebuilt with memoization wherever two paths through it can meet.

type Result = Effect.Effect<unknown, ParseResult.ParseIssue>

/** The results of one decode travel in its options, which Effect hands to every part. */
interface Options extends AST.ParseOptions {
  readonly results?: Map<string, Map<unknown, Result>>
}

const upsert = <K, V>(map: Map<K, V>, key: K, make: () => V): V => {
  if (!map.has(key)) map.set(key, make())
  return map.get(key)!
}

const mapParts = (ast: AST.AST, f: (part: AST.AST) => AST.AST): AST.AST => {
  switch (ast._tag) {
    case "Declaration":
      return new AST.Declaration(ast.typeParameters.map(f), ast.decodeUnknown, ast.encodeUnknown, ast.annotations)
    case "Refinement":
      return new AST.Refinement(f(ast.from), ast.filter, ast.annotations)
    case "Transformation":
      return new AST.Transformation(f(ast.from), f(ast.to), ast.transformation, ast.annotations)
    case "Union":
      return AST.Union.make(ast.types.map(f), ast.annotations)
    case "TupleType":
      return new AST.TupleType(
        ast.elements.map(({ type, isOptional, annotations }) => new AST.OptionalType(f(type), isOptional, annotations)),
        ast.rest.map(({ type, annotations }) => new AST.Type(f(type), annotations)),
        ast.isReadonly,
        ast.annotations
      )
    case "TypeLiteral":
      return new AST.TypeLiteral(
        ast.propertySignatures.map(
          (field) =>
            new AST.PropertySignature(field.name, f(field.type), field.isOptional, field.isReadonly, field.annotations)
        ),
        ast.indexSignatures.map(
          ({ parameter, type, isReadonly }) => new AST.IndexSignature(parameter, f(type), isReadonly)
        ),
        ast.annotations
      )
    default:
      return ast
  }
}

let nextId = 0

/**
 * Decodes each list or object once. `plain` says that `ast` has no transformation, so that what it gives needs no
 * second check. The surrogate lets a union around it see its tags.
 */
const memoizedNode = (ast: AST.AST, plain: boolean): AST.AST => {
  const id = nextId++
  // Made on first use, as making it looks into the suspended parts, which lead back here.
  let decode: ((input: unknown, options: Options) => Result) | undefined
  const parse = (input: unknown, options: Options): Result => {
    decode ??= ParseResult.decodeUnknown(Schema.make(ast))
    const { results } = options
    if (typeof input !== "object" || input === null || results === undefined) return decode(input, options)
    // An annotation may change these for a part of the schema.
    const key = `${id} ${options.errors} ${options.onExcessProperty} ${options.exact} ${options.propertyOrder}`
    const known = upsert(results, key, () => new Map<unknown, Result>())
    if (known.has(input)) return known.get(input)!
    const result = decode(input, options)
    const once: Result = Either.isEither(result) ? result : Effect.runSync(Effect.cached(result))
    if (plain && Either.isEither(result) && Either.isRight(result)) known.set(result.right, once)
    known.set(input, once)
    return once
  }
  const annotations = {
    [AST.SurrogateAnnotationId]: ast,
    get [AST.TitleAnnotationId]() {
      return String(ast)
    }
  }
  return new AST.Declaration(
    [],
    () => parse,
    () => parse,
    annotations
  )
}

const NESTING = new Set(["TypeLiteral", "TupleType", "Union", "Suspend", "Refinement", "Transformation", "Declaration"])

const branches = (ast: AST.AST): boolean =>
  AST.isUnion(ast) && ast.types.filter(({ _tag }) => NESTING.has(_tag)).length > 1

/** A function that builds a new schema at each level makes an infinite one. */
const MAX_SUSPENDS = 256

const memoizeSchema = (root: AST.AST): AST.AST => {
  let endless = false

  const hasNoTransformation = (from: AST.Suspend): boolean => {
    const parts = new Set<AST.AST>([from])
    const entered = new Set<AST.Annotations>()
    for (const part of parts) {
      endless ||= entered.size > MAX_SUSPENDS
      if (endless || AST.isTransformation(part)) return false
      if (!AST.isSuspend(part)) mapParts(part, (inner) => (parts.add(inner), inner))
      else if (!entered.has(part.annotations)) {
        entered.add(part.annotations)
        parts.add(part.f())
      }
    }
    return true
  }

  // After a transformation, such as a default, Effect checks the result against a copy of the schema that has no
  // transformations. It makes a new copy at each level of a recursion, and one of them can stand for all. A suspend
  // and its copies are known by their annotations, which are the same object.
  const originals = new Map<AST.Annotations, AST.AST>()
  const copies = new Map<AST.AST, AST.AST>()

  const follow = (suspend: AST.Suspend, plain: boolean): AST.AST => {
    const original = upsert(originals, suspend.annotations, suspend.f)
    return plain || hasNoTransformation(suspend)
      ? memoize(upsert(copies, original, suspend.f), true)
      : memoize(suspend.f(), false)
  }

  const memoized = new Map<AST.AST, AST.AST>()
  const memoize = (ast: AST.AST, plain: boolean): AST.AST =>
    upsert(memoized, ast, () => memoizedNode(rebuildParts(ast, plain), plain))

  const rebuildParts = (ast: AST.AST, plain: boolean): AST.AST =>
    AST.isSuspend(ast)
      ? new AST.Suspend(() => follow(ast, plain), ast.annotations)
      : mapParts(ast, (part) => rebuild(part, plain))

  const rebuilt = new Map<AST.AST, AST.AST>()
  const rebuild = (ast: AST.AST, plain: boolean): AST.AST =>
    upsert(rebuilt, ast, () => (branches(ast) ? memoize : rebuildParts)(ast, plain))

  return rebuild(root, false)
}

const schemas = new WeakMap<AST.AST, Schema.Schema<unknown>>()

/** As `ParseResult.decodeUnknown`, in polynomial time. An issue may be part of its result many times over. */
export const memoizedDecoder = (ast: AST.AST, options: AST.ParseOptions): ((input: unknown) => Result) => {
  if (!schemas.has(ast)) schemas.set(ast, Schema.make(memoizeSchema(ast)))
  const decode = ParseResult.decodeUnknown(schemas.get(ast)!, options)
  return (input) => decode(input, { results: new Map() } satisfies Options as Options)
}
