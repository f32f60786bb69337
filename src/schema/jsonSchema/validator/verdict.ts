export type Key = string | number

/** One fault. Its path starts at the value that was checked, so it holds wherever that value stands. */
export type Fault = { readonly depth: number } & ({ readonly text: string } | { readonly key: Key; readonly in: Fault })

/** What a value should have been, when it is something else altogether. */
export interface Expectation {
  readonly by: "type" | "constant" | "enum" | "nothing"
  readonly choices: ReadonlyArray<string>
}

const faultOf = ({ choices }: Expectation): Fault => ({
  depth: 0,
  text: choices.length === 0 ? "is not allowed" : `must be ${choices.join(" or ")}`
})

const under = (key: Key, fault: Fault): Fault => ({ depth: fault.depth + 1, key, in: fault })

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
const likelier = (a: Tag | undefined, b: Tag | undefined): Tag | undefined =>
  a === undefined || (a.expected.by !== "constant" && b?.expected.by === "constant") ? b : a

export interface Reporting {
  readonly maxFaults: number
  /** Whether the schema asks anywhere which keys and items were evaluated. */
  readonly tracksEvaluated: boolean
}

/** What one schema says of one value. It no longer changes once that schema's keywords have run. */
export class Verdict {
  readonly faults: Array<Fault> = []
  expected: Expectation | undefined
  evaluated: Set<Key> | undefined

  // These tell which member of a union was meant, and go on counting when `faults` is full.
  private tag: Tag | undefined
  private wrongConstants = 0
  private wrongKeys = 0

  constructor(readonly reporting: Reporting) {}

  get valid(): boolean {
    return this.faults.length === 0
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
    this.add(faultOf(expected))
  }

  markEvaluated(key: Key): void {
    if (this.reporting.tracksEvaluated) (this.evaluated ??= new Set()).add(key)
  }

  /** Takes in the verdict on a property or an item. */
  addChild(key: Key, { faults, expected }: Verdict): void {
    this.markEvaluated(key)
    for (const fault of faults) this.add(under(key, fault))
    if (expected === undefined || expected.by === "type") return
    if (expected.by === "constant") this.wrongConstants++
    else this.wrongKeys++
    if (expected.by !== "nothing") this.tag = likelier(this.tag, { key, expected })
  }

  /** Takes in another schema's verdict on the same value. */
  merge(other: Verdict): void {
    for (const key of other.evaluated ?? []) this.markEvaluated(key)
    for (const fault of other.faults) if (!this.faults.includes(fault)) this.add(fault)
    this.expected ??= other.expected
    this.tag = likelier(this.tag, other.tag)
    this.wrongConstants += other.wrongConstants
    this.wrongKeys += other.wrongKeys
  }

  /** Takes in the faults of the member that was meant, of a union whose members all failed. */
  mergeClosest(members: ReadonlyArray<Verdict>): void {
    const alike = members.filter(({ expected }) => expected === undefined)
    if (alike.length === 0) return this.expect(anyOf(members.map(({ expected }) => expected!)))
    const closest = alike.reduce((best, next) => (next.compare(best) < 0 ? next : best))
    const key = closest.tag?.key
    if (key === undefined || alike.length === 1 || alike.some(({ tag }) => tag?.key !== key)) return this.merge(closest)
    // The tag names no member, so what any one of them says of the other properties would mislead.
    const tag = new Verdict(this.reporting)
    tag.expect(anyOf(alike.map((member) => member.tag!.expected)))
    this.addChild(key, tag)
    this.wrongConstants += closest.wrongConstants
    for (const member of alike) for (const other of member.evaluated ?? []) this.markEvaluated(other)
  }

  private compare(other: Verdict): number {
    const depthOf = ({ faults }: Verdict): number => Math.max(...faults.map(({ depth }) => depth))
    return (
      this.wrongConstants - other.wrongConstants ||
      this.wrongKeys - other.wrongKeys ||
      depthOf(other) - depthOf(this) ||
      this.faults.length - other.faults.length
    )
  }

  private add(fault: Fault): void {
    if (this.faults.length < this.reporting.maxFaults) this.faults.push(fault)
  }
}

export interface Violation {
  readonly keys: ReadonlyArray<Key>
  /** It completes a sentence that starts with the path, and never quotes the value. */
  readonly text: string
}

export const toViolation = (fault: Fault): Violation => {
  const keys: Array<Key> = []
  for (; "key" in fault; fault = fault.in) keys.push(fault.key)
  return { keys, text: fault.text }
}
