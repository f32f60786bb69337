import type { ModelError } from "../../schema/ModelError.js"

/** A `Retry-After` that is far off by mistake must not keep a model last for good. */
const LONGEST_PAUSE_MILLIS = 3_600_000

/** The weight of the newest call in a model's latency. */
const SMOOTHING = 0.2

const OUTAGES: ReadonlyArray<string> = ["conflict", "server", "timeout", "overloaded", "transport", "unknown"]

/** A failure of the provider's server, connection or time limit, as opposed to one of the request or the account. */
const isOutage = (error: ModelError): boolean => {
  if (error._tag === "FallbackExhausted") return error.failures.every((failure) => isOutage(failure.error))
  if (error._tag !== "ApiError") return error._tag === "ResponseParseError"
  return OUTAGES.includes(error.kind) && !error.malformedOutput && !error.contextOverflow
}

const pauseAskedBy = (error: ModelError): number | undefined =>
  error._tag === "ApiError" && error.kind !== "invalid_request" && error.kind !== "request_too_large"
    ? error.retryAfter
    : undefined

/** One call, as its circuit hears of it. */
export interface CircuitCall {
  /** The reply, or its first event, has come. */
  readonly answered: (now: number) => void
  /** `hasHung`: it has gone so long without an answer that the circuit opens at once, and the caller's retry goes elsewhere. */
  readonly ended: (outcome: "success" | "interrupted" | ModelError, hasHung: boolean, now: number) => void
}

/** How a model has been doing in this process. It decides the model's place in a list, and never removes it. */
export class Circuit {
  /** Milliseconds until the reply or its first event, once there has been one. */
  latency: number | undefined
  #failures = 0
  /** The tenant that had all of those failures, if one did. Its own prompts may be the cause, so no other is affected. */
  #onlyTenant: string | undefined
  #openUntil = 0
  #isProbing = false
  /** How often the provider has asked for a pause. */
  #pauses = 0
  #pausedUntil = 0

  constructor(
    private readonly failuresToOpen = 3,
    private readonly openMillis = 30_000
  ) {}

  /** For one tenant, or for all. */
  get isOpen(): boolean {
    return this.#failures >= this.failuresToOpen
  }

  #isOpenFor(tenant: string): boolean {
    return this.isOpen && (this.#onlyTenant ?? tenant) === tenant
  }

  /** Whether the model keeps its place. An open circuit gives it back to one call, the probe, when its time is up. */
  isReady(tenant: string, now: number): boolean {
    if (now < this.#pausedUntil) return false
    return !this.#isOpenFor(tenant) || (!this.#isProbing && now >= this.#openUntil)
  }

  #fail(tenant: string, hasHung: boolean, now: number): void {
    this.#onlyTenant = this.#failures === 0 || this.#onlyTenant === tenant ? tenant : undefined
    this.#failures = Math.max(this.#failures + 1, hasHung ? this.failuresToOpen : 0)
    this.#openUntil = now + this.openMillis
  }

  begin(tenant: string, start: number): CircuitCall {
    const pauses = this.#pauses
    const isProbe = this.#isOpenFor(tenant) && this.isReady(tenant, start)
    this.#isProbing ||= isProbe
    return {
      answered: (now) => {
        const millis = now - start
        this.latency = this.latency === undefined ? millis : this.latency + SMOOTHING * (millis - this.latency)
        // Closed already, so that a long stream as the probe keeps nobody waiting.
        if (this.isOpen) this.#failures = this.failuresToOpen - 1
      },
      ended: (outcome, hasHung, now) => {
        if (isProbe) this.#isProbing = false
        if (outcome === "success") {
          this.#failures = 0
          // A call that began before a pause says nothing about the pause.
          if (pauses === this.#pauses) this.#pausedUntil = 0
          return
        }
        if (outcome === "interrupted" ? hasHung : isOutage(outcome)) this.#fail(tenant, hasHung, now)
        const pause = outcome === "interrupted" ? undefined : pauseAskedBy(outcome)
        if (pause === undefined) return
        this.#pauses++
        this.#pausedUntil = Math.max(this.#pausedUntil, now + Math.min(pause, LONGEST_PAUSE_MILLIS))
      }
    }
  }
}
