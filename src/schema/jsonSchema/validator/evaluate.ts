import type { Json } from "../../internal/json.js"
import type { Assertion } from "./assertions.js"
import { makeIdentify } from "./values.js"
import { type Reporting, Verdict } from "./verdict.js"

/** A schema, ready to run. */
export interface Rules {
  readonly assertions: ReadonlyArray<Assertion>
  readonly applicators: ReadonlyArray<Applicator>
  /** References lead here, so it may be asked about one value many times. */
  readonly shared?: boolean
}

/** Yields each schema and value on which it needs a verdict. */
export type Questions = Generator<readonly [Rules, Json], void, Verdict>

/** The check of a keyword that holds schemas. */
export type Applicator = (value: Json, verdict: Verdict) => Questions

interface Frame {
  readonly applicators: Rules["applicators"]
  readonly value: Json
  readonly verdict: Verdict
  at: number
  questions: Questions
}

/**
 * No schema runs twice on one part of the value, so the work is at most the size of one times the size of the other.
 * The stack is a list, because a deep value may pass through any number of schemas at each level.
 */
export const evaluate = (root: Rules, whole: Json, reporting: Reporting): Verdict => {
  const identify = makeIdentify()
  const verdicts = new Map<Rules, Map<Json, Verdict>>()
  const stack: Array<Frame> = []

  /** The verdict is complete once the frame that this may push has ended. Nothing asks for it again before that. */
  const begin = (rules: Rules, value: Json): Verdict => {
    const known = rules.shared ? verdicts.get(rules)?.get(value) : undefined
    if (known !== undefined) return known
    const verdict = new Verdict(reporting)
    if (rules.shared) verdicts.set(rules, (verdicts.get(rules) ?? new Map<Json, Verdict>()).set(value, verdict))
    for (const assert of rules.assertions) assert(value, verdict, identify)
    const { applicators } = rules
    if (applicators.length > 0 && verdict.expected === undefined)
      stack.push({ applicators, value, verdict, at: 0, questions: applicators[0]!(value, verdict) })
    return verdict
  }

  let answer = begin(root, whole)
  for (let frame = stack.at(-1); frame !== undefined; frame = stack.at(-1)) {
    const question = frame.questions.next(answer)
    if (!question.done) answer = begin(question.value[0], question.value[1])
    else if (++frame.at === frame.applicators.length) answer = stack.pop()!.verdict
    else frame.questions = frame.applicators[frame.at]!(frame.value, frame.verdict)
  }
  return answer
}
