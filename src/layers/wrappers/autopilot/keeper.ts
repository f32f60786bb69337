// Keeps the prompts of paused conversations in memory, and sends them again before their cache entries expire.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import type * as Scope from "effect/Scope"
import { LRUCache } from "lru-cache"
import type { Plan } from "../../../schema/autopilot/plan.js"
import type { Cached } from "../../../schema/autopilot/policy.js"
import type { Turn } from "../../../schema/autopilot/prefixes.js"
import { lastUsed } from "../../../schema/internal/lastUsed.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { Entries } from "../../../services/internal/gatewayRecords.js"
import { untilAwaited } from "../../../services/internal/waiting.js"
import { inSpendScope, type Payer } from "../../../services/spendScope.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { claim, type TakenAt } from "./replicas.js"
import { Strikes } from "./strikes.js"

/** How the renewals of one call are made. */
export interface Renewer {
  /** Gives `undefined` if the call may no longer be made. It runs with none of the call's spend listeners. */
  readonly send: (renewal: ModelRequest) => Effect.Effect<ModelResponse | undefined, ModelError>
  /** Where replicas tell each other which of them had a conversation last. */
  readonly shared: Entries | undefined
}

export interface Answered {
  readonly cacheId: string
  /** The same for requests that a provider either renews or refuses alike. */
  readonly kind: string
  readonly plan: Plan
  readonly cached: Cached | undefined
  /** As it was sent. */
  readonly request: ModelRequest
  readonly bytes: number
}

const MAX_KEPT_BYTES = 128 * 2 ** 20

/** About what a sleeping fiber takes. */
const BYTES_EACH = 8192

/** With less time left, as after a laptop's sleep, a renewal might pay for a write. */
const LAST_CHANCE_MILLIS = 5000
const TIMEOUT_MILLIS = 60_000

/** A reply that read less than this share of the prompt has renewed another entry, or none. */
const RENEWED_SHARE = 0.9

const toRenewal = (request: ModelRequest): ModelRequest => ({
  ...request,
  settings: { ...request.settings, maxTokens: 0, firstEventTimeoutMillis: TIMEOUT_MILLIS },
  // It is no step of the run, which may have ended long before.
  context: { ...request.context, runId: undefined, renewal: true }
})

/** A renewal holds room in a budget only while no other attempt waits for it, and does not wait for room itself. */
const givingWay = <A, E>(renewal: Effect.Effect<A, E>): Effect.Effect<A | undefined, E> =>
  Effect.gen(function* () {
    const reserving = yield* Effect.makeLatch()
    let payers: ReadonlyArray<Payer> = []
    const onReserve = (demand: { readonly payers: typeof payers }) => ((payers = demand.payers), reserving.open)
    const awaited = reserving.whenOpen(Effect.suspend(() => Effect.as(untilAwaited(payers), undefined)))
    return yield* Effect.raceFirst(inSpendScope(renewal, [{ onReserve }]), awaited)
  })

interface Job extends Pick<Answered, "cacheId" | "kind" | "request"> {
  readonly cached: Cached
  readonly turn: Turn
  readonly takenAt: TakenAt
}

interface Kept {
  readonly turn: Turn
  readonly bytes: number
  /** Set while it is asleep. A renewal under way is paid for, and is left to finish. */
  sleeper?: Fiber.RuntimeFiber<unknown, unknown> | undefined
}

export class Keeper {
  readonly #kept = new LRUCache<string, Kept>({
    maxSize: MAX_KEPT_BYTES,
    sizeCalculation: ({ bytes }) => bytes + BYTES_EACH,
    dispose: ({ sleeper }) => sleeper?.unsafeInterruptAsFork(FiberId.none)
  })
  /** Where each turn is kept. */
  readonly #keys = new WeakMap<Turn, string>()
  /** Renewals that paid for a write. */
  readonly #misses = new Strikes()
  /** The kinds of request whose latest one a provider could not renew. */
  readonly #refused = lastUsed<true>(1024)

  constructor(private readonly scope: Scope.Scope) {}

  /** Whether a lifetime may be chosen that counts on renewals. */
  isReliable(cacheId: string, kind: string, now: number): boolean {
    return !this.#misses.isOut(cacheId, now) && !this.#refused.has(kind)
  }

  #drop(turn: Turn): void {
    const key = this.#keys.get(turn) ?? ""
    if (this.#kept.peek(key)?.turn === turn) this.#kept.delete(key)
  }

  /** Takes the place of the request before it in its conversation, and of any that has the same last entry. */
  keep(answered: Answered, renewer: Renewer): Effect.Effect<void> {
    const { cacheId, kind, plan, cached, request, bytes } = answered
    const { turn, earlier, prompt, points } = plan
    if (earlier) this.#drop(earlier)
    if (cached === undefined) return Effect.void
    const { key } = prompt.prefixes[points.at(-1)!.index]!
    // Of calls that overlap, the one that began last counts as the entry's latest use.
    if ((this.#kept.peek(key)?.turn.at ?? -Infinity) > turn.at) return Effect.void
    this.#keys.set(turn, key)
    this.#kept.set(key, { turn, bytes })
    return claim(renewer.shared, plan).pipe(
      Effect.flatMap((takenAt) => this.#renew({ cacheId, kind, request, cached, turn, takenAt }, renewer)),
      // While the store is down, other replicas may be renewing the same prompt.
      Effect.ignore,
      Effect.ensuring(Effect.sync(() => this.#drop(turn))),
      Effect.interruptible,
      Effect.forkIn(this.scope),
      Effect.asVoid
    )
  }

  #sleep(turn: Turn, millis: number): Effect.Effect<void> {
    return Effect.withFiberRuntime((fiber) => {
      const kept = this.#kept.peek(this.#keys.get(turn)!)
      if (kept?.turn !== turn) return Effect.interrupt
      kept.sleeper = fiber
      return Effect.map(Effect.sleep(millis), () => (kept.sleeper = undefined))
    })
  }

  #renew(job: Job, { send }: Renewer): Effect.Effect<void, StoreUnavailable> {
    const { cacheId, kind, cached, request, turn, takenAt } = job
    return Effect.gen(this, function* () {
      for (;;) {
        yield* this.#sleep(turn, Math.max(0, cached.dueAt - (yield* Clock.currentTimeMillis)))
        const taken = yield* takenAt
        if (taken !== undefined) return cached.continued(taken)
        const now = yield* Clock.currentTimeMillis
        const isLate = cached.expiresAt - now < LAST_CHANCE_MILLIS
        if (isLate || this.#misses.isOut(cacheId, now) || !cached.isWorthRenewing(now)) return

        const reply = yield* Effect.either(givingWay(send(toRenewal(request))))
        if (Either.isLeft(reply) && reply.left._tag === "MappingError") this.#refused.set(kind, true)
        if (Either.isLeft(reply) || reply.right === undefined) return
        this.#refused.delete(kind)
        if (reply.right.usage.cacheReadTokens < RENEWED_SHARE * cached.tokens) return this.#misses.failed(cacheId, now)
        this.#misses.worked(cacheId)
        cached.renewed(now)
      }
    })
  }
}
