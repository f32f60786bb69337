import * as Effect from "effect/Effect"
import { type Account, hasRoom, type Reservation } from "../../../schema/spend/limit.js"
import {
  chargedTo,
  type Meter,
  NO_METER,
  standingOf,
  withoutReservation,
  withReservation,
  withSpend
} from "../../../schema/spend/meter.js"
import type { Spend } from "../../../schema/spend/spend.js"
import {
  addSums,
  isIn,
  keyOfTally,
  splitRange,
  subtractSums,
  type Tally,
  tallyOf
} from "../../../schema/spend/totals.js"
import { SpendStore, StoreUnavailable } from "../../../services/spendStore.js"

/** Older attempts are known only by their daily totals. */
export const ATTEMPTS_KEPT = 10_000

export const partOfDayGone = (): StoreUnavailable =>
  new StoreUnavailable({
    isDropped: true,
    message: `This store keeps only its latest attempts, and daily totals of the rest. Give since and until as whole UTC days, such as "2026-01-31".`
  })

/** Its reservations need not lapse, as they end with the process. */
export const makeMemorySpendStore = (attemptsKept = ATTEMPTS_KEPT): Effect.Effect<SpendStore["Type"]> =>
  Effect.map(Effect.clock, (clock) => {
    const meters = new Map<string, Meter>()
    const reservations = new Map<string | undefined, Reservation>()
    const days = new Map<string, Tally>()
    const attempts = new Map<string | undefined, Spend>()
    // Starting a new one for each would step over all the entries that were deleted.
    const oldest = attempts.values()
    let forgottenUpTo = -Infinity

    const standing = ({ id, limit }: Account) =>
      standingOf(meters.get(id) ?? NO_METER, limit?.per, clock.unsafeCurrentTimeMillis())
    const update = (id: string, change: (meter: Meter) => Meter): void =>
      void meters.set(id, change(meters.get(id) ?? NO_METER))

    const release = (id: string | undefined): void => {
      const reservation = reservations.get(id)
      if (reservation === undefined) return
      reservations.delete(id)
      for (const account of reservation.spend.accounts ?? [])
        update(account, (meter) => withoutReservation(meter, reservation.amount))
    }

    const count = (spend: Spend, combine: typeof addSums): void => {
      const tally = tallyOf(spend)
      const key = keyOfTally(tally)
      const before = days.get(key)
      days.set(key, before ? combine(before, tally) : tally)
    }

    const settle = (spend: Spend): void => {
      release(spend.id)
      const recorded = attempts.get(spend.id)
      if (recorded !== undefined) count(recorded, subtractSums)
      count(spend, addSums)
      for (const account of spend.accounts ?? [])
        update(account, (meter) => withSpend(meter, spend, chargedTo(account, recorded)))
      if (attempts.set(spend.id, spend).size <= attemptsKept) return
      const { id, at } = oldest.next().value!
      attempts.delete(id)
      forgottenUpTo = Math.max(forgottenUpTo, Date.parse(at))
    }

    return SpendStore.of({
      standing: (account) => Effect.sync(() => standing(account)),
      standings: (accounts) => Effect.sync(() => accounts.map(standing)),
      reserve: (reservation) =>
        Effect.sync(() => {
          const { spend, accounts, amount } = reservation
          const standings = accounts.map(standing)
          if (!accounts.every((account, at) => hasRoom(account, standings[at]!, amount))) return standings
          reservations.set(spend.id, reservation)
          for (const account of spend.accounts ?? []) update(account, (meter) => withReservation(meter, amount))
          return standings
        }),
      release: (id) => Effect.sync(() => release(id)),
      settle: (spend) => Effect.sync(() => settle(spend)),
      tallies: (range) =>
        Effect.suspend(() => {
          const { whole, parts } = splitRange(range)
          if (parts.some(({ since }) => since <= forgottenUpTo)) return partOfDayGone()
          return Effect.succeed([
            ...[...days.values()].filter(({ day }) => isIn(day)(whole)),
            ...[...attempts.values()].filter(({ at }) => parts.some(isIn(at))).map(tallyOf)
          ])
        })
    })
  })
