// Providers reserve for their own attempts and report them. This does both for a model that does not.
import * as Channel from "effect/Channel"
import * as Chunk from "effect/Chunk"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { constVoid } from "effect/Function"
import * as Stream from "effect/Stream"
import type { PriceQuery } from "../../schema/catalog/estimate.js"
import { sumBy } from "../../schema/context/estimate.js"
import type { Cost } from "../../schema/Cost.js"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { checkRequest } from "../../schema/request/validate.js"
import { bytesOfParts, estimateUsage, forecast, mostOutput } from "../../schema/spend/estimate.js"
import { chargedUsage, mayBeBilled, type Spend, withCost } from "../../schema/spend/spend.js"
import type { StreamEvent } from "../../schema/StreamEvent.js"
import * as Usage from "../../schema/Usage.js"
import { Catalog } from "../Catalog.js"
import { Pricing } from "../Pricing.js"
import {
  accountsIn,
  type Demand,
  identifySpend,
  inTurn,
  receiptOf,
  reportSpend,
  type SpendListener,
  withListeners,
  withRunMetadata
} from "../spendScope.js"
import { type Calls, forEachChunk, fromProducer, mapFinalResult, type Push, unwrap } from "./eventStream.js"
import { findService, type ServiceLookup } from "./lookup.js"
import { catalogIn, guardedPrice } from "./price.js"
import type { Quote } from "./quote.js"
import { covers, hasLimits, type Hold, reserve, unlessAwaited } from "./reserve.js"
import { type ModelTarget, resolveTarget } from "./targetOverride.js"

type Model = ModelTarget & Calls

/** The functions of models that reserve for their attempts and report them. A wrapper that replaces one loses the mark. */
const reporting = new WeakSet<object>()

const reportsAttempts = ({ request, stream }: Calls): boolean => reporting.has(request) && reporting.has(stream)

// A property, so that a wrapper which spreads its model is priced as that model is.
const PRICES = Symbol.for("heddle/prices")

/** For a provider, with the services that price it, and for a wrapper that only passes calls on to such models. */
export const markReporting = <M extends Calls>(model: M, prices?: Context.Context<never>): M => {
  reporting.add(model.request).add(model.stream)
  return prices ? { ...model, [PRICES]: prices } : model
}

export const withPricesOf = (model: Calls, [caller, layer]: ServiceLookup): ServiceLookup => {
  const { [PRICES]: prices } = model as { readonly [PRICES]?: typeof layer }
  return [caller, prices ? Context.merge(layer, prices) : layer]
}

/** What the calls to a model have shown. Until they have, each reserves here. */
interface Habit {
  /** `passesOn`: its attempts reserve further down. `answers`: at least one was its own. */
  kind: "unknown" | "passesOn" | "answers"
  /** The calls that reserve here, or wait to. */
  readonly holders: Set<ScopedCall>
  lastCharged?: Spend
}

const habits = new WeakMap<Model, Habit>()

const habitOf = (model: Model): Habit => {
  if (!habits.has(model))
    habits.set(model, { kind: reportsAttempts(model) ? "passesOn" : "unknown", holders: new Set() })
  return habits.get(model)!
}

/** For a model that may give the same `usage` for every call. A response that no provider gave gets no receipt. */
export const withOwnUsage = (response: ModelResponse): ModelResponse =>
  response.usage.requests === 0 ? response : { ...response, usage: { ...response.usage } }

class ScopedCall {
  readonly #context: Context.Context<never>
  readonly #heard: Array<Spend> = []
  #hold: Hold | undefined
  #streamedBytes: number | undefined
  #isAnswered = false
  #isLent = false

  constructor(
    private readonly model: Model,
    private readonly habit: Habit,
    private readonly given: ModelRequest,
    private readonly lookup: ServiceLookup,
    private readonly at: number
  ) {
    const onSpend = (spend: Spend): void => void this.#heard.push(spend)
    this.#context = withListeners(lookup[0], [{ lend: this.#lend, onReserve: this.#makeWay, onSpend }])
  }

