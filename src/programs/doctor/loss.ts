// A loss is the bill less what it would be with the fix, so what a fix adds to the bill counts against it.
import { LIFETIMES, ttlMillis } from "../../schema/cache/cache.js"
import type { Rules } from "../../schema/cache/rules.js"
import type { Cost } from "../../schema/Cost.js"
import { add, subtract } from "../../schema/spend/decimal.js"
import type { Usage } from "../../schema/Usage.js"
import { type Diagnosis, type Explained, ROOTS } from "./diagnosis.js"

export type Price = (usage: Usage) => Cost | undefined

/** A miss is in the top-level counts, which iterations would replace, and it changes no fee. */
export const countsOf = ({ iterations, providerToolCalls, ...counts }: Usage): Usage => counts

/** The lost tokens come first in the prompt, so they were among the writes if there were any, the long ones first. */
export const withRead = (usage: Usage, tokens: number): Usage => ({
  ...usage,
  cacheReadTokens: usage.cacheReadTokens + tokens,
  cacheWriteTokens: Math.max(0, usage.cacheWriteTokens - tokens),
  cacheWrite1hTokens: Math.max(0, usage.cacheWrite1hTokens - tokens),
  cacheWrite12hTokens: Math.max(0, (usage.cacheWrite12hTokens ?? 0) - tokens)
})

const withMore = (usage: Usage, field: "cacheReadTokens" | "cacheWriteTokens", tokens: number): Usage => ({
  ...usage,
  inputTokens: usage.inputTokens + tokens,
  [field]: usage[field] + tokens
})

const uncached = ({ inputTokens, cacheReadTokens, cacheWriteTokens }: Usage): number =>
  Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens)

const withWritten = (usage: Usage, tokens: number): Usage => ({
  ...usage,
  cacheWriteTokens: usage.cacheWriteTokens + Math.min(tokens, uncached(usage))
})

const saving = (price: Price, paid: Usage, fixed: Usage): string | undefined => {
  const [before, after] = [price(paid), price(fixed)]
  return before && after && subtract(before.total, after.total)
}

/** What a request would have saved by reading so many more tokens. */
export const savedByRead = (price: Price, usage: Usage, tokens: number): string | undefined =>
  saving(price, countsOf(usage), withRead(countsOf(usage), tokens))

const atLeastZero = (amount: string): string => (amount.startsWith("-") ? "0" : amount)

const lacksPoint = ({ cause }: Explained): boolean => cause === "noCachePoint" || cause === "belowMinimum"

/** What cache points would save on this request, net of their writes. */
const markingLoss = (request: Diagnosis, { scheme, minTokens }: Rules, price: Price): string => {
  const { previous, debts, relatedDebts } = request
  const usage = countsOf(request.usage)
  const miss = request.misses.find(lacksPoint)
  if (miss === undefined && (scheme === "automatic" || uncached(usage) === 0)) return "0"
  const owe = (paid: Usage, fixed: Usage, account = debts): void => {
    account.marking = add(account.marking, saving(price, paid, fixed) ?? "0")
  }

  // A turn may lose too little to be reported, and the fix saves that too.
  const isReadable = request.misses.length === 0 && !request.isLate && request.sharedTokens >= minTokens
  const unreported = isReadable ? Math.min(request.sharedTokens - usage.cacheReadTokens, uncached(usage)) : 0
  const repeated = miss?.lostTokens ?? Math.max(0, unreported)
  const shortfall = miss?.cause === "belowMinimum" ? Math.max(0, minTokens - repeated) : 0
  // A conversation outgrows the minimum by itself. An opening that many share has to be lengthened.
  const [lost, padding] = previous === undefined ? [repeated, shortfall] : [shortfall > 0 ? 0 : repeated, 0]
  const hit = withMore(withRead(usage, lost), "cacheReadTokens", padding)
  const marked = hit.inputTokens < minTokens ? hit : withWritten(hit, Infinity)
  if (miss === undefined) {
    owe(usage, marked)
    return "0"
  }

  owe(usage, hit)
  if (relatedDebts?.isCold) {
    // The other conversation would have written the opening. It is paid for here, where it is first read.
    owe(usage, withMore(withWritten(usage, lost), "cacheWriteTokens", padding))
    if (padding === 0) owe(withWritten(usage, lost), usage, relatedDebts)
    relatedDebts.isCold = false
  }
  debts.isCold = false
  // The rest of a first request is worth writing only if its conversation goes on.
  if (previous !== undefined) owe(hit, marked)
  const loss = atLeastZero(debts.marking)
  debts.marking = subtract(debts.marking, loss)
  if (previous === undefined) owe(hit, marked)
  return loss
}

