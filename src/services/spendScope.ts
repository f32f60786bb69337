// Attempts happen below the wrappers, so those who pay for a call, or count it, reach them through the context.
import * as Channel from "effect/Channel"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { BudgetExceeded, ExtensionError, type ModelError } from "../schema/ModelError.js"
import type { ModelRequest } from "../schema/ModelRequest.js"
import type { ModelResponse } from "../schema/ModelResponse.js"
import { toDecimal } from "../schema/spend/decimal.js"
import { bytesOfParts, estimateUsage } from "../schema/spend/estimate.js"
import { type Account, reachedLimit } from "../schema/spend/limit.js"
import { asEstimate, chargedUsage, mayBeBilled, ownerOf, type Spend } from "../schema/spend/spend.js"
import type { StreamEvent } from "../schema/StreamEvent.js"
import * as Usage from "../schema/Usage.js"
import { runListener } from "./internal/callbacks.js"
import { mapFinalResult } from "./internal/eventStream.js"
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
const inTurn = <E>(effects: ReadonlyArray<Effect.Effect<void, E> | undefined>): Effect.Effect<void, E> => {
  const [first = Effect.void, ...rest] = effects.filter((effect) => effect !== undefined)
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
    settle: (spend) => (chargedUsage(spend).totalTokens > 0 || spend.cost ? store.settle(account, spend) : Effect.void)
  }
}

/** To be run before each attempt and after each wait, as the budgets that let a call in may have been used up since. */
export const checkBudgets: Effect.Effect<void, ModelError> = Effect.contextWithEffect(
  (caller: Context.Context<never>) => inTurn(listenersIn(caller).map(({ checkBudget }) => checkBudget))
)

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
  accounts: listenersIn(caller).flatMap(({ accountId }) => accountId ?? []),
  ...ownerOf(request)
})

/** Tells the listeners at once. The effect that it gives tells their stores, and the ledgers. */
export const reportSpend = (lookup: ServiceLookup, spend: Spend): Effect.Effect<void> => {
  const listeners = listenersIn(lookup[0])
  for (const { onSpend } of listeners) onSpend?.(spend)
  return inTurn([
    ...listeners.map(({ settle }) => settle?.(spend)),
    ...findServices(lookup, Ledger).map((ledger) => runListener("The ledger", () => ledger.record(spend)))
  ])
}

/** One call in a scope. It reports for a model that does not report its own attempts. */
class ScopedCall {
  readonly lookup: ServiceLookup
  #outcome: Spend["outcome"] | undefined
  #streamedBytes: number | undefined

  constructor(
    private readonly model: Service,
    private readonly request: ModelRequest,
    listeners: ReadonlyArray<SpendListener>,
    [caller, layer]: ServiceLookup,
    private readonly at: number
  ) {
    const onSpend = ({ outcome }: Spend): void => void (this.#outcome === "success" || (this.#outcome = outcome))
    this.lookup = [withListeners(caller, [...listeners, { onSpend }]), layer]
  }

  #report(ending: Pick<Spend, "outcome" | "usage" | "cost" | "partial">, outputBytes: () => number) {
    const [request, target] = resolveTarget(this.request, this.model)
    const spend: Spend = { ...identifySpend(this.lookup[0], request, target, this.at), ...ending }
    if (spend.usage.totalTokens > 0 || spend.cost !== undefined || !mayBeBilled(spend))
      return reportSpend(this.lookup, spend)
    const estimate = estimateUsage(spend.usage, request, outputBytes())
    const query = { providerName: target.providerName, modelName: target.modelName, usage: estimate, at: this.at }
    let warning: Effect.Effect<void> | undefined
    const cost = guardedPrice(findService(this.lookup, Pricing), undefined, query, (text) => {
      warning = Effect.logWarning(text)
    })
    return inTurn([reportSpend(this.lookup, { ...spend, estimate, ...(cost && { cost: asEstimate(cost) }) }), warning])
  }

  readonly onEvents = (events: ReadonlyArray<StreamEvent>): void => {
    this.#streamedBytes ??= 0
    for (const event of events) if (event.type === "partDelta") this.#streamedBytes += event.delta.text.length
  }

  readonly onResponse = (response: ModelResponse): Effect.Effect<ModelResponse> => {
    if (this.#outcome === "success") return Effect.succeed(response)
    const { usage, cost, parts } = response
    const ending = { outcome: "success", usage, ...(cost && { cost }), partial: false } as const
    return Effect.uninterruptible(
      Effect.as(
        this.#report(ending, () => bytesOfParts(parts)),
        response
      )
    )
  }

  /** A stream that gave events was at work, however it ended. */
  readonly onStreamEnd = (exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> => {
    const bytes = this.#streamedBytes
    if (this.#outcome !== undefined || bytes === undefined) return Effect.void
    const outcome = Exit.isFailure(exit) && !Exit.isInterrupted(exit) ? "failure" : "interrupted"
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
      (caller, now) => new ScopedCall(model, request, listeners, [caller, layer], now)
    )
  return {
    ...model,
    request: (request) =>
      Effect.flatMap(begin(request), ({ lookup: [context], onResponse }) =>
        Effect.flatMap(
          Effect.mapInputContext(model.request(request), (_: Context.Context<never>) => context),
          onResponse
        )
      ),
    stream: (request) =>
      Stream.fromChannel(
        Channel.flatMap(Channel.fromEffect(begin(request)), ({ lookup: [context], ...call }) =>
          Channel.ensuringWith(
            mapFinalResult(Stream.provideContext(model.stream(request), context), call.onResponse, call.onEvents),
            call.onStreamEnd
          )
        )
      )
  }
}
