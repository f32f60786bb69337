// A body stays in memory, several times over, until its request ends. Room is reserved for all of it at once, since
// uploads that each took room as they came could fill it and then wait for one another.
import { setImmediate, setTimeout } from "node:timers/promises"

/** So much of each body is not counted, and so most requests never wait. */
export const UNCOUNTED_BYTES = 2 ** 20

/** Each one that waits holds its uncounted bytes. */
const MAX_WAITING_PER_KEY = 256

/** One large body's part of the memory. */
interface Claim {
  readonly tenant: string
  /** All that large bodies may take, by the config that its request began with. */
  readonly capacity: number
  held: number
  /** It is unfinished, and holds only what has arrived. */
  isParked: boolean
  /** Set while it is in the queue. */
  wish: { readonly bytes: number; readonly onGranted: () => void } | undefined
}

/** The room of one key or of all keys, during one pass through the queue. */
class Share {
  held = 0
  /** What is held by bodies that asked before the first that found no room. */
  #ahead = 0
  #isBlocked = false

  /**
   * Bodies that overtake one that waits hold a quarter at most. That one needs a quarter at most, so it has room at the
   * latest when those ahead of it have ended.
   */
  admits(more: number, limit: number, capacity: number): boolean {
    const isFair = !this.#isBlocked || this.held - this.#ahead + more <= capacity / 4
    const fits = isFair && this.held + more <= limit
    this.#isBlocked ||= !fits
    return fits
  }

  pass({ held }: Claim): void {
    if (!this.#isBlocked) this.#ahead += held
  }
}

/** Shares out the room for large bodies, to the earliest that fits. One key gets half of it at most. */
export class BodyMemory {
  /** By request, in the order in which they last asked. */
  readonly #claims = new Map<object, Claim>()
  #lastTurn = Promise.resolve()

  #sum(count: (claim: Claim) => number): number {
    let sum = 0
    for (const claim of this.#claims.values()) sum += count(claim)
    return sum
  }

  #grant(): void {
    const [all, byTenant] = [new Share(), new Map<string, Share>()]
    for (const { tenant, held } of this.#claims.values()) {
      if (!byTenant.has(tenant)) byTenant.set(tenant, new Share())
      for (const share of [all, byTenant.get(tenant)!]) share.held += held
    }
    for (const claim of this.#claims.values()) {
      const { tenant, capacity, held, wish } = claim
      const own = byTenant.get(tenant)!
      const more = (wish?.bytes ?? held) - held
      if (wish !== undefined && own.admits(more, capacity / 2, capacity) && all.admits(more, capacity, capacity)) {
        for (const share of [all, own]) share.held += more
        Object.assign(claim, { held: wish.bytes, isParked: false, wish: undefined })
        wish.onGranted()
      }
      for (const share of [all, own]) share.pass(claim)
    }
  }

  /**
   * Calls `onGranted`, now or later, once a body may grow to `size`, which is a quarter of `capacity` at most. Gives
   * `false` if too many of the key's requests wait already.
   */
  reserve(request: object, tenant: string, capacity: number, size: number, onGranted: () => void): boolean {
    if (this.#sum((it) => Number(it.tenant === tenant && it.wish !== undefined)) >= MAX_WAITING_PER_KEY) return false
    const { held = 0, isParked = false } = this.#claims.get(request) ?? {}
    this.#claims.delete(request)
    this.#claims.set(request, { tenant, capacity, held, isParked, wish: { bytes: size - UNCOUNTED_BYTES, onGranted } })
    this.#grant()
    return true
  }

  /**
   * Gives back the room beyond `size`, and calls `parse` in its turn. Parsing blocks the event loop, so each large body
   * is followed by a pause, of a millisecond for each MiB, in which other requests are served.
   */
  arrived(request: object, size: number, parse: () => void): void {
    const claim = this.#claims.get(request)
    if (claim === undefined) return
    Object.assign(claim, { held: size - UNCOUNTED_BYTES, isParked: false })
    this.#lastTurn = this.#lastTurn.then(async () => {
      parse()
      await setImmediate()
      await setTimeout(size / 2 ** 20)
    })
    this.#grant()
  }

  /**
   * Lets those that wait have the room that a slow upload has not filled, and tells whether it did. The upload then has
   * to reserve again. Parked uploads hold a quarter at most, so that any key's half has room for one of them to finish.
   */
  park(request: object, size: number): boolean {
    const claim = this.#claims.get(request)
    if (claim === undefined || claim.isParked || this.#sum(({ wish }) => Number(wish !== undefined)) === 0) return false
    const held = size - UNCOUNTED_BYTES
    if (this.#sum((it) => (it.isParked ? it.held : 0)) + held > claim.capacity / 4) return false
    Object.assign(claim, { held, isParked: true })
    this.#grant()
    return true
  }

  release(request: object): void {
    if (this.#claims.delete(request)) this.#grant()
  }
}
