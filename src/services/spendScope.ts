// Attempts happen below the wrappers, so those who pay for a call, or count it, reach them through the context.
import * as Channel from "effect/Channel"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import type { Span } from "effect/Tracer"
import { randomUUID } from "node:crypto"
import { BudgetExceeded, ExtensionError, type ModelError } from "../schema/ModelError.js"
import type { ModelRequest } from "../schema/ModelRequest.js"
import type { ModelResponse } from "../schema/ModelResponse.js"
import { toDecimal } from "../schema/spend/decimal.js"
import { bytesOfParts, estimateUsage } from "../schema/spend/estimate.js"
import { type Account, reachedLimit } from "../schema/spend/limit.js"
import { hasCharge, mayBeBilled, ownerOf, type Spend, withCost } from "../schema/spend/spend.js"
import type { StreamEvent } from "../schema/StreamEvent.js"
import * as Usage from "../schema/Usage.js"
import { Catalog } from "./Catalog.js"
import { runListener } from "./internal/callbacks.js"
import { mapFinalResult, unwrap } from "./internal/eventStream.js"
import { findService, findServices, serviceIn, type ServiceLookup } from "./internal/lookup.js"
import { guardedPrice } from "./internal/price.js"
import { resolveTarget } from "./internal/targetOverride.js"
import { Ledger } from "./ledger.js"
import type { Service } from "./ModelAdapter.js"
import { Pricing } from "./Pricing.js"
import type { SpendStore } from "./spendStore.js"

/** Hears of the attempts that are made for a call. */
export interface SpendListener {
  readonly onSpend?: (spend: Spend) => void
  /** The account that the attempts are charged to. */
  readonly accountId?: string
  /** Fails once no more attempts may be made. */
  readonly checkBudget?: Effect.Effect<void, ModelError>
  readonly settle?: (spend: Spend) => Effect.Effect<void>
}

/** The listeners that the present call runs under, outermost first. They are apart from `Ledger`, so that they hide none. */
class SpendScope extends Context.Tag("heddle/SpendScope")<SpendScope, ReadonlyArray<SpendListener>>() {}

const listenersIn = (context: Context.Context<never>): ReadonlyArray<SpendListener> =>
  serviceIn(context, SpendScope) ?? []

const withListeners = (
  caller: Context.Context<never>,
  listeners: ReadonlyArray<SpendListener>
): Context.Context<never> => Context.add(caller, SpendScope, [...listenersIn(caller), ...listeners])

/** Tells `listeners` of the attempts that are reported while `effect` runs. */
export const inSpendScope = <A, E>(
  effect: Effect.Effect<A, E>,
  listeners: ReadonlyArray<SpendListener>
): Effect.Effect<A, E> =>
  Effect.mapInputContext(effect, (caller: Context.Context<never>) => withListeners(caller, listeners))

/** Runs one after another. Most lists are empty or have one member, and those take no steps of their own. */
export const inTurn = <E>(effects: ReadonlyArray<Effect.Effect<void, E> | undefined>): Effect.Effect<void, E> => {
  const [first = Effect.void, ...rest] = effects.filter(
    (effect): effect is Effect.Effect<void, E> => effect !== undefined && effect !== Effect.void
  )
  return rest.reduce((before, next) => Effect.zipRight(before, next), first)
}

/** The listener that holds calls to an account's limit, and keeps its total in `store`. */
export const chargeTo = (account: Account, store: SpendStore["Type"]): SpendListener => {
  const { id: accountId, limit } = account
  if (limit === undefined) return { accountId }
  let hadUnpriced = false
  return {
    accountId,
    onSpend: (spend) => {
      // A stream that was left early may have no cost either, but says nothing about the model's price.
      hadUnpriced ||= spend.outcome === "success" && spend.cost === undefined && mayBeBilled(spend)
    },
    checkBudget: Effect.matchEffect(store.used(account), {
      onFailure: (cause) => new ExtensionError({ source: "The spend store", cause }),
      onSuccess: (used) => {
        const isUncountable = hadUnpriced && account.unpriced === "refuse" && limit.usd !== undefined
        const reason = reachedLimit(limit, used) ?? (isUncountable ? "unpriced" : undefined)
        if (reason === undefined) return Effect.void
        const unit = reason === "tokens" ? reason : "usd"
        return new BudgetExceeded({ reason, limit: toDecimal(limit[unit]!), used: toDecimal(used[unit]) })
      }
    }),
    settle: (spend) => (hasCharge(spend) ? store.settle(account, spend) : Effect.void)
  }
}

/** To be run before each attempt and after each wait, as the budgets that let a call in may have been used up since. */
export const checkBudgets: Effect.Effect<void, ModelError> = Effect.contextWithEffect(
  (caller: Context.Context<never>) => inTurn(listenersIn(caller).map(({ checkBudget }) => checkBudget))
)

const accountsIn = (caller: Context.Context<never>): ReadonlyArray<string> =>
  listenersIn(caller).flatMap(({ accountId }) => accountId ?? [])

/** The fields that say which attempt a `Spend` is, and whose. */
export const identifySpend = (
  caller: Context.Context<never>,
  request: ModelRequest,
  { providerName, modelName }: Pick<Service, "providerName" | "modelName">,
  at: number
): Omit<Spend, "outcome" | "usage" | "partial"> => ({
  id: randomUUID(),
  at: new Date(at).toISOString(),
  providerName,
  modelName,
  accounts: accountsIn(caller),
  ...ownerOf(request)
})

interface Receipt {
  readonly spend: Spend
  /** Whether it was reported in a scope. If not, a wrapper may have made the call outside its caller's context. */
  readonly isCharged: boolean
  readonly ledgers: ReadonlyArray<Ledger["Type"]>
}

