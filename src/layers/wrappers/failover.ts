// The one loop that tries models in turn. `FallbackModel` and the gateway each give it a policy.
import * as Channel from "effect/Channel"
import type { Clock } from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { FallbackExhausted, type ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import {
  type Calls,
  type EventChannel,
  mapFinalResult,
  missingFinalResult,
  unwrap
} from "../../services/internal/eventStream.js"
import type { Service } from "../../services/ModelAdapter.js"
import type { Circuit, CircuitCall } from "./circuitBreaker.js"

/** A timer may fire a little early, which must not leave the next model a moment in which to fail. */
const TIMER_SLACK_MILLIS = 20

/** One of the things to try, whatever kind of call it takes. */
export interface Alternative extends Pick<Service, "modelName" | "providerName"> {
  /** While it is open, the member goes behind the others. */
  readonly circuit: () => Circuit | undefined
}

export interface Member extends Alternative, Calls {}

export type Failures = FallbackExhausted["failures"]

/**
 * `next` goes on with the other members, and `retry` then comes back to this one. `stop` rules out the members after
 * this one, but not those that it was tried in place of.
 */
export type Decision = "next" | "retry" | "stop"

/** Nothing is decided once a stream has given an event, since another member would repeat what the caller has seen. */
export interface FailoverPolicy<M, A> {
  readonly onError: (error: ModelError, member: M) => Decision
  /** Decides on a response that is worth giving only if no other attempt does better. */
  readonly onResponse?: (response: A) => Decision | undefined
  /** Has the last word on the response that is given. */
  readonly finish: (response: A, member: M, failures: Failures) => Effect.Effect<A>
  readonly maxAttempts?: number
  /** The time from which no attempt is begun. */
  readonly deadline?: number
  /** How long an attempt may go without an answer before it counts as hung. */
  readonly hangMillis?: number
  /** Whose calls these are, to the circuits. */
  readonly tenant?: string
}

/** Leaves an attempt for the next. */
const NEXT = Symbol()

/** The attempts of one call. */
class Attempts<M extends Alternative, A> {
  #waiting: Array<M>
  #failures: Failures = []
  #count = 0
  #member!: M
  #circuitCall: CircuitCall | undefined
  #start = 0
  #state: "waiting" | "answered" | "done" = "waiting"

  constructor(
    private readonly members: ReadonlyArray<M>,
    private readonly policy: FailoverPolicy<M, A>,
    private readonly clock: Clock
  ) {
    this.#waiting = [...members]
  }

  /** Takes the first member that is ready, or else the first. */
  begin(): M {
    const { tenant = "" } = this.policy
    const now = (this.#start = this.clock.unsafeCurrentTimeMillis())
    const at = this.#waiting.findIndex(({ circuit }) => circuit()?.isReady(tenant, now) ?? true)
    this.#member = this.#waiting.splice(Math.max(at, 0), 1)[0]!
    this.#circuitCall = this.#member.circuit()?.begin(tenant, now)
    this.#count++
    this.#state = "waiting"
    return this.#member
  }

  readonly onEvents = (): void => {
    if (this.#state !== "waiting") return
    this.#state = "answered"
    this.#circuitCall?.answered(this.clock.unsafeCurrentTimeMillis())
  }

  #end(outcome: Parameters<CircuitCall["ended"]>[0]): void {
    const now = this.clock.unsafeCurrentTimeMillis()
    const hasHung = this.#state === "waiting" && now - this.#start >= (this.policy.hangMillis ?? Infinity)
    this.#circuitCall?.ended(outcome, hasHung, now)
    this.#circuitCall = undefined
  }

  #goesOn(decision: Decision): boolean {
    const { members, policy } = this
    const place = members.indexOf(this.#member)
    if (decision === "retry") this.#waiting.push(this.#member)
    if (decision === "stop") this.#waiting = this.#waiting.filter((member) => members.indexOf(member) < place)
    const hasTime = this.clock.unsafeCurrentTimeMillis() < (policy.deadline ?? Infinity) - TIMER_SLACK_MILLIS
    return hasTime && this.#count < (policy.maxAttempts ?? Infinity) && this.#waiting.length > 0
  }

  readonly onResponse = (response: A): Effect.Effect<A, typeof NEXT> => {
    const decision = this.#state === "waiting" ? this.policy.onResponse?.(response) : undefined
    this.onEvents()
    this.#end("success")
    if (decision !== undefined && this.#goesOn(decision)) return Effect.fail(NEXT)
    this.#state = "done"
    return this.policy.finish(response, this.#member, this.#failures)
  }

  /** Gives the error that ends the call, unless there is to be another attempt. */
  onError(error: ModelError | typeof NEXT): ModelError | undefined {
    if (error === NEXT) return undefined
    this.#end(error)
    if (this.#state !== "waiting") return error
    const { modelName, providerName } = this.#member
    const decision = this.policy.onError(error, this.#member)
    this.#failures = [...this.#failures, { modelName, providerName, error }]
    if (this.#goesOn(decision)) return undefined
    return decision === "stop" ? error : new FallbackExhausted({ failures: this.#failures })
  }

  get isDone(): boolean {
    return this.#state === "done"
  }

  readonly close = Effect.sync(() => this.#end("interrupted"))
}

/** Gives `call` each of `members`, of which there is at least one, until one answers. */
export const firstAnswer = <M extends Alternative, A>(
  members: ReadonlyArray<M>,
  policy: FailoverPolicy<M, A>,
  call: (member: M) => Effect.Effect<A, ModelError>
): Effect.Effect<A, ModelError> =>
  Effect.clockWith((clock) => {
    const attempts = new Attempts(members, policy, clock)
    const answer: Effect.Effect<A, ModelError> = Effect.suspend(() => call(attempts.begin())).pipe(
      Effect.flatMap(attempts.onResponse),
      Effect.catchAll((error) => {
        const last = attempts.onError(error)
        return last === undefined ? answer : Effect.fail(last)
      })
    )
    return Effect.ensuring(answer, attempts.close)
  })

const events = <M extends Member>(attempts: Attempts<M, ModelResponse>, request: ModelRequest): EventChannel =>
  Channel.suspend(() => mapFinalResult(attempts.begin().stream(request), attempts.onResponse, attempts.onEvents)).pipe(
    Channel.flatMap(() => (attempts.isDone ? Channel.void : Channel.fail(missingFinalResult()))),
    Channel.catchAll((error) => {
      const last = attempts.onError(error)
      return last === undefined ? events(attempts, request) : Channel.fail(last)
    })
  )

/** As `firstAnswer`, for both ways to call a model. */
export const failover = <M extends Member>(
  members: ReadonlyArray<M>,
  policy: FailoverPolicy<M, ModelResponse>
): Calls => ({
  request: (request) => firstAnswer(members, policy, (member) => member.request(request)),
  stream: (request) =>
    unwrap(Effect.clock, (clock) => {
      const attempts = new Attempts(members, policy, clock)
      return Stream.fromChannel(Channel.ensuring(events(attempts, request), attempts.close))
    })
})
