import { LRUCache } from "lru-cache"

const MAX_STRIKES = 3
const REST_MILLIS = 3_600_000

/** For what costs money or time whenever it fails: after three failures in a row, it is not tried for an hour. */
export class Strikes {
  readonly #counts = new LRUCache<string, { readonly count: number; readonly at: number }>({ max: 256 })

  isOut(id: string, now: number): boolean {
    const strikes = this.#counts.get(id)
    return strikes !== undefined && strikes.count >= MAX_STRIKES && now < strikes.at + REST_MILLIS
  }

  failed(id: string, at: number): void {
    this.#counts.set(id, { count: (this.#counts.get(id)?.count ?? 0) + 1, at })
  }

  worked(id: string): void {
    this.#counts.delete(id)
  }
}
