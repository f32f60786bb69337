// What a request tells the log, the metrics and the work in the background.
import type { StoredAttempt } from "../../../schema/gateway/requests.js"
import { chargedUsd, hasCharge, mayBeBilled, type Spend } from "../../../schema/spend/spend.js"
import { addSums, modelOf, tallyOf } from "../../../schema/spend/totals.js"
import type { SentRequest } from "../../../services/spendScope.js"
import type { Route } from "../routing/directory.js"
import { cacheSettingsOf, type RequestContext, tenantOf } from "./context.js"
import { type AttemptRecord, recordSpend } from "./requestLog.js"

export const countSpend = (context: RequestContext, route: Route, spend: Spend): void => {
  const { record, spends, state, key } = context
  recordSpend(record, spend)
  spends.push([record.attempts.at(-1), spend])
  state.metrics.spent(tenantOf(context), route.id, spend)
  if (key) state.monitor.alerts.spentBy(key)
}

export const examine = (context: RequestContext, sent: SentRequest): void => {
  const { state, snapshot, key } = context
  if (snapshot.config.doctor === false || state.spend.records === undefined) return
  const { spend } = sent
  const party = { team: key?.team, key: key?.id, model: modelOf(spend) }
  const { keepWarm: hasKeepWarm, auto: hasAutopilot } = cacheSettingsOf(context)
  state.monitor.doctor.examine(sent, { day: spend.at.slice(0, 10), ...party, hasKeepWarm, hasAutopilot })
}

/** A wrapper may have made several calls for one attempt. */
const storedAttempt = (
  { providerRequestId: _, ...attempt }: AttemptRecord,
  spends: ReadonlyArray<Spend>
): StoredAttempt => {
  if (!spends.some((it) => hasCharge(it) || mayBeBilled(it))) return Object.assign(attempt, { cost: "0" })
  const sums = spends.map(tallyOf).reduce(addSums)
  const { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = sums
  return Object.assign(attempt, {
    inputTokens,
    cacheReadTokens,
    cacheWriteTokens,
    outputTokens,
    cost: spends.some(chargedUsd) ? sums.cost : undefined,
    estimated: sums.estimatedRequests > 0 || undefined,
    unpriced: sums.unpricedRequests > 0 || undefined
  })
}

/** Puts a model request that has ended among the recent ones. */
export const keepRequest = ({ state, record, spends, arrivedAt, now }: RequestContext, status: number): void => {
  if (state.spend.records === undefined) return
  const { requestId: id, endpoint, team, key, cache, brokeOff } = record
  const spendsOf = (attempt: AttemptRecord) => spends.flatMap(([it, spend]) => (it === attempt ? spend : []))
  const [lastAttempt, lastSpend] = spends.at(-1) ?? []
  const last = record.attempts.at(-1)
  const attempts = record.attempts.map((attempt) => storedAttempt(attempt, spendsOf(attempt)))
  const isFree = attempts.length > 0 && attempts.every(({ cost }) => cost === "0")
  state.monitor.requests.add({
    id,
    at: new Date(arrivedAt).toISOString(),
    endpoint,
    team,
    key,
    // As its spend is reported, where it has any.
    model: lastSpend && lastAttempt === last ? modelOf(lastSpend) : (last?.route ?? record.model),
    status,
    millis: now() - arrivedAt,
    cache,
    brokeOff,
    cost: isFree ? "0" : record.cost,
    attempts
  })
}
