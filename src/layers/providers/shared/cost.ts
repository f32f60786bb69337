import type { Snapshot } from "../../../schema/catalog/snapshot.js"
import type { Cost } from "../../../schema/Cost.js"
import { findService, type ServiceLookup } from "../../../services/internal/lookup.js"
import { guardedPrice } from "../../../services/internal/price.js"
import { Pricing } from "../../../services/Pricing.js"
import type { Target } from "./protocol.js"
import type { Reply } from "./reply/reply.js"

const UNITEMISED = { input: "0", cacheWrite: "0", cacheRead: "0", output: "0", saved: "0" }

/** The estimate, with the provider's own bill beside it. Where only the bill is known, that is the total. */
export const costOf = (
  { metering, modelName: answeredBy }: Reply,
  { providerName, modelName }: Target,
  at: number,
  catalog: Snapshot,
  lookup: ServiceLookup,
  warn: (message: string) => void
): Cost | undefined => {
  if (metering === undefined) return undefined
  const { usage, billed } = metering
  const pricing = findService(lookup, Pricing)
  const price = (modelName: string): Cost | undefined =>
    guardedPrice(pricing, catalog, { providerName, modelName, usage, at }, warn)
  // A deployment or a router has no price of its own, but its reply names the model behind it.
  const estimate =
    price(modelName) ?? (answeredBy === undefined || answeredBy === modelName ? undefined : price(answeredBy))
  if (billed === undefined) return estimate
  return { ...(estimate ?? { total: billed, ...UNITEMISED, other: billed }), reported: billed }
}
