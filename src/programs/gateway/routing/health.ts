const FAILURES_TO_OPEN = 3
const OPEN_MILLIS = 30_000

/** A `Retry-After` that is far off by mistake must not keep a route last for good. */
const LONGEST_REST_MILLIS = 3_600_000

/** The weight of the newest call in a route's latency. */
const SMOOTHING = 0.2

/** How a route has been doing in this process. It decides a route's place in a plan, and never removes it. */
export class Health {
  /** Milliseconds until the reply or its first event, once there has been one. */
  latency: number | undefined
  /** How often it has asked for a pause. */
  rests = 0
  #failures = 0
  /** The key that had all of those failures, if one did. Its own prompts may be the cause, so no other key is affected. */
  #onlyTenant: string | undefined
  #openUntil = 0
  #restUntil = 0
  #isProbing = false

  /** For one key, or for all. */
  get isOpen(): boolean {
    return this.#failures >= FAILURES_TO_OPEN
  }

  #isOpenFor(tenant: string): boolean {
    return this.isOpen && (this.#onlyTenant ?? tenant) === tenant
  }

  /** Whether the route keeps its place. An open circuit gives it back to one request when its time is up. */
  isReady(tenant: string, now: number): boolean {
    if (now < this.#restUntil) return false
    return !this.#isOpenFor(tenant) || (!this.#isProbing && now >= this.#openUntil)
  }

  /** Tells whether a call that starts now is that one request. If so, `endProbe` has to follow. */
  startProbe(tenant: string, now: number): boolean {
    const isProbe = this.#isOpenFor(tenant) && this.isReady(tenant, now)
    this.#isProbing ||= isProbe
    return isProbe
  }

  endProbe(): void {
    this.#isProbing = false
  }

  /** A reply has begun. That closes the circuit, so that a long stream as the probe keeps nobody waiting. */
  began(millis: number): void {
    this.latency = this.latency === undefined ? millis : this.latency + SMOOTHING * (millis - this.latency)
    if (this.isOpen) this.#failures = FAILURES_TO_OPEN - 1
  }

  /** `rests` is the count from when the call began. One that began before a pause says nothing about the pause. */
  succeeded(rests: number): void {
    this.#failures = 0
    if (rests === this.rests) this.#restUntil = 0
  }

  failed(tenant: string, now: number): void {
    this.#onlyTenant = this.#failures === 0 || this.#onlyTenant === tenant ? tenant : undefined
    this.#failures++
    this.#openUntil = now + OPEN_MILLIS
  }

  /** A call got no answer for minutes. That opens the circuit at once, so that the caller's retry goes elsewhere. */
  hung(tenant: string, now: number): void {
    this.failed(tenant, now)
    this.#failures = Math.max(this.#failures, FAILURES_TO_OPEN)
  }

  /** The provider asked for a pause. */
  rest(millis: number, now: number): void {
    this.rests++
    this.#restUntil = Math.max(this.#restUntil, now + Math.min(millis, LONGEST_REST_MILLIS))
  }
}

/** By route id, so that it outlasts a reload. */
export class HealthBoard extends Map<string, Health> {
  of(routeId: string): Health {
    if (!this.has(routeId)) this.set(routeId, new Health())
    return this.get(routeId)!
  }
}
