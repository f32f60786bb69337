import type { ModelError } from "../../../schema/ModelError.js"
import { add } from "../../../schema/spend/decimal.js"
import { chargedUsage, chargedUsd, hasCharge, type Spend } from "../../../schema/spend/spend.js"
import { nameOfError } from "../../../services/internal/callbacks.js"
import { isInCatalog, type Route } from "../routing/directory.js"

export interface AttemptRecord {
  readonly route: string
  /** Where the provider has a pool. */
  readonly account?: string | undefined
  outcome: string
  /** The provider's status and its names for the error and the request. */
  status?: number | undefined
  errorType?: string | undefined
  providerRequestId?: string | undefined
}

/** What is logged and counted of a request. All its text is the gateway's, the config's, the catalog's or a provider's code. */
export interface RequestRecord {
  readonly requestId: string
  /** The route's pattern, since a path may hold anything. */
  endpoint: string
  key?: string | undefined
  team?: string | undefined
  model?: string
  provider?: string
  cache?: "HIT" | "MISS"
  readonly attempts: Array<AttemptRecord>
  inputTokens?: number
  outputTokens?: number
  /** US dollars, over all attempts. */
  cost?: string
  /** Set when those figures rest on an estimate. */
  estimated?: true
  /** Why the key's budget could not be read. */
  storeError?: string
  /** Set when a stream that began with a 200 ended in an error. */
  brokeOff?: true
}

export const recordRoute = (record: RequestRecord, route: Route): void => {
  record.model = isInCatalog(route) ? route.offering.model : route.id
  record.provider = route.offering.provider
}

/** A code cannot be a piece of the prompt. */
const asCode = (text: string | undefined): string | undefined => (/^[\w.:-]{1,80}$/.test(text ?? "") ? text : undefined)

export const recordFailure = (attempt: AttemptRecord, outcome: string, error: ModelError): void => {
  attempt.outcome = outcome
  if (error._tag === "ExtensionError") attempt.errorType = `${error.source}: ${nameOfError(error.cause)}`
  if (error._tag !== "ApiError") return
  attempt.status = error.statusCode
  attempt.errorType = asCode(error.type)
  attempt.providerRequestId = asCode(error.requestId)
}

export const recordSpend = (record: RequestRecord, spend: Spend): void => {
  if (!hasCharge(spend)) return
  const [usage, usd] = [chargedUsage(spend), chargedUsd(spend)]
  record.inputTokens = (record.inputTokens ?? 0) + usage.inputTokens
  record.outputTokens = (record.outputTokens ?? 0) + usage.outputTokens
  if (usd !== undefined) record.cost = record.cost === undefined ? usd : add(record.cost, usd)
  if (spend.estimate !== undefined) record.estimated = true
}
