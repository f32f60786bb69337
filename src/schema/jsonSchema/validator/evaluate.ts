import type { Json } from "../../internal/json.js"
import { type Identify, makeIdentify } from "./values.js"

type Key = string | number

/** One issue. Its path starts at the value that was checked, so it holds wherever that value stands. */
type Issue = { readonly depth: number } & ({ readonly text: string } | { readonly key: Key; readonly in: Issue })

/** What a value should have been, when it is something else altogether. */
export interface Expectation {
  readonly by: "type" | "constant" | "enum" | "nothing"
  readonly choices: ReadonlyArray<string>
}

const issueOf = ({ choices }: Expectation): Issue => ({
  depth: 0,
  text: choices.length === 0 ? "is not allowed" : `must be ${choices.join(" or ")}`
})

const under = (key: Key, issue: Issue): Issue => ({ depth: issue.depth + 1, key, in: issue })

const anyOf = (all: ReadonlyArray<Expectation>): Expectation => ({
  by: all.every(({ by }) => by === "constant" || by === "enum") ? "enum" : "type",
  choices: [...new Set(all.flatMap(({ choices }) => choices))]
})

/** A property that is not the constant, or among the constants, that it must be. */
interface Tag {
  readonly key: Key
  readonly expected: Expectation
}

/** A single constant is more likely than an enum to tell the members of a union apart. */
const betterTag = (a: Tag | undefined, b: Tag | undefined): Tag | undefined =>
  a === undefined || (a.expected.by !== "constant" && b?.expected.by === "constant") ? b : a

interface Reporting {
  readonly maxIssues: number
  /** Whether the schema asks anywhere which keys and items were evaluated. */
  readonly tracksEvaluated: boolean
}

/** What one schema says of one value. It no longer changes once that schema's keywords have run. */
export class Result {
  readonly issues: Array<Issue> = []
  expected: Expectation | undefined
  evaluated: Set<Key> | undefined

  // These tell which member of a union was meant, and go on counting when `issues` is full.
  private tag: Tag | undefined
  private wrongConstants = 0
  private wrongKeys = 0

  constructor(readonly reporting: Reporting) {}

  get valid(): boolean {
    return this.issues.length === 0
  }

  fail(text: string): void {
    this.add({ depth: 0, text })
  }

  failAt(key: Key, text: string): void {
    this.wrongKeys++
    this.add(under(key, { depth: 0, text }))
  }

  expect(expected: Expectation): void {
    this.expected ??= expected
    this.add(issueOf(expected))
  }

  markEvaluated(key: Key): void {
    if (this.reporting.tracksEvaluated) (this.evaluated ??= new Set()).add(key)
  }

  /** Takes in the result for a property or an item. */
  addChild(key: Key, { issues, expected }: Result): void {
    this.markEvaluated(key)
    for (const issue of issues) this.add(under(key, issue))
    if (expected === undefined || expected.by === "type") return
    if (expected.by === "constant") this.wrongConstants++
    else this.wrongKeys++
    if (expected.by !== "nothing") this.tag = betterTag(this.tag, { key, expected })
  }

  /** Takes in another schema's result for the same value. */
  merge(other: Result): void {
    for (const key of other.evaluated ?? []) this.markEvaluated(key)
    for (const issue of other.issues) if (!this.issues.includes(issue)) this.add(issue)
    this.expected ??= other.expected
    this.tag = betterTag(this.tag, other.tag)
    this.wrongConstants += other.wrongConstants
    this.wrongKeys += other.wrongKeys
  }

  /** Takes in the issues of the member that was meant, of a union whose members all failed. */
  mergeClosest(members: ReadonlyArray<Result>): void {
    const alike = members.filter(({ expected }) => expected === undefined)
    if (alike.length === 0) return this.expect(anyOf(members.map(({ expected }) => expected!)))
    const closest = alike.reduce((best, next) => (next.compare(best) < 0 ? next : best))
    const key = closest.tag?.key
    if (key === undefined || alike.length === 1 || alike.some(({ tag }) => tag?.key !== key)) return this.merge(closest)
    // The tag names no member, so what any one of them says of the other properties would mislead.
    const tag = new Result(this.reporting)
    tag.expect(anyOf(alike.map((member) => member.tag!.expected)))
    this.addChild(key, tag)
    this.wrongConstants += closest.wrongConstants
    for (const member of alike) for (const other of member.evaluated ?? []) this.markEvaluated(other)
  }

  private compare(other: Result): number {
    const depthOf = ({ issues }: Result): number => Math.max(...issues.map(({ depth }) => depth))
    return (
      this.wrongConstants - other.wrongConstants ||
      this.wrongKeys - other.wrongKeys ||
      depthOf(other) - depthOf(this) ||
      this.issues.length - other.issues.length
    )
  }

  private add(issue: Issue): void {
    if (this.issues.length < this.reporting.maxIssues) this.issues.push(issue)
  }
}

export interface Violation {
  readonly keys: ReadonlyArray<Key>
  /** It completes a sentence that starts with the path, and never quotes the value. */
  readonly text: string
}

export const toViolation = (issue: Issue): Violation => {
  const keys: Array<Key> = []
  for (; "key" in issue; issue = issue.in) keys.push(issue.key)
  return { keys, text: issue.text }
}

/** The check of a keyword that holds no schema. */
export type Assertion = (value: Json, result: Result, identify: Identify) => void

/** A schema, ready to run. */
export interface Rules {
  readonly assertions: ReadonlyArray<Assertion>
  readonly applicators: ReadonlyArray<Applicator>
  /** References lead here, so it may be asked about one value many times. */
  readonly shared?: boolean
}

/** Yields each schema and value on which it needs a result. */
type Subchecks = Generator<readonly [Rules, Json], void, Result>

/** The check of a keyword that holds schemas. */
export type Applicator = (value: Json, result: Result) => Subchecks

interface Frame {
  readonly applicators: Rules["applicators"]
  readonly value: Json
  readonly result: Result
  at: number
  subchecks: Subchecks
}

/**
 * No schema runs twice on one part of the value, so the work is at most the size of one times the size of the other.
 * The stack is a list, because a deep value may pass through any number of schemas at each level.
 */
export const evaluate = (root: Rules, whole: Json, reporting: Reporting): Result => {
  const identify = makeIdentify()
  const results = new Map<Rules, Map<Json, Result>>()
  const stack: Array<Frame> = []

  /** The result is complete once the frame that this may push has ended. Nothing asks for it again before that. */
  const begin = (rules: Rules, value: Json): Result => {
    const known = rules.shared ? results.get(rules)?.get(value) : undefined
    if (known !== undefined) return known
    const result = new Result(reporting)
    if (rules.shared) results.set(rules, (results.get(rules) ?? new Map<Json, Result>()).set(value, result))
    for (const assert of rules.assertions) assert(value, result, identify)
    const { applicators } = rules
    if (applicators.length > 0 && result.expected === undefined)
      stack.push({ applicators, value, result, at: 0, subchecks: applicators[0]!(value, result) })
    return result
  }

  let answer = begin(root, whole)
  for (let frame = stack.at(-1); frame !== undefined; frame = stack.at(-1)) {
    const subcheck = frame.subchecks.next(answer)
    if (!subcheck.done) answer = begin(subcheck.value[0], subcheck.value[1])
    else if (++frame.at === frame.applicators.length) answer = stack.pop()!.result
    else frame.subchecks = frame.applicators[frame.at]!(frame.value, frame.result)
  }
  return answer
}
