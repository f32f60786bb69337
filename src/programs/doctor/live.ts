// The doctor on traffic as it comes. It gives what it has found since it was last asked, by day, key, team and model.
import * as Duration from "effect/Duration"
import { readRequest } from "../../schema/cache/read.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import { addLosses, type DailyLosses, type Losses, nameOfRow, NO_LOSSES } from "../../schema/gateway/losses.js"
import { isJson, isObject, parseJson } from "../../schema/internal/json.js"
import { subtract } from "../../schema/spend/decimal.js"
import type * as Pricing from "../../services/Pricing.js"
import type { SentRequest } from "../../services/spendScope.js"
import { makeAnalyzer } from "./analyze.js"
import type { Root } from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"
import type { Cause, Finding } from "./report.js"
import { forbidsRenewal } from "./withAutopilot.js"

/** Where a request's losses are counted. */
export interface Origin extends Omit<DailyLosses, keyof Losses> {
  readonly hasKeepWarm: boolean
  readonly hasAutopilot?: boolean
}

/** A request with no text of its prompt in it. It is JSON. */
export interface Digest {
  readonly origin: Origin
  readonly entry: Omit<ParsedEntry, "line" | "texts" | "settings">
}

export const digestOf = ({ url, body, spend, ...traits }: SentRequest, origin: Origin): Digest | undefined => {
  const json = parseJson(new TextDecoder().decode(body))
  const reading = isObject(json) && isJson(json) ? readRequest({ url, body: json }) : undefined
  if (!reading?.outline.blocks.length) return undefined
  const { at, usage, cost, providerName, renewal: isRenewal } = spend
  // Behind a proxy the URL names no vendor.
  const outline = { ...reading.outline, provider: reading.outline.provider ?? providerName }
  const isUnrenewable = forbidsRenewal(reading)
  return {
    origin,
    entry: { outline, at: Date.parse(at), usage, cost, owner: origin.key, isRenewal, isUnrenewable, ...traits }
  }
}

/** A miss that a later turn could clear stands if none has come in this time. */
const DOUBT_MILLIS = Duration.toMillis("1 hour")

const nameOfRoot = (cause: Cause, { place }: Root): string => `${cause} ${place}`

const fixOf = ({ cause, mend }: Finding, { hasAutopilot }: Origin): string =>
  cause === "noCachePoint" && hasAutopilot
    ? "Put a cache point after the part that repeats. The autopilot adds none to a request that has its own, or that looks like a one-off."
    : mend

/** Sums of losses, until they are stored. */
export class LossSums {
  #rows = new Map<string, DailyLosses>()

  add({ day, team, key, model }: Omit<DailyLosses, keyof Losses>, losses: Partial<Losses>): void {
    const row = { ...NO_LOSSES, ...losses, day, team, key, model }
    const before = this.#rows.get(nameOfRow(row))
    this.#rows.set(nameOfRow(row), before ? addLosses(before, row) : row)
  }

  take(): ReadonlyArray<DailyLosses> {
    const rows = [...this.#rows.values()]
    this.#rows = new Map()
    return rows
  }
}

export interface LiveAnalyzer {
  /** Takes requests in about the order in which they were sent. */
  readonly analyze: (digest: Digest) => void
  /** Counts what follows from no request having come until `time`. */
  readonly advance: (time: number) => void
}

export const makeLiveAnalyzer = (sums: LossSums, catalog: Snapshot, pricing?: Pricing.Service): LiveAnalyzer => {
  const analyzer = makeAnalyzer<Origin>(
    {
      addRequest: ({ origin }: ParsedEntry & Partial<Digest>) => (sums.add(origin!, { examined: 1 }), origin!),
      addFinding: ({ finding, root, position: origin }) => {
        const { cause, lostTokens, lostCost } = finding
        const loss = { cause, summary: root.summary, fix: fixOf(finding, origin), requests: 1, lostTokens, lostCost }
        sums.add(origin, { roots: { [nameOfRoot(cause, root)]: loss } })
      },
      addCostOfFix: (_, { cause, root, amount }, origin) =>
        sums.add(origin, { costsOfFixes: { [nameOfRoot(cause, root)]: amount } }),
      addReplayed: (origin, withKeepWarm, extra) => {
        if (!origin.hasKeepWarm) sums.add(origin, { keepWarmSaving: withKeepWarm ? subtract("0", extra) : extra })
      }
    },
    catalog,
    pricing,
    0
  )
  return {
    analyze: ({ origin, entry }) => analyzer.analyze(Object.assign({ line: 0, origin }, entry)),
    advance: (time) => analyzer.advance(time, DOUBT_MILLIS)
  }
}
