// Budgets are read from their store, apart from any request, so each replica sees the spend of all. A lease on each alert
// picks the one that sends it.
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { LRUCache } from "lru-cache"
import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import { inRealTime } from "../../../layers/stores/realTime.js"
import { reveal } from "../../../schema/internal/headers.js"
import { DAY_MILLIS } from "../../../schema/internal/time.js"
import { times, toDecimal } from "../../../schema/spend/decimal.js"
import { isReached } from "../../../schema/spend/limit.js"
import { accountOf } from "../../../schema/spend/totals.js"
import type { Leases } from "../../../services/internal/gatewayRecords.js"
import { isOffline } from "../../../services/internal/httpClientMarks.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { allHolders, type BudgetUse, budgetUses, type Holder, holdersOf } from "../access/holders.js"
import type { Budget, Key } from "../config/access.js"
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

/** After its period, for a replica that is still trying to send it. */
const KEEP_MILLIS = DAY_MILLIS

/** A budget with no period never starts again. */
const FOREVER_MILLIS = 3650 * DAY_MILLIS

export interface Alerts {
  /** Has the budgets of the key and its team looked at soon. It takes no time of the request's. */
  readonly spentBy: (key: Key) => void
}

interface Alert {
  readonly use: BudgetUse
  readonly threshold: number
  /** A budget that has been changed has its alerts to come again. */
  readonly budget: Budget
}

const hasBudgetOf =
  ({ use, budget }: Alert) =>
  ({ kind, name, limits }: Holder): boolean =>
    kind === use.kind && name === use.name && isDeepStrictEqual(limits.budget, budget)

const nameOf = ({ use: { kind, name, per, startedAt }, budget, threshold }: Alert): string =>
  `alert:${JSON.stringify([accountOf(kind, name), per, startedAt, budget.usd, budget.tokens, threshold])}`

export const startAlerts = (gateway: Watched): Effect.Effect<Alerts, never, HttpClient.HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const given = yield* HttpClient.HttpClient
    const client = HttpClient.withTracerPropagation(
      isOffline(given) ? yield* Effect.provide(HttpClient.HttpClient, FetchHttpClient.layer) : given,
      false
    )
    const clock = yield* Effect.clock
    const self = randomUUID()
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    /** Those that have been sent, or are under way. */
    const known = new LRUCache<string, true>({ max: 100_000 })
    /** When each key last spent, by its hash. */
    const active = new Map<string, number>()
    let swept: { readonly config: Config; readonly keyChanges: number; readonly at: number } | undefined

    const leases = (): Leases => gateway.spend.shared?.leases ?? gateway.store.leases

    const now = (): number => clock.unsafeCurrentTimeMillis()

    const attempt = (alert: Alert): Effect.Effect<void, NotSent | StoreUnavailable> =>
      Effect.gen(function* () {
        const [{ snapshot, spend }, { use, threshold }, name] = [gateway, alert, nameOf(alert)]
        const webhook = snapshot.config.alerts?.webhook
        const stillHolds = allHolders(spend.keyring, snapshot, now()).some(hasBudgetOf(alert))
        if (webhook === undefined || !stillHolds) return void known.delete(name)
        const holder = yield* leases().take(name, self, LEASE_MILLIS)
        if (holder === SENT) return
        if (holder !== self) return yield* new NotSent({})
        const text = `${snapshot.simulated ? "(Simulated) " : ""}${describeAlert(use, threshold, now())}`
        const keepMillis = use.resetsAt ? Math.max(0, Date.parse(use.resetsAt) - now()) + KEEP_MILLIS : FOREVER_MILLIS
        const mark = Effect.retry(leases().assign(name, SENT, keepMillis), Schedule.spaced(1000))
        const sending = Effect.zipRight(
          postAlert(client, reveal(webhook), text),
          Effect.timeoutOption(mark, POST_MILLIS)
        )
        // A shutdown waits for these two, or the next start would send it again.
        yield* Effect.uninterruptible(yield* Effect.forkDaemon(sending))
        yield* Effect.logInfo("alert", { text })
      }).pipe(inTurn)

    const deliver = (alert: Alert): Effect.Effect<void> =>
      Effect.gen(function* () {
        for (let backOff = 1000; ; backOff = Math.min(2 * backOff, MAX_WAIT_MILLIS)) {
          const error = yield* Effect.merge(attempt(alert))
          if (error === undefined) return
          const { problem, waitMillis = 0 }: Partial<NotSent> = error._tag === "NotSent" ? error : {}
          const about = { [alert.use.kind]: alert.use.name, threshold: alert.threshold }
          if (problem) yield* Effect.logWarning(`The webhook ${problem}. The alert will be sent again.`, about)
          yield* Effect.sleep(Math.max(backOff, Math.min(waitMillis, MAX_WAIT_MILLIS)))
        }
      }).pipe(inRealTime)

    /** With the limits that they have now, which may not be those of their requests. */
    const due = (): ReadonlyArray<Holder> => {
      const { snapshot, spend } = gateway
      const [{ config }, keyChanges, at] = [snapshot, spend.keyring.changes.length, performance.now()]
      const keys = [...active.keys()].flatMap((hash) => spend.keyring.find(snapshot, hash)?.key ?? [])
      for (const [hash, last] of active) if (at - last > SETTLE_MILLIS) active.delete(hash)
      if (swept?.config === config && swept.keyChanges === keyChanges && at - swept.at < SWEEP_MILLIS)
        return keys.flatMap((key) => holdersOf(key, snapshot) ?? [])
      swept = { config, keyChanges, at }
      return allHolders(spend.keyring, snapshot, now())
    }

    const check = Effect.gen(function* () {
      const { alerts } = gateway.snapshot.config
      if (alerts === undefined) return active.clear()
      const holders = new Map(due().map((holder) => [accountOf(holder.kind, holder.name), holder]))
      for (const use of yield* budgetUses(gateway.spend.limits, [...holders.values()], now())) {
        const budget = holders.get(accountOf(use.kind, use.name))!.limits.budget!
        for (const threshold of (alerts.at ?? DEFAULT_THRESHOLDS).toSorted((a, b) => a - b)) {
          const alert = { use, threshold, budget }
          const isDue = use.used !== "0" && isReached(use.used, times(use.limit, toDecimal(threshold)))
          if (!isDue || known.has(nameOf(alert))) continue
          known.set(nameOf(alert), true)
          yield* Effect.forkIn(deliver(alert), scope)
        }
      }
    })

    yield* repeatEvery(CHECK_MILLIS, "Reading the budgets for their alerts", check)
    return { spentBy: ({ sha256 }) => void active.set(sha256, performance.now()) }
  })
