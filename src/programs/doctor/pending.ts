import { LRUCache } from "lru-cache"
import type { Prefix } from "../../schema/cache/rules.js"

const MAX_PENDING = 4000

interface Pending<A> {
  /** The findings stand unless a later request goes on from one of these prefixes. */
  readonly add: (keys: ReadonlyArray<string>, findings: ReadonlyArray<A>, at: number) => void
  readonly dismissContinued: (prefixes: ReadonlyArray<Prefix>) => void
  /** Those that were added with this time or an earlier one. */
  readonly confirmUntil: (time: number) => void
}

/**
 * A request that only resembles an earlier one may be an accidental edit of it, or the start of another conversation
 * that caches well. Its findings wait until later lines show which.
 */
export const makePending = <A>(confirm: (finding: A) => void): Pending<A> => {
  const open = new Map<number, { readonly findings: ReadonlyArray<A>; readonly at: number }>()
  const ids = new LRUCache<string, ReadonlyArray<number>>({ max: 2 * MAX_PENDING })
  let count = 0
  return {
    add: (keys, findings, at) => {
      open.set(++count, { findings, at })
      for (const key of keys) ids.set(key, [...(ids.get(key) ?? []).slice(-100), count])
      if (open.size <= MAX_PENDING) return
      const [id, oldest] = open.entries().next().value!
      open.delete(id)
      oldest.findings.forEach(confirm)
    },
    dismissContinued: (prefixes) => {
      for (const { key } of prefixes.slice(0, -1)) {
        for (const id of ids.get(key) ?? []) open.delete(id)
        ids.delete(key)
      }
    },
    confirmUntil: (time) => {
      for (const [id, { findings, at }] of open) {
        if (at > time) return
        open.delete(id)
        findings.forEach(confirm)
      }
    }
  }
}
