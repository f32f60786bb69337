import * as Arr from "effect/Array"
import * as Option from "effect/Option"
import type * as ParseResult from "effect/ParseResult"
import * as AST from "effect/SchemaAST"
import { formatKey } from "../../../schema/internal/decodeInput.js"

export const MAX_PROBLEMS = 10

const MAX_KEY_LENGTH = 40

/** The model has to recognise the key, in whatever script it is. A long one may be a value in the wrong place. */
const formatPathKey = (key: PropertyKey): string =>
  typeof key === "string" && key.length <= MAX_KEY_LENGTH && /[^\w$./:-]/.test(key)
    ? `[${JSON.stringify(key)}]`
    : formatKey(key)

export const formatProblem = (keys: ReadonlyArray<PropertyKey>, text: string): string =>
  `$${keys.map(formatPathKey).join("")} ${text}`

/** One sentence about a value. Another library's may quote the value, so it comes with a form that does not. */
export type Complaint = string | { readonly full: string; readonly redacted: string }

export const inFull = (complaint: Complaint): string => (typeof complaint === "string" ? complaint : complaint.full)

/** Safe to put in an error. For the model, map the problems with `inFull` first. */
export const formatProblemList = (heading: string, problems: ReadonlyArray<Complaint>): string =>
  [heading, ...problems.map((problem) => `- ${typeof problem === "string" ? problem : problem.redacted}`)].join("\n")

// Effect's own formatters quote the rejected value, and put a field's description where its constraint should be.

interface Problem {
  readonly keys: ReadonlyArray<PropertyKey>
  readonly text: string
  /** The value is of another type altogether. */
  readonly mismatch?: boolean
}

const kindOf = (ast: AST.AST): string => {
  switch (ast._tag) {
    case "Refinement":
    case "Transformation":
      return kindOf(ast.from)
    case "Suspend":
      return kindOf(ast.f())
    case "Declaration":
      return Option.match(AST.getSurrogateAnnotation(ast), { onSome: kindOf, onNone: () => String(ast) })
    case "Union":
      return Arr.dedupe(ast.types.filter((member) => !AST.isUndefinedKeyword(member)).map(kindOf)).join(" or ")
    case "Enums":
      return ast.enums.map(([, value]) => JSON.stringify(value)).join(" or ")
    case "TypeLiteral":
      return "an object"
    case "TupleType":
      return "an array"
    case "StringKeyword":
      return "a string"
    case "NumberKeyword":
      return "a number"
    case "BooleanKeyword":
      return "a boolean"
    default:
      return String(ast)
  }
}

const ruleOf = ({ ast, issue }: ParseResult.Refinement): string => {
  const own = Option.getOrUndefined(AST.getMessageAnnotation(ast))?.(issue)
  if (typeof own === "string") return `is invalid: ${own}`
  const keywords = Option.getOrUndefined(AST.getJSONSchemaAnnotation(ast))
  if (keywords !== undefined && Object.keys(keywords).length > 0) return `must satisfy ${JSON.stringify(keywords)}`
  return `must be ${Option.getOrElse(AST.getDescriptionAnnotation(ast), () => "a value that passes its filter")}`
}

const prefixPath = (path: ParseResult.Path, inner: ReadonlyArray<Problem>): ReadonlyArray<Problem> =>
  inner.slice(0, MAX_PROBLEMS).map(({ keys, text }) => ({ keys: [...Arr.ensure(path), ...keys], text }))

/** What a filter of the user's own returned: a message, or messages with paths. */
const filterProblems = (issue: ParseResult.ParseIssue): ReadonlyArray<Problem> => {
  if (issue._tag === "Pointer") return prefixPath(issue.path, filterProblems(issue.issue))
  if (issue._tag === "Composite") return Arr.ensure(issue.issues).flatMap(filterProblems)
  return issue._tag === "Type" && issue.message ? [{ keys: [], text: `is invalid: ${issue.message}` }] : []
}

/** Deeper problems mostly concern nested values, and say little about which union member was meant. */
const countNear = (all: ReadonlyArray<Problem>): number => all.filter(({ keys }) => keys.length <= 1).length

const depthOf = (all: ReadonlyArray<Problem>): number => all.reduce((most, { keys }) => Math.max(most, keys.length), 0)

/** Reports the closest union member, ignoring those of an entirely different type. */
const unionProblems = (issue: ParseResult.Composite): ReadonlyArray<Problem> => {
  const [closest] = Arr.ensure(issue.issues)
    .map(problemsOf)
    .filter(([first]) => first !== undefined && !first.mismatch)
    .sort((a, b) => countNear(a) - countNear(b) || depthOf(b) - depthOf(a) || a.length - b.length)
  return closest ?? [{ keys: [], text: `must be ${kindOf(issue.ast)}`, mismatch: true }]
}

/** The members of a union share the issue of a part that they all decoded, so very many paths may lead to one issue. */
const known = new WeakMap<ParseResult.Composite, ReadonlyArray<Problem>>()

type WrapperIssue =
  | (ParseResult.Refinement & { readonly kind: "From" })
  | (ParseResult.Transformation & { readonly kind: "Encoded" | "Type" })

const isWrapper = (issue: ParseResult.ParseIssue): issue is WrapperIssue =>
  "kind" in issue && issue.kind !== "Predicate" && issue.kind !== "Transformation"

/** Their paths start at the value that the issue is about. */
const problemsOf = (issue: ParseResult.ParseIssue): ReadonlyArray<Problem> => {
  // A loop, to spare the stack: a deep value may pass several filters at each level.
  while (isWrapper(issue)) issue = issue.issue
  const keys: Problem["keys"] = []
  switch (issue._tag) {
    case "Pointer":
      return prefixPath(issue.path, problemsOf(issue.issue))
    case "Composite": {
      const all =
        known.get(issue) ??
        (AST.isUnion(issue.ast)
          ? unionProblems(issue)
          : Arr.take(Arr.ensure(issue.issues), MAX_PROBLEMS).flatMap(problemsOf))
      known.set(issue, all)
      return all
    }
    case "Refinement": {
      const own = filterProblems(issue.issue).slice(0, MAX_PROBLEMS)
      return own.length > 0 ? own : [{ keys, text: ruleOf(issue) }]
    }
    case "Transformation":
      // Schema.filterEffect is a transformation whose issues are the user's own.
      return issue.issue._tag === "Type" && !/^Unable to |JSON/.test(issue.issue.message ?? "JSON")
        ? filterProblems(issue.issue)
        : [{ keys, text: `cannot be read as ${String(issue.ast.to).replace(/FromSelf$/, "")}` }]
    case "Missing":
      return [{ keys, text: `is missing, and must be ${kindOf(issue.ast.type)}` }]
    case "Unexpected":
      return [{ keys, text: "is not allowed" }]
    case "Type":
    case "Forbidden":
      return [{ keys, text: `must be ${kindOf(issue.ast)}`, mismatch: true }]
  }
}

/** The first problems of a failed decode, each with its path and the constraint that was broken. */
export const describeIssue = (issue: ParseResult.ParseIssue): ReadonlyArray<string> =>
  problemsOf(issue)
    .slice(0, MAX_PROBLEMS)
    .map(({ keys, text }) => formatProblem(keys, text))
