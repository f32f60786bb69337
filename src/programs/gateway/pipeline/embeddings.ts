// A request for vectors, over the routes and accounts of its one model.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { firstAnswer } from "../../../layers/wrappers/failover.js"
import { ExtensionError, type ModelError } from "../../../schema/ModelError.js"
import { addSpend, chargedUsd, noSpend, type Spend } from "../../../schema/spend/spend.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import { inSpendScope } from "../../../services/spendScope.js"
import { mayUse } from "../access/holders.js"
import { timedOut, within } from "../config/route.js"
import { GatewayError } from "../error.js"
import type { EmbeddingCall } from "../inbound/embeddingCall.js"
import type { Account, Route } from "../routing/directory.js"
import { embeddingRoutesFor } from "../routing/plan.js"
import { classifyFailure, lastError, type RouteFailure } from "../routing/policy.js"
import { countSpend } from "./activity.js"
import { accountToTry, MAX_ATTEMPTS, poolPolicy, routeToTry } from "./attempts.js"
import { chargeToKey, recheckBudgets } from "./budget.js"
import { type GatewayReply, jsonReply, type RequestContext, tenantOf } from "./context.js"
import { type AttemptRecord, recordFailure, recordRoute } from "./requestLog.js"
import { nameUnenforced } from "./unenforced.js"

/** About five milliseconds of writing. A large reply would otherwise hold up every other request for seconds. */
const NUMBERS_AT_ONCE = 20_000

/** One call. It keeps the vectors that it has paid for, and each further attempt asks only for the rest. */
class RoutedEmbedding {
  readonly vectors: Array<Float32Array | undefined>
  /** Those of the latest attempt. */
  route!: Route
  #account!: Account
  #missing: ReadonlyArray<number> = []
  readonly #deadline: number

  constructor(
    private readonly context: RequestContext,
    private readonly call: EmbeddingCall
  ) {
    this.vectors = call.texts.map(() => undefined)
    this.#deadline = context.now() + context.snapshot.millis.reply
  }

  classify(error: ModelError): RouteFailure {
    // An error counts among the texts of its attempt, and the caller among all of its own.
    const renameFields = (message: string): string =>
      this.call.renameFields(message.replace(/(?<=\btexts\[)\d+/g, (at) => `${this.#missing[Number(at)] ?? at}`))
    return classifyFailure(lastError(error), this.route.offering.provider, { renameFields })
  }

  #embed(route: Route, account: Account, retries: boolean): Effect.Effect<unknown, ModelError> {
    const { context, call, vectors } = this
    const missing = (this.#missing = [...vectors.keys()].filter((at) => vectors[at] === undefined))
    const texts = missing.map((at) => call.texts[at]!)
    const options = {
      ...call.options,
      metadata: { requestId: context.record.requestId, tenant: context.key?.id },
      onVectors: (given: ReadonlyArray<Float32Array>, offset: number) =>
        given.forEach((vector, at) => (vectors[missing[offset + at]!] = vector))
    }
    const onSpend = (spend: Spend): void => countSpend(context, route, spend)
    return route.embedder(account, retries).pipe(
      Effect.mapError((cause) => new ExtensionError({ source: "The route", cause })),
      Effect.flatMap((model) => {
        const charged = inSpendScope(model.embed(texts, options), [chargeToKey(context), { onSpend }])
        return within(this.#deadline - context.now(), charged, timedOut)
      })
    )
  }

  #attempt(route: Route, account: Account, retries = false): Effect.Effect<void, ModelError> {
    const { context } = this
    return Effect.gen(this, function* () {
      const { record } = context
      if (record.attempts.length > 0) yield* recheckBudgets(context)
      const attempt: AttemptRecord = { route: route.id, account: account.id || undefined, outcome: "interrupted" }
      record.attempts.push(attempt)
      recordRoute(record, (this.route = route))
      this.#account = account
      yield* Effect.tapError(this.#embed(route, account, retries), (error) =>
        Effect.sync(() => recordFailure(attempt, this.classify(error).kind, error))
      )
      attempt.outcome = "success"
    })
  }

  #overAccounts(route: Route): Effect.Effect<void, ModelError> {
    const { context } = this
    if (route.accounts.length === 1) return this.#attempt(route, route.accounts[0]!)
    // No cache ties a call to an account, so each call finds its own.
    const accounts = context.state.pools.accountsFor(route, context.record.requestId, context.now())
    const members = accounts.map((account) => accountToTry(route, account))
    return firstAnswer(members, poolPolicy<void>(context, route, this.#deadline), ({ account }) =>
      this.#attempt(route, account)
    )
  }

  #overRoutes(plan: ReadonlyArray<Route>): Effect.Effect<void, ModelError> {
    const members = plan.map((route) => routeToTry(this.context, route))
    const policy = {
      onError: (error: ModelError) => this.classify(error).decision,
      finish: () => Effect.void,
      maxAttempts: MAX_ATTEMPTS,
      deadline: this.#deadline,
      tenant: tenantOf(this.context)
    }
    return firstAnswer(members, policy, ({ route }) => this.#overAccounts(route))
  }

  /** A caller's own retry would pay again for what has been embedded, so a call that is partly done is retried here. */
  run(plan: ReadonlyArray<Route>): Effect.Effect<void, ModelError> {
    return Effect.catchIf(
      Effect.mapError(this.#overRoutes(plan), lastError),
      (error) =>
        error._tag === "ApiError" &&
        error.retryable &&
        this.context.now() < this.#deadline &&
        this.vectors.some(Boolean),
      () => this.#attempt(this.route, this.#account, true)
    )
  }
}

export const handleEmbeddings = (
  context: RequestContext,
  call: EmbeddingCall
): Effect.Effect<GatewayReply, GatewayError> =>
  Effect.gen(function* () {
    const { state, snapshot, holders, spends, replyHeaders, now } = context
    const routes = yield* embeddingRoutesFor(call.model, snapshot.embeddings, (route) => mayUse(holders, route))
    nameUnenforced(context, call.unenforced)
    const plan = Arr.partition(routes, (route) => state.pools.isExhausted(route, now())).flat()
    const routed = new RoutedEmbedding(context, call)
    yield* Effect.mapError(Effect.interruptible(routed.run(plan)), (error) => routed.classify(error).error)

    const vectors = routed.vectors as ReadonlyArray<Float32Array>
    const { length } = vectors[0]!
    if (vectors.some((vector) => vector.length !== length))
      return yield* new GatewayError({ status: 502, message: "This model's routes gave vectors of different lengths." })
    const items: Array<string> = []
    for (const group of Arr.chunksOf(vectors, Math.ceil(NUMBERS_AT_ONCE / length))) {
      if (items.length > 0) yield* giveWay
      for (const vector of group) items.push(call.encodeVector(vector, items.length))
    }
    const { usage, cost } = spends.map(([, spend]) => spend).reduce(addSpend, noSpend)
    const usageReported = context.record.estimated !== true
    if (cost !== undefined) replyHeaders["X-Heddle-Cost"] = chargedUsd({ cost })!
    if (!usageReported) replyHeaders["X-Heddle-Estimated"] = "true"
    return jsonReply(call.encodeResponse(items, { usage, usageReported, cost }, routed.route.offering))
  })
