import * as Effect from "effect/Effect"
import type { Renewer } from "../../../layers/wrappers/autopilot/keeper.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { Calls } from "../../../services/internal/eventStream.js"
import type { Service } from "../../../services/ModelAdapter.js"
import { inSpendScope } from "../../../services/spendScope.js"
import { type Account, isInCatalog, isListed, type Route } from "../routing/directory.js"
import { mayCallModels } from "./authorize.js"
import { chargeToKey, countSpend } from "./budget.js"
import { type RequestContext, tenantOf } from "./context.js"
import { sharedEntries } from "./entries.js"
import { type AttemptRecord, recordFailure, recordRoute } from "./requestLog.js"

const settingsOf = ({ key, snapshot: { config } }: RequestContext) => ({
  auto: key?.cache?.auto ?? config.cache?.auto ?? true,
  keepWarm: key?.cache?.keepWarm ?? config.cache?.keepWarm ?? false
})

/** Each renewal is let in and charged by the config of its own moment, and not by that of the request it repeats. */
const renewerFor = (first: RequestContext, routeId: string, accountId: string): Renewer => {
  const { state, now, key: given, record } = first
  const { requestId } = record
  return {
    shared: sharedEntries(first, "owners"),
    send: (renewal) =>
      Effect.gen(function* () {
        const { snapshot } = state
        const key = given && snapshot.keys.get(given.sha256.toLowerCase())
        const record = { requestId, endpoint: "renewal", key: key?.id, attempts: [] }
        const context = { state, snapshot, key, now, record, headers: {}, replyHeaders: {}, arrivedAt: now() }
        const route = snapshot.find(routeId).find(({ id }) => id === routeId)
        const account = route?.accounts.find(({ id }) => id === accountId)
        if (route === undefined || account === undefined || state.isDraining || !settingsOf(context).keepWarm) return
        const isAllowed = key
          ? mayCallModels(key, now()) && isListed(key.models ?? ["*"], route)
          : snapshot.keys.size === 0
        if (!isAllowed) return

        yield* Effect.acquireRelease(Effect.sync(snapshot.retain), (release) => release())
        const model = yield* Effect.orElse(route.model(account), () => Effect.interrupt)
        const onSpend = (spend: Spend): void => countSpend(context, route, spend)
        recordRoute(record, route)
        const renewing = inSpendScope(model.request(renewal), [chargeToKey(context), { onSpend }])
        const attempt: AttemptRecord = { route: route.id, account: account.id || undefined, outcome: "interrupted" }
        return yield* renewing.pipe(
          Effect.tap(() => void (attempt.outcome = "success")),
          Effect.tapError((error) =>
            Effect.sync(() => recordFailure(attempt, error._tag === "ApiError" ? error.kind : error._tag, error))
          ),
          Effect.ensuring(Effect.logInfo("renewal", Object.assign(record, { attempts: [attempt] })))
        )
      }).pipe(Effect.scoped)
  }
}

export const withAutopilot = (context: RequestContext, route: Route, account: Account, model: Service): Calls => {
  const { auto, keepWarm } = settingsOf(context)
  if (route.offering.promptCache !== true || !(auto || keepWarm)) return model
  const renewer = keepWarm && isInCatalog(route) ? renewerFor(context, route.id, account.id) : undefined
  return context.state.autopilot.steer(model, () => ({ owner: tenantOf(context), account: account.id, auto, renewer }))
}
