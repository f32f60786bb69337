import * as Either from "effect/Either"
import { findModel, findOffering } from "../../schema/catalog/lookup.js"
import { routeId } from "../../schema/catalog/offering.js"
import type { Snapshot } from "../../schema/catalog/snapshot.js"
import { vendors } from "../../schema/catalog/vendors.js"
import { nearest } from "../../schema/internal/nearest.js"
import type { ModelProfile } from "../../schema/ModelProfile.js"
import type { ModelConfig, ProviderAlias } from "../../schema/Presets.js"

/** The model that a spec asks for. */
export interface Model {
  /** `VENDOR/MODEL`, as `Provider.layer` takes it. */
  readonly id: string
  /** What `config_preset` lays over the catalog's profile. */
  readonly profile?: Partial<ModelProfile> | undefined
  /** The caller's alias, if `model_id` named one. */
  readonly alias?: ProviderAlias | undefined
}

export type Aliases = ReadonlyMap<string, ProviderAlias>

const BUILT_IN: ReadonlyMap<string, string> = new Map([
  ["claude-sonnet", "anthropic/claude-sonnet-5-6"],
  ["grok", "xai/grok-4.5"]
])

/** Whoever runs a local server or an Azure resource names its models. */
const takesAnyName = (vendorName: string): boolean => {
  const vendor = vendors.get(vendorName)
  return vendor !== undefined && (vendor.keyVariable === undefined || vendor.baseUrl === undefined)
}

const findId = (name: string, catalog: Snapshot): string | undefined => {
  const [, vendor, model] = /^([^/]+)\/(.+)$/.exec(name) ?? []
  if (vendor !== undefined && model !== undefined) {
    if (takesAnyName(vendor) || findOffering(catalog, vendor, model) !== undefined) return name
    // A prompt that was meant for one vendor must not go to another that has the model.
    if (vendors.has(vendor)) return undefined
  }
  const offering = findModel(catalog, name)
  return offering && (vendor === undefined || offering.model === name) ? routeId(offering) : undefined
}

/**
 * Looks in the caller's aliases, then the built-in ones, then the catalog. The caller puts the id's path before an
 * error.
 */
export const resolveModel = (name: string, aliases: Aliases, catalog: Snapshot): Either.Either<Model, string> => {
  const alias = aliases.get(name)
  if (alias !== undefined) return Either.right({ id: `${alias.providerName}/${alias.modelName}`, alias })
  const id = BUILT_IN.get(name) ?? findId(name, catalog)
  if (id !== undefined) return Either.right({ id })
  const ids = catalog.offerings.map((offering) => (name.includes("/") ? routeId(offering) : offering.providerModel))
  const closest = nearest(name, new Set([...aliases.keys(), ...BUILT_IN.keys(), ...ids]), 3)
  return Either.left(
    `is "${name}", which is no alias and is not in the catalog. The nearest are ${closest.join(", ")}.`
  )
}

/** Where the model is reached over another protocol than the config's, as Claude is on Bedrock, only the window holds. */
export const withConfig = (model: Model, { protocol, profile, contextWindow }: ModelConfig): Model => {
  const protocols = model.alias ? [model.alias.protocol] : vendors.get(model.id.split("/", 1)[0]!)?.protocols
  return { ...model, profile: (protocols?.includes(protocol) ?? true) ? profile : { contextWindow } }
}
