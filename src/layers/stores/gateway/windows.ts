import type { Window } from "../../../services/gatewayStore.js"

/** Rate windows in this process. They are keyed by what the config names, so callers cannot make them grow. */
export class Windows {
  readonly #open = new Map<string, { count: number; readonly until: number }>()

  /** Counts a request. The first one opens a window of `millis`. */
  count(key: string, millis: number, now: number): Window {
    let window = this.#open.get(key)
    if (window === undefined || window.until <= now) this.#open.set(key, (window = { count: 0, until: now + millis }))
    return { count: ++window.count, leftMillis: window.until - now }
  }

  /** Goes on from a window that was counted elsewhere. */
  set(key: string, { count, leftMillis }: Window, now: number): void {
    this.#open.set(key, { count, until: now + leftMillis })
  }
}
