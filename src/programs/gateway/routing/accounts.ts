// A provider's accounts. Each conversation stays on one, since that is where its prompt cache is.
import { sha256 } from "../../../schema/internal/digest.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { Account, Route } from "./directory.js"

/** A number between 0 and 1 that depends on the text alone. */
const fractionOf = (text: string): number => (parseInt(sha256(text).slice(0, 12), 16) + 0.5) / 2 ** 48

/**
 * By weighted rendezvous hashing: every replica finds the same order, and an account that is added or left out moves
 * only its own conversations.
 */
const rank = (accounts: ReadonlyArray<Account>, conversation: string): ReadonlyArray<Account> =>
  accounts
    .map((account) => ({ account, distance: -Math.log(fractionOf(`${account.id}\n${conversation}`)) / account.weight }))
    .sort((a, b) => a.distance - b.distance)
    .map(({ account }) => account)

/** Providers count their rate limits by the minute. */
const RATE_LIMIT_MILLIS = 60_000

/** Somebody has to add credit or replace the key. */
const UNUSABLE_MILLIS = 10 * 60_000

const LONGEST_REST_MILLIS = 3_600_000

/** A rate limit is for one model, and credit is for all. */
const keysOf = ({ id, offering }: Route, account: Account) => ({
  model: `${id}\n${account.id}`,
  all: `${offering.provider}\n${account.id}`
})

/** Which accounts rest, in this process. Its keys come from the config, so callers cannot make it grow. */
export class Pools {
  readonly #restsUntil = new Map<string, number>()

  isResting(route: Route, account: Account, now: number): boolean {
    return Object.values(keysOf(route, account)).some((key) => now < (this.#restsUntil.get(key) ?? 0))
  }

  isExhausted(route: Route, now: number): boolean {
    return route.accounts.length > 1 && route.accounts.every((account) => this.isResting(route, account, now))
  }

  /** The accounts to try, in order. If all rest, the conversation's own is tried all the same. */
  accountsFor(route: Route, conversation: string, now: number): ReadonlyArray<Account> {
    const ranked = rank(route.accounts, conversation)
    const ready = ranked.filter((account) => !this.isResting(route, account, now))
    return ready.length > 0 ? ready : ranked.slice(0, 1)
  }

  /** Tells whether the failure was the account's own, so that another may do better. */
  failed(route: Route, account: Account, error: ModelError, now: number): boolean {
    if (error._tag !== "ApiError") return false
    const isLimited = error.kind === "rate_limit"
    if (!isLimited && error.kind !== "billing" && error.kind !== "authentication") return false
    const millis = Math.min(error.retryAfter ?? (isLimited ? RATE_LIMIT_MILLIS : UNUSABLE_MILLIS), LONGEST_REST_MILLIS)
    this.#restsUntil.set(keysOf(route, account)[isLimited ? "model" : "all"], now + millis)
    return true
  }
}
