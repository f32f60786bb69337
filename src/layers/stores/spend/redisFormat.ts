// Redis cannot add decimals exactly, so each process writes its own totals and a reader adds them up. A total can also be
// written again, after a timeout or a restart of Redis, without counting anything twice.
import * as Effect from "effect/Effect"
import { addAmounts, type Amount, type Limit, NO_AMOUNT, periodAt } from "../../../schema/spend/limit.js"
import type { Meter } from "../../../schema/spend/meter.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { addSums, keyOfTally, type Tally } from "../../../schema/spend/totals.js"
import { StoreUnavailable } from "../../../services/spendStore.js"
import type { Command, RedisConnection } from "../redisConnection.js"

export interface Keys {
  /** A hash of what each process has spent in a period. Its field `unpriced` is a `Spend`. */
  readonly meter: (account: string, period: string) => string
  /** The keys of the meters that have a period, sorted by when to delete them. */
  readonly expiries: string
  /** A hash of each process's `Claim`, and of each batch's `BatchClaim`. */
  readonly claims: (account: string) => string
  /** A hash of each `OpenAttempt`, by its id. */
  readonly open: string
  /** The processes that are alive, sorted by Redis's time when they last said so. */
  readonly leases: string
  /** A hash of each process's tallies. */
  readonly day: (day: string) => string
  /** The set of days that have tallies. */
  readonly days: string
  /** Each recent `Attempt`, sorted by when it was sent. */
  readonly attempts: string
  /** A hash of each `OpenBatch`, by its id. */
  readonly batches: string
  /** Counts the reservations of batches, so that one can tell whether another came in between. */
  readonly batchCount: string
  /** Which items of a batch are recorded. */
  readonly marks: (batchId: string) => string
}

export const keysOf = ({ keyOf }: RedisConnection): Keys => {
  const key = (name: string): string => keyOf("spend", name, "v2")
  return {
    meter: (account, period) =>
      // Version 0.1 reads and writes the meters of gateway keys too, and passes over a field that is not an amount.
      period !== "all" && /^key:[^:]+$/.test(account)
        ? keyOf("meter", `${account.slice("key:".length)}:${period}`)
        : key(`meter:${period}:${account}`),
    expiries: key("expiries"),
    claims: (account) => key(`claims:${account}`),
    open: key("open"),
    leases: key("leases"),
    day: (day) => key(`day:${day}`),
    days: key("days"),
    attempts: key("attempts"),
    batches: key("batches"),
    batchCount: key("batch-count"),
    marks: (batchId) => key(`marks:${batchId}`)
  }
}

/** The sum of a process's reservations on an account. `periods` has what they cost if they lapse. */
export interface Claim extends Meter {
  readonly owner: string
}

/** An attempt that has a reservation. While its owner has no lease, this is its record. */
export interface OpenAttempt {
  readonly owner: string
  readonly spend: Spend
}

/** Without a tally, it says that attempts up to this time may be missing. */
export interface Attempt extends Pick<Spend, "id" | "at"> {
  readonly tally?: Tally
}

/** A meter outlasts its period by this much, for replicas whose clocks are behind. */
const SPARE_MILLIS = 3_600_000

/** The time until which a period's meter is kept. */
export const endOfMeter = (period: string): number => {
  const [per, start] = period.split(":")
  return start === undefined ? Infinity : periodAt(Date.parse(start), per as Limit["per"]).end + SPARE_MILLIS
}

/** A full Redis may evict a key that has an expiry, which version 0.1 sets. So the store deletes its meters itself. */
export const keepMeter = (keys: Keys, key: string, end: number): Array<Command> =>
  end === Infinity
    ? []
    : [
        ["PERSIST", key],
        ["ZADD", keys.expiries, String(end), key]
      ]

export const parseAll = <A>(texts: ReadonlyArray<string>): ReadonlyArray<A> =>
  texts.map((text) => JSON.parse(text) as A)

export const parsing = <A>(parse: () => A): Effect.Effect<A, StoreUnavailable> =>
  Effect.try({
    try: parse,
    catch: () => new StoreUnavailable({ message: "Redis holds a damaged entry among heddle's spend keys." })
  })

export const formatAmount = ({ usd, tokens }: Amount): string => `${usd} ${tokens}`

export const parseAmount = (text: string): Amount => {
  const [, usd, tokens] = /^(\d+(?:\.\d+)?) (\d+)$/.exec(text) ?? []
  return usd === undefined ? NO_AMOUNT : { usd, tokens: Number(tokens) }
}

/** How to add to a field that belongs to no process. */
export interface Addition {
  readonly key: string
  readonly common: string
  readonly addTo: (text: string) => string
}

export const meterAddition = (keys: Keys, account: string, period: string, used: Amount): Addition => ({
  key: keys.meter(account, period),
  common: "ended",
  addTo: (text) => formatAmount(addAmounts(parseAmount(text), used))
})

export const tallyAddition = (keys: Keys, tally: Tally): Addition => ({
  key: keys.day(tally.day),
  common: keyOfTally(tally),
  addTo: (text) => JSON.stringify(text ? addSums(tally, JSON.parse(text) as Tally) : tally)
})
