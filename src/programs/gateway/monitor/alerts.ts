// Budgets are read from their store, apart from any request, so each replica sees the spend of all. A lease on each alert
// picks the one that sends it.
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { LRUCache } from "lru-cache"
import { randomUUID } from "node:crypto"
import { inRealTime } from "../../../layers/stores/realTime.js"
import { reveal } from "../../../schema/internal/headers.js"
import { times, toDecimal } from "../../../schema/spend/decimal.js"
import { isReached } from "../../../schema/spend/limit.js"
import { accountOf, DAY_MILLIS } from "../../../schema/spend/totals.js"
import type { Leases } from "../../../services/internal/gatewayRecords.js"
import { isOffline } from "../../../services/internal/httpClientMarks.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { allHolders, budgetUses, type Holder } from "../access/holders.js"
import type { Config } from "../config/config.js"
import { repeatEvery } from "./repeat.js"
import type { Watched } from "./watched.js"
import { describeAlert, NotSent, POST_MILLIS, postAlert } from "./webhook.js"

const DEFAULT_THRESHOLDS = [0.8, 1]

const CHECK_MILLIS = 250

/** An attempt is heard of a moment before its store has it. */
const SETTLE_MILLIS = 2000

/** All budgets are read this often, for the alerts of a replica that died, or whose store was down. */
const SWEEP_MILLIS = 30_000

/** Longer than a post, so that no other replica starts one meanwhile. */
const LEASE_MILLIS = 2 * POST_MILLIS

const MAX_WAIT_MILLIS = 300_000

const SENT = "sent"

/** A budget with no period never starts again. */
const FOREVER_MILLIS = 3650 * DAY_MILLIS

export interface Alerts {
  /** Has the budgets of these looked at soon. It takes no time of the request's. */
  readonly spentBy: (holders: ReadonlyArray<Holder>) => void
}

export const startAlerts = (gateway: Watched): Effect.Effect<Alerts, never, HttpClient.HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const given = yield* HttpClient.HttpClient
    const client = HttpClient.withTracerPropagation(
      isOffline(given) ? yield* Effect.provide(HttpClient.HttpClient, FetchHttpClient.layer) : given,
      false
    )
    const self = randomUUID()
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    /** Those that have been sent, or are under way. */
    const known = new LRUCache<string, true>({ max: 100_000 })
    const active = new Map<string, { readonly holder: Holder; readonly at: number }>()
    let swept: { readonly config: Config; readonly keyChanges: number; readonly at: number } | undefined

    const leases = (): Leases => gateway.spend.shared?.leases ?? gateway.store.leases

    const attempt = (name: string, text: string, keepMillis: number): Effect.Effect<void, NotSent | StoreUnavailable> =>
      Effect.gen(function* () {
        const webhook = gateway.snapshot.config.alerts?.webhook
        if (webhook === undefined) return void known.delete(name)
        const holder = yield* leases().take(name, self, LEASE_MILLIS)
        if (holder === SENT) return
        if (holder !== self) return yield* new NotSent({})
        // A shutdown waits for these two, or the next start would send it again.
        const mark = Effect.retry(leases().assign(name, SENT, keepMillis), Schedule.spaced(1000))
        const sending = Effect.zipRight(
          postAlert(client, reveal(webhook), text),
          Effect.timeoutOption(mark, POST_MILLIS)
        )
        const sender = yield* Effect.forkDaemon(sending)
        yield* Effect.uninterruptible(sender)
        yield* Effect.logInfo("alert", { text })
      }).pipe(inTurn)

    const deliver = (name: string, text: string, keepMillis: number): Effect.Effect<void> =>
      Effect.gen(function* () {
        for (let backOff = 1000; ; backOff = Math.min(2 * backOff, MAX_WAIT_MILLIS)) {
          const error = yield* Effect.merge(attempt(name, text, keepMillis))
          if (error === undefined) return
          const { problem, waitMillis = 0 }: Partial<NotSent> = error._tag === "NotSent" ? error : {}
          if (problem) yield* Effect.logWarning(`The webhook ${problem}. The alert will be sent again.`, { text })
          yield* Effect.sleep(Math.max(backOff, Math.min(waitMillis, MAX_WAIT_MILLIS)))
        }
      }).pipe(inRealTime)

    const due = (now: number): ReadonlyArray<Holder> => {
      const { snapshot, spend } = gateway
      const [{ config }, keyChanges, at] = [snapshot, spend.keyring.changes.length, performance.now()]
      const holders = [...active.values()].map(({ holder }) => holder)
      for (const [account, last] of active) if (at - last.at > SETTLE_MILLIS) active.delete(account)
      if (swept?.config === config && swept.keyChanges === keyChanges && at - swept.at < SWEEP_MILLIS) return holders
      swept = { config, keyChanges, at }
      return allHolders(spend.keyring, snapshot, now)
    }

    const check = Effect.gen(function* () {
      const { snapshot, spend } = gateway
      const { alerts } = snapshot.config
      if (alerts === undefined) return active.clear()
      const now = yield* Clock.currentTimeMillis
      const holders = due(now)
      const budgets = new Map(holders.map(({ kind, name, limits }) => [accountOf(kind, name), limits.budget]))
      for (const use of yield* budgetUses(spend.limits, holders, now)) {
        const account = accountOf(use.kind, use.name)
        const { usd, tokens } = budgets.get(account)!
        for (const threshold of (alerts.at ?? DEFAULT_THRESHOLDS).toSorted((a, b) => a - b)) {
          // A budget that has been raised has its alerts to come again.
          const name = `alert:${JSON.stringify([account, use.per, use.startedAt, usd, tokens, threshold])}`
          if (known.has(name) || use.used === "0" || !isReached(use.used, times(use.limit, toDecimal(threshold))))
            continue
          known.set(name, true)
          const keepMillis = use.resetsAt ? Date.parse(use.resetsAt) - now + DAY_MILLIS : FOREVER_MILLIS
          yield* Effect.forkIn(deliver(name, describeAlert(use, threshold, snapshot.simulated), keepMillis), scope)
        }
      }
    })

    yield* repeatEvery(CHECK_MILLIS, "Reading the budgets for their alerts", check)
    return {
      spentBy: (holders) => {
        for (const holder of holders)
          if (holder.limits.budget) active.set(accountOf(holder.kind, holder.name), { holder, at: performance.now() })
      }
    }
  })
