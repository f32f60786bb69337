import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import * as Cost from "../Cost.js"
import { JsonObject } from "../internal/json.js"
import * as Usage from "../Usage.js"
import { subtract } from "./decimal.js"
import { foldIterations } from "./iterations.js"

/** The ids that tie a request to the work that it belongs to. */
const ownerFields = {
  runId: optional(Schema.String),
  conversationId: optional(Schema.String),
  sessionId: optional(Schema.String),
  agentName: optional(Schema.String)
}
export type Owner = Schema.Struct.Type<typeof ownerFields>

export const ownerOf = ({ runId, conversationId, sessionId, agentName }: Owner = {}): Owner => ({
  ...(runId !== undefined && { runId }),
  ...(conversationId !== undefined && { conversationId }),
  ...(sessionId !== undefined && { sessionId }),
  ...(agentName !== undefined && { agentName })
})

/** What one attempt used and cost, however it ended. */
export const Spend = Schema.Struct({
  /** The attempt's own, the same in the ledger and the audit log. Entries that version 0.1 stored have none. */
  id: optional(Schema.String),
  /** When it was sent, as an ISO time. */
  at: Schema.String,
  providerName: Schema.String,
  modelName: Schema.String,
  ...ownerFields,
  /** The `metadata` of the run that it was made for, without credentials. Only a ledger's entry has it. */
  metadata: optional(JsonObject),
  /** The gateway key and the budgets that it was charged to, such as `key:team-a`. */
  accounts: optional(Schema.Array(Schema.String)),
  /** Nobody made the request: it kept a prompt cached. All that it cost counts against `cost.saved`. */
  renewal: optional(Schema.Literal(true)),
  outcome: Schema.Literal("success", "failure", "interrupted"),
  /** What the provider reported. */
  usage: Usage.Usage,
  /** What is charged in place of `usage`, where the provider's count is missing or early. */
  estimate: optional(Usage.Usage),
  /** Of `estimate`, or else of `usage`. Absent when the price is not known. */
  cost: optional(Cost.Cost),
  /** The attempt ended before the provider's final count, so the real bill may be higher. */
  partial: Schema.Boolean
})
export interface Spend extends Schema.Schema.Type<typeof Spend> {}

export const chargedUsage = ({ usage, estimate }: Spend): Usage.Usage => foldIterations(estimate ?? usage)

export const chargedUsd = ({ cost }: Pick<Spend, "cost">): string | undefined => cost?.reported ?? cost?.total

/** Whether there is anything to add to a total. */
export const hasCharge = (spend: Spend): boolean => chargedUsage(spend).totalTokens > 0 || spend.cost !== undefined

/** Without a cache a renewal would not have been sent, so its read is no saving. */
export const asRenewal = (cost: Cost.Cost): Cost.Cost => ({ ...cost, saved: subtract("0", chargedUsd({ cost })!) })

/** Completes `spend`. The cost of estimated counts is marked as such, unless the provider has stated its bill. */
export const withCost = (spend: Spend, estimate: Usage.Usage | undefined, cost: Cost.Cost | undefined): Spend => {
  if (cost === undefined) return Object.assign(spend, estimate && { estimate })
  const charged = spend.renewal ? asRenewal(cost) : cost
  // A spread that a new field follows would get a hidden class of its own on every call.
  const marked =
    estimate && cost.reported === undefined ? Object.assign({}, charged, { estimatedRequests: 1 }) : charged
  return Object.assign(spend, estimate && { estimate }, { cost: marked })
}

/** The sum of some attempts. Each was priced by itself, in its own tier. */
export interface Totals {
  readonly usage: Usage.Usage
  /** Absent while no attempt had a known cost. */
  readonly cost?: Cost.Cost | undefined
  /** Attempts that may have been billed, and that `cost` leaves out. */
  readonly unpricedRequests: number
}

export const noSpend: Totals = { usage: Usage.zero, unpricedRequests: 0 }

/** A request that the provider turned away costs nothing, and nor does a reply that no provider gave, as a double's. */
export const mayBeBilled = ({ outcome, partial, usage }: Spend): boolean =>
  (outcome === "success" && usage.requests > 0) || partial || foldIterations(usage).totalTokens > 0

/** Whether the model wrote something that has no known cost. An attempt that was left before that shows nothing. */
export const isUnpriced = (spend: Spend): boolean =>
  spend.cost === undefined && (spend.outcome === "success" ? mayBeBilled(spend) : chargedUsage(spend).outputTokens > 0)

export const addSpend = (totals: Totals, spend: Spend): Totals => {
  const usage = Usage.add(totals.usage, chargedUsage(spend))
  const unpriced = spend.cost === undefined ? Number(mayBeBilled(spend)) : (spend.cost.unpricedRequests ?? 0)
  const unpricedRequests = totals.unpricedRequests + unpriced
  const known = [totals.cost, spend.cost].filter((cost) => cost !== undefined)
  if (known.length === 0) return { usage, unpricedRequests }
  return { usage, cost: { ...Cost.sum(known), ...(unpricedRequests > 0 && { unpricedRequests }) }, unpricedRequests }
}
