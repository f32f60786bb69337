import { LRUCache } from "lru-cache"
import type { Prefix } from "../../schema/cache/rules.js"

const MAX_PENDING = 4000

interface Pending<A> {
  /** The findings stand unless a later request goes on from one of these prefixes. */
  readonly add: (keys: ReadonlyArray<string>, findings: ReadonlyArray<A>) => void
  readonly dismissContinued: (prefixes: ReadonlyArray<Prefix>) => void
  readonly confirmAll: () => void
}

/**
 * A request that only resembles an earlier one may be an accidental edit of it, or the start of another conversation
 * that caches well. Its findings wait until later lines show which.
 */
export const makePending = <A>(confirm: (finding: A) => void): Pending<A> => {
  const open = new Map<number, ReadonlyArray<A>>()
  const ids = new LRUCache<string, ReadonlyArray<number>>({ max: 2 * MAX_PENDING })
  let count = 0
  return {
    add: (keys, findings) => {
      open.set(++count, findings)
      for (const key of keys) ids.set(key, [...(ids.get(key) ?? []).slice(-100), count])
      if (open.size <= MAX_PENDING) return
      const [id, oldest] = open.entries().next().value!
      open.delete(id)
      oldest.forEach(confirm)
    },
    dismissContinued: (prefixes) => {
      for (const { key } of prefixes.slice(0, -1)) {
        for (const id of ids.get(key) ?? []) open.delete(id)
        ids.delete(key)
      }
    },
    confirmAll: () => open.forEach((findings) => findings.forEach(confirm))
  }
}
