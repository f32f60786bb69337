import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { embeddedSnapshot } from "../../schema/catalog/embedded.js"
import { listPrice, type OnMissingRate, type PriceQuery } from "../../schema/catalog/estimate.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import { Cost } from "../../schema/Cost.js"
import { decodeInput } from "../../schema/internal/decodeInput.js"
import { Catalog } from "../Catalog.js"
import type { Service } from "../Pricing.js"
import { serviceIn, type ServiceLookup } from "./lookup.js"

const checkCost = decodeInput(Schema.UndefinedOr(Cost), "ignore")

/**
 * The catalog that prices a provider's call. Unlike other services, the layer's own wins: a catalog is whole, so the
 * caller's would hide the offerings that the model was set up with.
 */
export const catalogIn = ([caller, layer]: ServiceLookup): Snapshot => {
  const own = serviceIn(layer, Catalog) ?? embeddedSnapshot
  return own === embeddedSnapshot ? (serviceIn(caller, Catalog) ?? own) : own
}

/** A fault in the user's own pricing must lose neither a reply that is paid for nor a report. */
export const guardedPrice = (
  pricing: Service | undefined,
  catalog: Snapshot | undefined,
  query: PriceQuery,
  warn: (message: string) => void,
  onMissing?: OnMissingRate
): Cost | undefined => {
  const listed = (asked = query): Cost | undefined => catalog && listPrice(catalog, asked, onMissing)
  if (pricing === undefined) return listed()
  return Either.try({
    try: () => pricing.price(query, listed, onMissing),
    catch: () => ({ message: "It threw." })
  }).pipe(
    Either.flatMap((cost) => checkCost(cost, "cost")),
    Either.getOrElse(({ message }) => void warn(`The Pricing service failed, so a reply has no estimate. ${message}`))
  )
}
