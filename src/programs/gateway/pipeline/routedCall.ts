import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { failover } from "../../../layers/wrappers/failover.js"
import { digestJson } from "../../../schema/internal/digest.js"
import { ExtensionError, type ModelError } from "../../../schema/ModelError.js"
import type { Protocol } from "../../../schema/ModelProfile.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import { type Calls, forEachChunk, unwrap } from "../../../services/internal/eventStream.js"
import { inSpendScope, type SentRequest } from "../../../services/spendScope.js"
import type { GatewayError } from "../error.js"
import type { InboundProtocol, ReplyHead } from "../inbound/protocol.js"
import type { Account, Route } from "../routing/directory.js"
import { type MeasuredCall, passesThrough } from "../routing/plan.js"
import { classifyFailure, classifyResponse, lastError, type RouteFailure } from "../routing/policy.js"
import { countSpend, examine } from "./activity.js"
import { accountToTry, MAX_ATTEMPTS, poolPolicy, routeToTry } from "./attempts.js"
import { withAutopilot } from "./autopilot.js"
import { chargeToKey, recheckBudgets } from "./budget.js"
import { type RequestContext, tenantOf } from "./context.js"
import { fitToRoute, nativeOf } from "./fitToRoute.js"
import type { Placement } from "./ownership.js"
import { type AttemptRecord, recordFailure, recordRoute } from "./requestLog.js"
import { nameUnenforced, unenforcedOn } from "./unenforced.js"

/** A route's model, and the request as it is to get it. */
type Attempt = Effect.Effect<readonly [Calls, ModelRequest], ModelError>

/** The accounts to try, in order. `accountId` names the one that holds what the call uses. */
export const accountsFor = (
  { state, now }: RequestContext,
  { request, opening }: MeasuredCall,
  route: Route,
  accountId: string | undefined
): ReadonlyArray<Account> => {
  const { accounts } = route
  if (accounts.length === 1) return accounts
  if (accountId !== undefined) return [accounts.find(({ id }) => id === accountId) ?? accounts[0]!]
  return state.pools.accountsFor(route, request.context?.sessionId ?? digestJson(opening()), now())
}

/** One call over the routes of a plan, which is not empty. Each attempt is fitted to its route, logged and charged. */
export class RoutedCall {
  /** Those of the latest attempt. */
  route: Route
  account!: Account
  #protocol: Protocol
  #attempt!: AttemptRecord
  #spend: Spend | undefined
  readonly #secret = randomUUID()
  readonly #deadline: number
  readonly #model: Calls
  readonly #request: ModelRequest

