/** Thrown by the passes over a schema and caught at their entry. The message completes "The schema …". */
export class UnsupportedSchema extends Error {}

const MAX_PARTS = 50_000
const MAX_MIB = 8
const MAX_LEVELS = 200

/** References let a small schema expand without end, so the work is counted. Several schemas may share one. */
export class WorkBudget {
  #parts = 0
  #bytes = 0

  /** Completes "The schema …" with the limit that has been exceeded, if any. */
  get excess(): string | undefined {
    if (this.#parts > MAX_PARTS) return `expands to more than ${MAX_PARTS} parts`
    return this.#bytes > MAX_MIB * 2 ** 20 ? `expands to more than ${MAX_MIB} MiB` : undefined
  }

  spend(parts: number, bytes: number): void {
    this.#parts += parts
    this.#bytes += bytes
    if (this.excess !== undefined) throw new UnsupportedSchema(this.excess)
  }
}

/** Runs one step of a pass. `weigh` gives the bytes that its result stands for. */
export type Step = <A>(run: () => A, weigh?: (result: A) => number) => A

export const boundedSteps = (budget: WorkBudget = new WorkBudget()): Step => {
  let levels = 0
  return (run, weigh) => {
    budget.spend(1, 0)
    if (++levels > MAX_LEVELS)
      throw new UnsupportedSchema(`refers to itself without end, or nests over ${MAX_LEVELS} levels deep`)
    const result = run()
    levels--
    budget.spend(0, weigh?.(result) ?? 0)
    return result
  }
}

export const orUnsupported = <A>(pass: () => A): A | UnsupportedSchema => {
  try {
    return pass()
  } catch (error) {
    if (error instanceof UnsupportedSchema) return error
    throw error
  }
}
