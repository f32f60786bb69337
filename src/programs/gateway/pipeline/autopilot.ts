import * as Effect from "effect/Effect"
import type { Renewer } from "../../../layers/wrappers/autopilot/keeper.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { Calls } from "../../../services/internal/eventStream.js"
import type { Service } from "../../../services/ModelAdapter.js"
import { inSpendScope, type SentRequest } from "../../../services/spendScope.js"
import { holdersOf, mayUse } from "../access/holders.js"
import type { InboundCall } from "../inbound/protocol.js"
import { type Account, isInCatalog, type Route } from "../routing/directory.js"
import { countSpend, examine, keepRequest } from "./activity.js"
import { mayCallModels } from "./authorize.js"
import { chargeToKey } from "./budget.js"
import { cacheSettingsOf, isOpen, type RequestContext, tenantOf } from "./context.js"
import { sharedEntries } from "./entries.js"
import { type AttemptRecord, recordFailure, recordRoute, type RequestRecord } from "./requestLog.js"

/** Each renewal is let in and charged by the config of its own moment, and not by that of the request it repeats. */
const renewerFor = (first: RequestContext, routeId: string, accountId: string): Renewer => {
  const { state, now, key: given, record } = first
  const { requestId } = record
  return {
    shared: sharedEntries(first, "owners"),
    send: (renewal) =>
      Effect.gen(function* () {
        const { snapshot } = state
        const { keyring } = state.spend
        const find = () => given && keyring.find(snapshot, given.sha256)
        // A stored key that cannot be read may have been revoked.
        if (find()?.added && keyring.isStale && !(yield* Effect.isSuccess(keyring.refresh))) return
        const key = find()?.key
        const holders = (key && holdersOf(key, snapshot)) ?? []
        const record: RequestRecord = { requestId, endpoint: "renewal", key: key?.id, team: key?.team, attempts: [] }
        const request = { headers: {}, replyHeaders: {}, spends: [], arrivedAt: now() }
        const context = { state, snapshot, key, holders, now, record, ...request }
        const route = snapshot.find(routeId).find(({ id }) => id === routeId)
        const account = route?.accounts.find(({ id }) => id === accountId)
        if (route === undefined || account === undefined || state.isDraining || !cacheSettingsOf(context).keepWarm)
          return
        const isAllowed = given
          ? key && holders.length > 0 && mayCallModels(key, now()) && mayUse(holders, route)
          : isOpen(context)
        if (!isAllowed) return

        yield* Effect.acquireRelease(Effect.sync(snapshot.retain), (release) => release())
        const model = yield* Effect.orElse(route.model(account), () => Effect.interrupt)
        const onSpend = (spend: Spend): void => countSpend(context, route, spend)
        recordRoute(record, route)
        const onSent = (sent: SentRequest): void => examine(context, sent)
        const renewing = inSpendScope(model.request(renewal), [chargeToKey(context), { onSpend, onSent }])
        const attempt: AttemptRecord = { route: route.id, account: account.id || undefined, outcome: "interrupted" }
        record.attempts.push(attempt)
        const ended = Effect.suspend(() => {
          keepRequest(context, attempt.outcome === "success" ? 200 : (attempt.status ?? 503))
          return Effect.logInfo("renewal", record)
        })
        return yield* renewing.pipe(
          Effect.tap(() => void (attempt.outcome = "success")),
          Effect.tapError((error) =>
            Effect.sync(() => recordFailure(attempt, error._tag === "ApiError" ? error.kind : error._tag, error))
          ),
          Effect.ensuring(ended)
        )
      }).pipe(Effect.scoped)
  }
}

export const withAutopilot = (
  context: RequestContext,
  { native }: InboundCall,
  route: Route,
  account: Account,
  model: Service
): Calls => {
  const { auto, keepWarm } = cacheSettingsOf(context)
  if (route.offering.promptCache !== true || !(auto || keepWarm)) return model
  const renewer = keepWarm && isInCatalog(route) ? renewerFor(context, route.id, account.id) : undefined
  const nativeJson = native?.jsonFor(route.offering)
  const orders = { owner: tenantOf(context), account: account.id, auto, renewer, nativeJson }
  return context.state.autopilot.steer(model, () => orders)
}
