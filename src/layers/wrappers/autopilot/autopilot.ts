import * as Channel from "effect/Channel"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Plan, writeWaitMillis } from "../../../schema/autopilot/plan.js"
import { Policy, type Sent } from "../../../schema/autopilot/policy.js"
import type { Turn } from "../../../schema/autopilot/prefixes.js"
import { sha256 } from "../../../schema/internal/digest.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import { checkRequest } from "../../../schema/request/validate.js"
import { type Calls, type EventChannel, mapFinalResult } from "../../../services/internal/eventStream.js"
import type { ServiceLookup } from "../../../services/internal/lookup.js"
import { resolveTarget } from "../../../services/internal/targetOverride.js"
import type { Service } from "../../../services/ModelAdapter.js"
import { apartFromCall } from "../../../services/spendScope.js"
import { cacheOf } from "./cache.js"
import { Keeper, type Renewer } from "./keeper.js"
import type { Cache, Marking } from "./marking.js"
import { readNative } from "./native.js"
import { readNeutral } from "./neutral.js"
import { Strikes } from "./strikes.js"

/** What the autopilot is to do for one call. */
export interface Orders {
  /** The key or agent whose pauses it learns from. */
  readonly owner: string
  /** Tells the provider's accounts apart, as each has a cache of its own. */
  readonly account: string
  /** Whether to place points, and to wait for another call's write. */
  readonly auto: boolean
  /** Given if the cache is to be kept warm. */
  readonly renewer: Renewer | undefined
  /** The request's native body, where its sender has parsed it already. */
  readonly nativeJson?: JsonObject | undefined
}

/** heddle itself refuses a layout before sending, and a provider names the field. Neither is billed. */
const mayRefusePoints = (error: ModelError): boolean =>
  error._tag === "MappingError" ||
  (error._tag === "ApiError" &&
    [400, 403, 422].includes(error.statusCode ?? 0) &&
    /cache_control|cachePoint|prompt.cach|\bttl\b/i.test(error.message))

interface Shared {
  readonly policy: Policy
  readonly keeper: Keeper
  /** The caches whose providers have refused the points. */
  readonly refusals: Strikes
  /** Each opens, and is removed, when what its request wrote can be read or never will be. */
  readonly writes: Map<Turn, Effect.Latch>
}

/** One call, from its plan to its reply. */
class Flight {
  /** As it is sent. */
  request: ModelRequest
  /** Empty unless it is to be kept warm. */
  readonly #kind: string
  #plan!: Plan
  #sent: Sent | undefined
  #wasRefused = false
  #hasEvents = false

  constructor(
    private readonly shared: Shared,
    private readonly given: ModelRequest,
    private readonly marking: Marking,
    private readonly cache: Cache,
    private readonly orders: Orders
  ) {
    this.request = given
    this.#kind = orders.renewer ? sha256(JSON.stringify([cache.id, orders.owner, marking.traits()])) : ""
  }