/** By the `usage` of a response, which stays the same object when a wrapper changes the response or keeps it for later. */
const receipts = new WeakMap<Usage.Usage, Receipt>()

/** For a model that may give the same `usage` for every call. A response that no provider gave gets no receipt. */
export const withOwnUsage = (response: ModelResponse): ModelResponse =>
  response.usage.requests === 0 ? response : { ...response, usage: { ...response.usage } }

/** Tells the listeners at once. The effect that it gives tells their stores, and the ledgers that have not heard. */
export const reportSpend = (lookup: ServiceLookup, spend: Spend, span?: Span): Effect.Effect<void> => {
  const listeners = listenersIn(lookup[0])
  const told = receipts.get(spend.usage)?.ledgers ?? []
  const ledgers = findServices(lookup, Ledger).filter((ledger) => !told.includes(ledger))
  if (spend.outcome === "success" && spend.usage.requests > 0)
    receipts.set(spend.usage, { spend, isCharged: listeners.length > 0, ledgers })
  for (const { onSpend } of listeners) onSpend?.(spend)
  return inTurn([
    ...listeners.map(({ settle }) => settle?.(spend)),
    ...ledgers.map((ledger) => runListener("The ledger", () => ledger.record(spend), span))
  ])
}

/** One call in a scope. It reports for a model that does not report its own attempts. */
class ScopedCall {
  readonly context: Context.Context<never>
  readonly #heard: Array<Spend> = []
  #streamedBytes: number | undefined
  #isAnswered = false

  constructor(
    private readonly model: Service,
    private readonly request: ModelRequest,
    private readonly lookup: ServiceLookup,
    private readonly at: number
  ) {
    this.context = withListeners(lookup[0], [{ onSpend: (spend) => void this.#heard.push(spend) }])
  }

  #report(ending: Pick<Spend, "outcome" | "usage" | "cost" | "partial">, outputBytes: () => number) {
    const { lookup, at } = this
    const [request, { providerName, modelName }] = resolveTarget(this.request, this.model)
    const spend: Spend = { ...identifySpend(lookup[0], request, { providerName, modelName }, at), ...ending }
    if (spend.cost !== undefined || !mayBeBilled(spend)) return reportSpend(lookup, spend)
    const estimate = spend.usage.totalTokens > 0 ? undefined : estimateUsage(spend.usage, request, outputBytes())
    const query = { providerName, modelName, usage: estimate ?? spend.usage, at }
    let warning: Effect.Effect<void> | undefined
    const warn = (text: string): void => void (warning = Effect.logWarning(text))
    const cost = guardedPrice(findService(lookup, Pricing), findService(lookup, Catalog), query, warn)
    return inTurn([reportSpend(lookup, withCost(spend, estimate, cost)), warning])
  }

  readonly onEvents = (events: ReadonlyArray<StreamEvent>): void => {
    this.#streamedBytes ??= 0
    for (const event of events)
      if (event.type === "partDelta") this.#streamedBytes += Buffer.byteLength(event.delta.text)
  }

  readonly onResponse = (given: ModelResponse): Effect.Effect<ModelResponse> => {
    this.#isAnswered = true
    const receipt = receipts.get(given.usage)
    // A wrapper may have made a new `usage` out of those of the calls that it made.
    const isOwn = ({ outcome, providerName }: Spend): boolean =>
      outcome === "success" && (providerName === given.providerName || providerName === this.model.providerName)
    if (receipt?.isCharged ?? this.#heard.some(isOwn)) return Effect.succeed(given)
    const response = receipt ? given : withOwnUsage(given)
    const { usage, cost, parts } = response
    const reporting = receipt
      ? reportSpend(this.lookup, { ...receipt.spend, accounts: accountsIn(this.lookup[0]) })
      : this.#report({ outcome: "success", usage, ...(cost && { cost }), partial: false }, () => bytesOfParts(parts))
    return Effect.uninterruptible(Effect.as(reporting, response))
  }

  /** A stream that gave events was at work, however it ended. */
  readonly onStreamEnd = (exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> => {
    const bytes = this.#streamedBytes
    const outcome = Exit.isFailure(exit) && !Exit.isInterrupted(exit) ? "failure" : "interrupted"
    // An attempt that was turned away is not the one that the caller left.
    const isReported = this.#heard.some((spend) => spend.outcome === outcome || mayBeBilled(spend))
    if (bytes === undefined || this.#isAnswered || isReported) return Effect.void
    return this.#report({ outcome, usage: Usage.zero, partial: true }, () => bytes)
  }
}

/**
 * Tells `listeners` of every attempt made for a call: retries, failed fallbacks and aborted streams too. `layer` is
 * where else to look for a ledger and for prices.
 */
export const withSpendScope = (
  model: Service,
  listeners: ReadonlyArray<SpendListener>,
  layer: Context.Context<never> = Context.empty()
): Service => {
  const begin = (request: ModelRequest): Effect.Effect<ScopedCall> =>
    Effect.zipWith(
      Effect.context<never>(),
      Clock.currentTimeMillis,
      (caller, now) => new ScopedCall(model, request, [withListeners(caller, listeners), layer], now)
    )
  return {
    ...model,
    request: (request) =>
      Effect.flatMap(begin(request), ({ context, onResponse }) =>
        Effect.flatMap(
          Effect.mapInputContext(model.request(request), (_: Context.Context<never>) => context),
          onResponse
        )
      ),
    stream: (request) =>
      unwrap(begin(request), ({ context, onResponse, onEvents, onStreamEnd }) => {
        const events = mapFinalResult(Stream.provideContext(model.stream(request), context), onResponse, onEvents)
        return Stream.fromChannel(Channel.ensuringWith(events, onStreamEnd))
      })
  }
}