/** No history grows for ever. With the fix, it is taken to be cut when what was dropped is this many times the rest. */
const MAX_DROPPED = 4

/** What keeping the whole history would save on this request, net of the longer prompt. It may be negative. */
const historyLoss = ({ usage: given, misses, debts, droppedTokens, isLate }: Diagnosis, price: Price): string => {
  const usage = countsOf(given)
  const miss = misses.find(({ cause }) => cause === "messagesChanged")
  debts.droppedTokens = Math.max(0, debts.droppedTokens + droppedTokens)
  if (miss === undefined && debts.droppedTokens === 0) return "0"
  if (debts.droppedTokens > MAX_DROPPED * usage.inputTokens) {
    debts.droppedTokens = 0
    return "0"
  }
  const field = isLate ? "cacheWriteTokens" : "cacheReadTokens"
  const whole = withMore(withRead(usage, miss?.lostTokens ?? 0), field, debts.droppedTokens)
  return saving(price, usage, whole) ?? "0"
}

export interface CostOfFix extends Pick<Explained, "cause" | "root"> {
  readonly amount: string
}

interface Losses {
  /** One for each miss, absent without a price. */
  readonly lostCosts: ReadonlyArray<string | undefined>
  /** What fixes would add to the price of this request, beyond what they save on it. */
  readonly costsOfFixes: ReadonlyArray<CostOfFix>
}

/** A conversation may end before a miss takes its debt, so each change of the debt is set against the cause. */
const markingCost = ({ debts, misses, previous }: Diagnosis): ReadonlyArray<CostOfFix> => {
  const cause = debts.unmarked?.cause ?? misses.find(lacksPoint)?.cause
  if (previous === undefined || (cause !== "noCachePoint" && cause !== "belowMinimum")) return []
  const debt = atLeastZero(subtract("0", debts.marking))
  const amount = subtract(debt, debts.unmarked?.debt ?? "0")
  debts.unmarked = { cause, debt }
  return [{ cause, root: ROOTS[cause], amount }]
}

/** It updates the request's debts, so every request must pass through it. */
export const priceMisses = (request: Diagnosis, rules: Rules, price: Price): Losses => {
  const [marking, history] = [markingLoss(request, rules, price), historyLoss(request, price)]
  let usage = countsOf(request.usage)
  const lostCosts = request.misses.map((miss) => {
    const gross = saving(price, usage, (usage = withRead(usage, miss.lostTokens)))
    return gross && (lacksPoint(miss) ? marking : miss.cause === "messagesChanged" ? atLeastZero(history) : gross)
  })
  const { historyRoot: root } = request
  const amount = atLeastZero(subtract("0", history))
  const historyCost = root === undefined ? [] : [{ cause: "messagesChanged" as const, root, amount }]
  return { lostCosts, costsOfFixes: [...markingCost(request), ...historyCost] }
}

/** What the provider's longer lifetime would save on this request. Most often it is negative, as its writes cost more. */
export const longerLifetime = (
  { usage: given, misses }: Diagnosis,
  { scheme }: Rules,
  price: Price
): { readonly ttl: string; readonly saved: string } | undefined => {
  if (scheme !== "marks" && scheme !== "breakpoints") return undefined
  const { long: ttl, longWrites: field } = LIFETIMES[scheme]
  const usage = countsOf(given)
  if (usage.cacheWriteTokens === (usage[field] ?? 0)) return undefined
  const hit = withRead(usage, misses.find(({ idleMillis = Infinity }) => idleMillis < ttlMillis(ttl))?.lostTokens ?? 0)
  const saved = saving(price, usage, { ...hit, [field]: hit.cacheWriteTokens })
  return saved === undefined ? undefined : { ttl, saved }
}
