import { constVoid } from "effect/Function"
import { overProtocol, type Scheme, type Tariff, tariffOf } from "../../../schema/autopilot/tariff.js"
import { namesClaude } from "../../../schema/cache/address.js"
import { findService, type ServiceLookup } from "../../../services/internal/lookup.js"
import { catalogIn, guardedPrice } from "../../../services/internal/price.js"
import { withPricesOf } from "../../../services/internal/scopedCall.js"
import type { Service } from "../../../services/ModelAdapter.js"
import { Pricing } from "../../../services/Pricing.js"
import { knownToTakePoints } from "../../providers/bedrock/cache.js"
import type { Cache } from "./marking.js"

const schemeOf = ({ providerName, profile }: Service): Scheme | undefined => {
  if (profile.promptCache === false || providerName === "codex") return undefined
  if (profile.protocol === "anthropic") return "marks"
  if (profile.protocol === "bedrock") return knownToTakePoints(profile) ? "marks" : undefined
  if (profile.cacheBreakpoints === true) return "breakpoints"
  return profile.protocol === "openai-chat" && profile.cacheControlParts === true ? "marks" : undefined
}

/** Many of OpenRouter's models take marks and have no use for them, as they cache every prefix at no charge. */
const needsMarks = ({ profile, modelName }: Service, { isPriced, lifetimes }: Tariff): boolean =>
  profile.cacheControlParts !== true || namesClaude(modelName) || (isPriced && lifetimes[0].write > 1)

/** What is the same for all calls of a model. */
type CacheTerms = Omit<Cache, "id" | "model">

const known = new WeakMap<
  Service,
  { readonly pricing: unknown; readonly catalog: unknown; readonly cache: CacheTerms | undefined }
>()

/** Gives `undefined` for a model whose cache leaves nothing to decide. */
export const cacheOf = (model: Service, given: ServiceLookup, at: number): CacheTerms | undefined => {
  const scheme = schemeOf(model)
  if (scheme === undefined) return undefined
  const lookup = withPricesOf(model, given)
  const pricing = findService(lookup, Pricing)
  const catalog = catalogIn(lookup)
  const earlier = known.get(model)
  if (earlier !== undefined && earlier.pricing === pricing && earlier.catalog === catalog) return earlier.cache

  const { providerName, modelName, profile } = model
  const priced = tariffOf(scheme, profile.minCacheTokens, (usage) =>
    guardedPrice(pricing, catalog, { providerName, modelName, usage, at }, constVoid)
  )
  const tariff = overProtocol(priced, scheme, profile.protocol)
  const cache = needsMarks(model, tariff) ? { catalog, scheme, tariff } : undefined
  known.set(model, { pricing, catalog, cache })
  return cache
}
