import type { Capabilities, ModelProfile, Protocol } from "../ModelProfile.js"
import { bedrockCapabilities, claudeNameOf, withoutArn } from "./bedrock.js"
import { makeSearch, normaliseName, type Search } from "./names.js"
import { capabilitiesOf, type Offering } from "./offering.js"
import type { Snapshot } from "./snapshot.js"
import { vendors } from "./vendors.js"

interface Searches {
  readonly byProvider: Map<string, Search>
  anywhere?: Search
}

// Built on first use: most programs ask about one provider.
const searches = new WeakMap<Snapshot, Searches>()

const searchesOf = (snapshot: Snapshot): Searches => {
  if (!searches.has(snapshot)) searches.set(snapshot, { byProvider: new Map() })
  return searches.get(snapshot)!
}

/** Case, a prefix and a date do not matter, but no other suffix inherits: `claude-opus-5-6` is not `claude-opus-5`. */
export const findOffering = (snapshot: Snapshot, providerName: string, modelName: string): Offering | undefined => {
  const { byProvider } = searchesOf(snapshot)
  let search = byProvider.get(providerName)
  if (search === undefined) {
    search = makeSearch(
      snapshot.offerings.filter(({ provider }) => provider === providerName),
      ({ providerModel }) => providerModel,
      ({ aliases = [] }) => aliases
    )
    byProvider.set(providerName, search)
  }
  return search(modelName) ?? (modelName.startsWith("arn:") ? search(withoutArn(modelName)) : undefined)
}

const isResold = ({ provider, model }: Offering): boolean => !model.startsWith(`${provider}/`)

/** As `findOffering`, at any provider. The model's own maker comes first. */
export const findModel = (snapshot: Snapshot, modelId: string): Offering | undefined =>
  (searchesOf(snapshot).anywhere ??= makeSearch(
    snapshot.offerings.toSorted((a, b) => Number(isResold(a)) - Number(isResold(b))),
    ({ model }) => model,
    ({ providerModel, aliases = [] }) => [providerModel, ...aliases]
  ))(modelId)

export interface ProfileQuery {
  readonly providerName: string
  readonly modelName: string
  readonly protocol: Protocol
}

/** Of an offering that the catalog lacks, only the way to ask for caching is guessed. */
const guessCaching = (snapshot: Snapshot, { providerName, modelName, protocol }: ProfileQuery): Capabilities => {
  if (protocol !== "openai-chat" && protocol !== "openai-responses") return {}
  const name = normaliseName(modelName)
  const elsewhere = findModel(snapshot, modelName)
  const cacheBreakpoints = elsewhere?.cacheBreakpoints ?? /^gpt-5[.-]6(-|$)/.test(name)
  const cacheControlParts = providerName === "openrouter" && !cacheBreakpoints && elsewhere?.promptCache === true
  return {
    cacheBreakpoints,
    derivesCacheKey: /^(gpt-|chatgpt-|o[134])/.test(name),
    ...(cacheControlParts && { cacheControlParts })
  }
}

/** The maker's own row says what a model can do at a host that has no row for it. Its prices do not carry over. */
const findAtMaker = (snapshot: Snapshot, { providerName, modelName }: ProfileQuery): Offering | undefined => {
  // Codex serves OpenAI's models on a subscription, so it has no rows and no prices of its own.
  if (providerName === "codex") return findOffering(snapshot, "openai", modelName)
  if (providerName === "vertex") return findOffering(snapshot, "google", modelName)
  const claude = providerName === "bedrock" ? claudeNameOf(modelName) : undefined
  return claude === undefined ? undefined : findOffering(snapshot, "anthropic", claude)
}

export const resolveProfile = (snapshot: Snapshot, query: ProfileQuery): ModelProfile => {
  const { providerName, modelName, protocol } = query
  const source = findOffering(snapshot, providerName, modelName) ?? findAtMaker(snapshot, query)
  const vendor = vendors.get(providerName)
  return {
    protocol,
    ...(vendor?.protocols[0] === protocol && vendor.capabilities),
    ...(protocol === "bedrock" && bedrockCapabilities(modelName)),
    ...(source === undefined ? guessCaching(snapshot, query) : capabilitiesOf(source)),
    ...(providerName === "codex" && { derivesCacheKey: false })
  }
}
