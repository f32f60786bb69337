// The rules for batches that all stores share.
import * as Effect from "effect/Effect"
import { DAY_MILLIS } from "../../../schema/internal/time.js"
import { amountOf, fits, type Standing } from "../../../schema/spend/limit.js"
import type { BatchClaim } from "../../../schema/spend/meter.js"
import { isUnpriced, type Spend } from "../../../schema/spend/spend.js"
import { isIn, type Tally, tallyOf, type TimeRange } from "../../../schema/spend/totals.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import { type BatchReservation, type BatchStore, StoreUnavailable } from "../../../services/spendStore.js"
import { isRecordable } from "./recordable.js"

/** Longer than providers keep a batch's results. */
export const BATCH_KEPT_MILLIS = 45 * DAY_MILLIS

/** What a store keeps of a reservation, beside the claim on each of its accounts. */
export type OpenBatch = Pick<BatchReservation, "spend" | "until">

export const claimOf = ({ spend, amount, until }: BatchReservation): BatchClaim => ({
  id: spend.id!,
  until,
  amount,
  estimate: amountOf(spend),
  at: Date.parse(spend.at),
  ...(isUnpriced(spend) && { unpriced: spend })
})

export const decide = (
  { accounts, amount, isSent }: BatchReservation,
  standings: ReadonlyArray<Standing>
): Effect.Effect.Success<ReturnType<BatchStore["reserve"]>> => ({
  isGranted: isSent || accounts.every((account, at) => fits(account, standings[at]!, amount)),
  standings
})

export const lapsedTallies = (batches: Iterable<OpenBatch>, range: TimeRange, now: number): Array<Tally> =>
  [...batches].filter(({ spend, until }) => now >= until && isIn(spend.at)(range)).map(({ spend }) => tallyOf(spend))

/** Nobody can read its results any more. The next `reserve` records it as an attempt, so that claims do not pile up. */
export const isAbandoned = ({ until }: OpenBatch, now: number): boolean => now >= until + BATCH_KEPT_MILLIS

/** A later batch may have the same id, and must not replace this record. */
export const recordOf = ({ spend }: OpenBatch): Spend => ({ ...spend, id: `${spend.id}:${spend.at}` })

/** Seven digits at most, which keeps a batch's marks under 2 MB. */
const INDEX = /^(0|[1-9]\d{0,6})$/

const refuse = ({ id }: Spend, rule: string) =>
  new StoreUnavailable({ message: `The spend of ${JSON.stringify(id)} cannot be stored: ${rule}.` })

const RECORDABLE = "it needs an id, a time and a cost in decimals"

/** Checks what `store` is given, and runs one operation at a time, so that many batches do not crowd out other work. */
export const guardBatches = (store: BatchStore): BatchStore => {
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)
  return {
    reserve: (reservation) => {
      if (!isRecordable(reservation.spend)) return refuse(reservation.spend, RECORDABLE)
      if (!Number.isFinite(reservation.until)) return refuse(reservation.spend, "it needs a time at which it lapses")
      return inTurn(store.reserve(reservation))
    },
    release: (id) => inTurn(store.release(id)),
    settle: (batchId, spends) => {
      const start = `${batchId}:`
      for (const spend of spends) {
        if (!isRecordable(spend)) return refuse(spend, RECORDABLE)
        if (!spend.id!.startsWith(start) || !INDEX.test(spend.id!.slice(start.length)))
          return refuse(spend, `its id has to be "${start}" and an index below 10,000,000`)
      }
      return inTurn(Effect.zipRight(giveWay, store.settle(batchId, spends)))
    }
  }
}