  /** The first attempt further down runs under this call's reservation, if that is enough for it. */
  readonly #lend = (demand: Demand): boolean => {
    if (this.#isLent || this.#hold === undefined || !covers(this.#hold, demand)) return false
    return (this.#isLent = true)
  }

  /** An attempt further down reserves for itself, and must not wait for a call that may be waiting for it. */
  readonly #makeWay = (_: Demand, isLent: boolean): Effect.Effect<void> => {
    const { habit } = this
    if (isLent) return Effect.void
    if (habit.kind === "answers") return this.#release()
    habit.kind = "passesOn"
    return inTurn([...habit.holders].map((call) => call.#release()))
  }

  #price(query: PriceQuery, warn: (text: string) => void): Cost | undefined {
    const lookup = withPricesOf(this.model, this.lookup)
    return guardedPrice(findService(lookup, Pricing), findService(lookup, Catalog) && catalogIn(lookup), query, warn)
  }

  #quote(): Quote {
    const [given, { providerName, modelName, profile, defaultSettings }] = resolveTarget(this.given, this.model)
    // It is for the model to refuse a malformed request.
    const request = Either.getOrElse(checkRequest(given), (): ModelRequest => ({ messages: [] }))
    const maxTokens = request.settings?.maxTokens ?? defaultSettings.maxTokens
    const usage = forecast(request, profile, mostOutput(maxTokens, profile))
    const price: Quote["price"] = (query) => this.#price(query, constVoid)
    return { ...usage, request, providerName, modelName, billed: this.habit.lastCharged, isPricedAhead: false, price }
  }

