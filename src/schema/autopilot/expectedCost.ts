// What a token of a prompt is expected to cost from now on, under each choice. Prices are multiples of plain input.
import { chancesAfter, type Hazards, HORIZON_MILLIS } from "./pauses.js"
import type { Lifetime, Tariff } from "./tariff.js"

/** A lifetime runs from the start of a request, and a renewal needs time to get there. */
export const RENEWAL_LEAD_MILLIS = 15_000

/** Tokens that a renewal keeps, and how soon they tend to be needed. */
export interface Stake {
  readonly hazards: Hazards
  /** What is saved if they are needed while they are cached. */
  readonly saving: number
}

/**
 * What the best number of renewals is expected to save, net of their `price`, for a pause that has lasted `waited` and
 * an entry that lasts until `covered` into it. The first stake is the one whose return ends the renewals.
 */
export const gainOfRenewing = (
  stakes: ReadonlyArray<Stake>,
  price: number,
  { millis }: Lifetime,
  waited: number,
  covered: number
): number => {
  const given = stakes.map(({ hazards }) => chancesAfter(hazards, waited).goesOn)
  const savedBy = (time: number): number =>
    stakes.reduce((sum, { hazards, saving }, at) => sum + (saving * chancesAfter(hazards, time).reused) / given[at]!, 0)
  const [start, most] = [savedBy(covered), savedBy(HORIZON_MILLIS)]
  let [best, paid] = [0, 0]
  for (let sent = covered - RENEWAL_LEAD_MILLIS; sent < HORIZON_MILLIS && most - start - paid > best;) {
    paid += (price * chancesAfter(stakes[0]!.hazards, sent).goesOn) / given[0]!
    best = Math.max(best, savedBy(sent + millis) - start - paid)
    sent += millis - RENEWAL_LEAD_MILLIS
  }
  return best
}

/** `undefined` stands for not writing. */
export type Choice = Lifetime | undefined

/**
 * The cost of a token that is sent now and not cached yet, over all the requests that will send it. `next` describes
 * the pause that follows, and `later` the ones after it.
 */
export const costsOf = (
  { read, lifetimes }: Tariff,
  next: Hazards,
  later: Hazards,
  renews: boolean
): ReadonlyMap<Choice, number> => {
  /** Over one pause, beside a token that is not cached. `saving` is what a read saves. */
  const gainOf = (hazards: Hazards, lifetime: Lifetime, saving: number): number =>
    saving * chancesAfter(hazards, lifetime.millis).reused +
    (renews ? gainOfRenewing([{ hazards, saving }], read, lifetime, 0, lifetime.millis) : 0)
  const sendings = 1 / (1 - chancesAfter(later, HORIZON_MILLIS).reused)
  const ifAlways = lifetimes.map((it) => sendings * (it.write - gainOf(later, it, it.write - read)))
  const whenCold = Math.min(sendings, ...ifAlways)
  const afterwards = whenCold * chancesAfter(next, HORIZON_MILLIS).reused
  const costs = new Map<Choice, number>([[undefined, 1 + afterwards]])
  lifetimes.forEach((lifetime, at) => {
    const whenWarm = read + ifAlways[at]! - lifetime.write
    costs.set(lifetime, lifetime.write + afterwards - gainOf(next, lifetime, whenCold - whenWarm))
  })
  return costs
}
