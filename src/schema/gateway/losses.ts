import { addKnown } from "../spend/decimal.js"
import type { Party } from "../spend/totals.js"

/** The misses of one root cause. */
export interface RootLoss {
  readonly cause: string
  readonly summary: string
  readonly fix: string
  readonly requests: number
  readonly lostTokens: number
  readonly lostCost?: string | undefined
}

/** What the doctor found in some requests. */
export interface Losses {
  readonly examined: number
  readonly skipped: number
  /** Of the requests that did not have `keepWarm`. */
  readonly keepWarmSaving?: string | undefined
  /** These two are by the root cause's name. A fix may add to the price of requests that missed nothing. */
  readonly roots: Readonly<Record<string, RootLoss>>
  readonly costsOfFixes: Readonly<Record<string, string>>
}

/** Those of one UTC day, key, team and model. */
export interface DailyLosses extends Losses, Party {
  readonly day: string
}

export const NO_LOSSES: Losses = { examined: 0, skipped: 0, roots: {}, costsOfFixes: {} }

/** A client that changes its prompt in ever new places must not make a row grow without end. */
const MAX_ROOTS = 50

export const costlierFirst = (a: RootLoss, b: RootLoss): number =>
  Number(b.lostCost ?? 0) - Number(a.lostCost ?? 0) || b.lostTokens - a.lostTokens

const merge = <A>(a: Readonly<Record<string, A>>, b: typeof a, combine: (a: A, b: A) => A): Record<string, A> => {
  const merged = { ...a }
  for (const [name, value] of Object.entries(b)) merged[name] = name in a ? combine(a[name]!, value) : value
  return merged
}

const addRoots = (a: RootLoss, b: RootLoss): RootLoss => ({
  ...(costlierFirst(a, b) < 0 ? a : b),
  requests: a.requests + b.requests,
  lostTokens: a.lostTokens + b.lostTokens,
  lostCost: addKnown(a.lostCost, b.lostCost)
})

const costliest = (roots: Losses["roots"]): Losses["roots"] => {
  const all = Object.entries(roots)
  return all.length <= MAX_ROOTS
    ? roots
    : Object.fromEntries(all.sort(([, a], [, b]) => costlierFirst(a, b)).slice(0, MAX_ROOTS))
}

/** It keeps the other fields of `a`. */
export const addLosses = <A extends Losses>(a: A, b: Losses): A => ({
  ...a,
  examined: a.examined + b.examined,
  skipped: a.skipped + b.skipped,
  keepWarmSaving: addKnown(a.keepWarmSaving, b.keepWarmSaving),
  roots: costliest(merge(a.roots, b.roots, addRoots)),
  costsOfFixes: merge(a.costsOfFixes, b.costsOfFixes, (a, b) => addKnown(a, b)!)
})

export const nameOfRow = ({ day, team, key, model }: Omit<DailyLosses, keyof Losses>): string =>
  JSON.stringify([day, team, key, model])
