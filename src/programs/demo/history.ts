// What a gateway would have kept of that traffic, by the cache model, the catalog's prices and the live doctor.
import { makeCache } from "../../schema/cache/cache.js"
import { rulesFor } from "../../schema/cache/rules.js"
import { listPrice } from "../../schema/catalog/estimate.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import type { DailyLosses } from "../../schema/gateway/losses.js"
import type { StoredAttempt, StoredRequest } from "../../schema/gateway/requests.js"
import { type Spend, withCost } from "../../schema/spend/spend.js"
import { accountOf, modelOf } from "../../schema/spend/totals.js"
import * as Usage from "../../schema/Usage.js"
import { LossSums, makeLiveAnalyzer } from "../doctor/live.js"
import { type Call, callsUntil, sentTo } from "./traffic.js"

export interface History {
  readonly spends: ReadonlyArray<Spend>
  readonly requests: ReadonlyArray<StoredRequest>
  readonly losses: ReadonlyArray<DailyLosses>
}

type Mishap = "overloaded" | "malformed" | "callerLeft"

/** One call in so many, of those that it can happen to. */
const ONE_IN = { overloaded: 12, malformed: 50, callerLeft: 40 }

/** They are counted from the latest call, so that the recent requests show one of each. */
const mishapsAmong = (calls: ReadonlyArray<Call>): ReadonlyMap<Call, Mishap> => {
  const pick = (mishap: Mishap, isOpenTo: (call: Call) => boolean) =>
    calls
      .filter(isOpenTo)
      .reverse()
      .flatMap((call, at) => (at % ONE_IN[mishap] === 1 ? [[call, mishap] as const] : []))
  return new Map([
    ...pick("overloaded", ({ client }) => client.fallback !== undefined),
    ...pick("malformed", ({ endsInToolCall }) => endsInToolCall),
    ...pick("callerLeft", ({ client, isLast }) => client.turns > 1 && isLast)
  ])
}

const OVERLOADED = { outcome: "overloaded", status: 529, errorType: "overloaded_error", cost: "0" }

const [FIRST_TOKEN_MILLIS, TOKEN_MILLIS] = [900, 9]

export const historyUntil = (now: number, catalog: Snapshot): History => {
  const [cache, sums] = [makeCache(), new LossSums()]
  const analyzer = makeLiveAnalyzer(sums, catalog)
  const [spends, requests] = [[] as Array<Spend>, [] as Array<StoredRequest>]

  const record = ({ client, at, outline }: Call, outcome: Spend["outcome"], usage: Usage.Usage): Spend => {
    const [providerName, modelName] = [outline.provider!, outline.model]
    const accounts = [accountOf("key", client.id), accountOf("team", client.team)]
    const identity = { id: `demo-${spends.length}`, at: new Date(at).toISOString(), providerName, modelName, accounts }
    const partial = outcome === "interrupted"
    const cost = outcome === "failure" ? undefined : listPrice(catalog, { providerName, modelName, usage, at })
    const spend = { ...identity, outcome, partial, usage: partial ? Usage.make({}) : usage }
    spends.push(withCost(spend, partial ? usage : undefined, cost))
    return spends.at(-1)!
  }

  const answer = (call: Call, outcome: "success" | "interrupted"): StoredAttempt => {
    const { client, at, outline, outputTokens, endsInToolCall } = call
    const { inputTokens, readTokens, writeTokens } = cache.serve(outline, rulesFor(catalog, outline), at)
    const counts = { inputTokens, cacheReadTokens: readTokens, cacheWriteTokens: writeTokens, outputTokens }
    const spend = record(call, outcome, Usage.make(counts))
    const [{ usage, cost, partial }, model] = [spend, modelOf(spend)]
    const origin = { day: spend.at.slice(0, 10), team: client.team, key: client.id, model, hasKeepWarm: false }
    if (!partial) analyzer.analyze({ origin, entry: { outline, at, usage, cost, owner: client.id, endsInToolCall } })
    return { route: model, outcome, ...counts, cost: cost?.total, estimated: partial || undefined }
  }

  const attemptsOf = (call: Call, mishap: Mishap | undefined): ReadonlyArray<StoredAttempt> => {
    if (mishap !== "overloaded") return [answer(call, mishap === "callerLeft" ? "interrupted" : "success")]
    const failed = { route: modelOf(record(call, "failure", Usage.make({}))), ...OVERLOADED }
    return [failed, answer({ ...call, outline: { ...call.outline, ...sentTo(call.client.fallback!) } }, "success")]
  }

  const log = ({ client, outline }: Call, at: number, status: number, attempts: ReadonlyArray<StoredAttempt>) => {
    const last = attempts.at(-1)
    requests.push({
      id: `demo-${requests.length}`,
      at: new Date(at).toISOString(),
      endpoint: outline.protocol === "anthropic" ? "/v1/messages" : "/v1/responses",
      team: client.team,
      key: client.id,
      model: last?.route,
      status,
      millis: last ? FIRST_TOKEN_MILLIS + TOKEN_MILLIS * last.outputTokens! : 1,
      cost: last?.cost,
      attempts
    })
  }

  const calls = callsUntil(now)
  const mishaps = mishapsAmong(calls)
  for (const call of calls) {
    const mishap = mishaps.get(call)
    if (mishap === "malformed") log(call, call.at - 5000, 400, [])
    log(call, call.at, mishap === "callerLeft" ? 499 : 200, attemptsOf(call, mishap))
  }
  analyzer.advance(now)
  return { spends, requests, losses: sums.take() }
}
