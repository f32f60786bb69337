import { withBill } from "../../../schema/catalog/costAt.js"
import type { MissingRate } from "../../../schema/catalog/estimate.js"
import { REGIONAL } from "../../../schema/catalog/prices.js"
import type { Cost } from "../../../schema/Cost.js"
import { isAbove } from "../../../schema/spend/decimal.js"
import * as Usage from "../../../schema/Usage.js"
import { findService } from "../../../services/internal/lookup.js"
import { catalogIn, guardedPrice } from "../../../services/internal/price.js"
import { Pricing } from "../../../services/Pricing.js"
import type { Reply } from "./reply/reply.js"
import type { Prepared } from "./request/prepare.js"
import type { Call } from "./send.js"
import type { Terms } from "./terms.js"

/** `usage` with these terms, wherever it does not name its own. */
export const withTerms = (asked: Terms, usage: Usage.Usage): Usage.Usage => {
  const { serviceTier = asked.serviceTier, speed = asked.speed, region = asked.region } = usage
  const { providerToolCalls = asked.providerToolCalls } = usage
  const isSame = serviceTier === usage.serviceTier && speed === usage.speed && region === usage.region
  return isSame && providerToolCalls === usage.providerToolCalls
    ? usage
    : Usage.make(Object.assign({}, usage, { serviceTier, speed, region, providerToolCalls }))
}

/** A reply does not say that it came from a regional endpoint. */
export const withEndpointRegion = ({ asked }: Prepared, usage: Usage.Usage): Usage.Usage =>
  asked.region === REGIONAL && usage.region !== REGIONAL ? Usage.make({ ...usage, region: REGIONAL }) : usage

/**
 * `usage` with the terms that were asked for. A discount counts only if the reply confirms it, as the standard price is
 * its upper bound. So does a region, which is named wherever counts are.
 */
export const withAssumedTerms = (prepared: Prepared, usage: Usage.Usage, hasCounts = true): Usage.Usage => {
  const { asked } = prepared
  const serviceTier = asked.serviceTier === "flex" ? undefined : asked.serviceTier
  return withTerms(
    { ...asked, serviceTier, region: hasCounts ? undefined : asked.region },
    withEndpointRegion(prepared, usage)
  )
}

/** A reply that does not name the terms that were asked for may have ignored them, or may not. */
const dearer = (asStated: Cost, asAsked: Cost | undefined): Cost | undefined =>
  asAsked && (isAbove(asAsked.total, asStated.total) ? asAsked : asStated)

/** The price of `usage`, with the provider's own bill beside it. The reply is told of a rate that was missing. */
export const costOf = (
  { client: { last }, prepared, lookup }: Pick<Call, "client" | "prepared" | "lookup">,
  reply: Reply,
  at: number,
  usage: Usage.Usage,
  warn: (message: string) => void
): Cost | undefined => {
  const { providerName, modelName } = prepared.prompt
  const [answeredBy, billed] = [reply.modelName ?? last?.modelName, reply.reported?.billed]
  const pricing = findService(lookup, Pricing)
  const catalog = catalogIn(lookup)
  const asked = withAssumedTerms(prepared, usage)
  const onMissing = (rate: MissingRate): void => void (reply.missingRate ??= rate)
  const price = (modelName: string): Cost | undefined => {
    const query = { providerName, modelName, usage, at }
    const cost = guardedPrice(pricing, catalog, query, warn, onMissing)
    return cost && asked !== usage
      ? dearer(cost, guardedPrice(pricing, catalog, { ...query, usage: asked }, warn, onMissing))
      : cost
  }
  // A deployment or a router has no price of its own, but its reply names the model behind it. Prices that only lack
  // a rate are still the ones that hold.
  const priced =
    price(modelName) ??
    (answeredBy === undefined || answeredBy === modelName || reply.missingRate ? undefined : price(answeredBy))
  return withBill(priced, billed)
}
