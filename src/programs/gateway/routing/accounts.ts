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

/** A failure that another account may not have. */
interface AccountFailure {
  readonly of: "model" | "all"
  readonly millis: number
  /** False where only the error's words tell, which may quote the request. Another account's answer then confirms it. */
  readonly isCertain: boolean
}

export const accountFailureOf = (error: ModelError): AccountFailure | undefined => {
  if (error._tag !== "ApiError") return undefined
  const { kind, retryAfter, statusCode, message } = error
  // OpenAI says this of one request that exceeds a whole minute's limit. Smaller ones still pass.
  const limitMillis = /^request too large/i.test(message) ? 0 : (retryAfter ?? RATE_LIMIT_MILLIS)
  if (kind === "rate_limit") return { of: "model", millis: limitMillis, isCertain: true }
  if (kind !== "billing" && kind !== "authentication") return undefined
  return { of: "all", millis: retryAfter ?? UNUSABLE_MILLIS, isCertain: statusCode !== 400 }
}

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

  rest(route: Route, account: Account, { of, millis }: AccountFailure, now: number): void {
    if (millis > 0) this.#restsUntil.set(keysOf(route, account)[of], now + Math.min(millis, LONGEST_REST_MILLIS))
  }
}
