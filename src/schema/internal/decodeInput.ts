import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { SetupError } from "../ModelError.js"
import { suggestName } from "./nearest.js"

/** What is wrong with an input. Unlike a `ParseError` it never quotes the value, which may be a prompt or a key. */
export interface Problem {
  /** As it would be written in code: `messages[2].parts[0].text`. */
  readonly path: string
  /** A full sentence that starts with the path. */
  readonly message: string
}

interface Mismatch {
  readonly keys: ReadonlyArray<PropertyKey>
  readonly text: string
  /** The value has the right type and breaks one rule, which says more than the type's description does. */
  readonly exact?: boolean
}

const oneOf = (choices: ReadonlyArray<string>): string => {
  const distinct = Arr.dedupe(choices)
  return distinct.length > 2 ? `${distinct.slice(0, -1).join(", ")} or ${distinct.at(-1)}` : distinct.join(" or ")
}

/** The field that tells the members of a union apart, such as `role`. */
const tagOf = (ast: AST.AST): AST.PropertySignature | undefined =>
  AST.isTypeLiteral(ast) ? ast.propertySignatures.find(({ type }) => AST.isLiteral(type)) : undefined

const unionExpectation = (members: ReadonlyArray<AST.AST>): string => {
  const tags = members.flatMap((member) => tagOf(member) ?? [])
  const name = tags[0]?.name
  return members.length > 1 && tags.length === members.length && tags.every((tag) => tag.name === name)
    ? `an object whose ${String(name)} is ${oneOf(tags.map(({ type }) => String(type)))}`
    : oneOf(members.map(expectation))
}

const expectation = (ast: AST.AST): string =>
  Option.getOrElse(AST.getDescriptionAnnotation(ast), () => {
    if (AST.isUnion(ast)) return unionExpectation(ast.types.filter((member) => !AST.isUndefinedKeyword(member)))
    if (AST.isTransformation(ast)) return expectation(ast.from)
    if (AST.isTupleType(ast)) return "a list"
    return AST.isTypeLiteral(ast) ? "an object" : String(ast)
  })

const fieldNames = (ast: AST.AST | undefined): ReadonlyArray<string> =>
  ast !== undefined && AST.isTypeLiteral(ast) ? ast.propertySignatures.map(({ name }) => String(name)) : []

const findMismatch = (issue: ParseResult.ParseIssue, keys: ReadonlyArray<PropertyKey>, parent?: AST.AST): Mismatch => {
  switch (issue._tag) {
    case "Pointer":
      return findMismatch(issue.issue, [...keys, ...Arr.ensure(issue.path)], parent)
    case "Composite": {
      // Under an AsyncLocalStorage a promise has keys of Node's, which would be blamed in its place.
      if (issue.actual instanceof Promise) return { keys, text: "must be a plain object, not a Promise.", exact: true }
      // Of a union's members, the one that got furthest is the one that was meant.
      const mismatches = Arr.ensure(issue.issues).map((inner) => findMismatch(inner, keys, issue.ast))
      const deepest = mismatches.reduce((best, next) => (next.keys.length > best.keys.length ? next : best))
      if (deepest.keys.length > keys.length) return deepest
      return mismatches.find(({ exact }) => exact) ?? { keys, text: `must be ${expectation(issue.ast)}.` }
    }
    case "Refinement":
    case "Transformation": {
      const inner = findMismatch(issue.issue, keys, parent)
      if (inner.keys.length > keys.length || inner.exact) return inner
      return { keys, text: `must be ${expectation(issue.ast)}.`, exact: issue.kind === "Predicate" }
    }
    case "Missing":
      return { keys, text: `is missing. Give ${expectation(issue.ast.type)}.` }
    case "Unexpected":
      return { keys, text: `is not a known field. ${suggestName(String(keys.at(-1)), fieldNames(parent))}` }
    case "Type":
    case "Forbidden":
      return { keys, text: `must be ${expectation(issue.ast)}.` }
  }
}

/** A key that looks like no name may be a value in the wrong place, such as a prompt or a token. */
export const formatKey = (key: PropertyKey): string => {
  if (typeof key === "number") return `[${key}]`
  return /^[\w$./:-]{1,40}$/.test(String(key)) ? `.${String(key)}` : "[…]"
}

/** Schema calls `String` on the tag of a union, which throws for `{"toString": 0}` and for a very deep list. */
export const isBadTag = (thrown: unknown): boolean =>
  thrown instanceof Error && /^(Cannot convert object to primitive|Maximum call stack)/.test(thrown.message)

export const BAD_TAG = "holds an object or a list where a word such as a type or a role belongs."

/**
 * Decodes input from a user or a file, or gives its first problem. `root` names the input in the path.
 * Unknown fields are refused by default, since a misspelt option would otherwise be ignored in silence.
 */
export const decodeInput = <A, I>(
  schema: Schema.Schema<A, I>,
  onExcessProperty: "error" | "ignore" | "preserve" = "error"
): ((input: unknown, root: string) => Either.Either<A, Problem>) => {
  const decode = ParseResult.decodeUnknownEither(schema, { onExcessProperty })
  return (input, root) => {
    try {
      return Either.mapLeft(decode(input), (issue) => {
        const { keys, text } = findMismatch(issue, [])
        const path = root + keys.map(formatKey).join("")
        return { path, message: `${path} ${text}` }
      })
    } catch (thrown) {
      if (isBadTag(thrown)) return Either.left({ path: root, message: `${root} ${BAD_TAG}` })
      throw thrown
    }
  }
}

/** `decodeInput` for options, files and whatever else a program is set up with. */
export const checker = <A, I>(
  schema: Schema.Schema<A, I>,
  onExcessProperty?: "ignore" | "preserve"
): ((input: unknown, root: string) => Either.Either<A, SetupError>) => {
  const decode = decodeInput(schema, onExcessProperty)
  return (input, root) => Either.mapLeft(decode(input, root), ({ message }) => new SetupError({ message }))
}

/** `description` is what a problem says that the string must be. */
export const matching = (pattern: RegExp, description: string): Schema.Schema<string> =>
  Schema.String.pipe(Schema.pattern(pattern, { description }))

export const Callback: Schema.Schema<unknown> = Schema.declare((it): it is unknown => Predicate.isFunction(it), {
  description: "a function"
})