  begin(deadline?: number): Effect.Effect<void> {
    return Effect.clockWith((clock) => {
      const { policy, keeper, writes } = this.shared
      const { marking, cache, orders } = this
      const now = clock.unsafeCurrentTimeMillis()
      const terms = {
        tariff: marking.tariff,
        writesUnasked: cache.scheme === "breakpoints",
        renews: orders.renewer !== undefined && keeper.isReliable(cache.id, this.#kind, now)
      }
      const plan = (this.#plan = policy.plan({ owner: orders.owner, ...marking.prompt }, terms, now))
      const writer = orders.auto ? plan.writer : undefined
      const until = Math.min(deadline ?? Infinity, writer ? writer.at + writeWaitMillis(writer) : -Infinity)
      if (until > now) {
        const waiting = Effect.timeoutOption(writes.get(writer!)!.await, until - now)
        return Effect.zipRight(waiting, this.begin(deadline ?? now + writeWaitMillis(writer!)))
      }
      this.request = marking.mark(plan)
      this.#sent = policy.send(plan)
      writes.set(plan.turn, Effect.unsafeMakeLatch())
      return Effect.void
    })
  }

  /** Points must never cost a request its reply. It goes again as its caller wrote it. */
  goesUnmarkedAfter(error: ModelError): boolean {
    if (this.#hasEvents || this.request === this.given || !mayRefusePoints(error)) return false
    this.#wasRefused = error._tag === "ApiError"
    this.request = this.given
    return true
  }

  #letOthersGo(): void {
    const [{ writes }, { turn }] = [this.shared, this.#plan]
    writes.get(turn)?.unsafeOpen()
    writes.delete(turn)
  }

  readonly onEvents = (): void => {
    if (this.#hasEvents) return
    this.#hasEvents = true
    this.#sent?.begun()
    this.#letOthersGo()
  }

  readonly onResponse = (response: ModelResponse): Effect.Effect<ModelResponse> => {
    const { marking, cache, orders, request } = this
    const { usage, parts, metadata } = response
    const { selectedProvider = cache.model.providerName, selectedModel = cache.model.modelName } = objectOf(
      metadata?.fallback
    )
    const isElsewhere = selectedProvider !== cache.model.providerName || selectedModel !== cache.model.modelName
    const cached = this.#sent?.answered({
      inputTokens: usage.inputTokens,
      readTokens: usage.cacheReadTokens,
      cachedTokens: isElsewhere ? 0 : usage.cacheReadTokens + usage.cacheWriteTokens,
      endsInToolCall: parts.some(({ type }) => type === "toolCall")
    })
    this.#sent = undefined
    if (this.#wasRefused) this.shared.refusals.failed(cache.id, this.#plan.turn.at)
    else if (request !== this.given) this.shared.refusals.worked(cache.id)
    this.#letOthersGo()
    if (orders.renewer === undefined) return Effect.succeed(response)
    const answered = { cacheId: cache.id, kind: this.#kind, plan: this.#plan, cached, request, bytes: marking.bytes }
    const keeping = this.shared.keeper.keep(answered, orders.renewer)
    return Effect.as(Effect.mapInputContext(keeping, apartFromCall), response)
  }

  readonly end = Effect.sync(() => {
    if (this.#sent === undefined) return
    this.#sent.failed()
    this.#letOthersGo()
  })
}

/** One memory of prompts and pauses, for any number of models. */
export class Autopilot {
  readonly #shared: Shared

  /** Renewals end with `scope`. `services` is where to look for prices, beside the caller's context. */
  constructor(
    scope: Scope.Scope,
    private readonly services: Context.Context<never>
  ) {
    this.#shared = { policy: new Policy(), keeper: new Keeper(scope), refusals: new Strikes(), writes: new Map() }
  }

  #flight(
    model: Service,
    original: ModelRequest,
    lookup: ServiceLookup,
    now: number,
    given: Orders
  ): Flight | undefined {
    const found = cacheOf(model, lookup, now)
    const [written, target] = resolveTarget(original, model)
    // It is for the model to refuse a malformed request.
    if (found === undefined || Either.isLeft(checkRequest(written)) || original.context?.renewal) return undefined
    const isOff = (original.settings?.cache ?? target.defaultSettings.cache) === "off"
    if (isOff || target.profile.promptCache === false) return undefined
    const cache = { id: `${model.providerName}/${model.modelName}\n${given.account}`, model: target, ...found }
    const auto = given.auto && !this.#shared.refusals.isOut(cache.id, now)
    const orders = { ...given, auto, renewer: cache.tariff.isPriced ? given.renewer : undefined }
    // A caller may go on adding to its list of messages, while a renewal still has to send it as it was.
    const request = orders.renewer ? { ...original, messages: [...original.messages] } : original
    const { native } = request
    const marking =
      native?.protocol === model.profile.protocol
        ? readNative(request, native, cache, orders.auto, orders.nativeJson)
        : readNeutral(request, cache, orders.auto)
    if (marking === undefined) this.#shared.policy.sendUnseen(orders.owner)
    const hasWork = marking !== undefined && (marking.prompt.points ?? marking.prompt.prefixes).length > 0
    return hasWork ? new Flight(this.#shared, request, marking, cache, orders) : undefined
  }

  steer(model: Service, ordersFor: (request: ModelRequest, lookup: ServiceLookup) => Orders): Calls {
    const prepare = (request: ModelRequest): Effect.Effect<Flight | undefined> =>
      Effect.zipWith(Effect.context<never>(), Effect.clock, (caller, clock) => {
        const lookup = [caller, this.services] as const
        return this.#flight(model, request, lookup, clock.unsafeCurrentTimeMillis(), ordersFor(request, lookup))
      })
    const answer = (flight: Flight): Effect.Effect<ModelResponse, ModelError> =>
      Effect.matchEffect(model.request(flight.request), {
        onSuccess: flight.onResponse,
        onFailure: (error) => (flight.goesUnmarkedAfter(error) ? answer(flight) : Effect.fail(error))
      })
    const events = (flight: Flight): EventChannel =>
      Channel.catchAll(mapFinalResult(model.stream(flight.request), flight.onResponse, flight.onEvents), (error) =>
        flight.goesUnmarkedAfter(error) ? events(flight) : Channel.fail(error)
      )
    return {
      request: (request) =>
        Effect.flatMap(prepare(request), (flight) =>
          flight
            ? Effect.ensuring(
                Effect.flatMap(flight.begin(), () => answer(flight)),
                flight.end
              )
            : model.request(request)
        ),
      stream: (request) =>
        Stream.fromChannel(
          Channel.flatMap(Channel.fromEffect(prepare(request)), (flight) =>
            flight
              ? Channel.ensuring(
                  Channel.flatMap(Channel.fromEffect(flight.begin()), () => events(flight)),
                  flight.end
                )
              : Stream.toChannel(model.stream(request))
          )
        )
    }
  }
}
