// Redis lacks what was spent before it was added, while an account had no limit, or before it lost its data. The database
// has all of that. Each process works out the difference for itself, again and again: one that was written to Redis
// would count twice once the processes had given their own totals back.
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import { isAbove, subtract, toDecimal } from "../../../schema/spend/decimal.js"
import {
  type Account,
  addAmounts,
  type Amount,
  NO_AMOUNT,
  periodAt,
  reachedLimit,
  type Standing
} from "../../../schema/spend/limit.js"
import type { Service } from "../../../services/spendStore.js"
import { inRealTime } from "../realTime.js"

const COMPARE_EVERY_MILLIS = 5000

/** Budgets in Redis go on while the database is down. */
const READ_MILLIS = 1000

interface Comparison {
  readonly period: string
  /** In real time. */
  at: number
  /** What the database had beyond Redis. */
  readonly missing: Amount
  /** With that added. */
  readonly used: Amount
}

const excess = (a: Amount, b: Amount): Amount => ({
  usd: isAbove(a.usd, b.usd) ? subtract(a.usd, b.usd) : "0",
  tokens: Math.max(0, a.tokens - b.tokens)
})

const isNothing = ({ usd, tokens }: Amount): boolean => usd === "0" && tokens === 0

const plus = (standing: Standing, missing: Amount): Standing =>
  isNothing(missing) ? standing : { ...standing, used: addAmounts(standing.used, missing) }

/** To take it off the limit is to add it to what was used. */
const lowered = (account: Account, missing: Amount): Account => {
  if (account.limit === undefined || isNothing(missing)) return account
  const { usd, tokens, per } = account.limit
  const left = excess({ usd: toDecimal(usd ?? 0), tokens: tokens ?? 0 }, missing)
  return { ...account, limit: { usd: usd && left.usd, tokens: tokens && left.tokens, per } }
}

const keyOf = ({ id, limit }: Account): string => `${limit?.per} ${id}`

/** `redis`, with each account's use raised to what `database` has recorded. Attempts must be settled in Redis first. */
export const withRecordedSpend = (redis: Service, database: Service, now: () => number): Service => {
  const comparisons = new Map<string, Comparison>()
  const periodOf = ({ limit }: Account): string => periodAt(now(), limit?.per).name

  const lastOf = (account: Account): Comparison | undefined => {
    const last = comparisons.get(keyOf(account))
    return last?.period === periodOf(account) ? last : undefined
  }
  const missingOf = (account: Account): Amount => lastOf(account)?.missing ?? NO_AMOUNT
  const isDue = (account: Account): boolean =>
    performance.now() - (lastOf(account)?.at ?? -Infinity) > COMPARE_EVERY_MILLIS

  /** In a fiber of its own, since a reservation cannot be interrupted, and so could not time out. */
  const readRecorded = (accounts: ReadonlyArray<Account>) =>
    database
      .standings(accounts)
      .pipe(
        Effect.timeout(READ_MILLIS),
        Effect.option,
        Effect.interruptible,
        inRealTime,
        Effect.forkDaemon,
        Effect.flatMap(Fiber.join),
        Effect.map(Option.getOrUndefined)
      )

  /** The database is read first, so that an attempt which ends in between is not taken for one that Redis lacks. */
  const compare: Service["standings"] = (accounts) =>
    Effect.gen(function* () {
      const [periods, at] = [accounts.map(periodOf), performance.now()]
      // Other requests go on with the last comparison meanwhile.
      for (const last of accounts.map(lastOf)) if (last) last.at = at
      const recorded = yield* readRecorded(accounts)
      return (yield* redis.standings(accounts)).map((own, index) => {
        const account = accounts[index]!
        const missing = recorded ? excess(recorded[index]!.used, own.used) : missingOf(account)
        const standing = plus(own, missing)
        comparisons.set(keyOf(account), { period: periods[index]!, at, missing, used: standing.used })
        return standing
      })
    })

  const compareOne = (account: Account) => Effect.map(compare([account]), ([standing]) => standing!)

  /** Redis may have got back what it lacked, so no request is refused on an old difference. */
  const isInDoubt = (account: Account, { used }: Standing): boolean => {
    const [last, { limit = {} }] = [lastOf(account), account]
    return (
      last !== undefined && !isNothing(last.missing) && reachedLimit(limit, used) !== reachedLimit(limit, last.used)
    )
  }

  const reserve: Service["reserve"] = (reservation) => {
    const missing = reservation.accounts.map(missingOf)
    if (missing.every(isNothing)) return redis.reserve(reservation)
    const accounts = reservation.accounts.map((account, at) => lowered(account, missing[at]!))
    return Effect.map(redis.reserve({ ...reservation, accounts }), (all) => all.map((it, at) => plus(it, missing[at]!)))
  }

  return {
    ...redis,
    standings: compare,
    standing: (account) =>
      Effect.suspend(() =>
        isDue(account)
          ? compareOne(account)
          : Effect.flatMap(redis.standing(account), (own) => {
              const standing = plus(own, missingOf(account))
              return isInDoubt(account, standing) ? compareOne(account) : Effect.succeed(standing)
            })
      ),
    reserve: (reservation) =>
      Effect.suspend(() =>
        reservation.accounts.some(isDue)
          ? Effect.flatMap(compare(reservation.accounts), () => reserve(reservation))
          : reserve(reservation)
      )
  }
}
