import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client"
import type { Circuit } from "../../../layers/wrappers/circuitBreaker.js"
import { chargedUsage, chargedUsd, type Spend } from "../../../schema/spend/spend.js"
import type { BudgetUse } from "../access/holders.js"
import type { RequestRecord } from "./requestLog.js"

export interface Metrics {
  readonly registry: Registry
  readonly began: () => void
  readonly ended: (record: RequestRecord, status: number, seconds: number) => void
  readonly spent: (key: string, route: string, spend: Spend) => void
  readonly storeFailed: () => void
  /** In place of those before, so that a budget that is gone leaves no series. */
  readonly setBudgets: (uses: ReadonlyArray<BudgetUse>) => void
}

/** Every label's values come from the config, the keys, the catalog or a fixed list, so callers cannot add series. */
export const makeMetrics = (circuits: ReadonlyMap<string, Circuit>): Metrics => {
  const registry = new Registry()
  const metric = (name: string, help: string, ...labelNames: Array<string>) => ({
    name: `heddle_gateway_${name}`,
    help,
    labelNames,
    registers: [registry]
  })
  const requests = new Counter(metric("requests_total", "Requests that have ended", "endpoint", "status"))
  const open = new Gauge(metric("open_requests", "Requests under way"))
  const duration = new Histogram({
    ...metric("request_duration_seconds", "Time until the last byte", "endpoint"),
    buckets: exponentialBuckets(0.01, 2, 15)
  })
  const attempts = new Counter(metric("attempts_total", "Calls to providers", "route", "outcome"))
  const tokens = new Counter(
    metric("tokens_total", "Tokens; input includes the two cache kinds", "key", "route", "kind")
  )
  const cost = new Counter(metric("cost_usd_total", "US dollars spent, where known", "key", "route"))
  const cache = new Counter(metric("response_cache_total", "Lookups in the response cache", "result"))
  const storeFailures = new Counter(metric("store_failures_total", "Store operations that got no answer"))
  const budgets = new Gauge(
    metric("budget_used_ratio", "What is used of a budget in its present period; 1 is all", "kind", "name", "unit")
  )
  new Gauge({
    ...metric("circuit_open", "1 while a route's circuit is open, for one key or for all", "route"),
    collect() {
      for (const [route, { isOpen }] of circuits) this.set({ route }, Number(isOpen))
    }
  })

  return {
    registry,
    began: () => open.inc(),
    ended: ({ endpoint, ...record }, status, seconds) => {
      open.dec()
      requests.inc({ endpoint, status })
      duration.observe({ endpoint }, seconds)
      for (const { route, outcome } of record.attempts) attempts.inc({ route, outcome })
      if (record.cache !== undefined) cache.inc({ result: record.cache.toLowerCase() })
    },
    spent: (key, route, spend) => {
      const [usage, usd] = [chargedUsage(spend), chargedUsd(spend)]
      const count = (kind: string, value: number): void => void (value > 0 && tokens.inc({ key, route, kind }, value))
      count("input", usage.inputTokens)
      count("output", usage.outputTokens)
      count("cache_read", usage.cacheReadTokens)
      count("cache_write", usage.cacheWriteTokens)
      if (usd !== undefined) cost.inc({ key, route }, Number(usd))
    },
    storeFailed: () => storeFailures.inc(),
    setBudgets: (uses) => {
      budgets.reset()
      for (const { kind, name, unit, share } of uses) budgets.set({ kind, name, unit }, share)
    }
  }
}
