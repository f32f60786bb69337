// Decoding copies a value, and lists the mismatches of each member of a union that it tries. For a long history that
// costs more than all the work of adapting it, so the usual case, in which nothing is wrong, is settled without either.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as AST from "effect/SchemaAST"
import { decodeInput, type Problem } from "./decodeInput.js"

type Test = (input: unknown) => boolean

type OnExcess = "error" | "ignore"

const byDecoding = (ast: AST.AST, onExcessProperty: OnExcess): Test => {
  // Made on first use, since most of these are for optional fields.
  let decode: ((input: unknown) => Either.Either<unknown, unknown>) | undefined
  return (input) => {
    decode ??= ParseResult.decodeUnknownEither(Schema.make(ast), { onExcessProperty })
    try {
      return Either.isRight(decode(input))
    } catch {
      return false
    }
  }
}

const structTest = ({ propertySignatures }: AST.TypeLiteral, onExcess: OnExcess): Test => {
  const fields = propertySignatures.map(({ name, type, isOptional }) => ({
    name,
    isOptional,
    test: testOf(type, onExcess)
  }))
  const names = new Set(fields.map(({ name }) => name))
  return (input) => {
    if (!Predicate.isRecord(input)) return false
    for (const { name, isOptional, test } of fields) {
      if (!(Object.hasOwn(input, name) ? test(input[name as string]) : isOptional)) return false
    }
    return onExcess === "ignore" || Reflect.ownKeys(input).every((name) => names.has(name))
  }
}

const testOf = (ast: AST.AST, onExcess: OnExcess): Test => {
  if (Option.isSome(AST.getParseOptionsAnnotation(ast))) return byDecoding(ast, onExcess)
  switch (ast._tag) {
    case "Literal":
      return (input) => input === ast.literal
    case "StringKeyword":
      return Predicate.isString
    case "UndefinedKeyword":
      return Predicate.isUndefined
    case "Union": {
      const members = ast.types.map((member) => testOf(member, onExcess))
      return (input) => members.some((test) => test(input))
    }
    case "TupleType": {
      if (ast.elements.length > 0 || ast.rest.length !== 1) break
      const test = testOf(ast.rest[0]!.type, onExcess)
      // Unlike `every`, it does not pass over the holes of a sparse list.
      return (input) => Array.isArray(input) && input.findIndex((item) => !test(item)) < 0
    }
    case "TypeLiteral":
      if (ast.indexSignatures.length === 0) return structTest(ast, onExcess)
  }
  return byDecoding(ast, onExcess)
}

/** As `decodeInput`, for a caller that needs only the problem. `root` is asked for only if there may be one. */
export const findProblem = <A, I>(
  schema: Schema.Schema<A, I>,
  onExcess: OnExcess = "error"
): ((input: unknown, root: () => string) => Problem | undefined) => {
  const isSound = testOf(schema.ast, onExcess)
  // The test may refuse what decodes, such as an inherited field, so the decoder has the last word.
  return (input, root) =>
    isSound(input) ? undefined : Option.getOrUndefined(Either.getLeft(decodeInput(schema, onExcess)(input, root())))
}
