import { DAY_MILLIS } from "../internal/time.js"
import { add, DecimalSum, subtract } from "./decimal.js"
import { chargedUsage, chargedUsd, mayBeBilled, type Spend } from "./spend.js"

/** What some attempts add up to. Money is exact US dollars. */
export interface Sums {
  /** Every attempt that was sent, however it ended. */
  readonly requests: number
  /** Those that were charged by an estimate. */
  readonly estimatedRequests: number
  /** Those that may have been billed, and that `cost` leaves out. */
  readonly unpricedRequests: number
  readonly inputTokens: number
  readonly cacheReadTokens: number
  readonly cacheWriteTokens: number
  readonly outputTokens: number
  readonly totalTokens: number
  readonly cost: string
  /** What the prompt cache saved. */
  readonly saved: string
}

const COUNTS = [
  "requests",
  "estimatedRequests",
  "unpricedRequests",
  "inputTokens",
  "cacheReadTokens",
  "cacheWriteTokens",
  "outputTokens",
  "totalTokens"
] as const

/** Sums of attempts that have their UTC day, their model and their accounts in common. */
export interface Tally extends Sums {
  readonly day: string
  /** `provider/model`. */
  readonly model: string
  readonly accounts: ReadonlyArray<string>
}

export const modelOf = ({ providerName, modelName }: Spend): string => `${providerName}/${modelName}`

export const tallyOf = (spend: Spend): Tally => {
  const { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens, totalTokens } = chargedUsage(spend)
  return {
    day: spend.at.slice(0, 10),
    model: modelOf(spend),
    accounts: spend.accounts ?? [],
    requests: 1,
    estimatedRequests: Number(spend.estimate !== undefined),
    unpricedRequests: Number(spend.cost === undefined && mayBeBilled(spend)),
    inputTokens,
    cacheReadTokens,
    cacheWriteTokens,
    outputTokens,
    totalTokens,
    cost: chargedUsd(spend) ?? "0",
    saved: spend.cost?.saved ?? "0"
  }
}

export const keyOfTally = ({ day, model, accounts }: Tally): string => JSON.stringify([day, model, accounts])

const combine = <A extends Sums>(a: A, b: Sums, sign: 1 | -1): A => {
  const money = sign === 1 ? add : subtract
  const sums = { ...a, cost: money(a.cost, b.cost), saved: money(a.saved, b.saved) }
  for (const name of COUNTS) (sums as Record<typeof name, number>)[name] += sign * b[name]
  return sums
}

/** These two keep the other fields of `a`. */
export const addSums = <A extends Sums>(a: A, b: Sums): A => combine(a, b, 1)
export const subtractSums = <A extends Sums>(a: A, b: Sums): A => combine(a, b, -1)

/** Who made some attempts, and of what. */
export interface Party {
  /** Of a gateway. Either is absent for the attempts that had none. */
  readonly team?: string | undefined
  readonly key?: string | undefined
  /** `provider/model`. */
  readonly model?: string | undefined
}

export const PARTIES = ["team", "key", "model"] as const

export const accountOf = (kind: "key" | "team", name: string): string => `${kind}:${name}`

const nameAmong = (accounts: ReadonlyArray<string>, start: string): string | undefined =>
  accounts.find((account) => account.startsWith(start))?.slice(start.length)

export const partyOf = ({ accounts, model }: Tally): Party => ({
  team: nameAmong(accounts, "team:"),
  key: nameAmong(accounts, "key:"),
  model
})

/** A range, and filters. An empty text stands for no team, or no key. */
export interface Selection extends TimeRange, Party {}

export const isSelected = (filters: Party, party: Party): boolean =>
  PARTIES.every((name) => filters[name] === undefined || filters[name] === (party[name] ?? ""))

export const DIMENSIONS = ["account", ...PARTIES, "day"] as const

/** What totals can be grouped by. */
export type Dimension = (typeof DIMENSIONS)[number]

/** The sums of one group, with its value for each dimension that was asked for. */
export interface Row extends Party, Omit<Sums, "cost"> {
  /** Absent in the group of attempts that no account paid for. */
  readonly account?: string
  /** In UTC, as in `2026-01-31`. */
  readonly day?: string
  /** Absent when no cost in the group is known. */
  readonly cost?: string
}

export const NO_COUNTS = Object.fromEntries(COUNTS.map((name) => [name, 0])) as Readonly<Omit<Sums, "cost" | "saved">>

interface Group {
  readonly names: ReadonlyArray<string | undefined>
  readonly counts: Record<(typeof COUNTS)[number], number>
  readonly cost: DecimalSum
  readonly saved: DecimalSum
}

/** Adds tallies up by some dimensions. By account, an attempt counts under each of its accounts. */
export class Grouping {
  readonly #groups = new Map<string, Group>()

  constructor(private readonly by: ReadonlyArray<Dimension>) {}

  add(tally: Tally, party: Party = partyOf(tally)): void {
    const { by } = this
    for (const account of by.includes("account") && tally.accounts.length > 0 ? tally.accounts : [undefined]) {
      const names = by.map((name) => (name === "account" ? account : name === "day" ? tally.day : party[name]))
      const key = names.join("\0")
      if (!this.#groups.has(key))
        this.#groups.set(key, { names, counts: { ...NO_COUNTS }, cost: new DecimalSum(), saved: new DecimalSum() })
      const { counts, cost, saved } = this.#groups.get(key)!
      for (const name of COUNTS) counts[name] += tally[name]
      cost.add(tally.cost)
      saved.add(tally.saved)
    }
  }

  /** Sorted by the dimensions in their order. */
  *rows(): Iterable<Row> {
    for (const key of [...this.#groups.keys()].sort()) {
      const { names, counts, cost, saved } = this.#groups.get(key)!
      if (counts.requests === 0) continue
      const isKnown = cost.value !== "0" || counts.unpricedRequests === 0
      const named = Object.fromEntries(this.by.flatMap((name, at) => (names[at] ? [[name, names[at]]] : [])))
      yield { ...named, ...counts, ...(isKnown && { cost: cost.value }), saved: saved.value }
    }
  }
}

export const groupTallies = (tallies: ReadonlyArray<Tally>, by: ReadonlyArray<Dimension>): ReadonlyArray<Row> => {
  const grouping = new Grouping(by)
  for (const tally of tallies) grouping.add(tally)
  return [...grouping.rows()]
}

/** From `since` and before `until`, in milliseconds since the epoch. Either may be infinite. */
export interface TimeRange {
  readonly since: number
  readonly until: number
}

export const isIn =
  (time: string) =>
  (range: TimeRange | undefined): boolean =>
    range !== undefined && Date.parse(time) >= range.since && Date.parse(time) < range.until

/** The whole UTC days (or other `span`s) in a range, which stores keep totals for, and the parts at its ends. */
export const splitRange = (
  { since, until }: TimeRange,
  span = DAY_MILLIS
): { whole?: TimeRange; parts: ReadonlyArray<TimeRange> } => {
  const [first, last] = [Math.ceil(since / span) * span, Math.floor(until / span) * span]
  const ends = [
    { since, until: Math.min(first, until) },
    { since: Math.max(first, last), until }
  ]
  return {
    ...(first < last && { whole: { since: first, until: last } }),
    parts: ends.filter((part) => part.since < part.until)
  }
}
