const FAILURES_TO_OPEN = 3
const OPEN_MILLIS = 30_000

/** The weight of the newest call in a route's latency. */
const SMOOTHING = 0.2

/** How a route has been doing in this process. */
export class Health {
  /** Milliseconds until the reply or its first event, once there has been one. */
  latency: number | undefined
  /** All its failures in a row were plain calls that ran out of time, as one caller's long replies would. */
  isOnlySlow = false
  #failures = 0
  #openUntil = 0
  #isProbing = false

  get isOpen(): boolean {
    return this.#failures >= FAILURES_TO_OPEN
  }

  waitMillis(now: number): number {
    return Math.max(0, this.#openUntil - now)
  }

  /** An open circuit lets one probe through when its time is up. A probe has to be followed by `endProbe`. */
  admit(now: number): "call" | "probe" | undefined {
    if (!this.isOpen) return "call"
    if (this.#isProbing || now < this.#openUntil) return undefined
    this.#isProbing = true
    return "probe"
  }

  endProbe(): void {
    this.#isProbing = false
  }

  /** A reply has begun. That closes the circuit, so that a long stream as the probe keeps nobody waiting. */
  began(millis: number): void {
    this.latency = this.latency === undefined ? millis : this.latency + SMOOTHING * (millis - this.latency)
    if (this.isOpen) this.#failures = FAILURES_TO_OPEN - 1
  }

  succeeded(): void {
    this.#failures = 0
  }

  failed(now: number, mayBeSlowness: boolean): void {
    this.isOnlySlow = mayBeSlowness && (this.#failures === 0 || this.isOnlySlow)
    this.#failures++
    this.#openUntil = now + OPEN_MILLIS
  }
}

/** By route id, so that it outlasts a reload. */
export class HealthBoard extends Map<string, Health> {
  of(routeId: string): Health {
    if (!this.has(routeId)) this.set(routeId, new Health())
    return this.get(routeId)!
  }
}
