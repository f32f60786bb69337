/** Thrown by the passes over a schema and caught at their entry. The message completes "The schema …". */
export class Unfit extends Error {}

const MAX_PARTS = 50_000
const MAX_MIB = 8
const MAX_LEVELS = 200

/** References let a small schema expand without end, so the work is counted. Several schemas may share one. */
export class Allowance {
  #parts = 0
  #bytes = 0

  /** What has been passed, if anything, as it completes "The schema …". */
  get excess(): string | undefined {
    if (this.#parts > MAX_PARTS) return `expands to more than ${MAX_PARTS} parts`
    return this.#bytes > MAX_MIB * 2 ** 20 ? `expands to more than ${MAX_MIB} MiB` : undefined
  }

  spend(parts: number, bytes: number): void {
    this.#parts += parts
    this.#bytes += bytes
    if (this.excess !== undefined) throw new Unfit(this.excess)
  }
}

/** Runs one step of a pass. `weigh` gives the bytes that its result stands for. */
export type Step = <A>(run: () => A, weigh?: (result: A) => number) => A

export const boundedSteps = (allowance: Allowance = new Allowance()): Step => {
  let levels = 0
  return (run, weigh) => {
    allowance.spend(1, 0)
    if (++levels > MAX_LEVELS) throw new Unfit(`refers to itself without end, or nests over ${MAX_LEVELS} levels deep`)
    const result = run()
    levels--
    allowance.spend(0, weigh?.(result) ?? 0)
    return result
  }
}

export const orUnfit = <A>(pass: () => A): A | Unfit => {
  try {
    return pass()
  } catch (error) {
    if (error instanceof Unfit) return error
    throw error
  }
}