  #takeHold(): Hold | undefined {
    const hold = this.#hold
    this.#hold = undefined
    this.habit.holders.delete(this)
    return hold
  }

  #release(): Effect.Effect<void> {
    return this.#takeHold()?.release ?? Effect.void
  }

  get #reservesHere(): boolean {
    return this.habit.kind !== "passesOn" && hasLimits(this.lookup[0])
  }

  #held<A>(calling: Effect.Effect<A, ModelError>): Effect.Effect<A, ModelError> {
    return Effect.uninterruptibleMask((restore) => {
      this.habit.holders.add(this)
      return reserve(this.lookup[0], () => this.#quote(), restore).pipe(
        Effect.flatMap((hold) => {
          this.#hold = hold
          // It may have been told to make way while it waited.
          return this.habit.holders.has(this) ? Effect.void : this.#release()
        }),
        Effect.zipRight(restore(calling)),
        Effect.ensuring(Effect.suspend(() => this.#release()))
      )
    })
  }

  #report(ending: Pick<Spend, "outcome" | "usage" | "cost" | "partial">, outputBytes: () => number) {
    const { lookup, at } = this
    const [request, target] = resolveTarget(this.given, this.model)
    const spend: Spend = { ...(this.#takeHold()?.identity ?? identifySpend(lookup[0], request, target, at)), ...ending }
    if (spend.cost !== undefined || mayBeBilled(spend)) this.habit.kind = "answers"
    if (spend.cost !== undefined) this.habit.lastCharged = spend
    if (spend.cost !== undefined || !mayBeBilled(spend))
      return reportSpend(lookup, withCost(spend, undefined, spend.cost))
    const estimate =
      chargedUsage(spend).totalTokens > 0 ? undefined : estimateUsage(spend.usage, request, outputBytes())
    const query = { providerName: spend.providerName, modelName: spend.modelName, usage: estimate ?? spend.usage, at }
    let warning: Effect.Effect<void> | undefined
    const cost = this.#price(query, (text) => (warning = Effect.logWarning(text)))
    return inTurn([reportSpend(lookup, withCost(spend, estimate, cost)), warning])
  }

  readonly #onEvents = (events: ReadonlyArray<StreamEvent>): void => {
    this.#streamedBytes ??= 0
    for (const event of events)
      if (event.type === "partDelta") this.#streamedBytes += Buffer.byteLength(event.delta.text)
  }

  /** A wrapper may make a new `usage` out of those of the calls that it made. */
  #isMadeOfHeard({ providerName, usage }: ModelResponse): boolean {
    const isSimilar = (spend: Spend): boolean =>
      spend.outcome === "success" && [providerName, this.model.providerName].includes(spend.providerName)
    return this.#heard.some(isSimilar) && usage.totalTokens <= sumBy(this.#heard, (it) => chargedUsage(it).totalTokens)
  }

  readonly #onResponse = (given: ModelResponse): Effect.Effect<ModelResponse> =>
    Effect.uninterruptible(
      Effect.suspend(() => {
        this.#isAnswered = true
        const receipt = receiptOf(given.usage)
        if (receipt?.isCharged ?? this.#isMadeOfHeard(given)) {
          if (this.#isLent && this.habit.kind === "unknown") this.habit.kind = "passesOn"
          return Effect.succeed(given)
        }
        if (receipt) this.habit.kind = "answers"
        const response = receipt ? given : withOwnUsage(given)
        const { usage, cost, parts } = response
        const report = receipt
          ? reportSpend(this.lookup, { ...receipt.spend, accounts: accountsIn(this.lookup[0]) })
          : this.#report({ outcome: "success", usage, ...(cost && { cost }), partial: false }, () =>
              bytesOfParts(parts)
            )
        return Effect.as(report, response)
      })
    )

  /** A stream that gave events was at work, however it ended. */
  readonly #onStreamEnd = (exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> => {
    const bytes = this.#streamedBytes
    const outcome = Exit.isFailure(exit) && !Exit.isInterrupted(exit) ? "failure" : "interrupted"
    // An attempt that was turned away is not the one that the caller left.
    const isReported = this.#heard.some((spend) => spend.outcome === outcome || mayBeBilled(spend))
    if (bytes === undefined || this.#isAnswered || isReported) return Effect.void
    return this.#report({ outcome, usage: Usage.zero, partial: true }, () => bytes)
  }

  request(): Effect.Effect<ModelResponse, ModelError> {
    const calling = Effect.suspend(() => this.model.request(this.given)).pipe(
      Effect.mapInputContext((_: Context.Context<never>) => this.#context),
      Effect.flatMap(this.#onResponse)
    )
    return this.#reservesHere ? this.#held(calling) : calling
  }

  stream(): Stream.Stream<StreamEvent, ModelError> {
    const open = (): Stream.Stream<StreamEvent, ModelError> => {
      const given = Stream.provideContext(this.model.stream(this.given), this.#context)
      const events = mapFinalResult(given, this.#onResponse, this.#onEvents)
      return Stream.fromChannel(Channel.ensuringWith(events, this.#onStreamEnd))
    }
    if (!this.#reservesHere) return open()
    // In a fiber of its own, so that it can end, and free its room, while its reader is busy.
    return fromProducer((push: Push<StreamEvent>) => {
      const pass = (chunk: Chunk.Chunk<StreamEvent>) => unlessAwaited(push(Chunk.toArray(chunk)), this.#hold)
      return this.#held(Effect.suspend(() => forEachChunk(open(), (chunk) => pass(chunk) ?? Effect.void)))
    })
  }
}

/**
 * Tells `listeners` of every attempt made for a call: retries, failed fallbacks and aborted streams too. `layer` is
 * where else to look for a ledger and for prices.
 */
export const withSpendScope = (
  model: Model,
  listeners: ReadonlyArray<SpendListener>,
  layer: Context.Context<never> = Context.empty()
): Model => {
  const habit = habitOf(model)
  const begin = (request: ModelRequest): Effect.Effect<ScopedCall> =>
    Effect.zipWith(Effect.context<never>(), Clock.currentTimeMillis, (given, now) => {
      const caller = withListeners(given, listeners)
      return new ScopedCall(model, habit, withRunMetadata(caller, request), [caller, layer], now)
    })
  return markReporting<Model>({
    ...model,
    request: (request) => Effect.flatMap(begin(request), (call) => call.request()),
    stream: (request) => unwrap(begin(request), (call) => call.stream())
  })
}

/** `model` itself, unless it is an adapter or a wrapper of the user's own. */
export const reportingAttempts = (model: Model): Model => (reportsAttempts(model) ? model : withSpendScope(model, []))
