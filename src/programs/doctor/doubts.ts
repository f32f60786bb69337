// A request that only resembles an earlier one may be a spoilt copy of it, or the start of something else that caches
// well by itself. The lines after it tell which.
import { LRUCache } from "lru-cache"
import type { Prefix } from "../../schema/cache/prefixes.js"
import type { Finding } from "./report.js"

const MAX_PENDING = 4000

export interface PendingFindings {
  /** The finding stands unless a later request goes on from one of these prefixes. */
  readonly add: (finding: Finding, keys: ReadonlyArray<string>) => void
  readonly dismissContinued: (prefixes: ReadonlyArray<Prefix>) => void
  readonly confirmAll: () => void
}

export const makePendingFindings = (confirm: (finding: Finding) => void): PendingFindings => {
  const open = new Map<number, Finding>()
  const lines = new LRUCache<string, ReadonlyArray<number>>({ max: 2 * MAX_PENDING })
  return {
    add: (finding, keys) => {
      open.set(finding.line, finding)
      for (const key of keys) lines.set(key, [...(lines.get(key) ?? []).slice(-100), finding.line])
      if (open.size <= MAX_PENDING) return
      const oldest = open.values().next().value!
      open.delete(oldest.line)
      confirm(oldest)
    },
    dismissContinued: (prefixes) => {
      for (const { key } of prefixes.slice(0, -1)) {
        for (const line of lines.get(key) ?? []) open.delete(line)
        lines.delete(key)
      }
    },
    confirmAll: () => open.forEach((finding) => confirm(finding))
  }
}