  constructor(
    private readonly context: RequestContext,
    private readonly inbound: InboundProtocol,
    private readonly call: MeasuredCall,
    plan: ReadonlyArray<Route>,
    private readonly placement: Placement,
    private readonly onAnswer: ((response: ModelResponse, head: ReplyHead) => Effect.Effect<void>) | undefined
  ) {
    const { snapshot, record, key } = context
    this.route = plan[0]!
    this.#protocol = this.route.protocol
    this.#deadline = context.now() + snapshot.millis.reply
    this.#request = { metadata: { requestId: record.requestId, tenant: key?.id }, ...call.request }
    const members = plan.map((route) =>
      Object.assign(
        routeToTry(context, route),
        route.accounts.length === 1 ? this.#callsOn(route, route.accounts[0]!) : this.#pool(route)
      )
    )
    this.#model = failover(members, {
      onError: (error) => this.#classify(error).decision,
      onResponse: (response) => {
        const outcome = classifyResponse(response)
        this.#attempt.outcome = outcome?.kind ?? this.#attempt.outcome
        return outcome?.decision
      },
      finish: (response) => this.#finish(response),
      maxAttempts: MAX_ATTEMPTS,
      deadline: this.#deadline,
      // The SDKs also wait ten minutes, and so hang up just before the gateway's own time runs out.
      hangMillis: snapshot.millis.reply / 2,
      tenant: tenantOf(context)
    })
  }

  #callsOn(route: Route, account: Account): Calls {
    const prepare = (given: ModelRequest) => this.#prepare(route, account, given)
    return {
      request: (given) => Effect.flatMap(prepare(given), ([model, request]) => model.request(request)),
      stream: (given) => unwrap(prepare(given), ([model, request]) => model.stream(request))
    }
  }

  /** A route's accounts count as one attempt, and are chosen when it begins. */
  #pool(route: Route): Calls {
    const { context, call, placement } = this
    const pool = (): Calls => {
      const members = accountsFor(context, call, route, placement.accountId).map((account) =>
        Object.assign(accountToTry(route, account), this.#callsOn(route, account))
      )
      const policy = poolPolicy<ModelResponse>(context, route, this.#deadline)
      return failover(members, {
        ...policy,
        onError: (error, member) => (this.#classify(error), policy.onError(error, member))
      })
    }
    return { request: (given) => pool().request(given), stream: (given) => pool().stream(given) }
  }

  #prepare(route: Route, account: Account, request: ModelRequest): Attempt {
    this.account = account
    this.#attempt = { route: route.id, account: account.id || undefined, outcome: "interrupted" }
    const check = this.context.record.attempts.length > 0 ? recheckBudgets(this.context) : undefined
    return check ? Effect.flatMap(check, () => this.#begin(route, request)) : this.#begin(route, request)
  }

  #begin(route: Route, request: ModelRequest): Attempt {
    const { record, snapshot, now } = this.context
    const { offering } = (this.route = route)
    const { account } = this
    record.attempts.push(this.#attempt)
    recordRoute(record, route)
    return Effect.mapBoth(route.model(account), {
      onFailure: (cause) => new ExtensionError({ source: "The route", cause }),
      onSuccess: (model) => {
        this.#protocol = model.profile.protocol
        const timeouts = {
          firstEventTimeoutMillis: Math.max(1, Math.min(this.#deadline - now(), snapshot.millis.attempt)),
          // An operator who limits each attempt wants the next route by then, pings or not.
          waitWhilePinged: this.call.stream && snapshot.millis.attempt === Infinity
        }
        const native = passesThrough(this.call, route)
          ? nativeOf(this.call, offering, this.placement.storedTokens)
          : undefined
        nameUnenforced(this.context, native ? [] : unenforcedOn(this.call, this.#protocol))
        const fitted = fitToRoute(request, this.call, model, offering, timeouts)
        const steered = withAutopilot(this.context, this.call, route, account, model)
        return [steered, native ? { native, ...fitted } : fitted] as const
      }
    })
  }

  #classify(given: ModelError): RouteFailure {
    const error = lastError(given)
    const failure = classifyFailure(error, this.route.offering.provider, this.inbound)
    recordFailure(this.#attempt, failure.kind, error)
    return failure
  }

  /** Where the model gave no count or no cost, the caller is shown what its key was charged. */
  #finish(given: ModelResponse): Effect.Effect<ModelResponse> {
    if (this.#attempt.outcome === "interrupted") this.#attempt.outcome = "success"
    const spend = this.#spend
    const isCompleted = spend?.usage === given.usage && (spend.estimate !== undefined || spend.cost !== given.cost)
    const counts = spend?.estimate && { usage: spend.estimate, usageReported: false }
    const response = isCompleted ? { ...given, ...counts, cost: spend.cost } : given
    return this.onAnswer ? Effect.as(this.onAnswer(response, this.head()), response) : Effect.succeed(response)
  }

  #run<A>(calling: Effect.Effect<A, ModelError>): Effect.Effect<A, GatewayError> {
    const { context } = this
    const onSpend = (spend: Spend): void => countSpend(context, this.route, (this.#spend = spend))
    const onSent = (sent: SentRequest): void => examine(context, sent)
    const charged = inSpendScope(calling, [chargeToKey(context), { onSpend, onSent }])
    return Effect.mapError(charged, (error) => this.#classify(error).error)
  }

  request(): Effect.Effect<ModelResponse, GatewayError> {
    return this.#run(this.#model.request(this.#request))
  }

  stream(onEvents: (events: Iterable<StreamEvent>) => Effect.Effect<void>): Effect.Effect<void, GatewayError> {
    return this.#run(forEachChunk(this.#model.stream(this.#request), onEvents))
  }

  head(): ReplyHead {
    const { record, now } = this.context
    const { model, provider, providerModel } = this.route.offering
    return {
      requestId: record.requestId,
      secret: this.#secret,
      createdAt: now(),
      model,
      provider,
      providerModel,
      protocol: this.#protocol
    }
  }
}
