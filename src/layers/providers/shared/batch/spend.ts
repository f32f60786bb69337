// A batch reserves the most that it can cost until its results are read. Each item is then charged once.
import * as Effect from "effect/Effect"
import type { Job, SentBatch } from "../../../../schema/batch/job.js"
import * as Cost from "../../../../schema/Cost.js"
import { HOUR_MILLIS } from "../../../../schema/internal/time.js"
import { BudgetExceeded, type ModelError } from "../../../../schema/ModelError.js"
import { add, toDecimal } from "../../../../schema/spend/decimal.js"
import { addAmounts, type Amount, fits, NO_AMOUNT, type Standing } from "../../../../schema/spend/limit.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import * as Usage from "../../../../schema/Usage.js"
import { budgetsIn } from "../../../../services/internal/budgeted.js"
import { findServices, type ServiceLookup } from "../../../../services/internal/lookup.js"
import { priceQuote } from "../../../../services/internal/quote.js"
import { exceeded, hasLimits, needsPrice, storeFailed, usedUp } from "../../../../services/internal/reserve.js"
import { wakeWaiters } from "../../../../services/internal/waiting.js"
import {
  accountsIn,
  byStore,
  entryFor,
  listenersIn,
  type Payer,
  payersIn,
  type PriceGap
} from "../../../../services/spendScope.js"
import { type Limiter, SpendStore } from "../../../../services/spendStore.js"
import { quoteOf } from "../quote.js"
import type { Call } from "../send.js"
import type { Provider } from "./endpoints.js"

/** The `SpendStore`s within reach of a call. */
export const sharedStores = (lookup: ServiceLookup): ReadonlySet<Limiter> =>
  new Set(
    [
      ...findServices(lookup, SpendStore),
      ...listenersIn(lookup[0]).map(({ store }) => store),
      ...budgetsIn(lookup).map((budget) => budget.storeFor(lookup[0]))
    ].filter((store) => store !== undefined)
  )

/** Those, and the stores that budgets have to themselves. */
export const allStores = (lookup: ServiceLookup): ReadonlySet<Limiter> =>
  new Set([
    ...sharedStores(lookup),
    ...payersIn(lookup[0]).map(({ store }) => store),
    ...budgetsIn(lookup).map(({ ownStore }) => ownStore)
  ])

/** What the items of one batch that have the same payers may cost. */
interface Claim {
  readonly payers: ReadonlyArray<Payer>
  usd: string
  most: Usage.Usage
  likely: Usage.Usage
  likelyCost: Cost.Cost | undefined
  gap: PriceGap | undefined
}

export class Claims {
  readonly #byAccounts = new Map<string, Claim>()

  add(call: Call, now: number): void {
    const [caller] = call.lookup
    if (!hasLimits(caller)) return
    const quote = quoteOf(call)
    const { usd = "0", gap, likelyCost } = priceQuote(quote, now)
    const name = JSON.stringify(accountsIn(caller))
    const claim = this.#byAccounts.get(name)
    if (claim === undefined) {
      this.#byAccounts.set(name, {
        payers: payersIn(caller),
        usd,
        most: quote.most,
        likely: quote.likely,
        likelyCost,
        gap
      })
      return
    }
    claim.usd = add(claim.usd, usd)
    claim.most = Usage.add(claim.most, quote.most)
    claim.likely = Usage.add(claim.likely, quote.likely)
    claim.likelyCost &&= likelyCost && Cost.sum([claim.likelyCost, likelyCost])
    claim.gap ??= gap
  }

  get all(): ReadonlyArray<Claim> {
    return [...this.#byAccounts.values()]
  }
}

const reservationId = (key: string, index: number): string => `batch:${key}:${index}`

/** For the provider to write its results, and for somebody to read them. */
const GRACE_HOURS = 6

const refusal = (payer: Payer, standing: Standing, { gap }: Claim, amount: Amount): BudgetExceeded | undefined => {
  if (payer.limit === undefined) return undefined
  if (gap && needsPrice(payer)) return exceeded("unpriced", payer, standing, gap)
  if (fits(payer, standing, amount)) return undefined
  const unit = fits({ ...payer, limit: { tokens: payer.limit.tokens } }, standing, amount) ? "usd" : "tokens"
  const [limit, used] = [toDecimal(payer.limit[unit]!), toDecimal(standing.used[unit])]
  return usedUp(payer, standing) ?? new BudgetExceeded({ reason: "batch", limit, used, unit })
}

interface Reserved {
  readonly key: string
  readonly claims: Claims
  /** Set if the provider has it already. */
  readonly createdAt?: number | undefined
}

/** Reserves for each batch in turn. The caller releases them all if this fails. */
export const reserveAll = (
  { client, api }: Provider,
  batches: ReadonlyArray<Reserved>
): Effect.Effect<void, ModelError> =>
  Effect.gen(function* () {
    const now = (yield* Effect.clock).unsafeCurrentTimeMillis()
    const { providerName, modelName } = client.target
    // A run's limit ends with the run, so it keeps no reservation. The job only has to fit.
    const passing = new Map<Limiter, Amount>()
    for (const { key, claims, createdAt } of batches) {
      const [at, isSent] = [createdAt ?? now, createdAt !== undefined]
      for (const [index, claim] of claims.all.entries()) {
        const { likely: estimate, likelyCost } = claim
        const lapsed: Spend = {
          ...{ id: reservationId(key, index), at: new Date(at).toISOString(), providerName, modelName },
          ...{ outcome: "interrupted", usage: Usage.zero, partial: true, estimate },
          ...(likelyCost && { cost: { ...likelyCost, estimatedRequests: estimate.requests } })
        }
        for (const [store, accounts] of byStore(claim.payers)) {
          if (accounts.every(({ limit }) => limit === undefined) || (isSent && !store.batches)) continue
          const own = { usd: claim.usd, tokens: claim.most[accounts[0]!.counts ?? "totalTokens"] }
          const amount = store.batches ? own : addAmounts(passing.get(store) ?? NO_AMOUNT, own)
          passing.set(store, amount)
          const until = at + (api.windowHours + GRACE_HOURS) * HOUR_MILLIS
          const reservation = { spend: entryFor(lapsed, accounts), accounts, amount, until, isSent }
          const standings = yield* Effect.mapError(
            store.batches
              ? Effect.map(store.batches.reserve(reservation), ({ standings }) => standings)
              : Effect.zipLeft(store.reserve(reservation), store.release(lapsed.id!)),
            storeFailed
          )
          const [error] = accounts.flatMap((payer, at) => refusal(payer, standings[at]!, claim, amount) ?? [])
          if (error !== undefined && !isSent) return yield* error
        }
      }
    }
  })

/** Ends a batch's reservations in every store that may have them. */
export const release = (
  lookup: ServiceLookup,
  { senders }: Pick<Job, "senders">,
  { key, reservations }: Pick<SentBatch, "key" | "reservations">
): Effect.Effect<void, ModelError> =>
  Effect.gen(function* () {
    const accounts = [...new Set(senders.flatMap(({ accounts }) => accounts))]
    for (const store of allStores(lookup)) {
      if (store.batches === undefined) continue
      for (let index = 0; index < reservations; index++) yield* store.batches.release(reservationId(key, index))
      wakeWaiters(accounts.map((id) => ({ id, store })))
    }
  }).pipe(Effect.mapError(storeFailed))
