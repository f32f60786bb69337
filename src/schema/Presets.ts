import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type { UnknownPreset } from "./ModelError.js"
import { ModelProfile, Protocol } from "./ModelProfile.js"
import { ModelSettings } from "./ModelSettings.js"
import { HttpConfig } from "./presets/http.js"
import { configPresets, ModelConfig, settingsPresets } from "./presets/tables.js"

export { ModelConfig } from "./presets/tables.js"
export { HttpConfig, httpConfig } from "./presets/http.js"

/** The settings with this exact name or alias, such as `anthropic_high`. */
export const getModelSettings = (name: string): Either.Either<ModelSettings, UnknownPreset> =>
  Either.map(settingsPresets.resolve(name), ({ value }) => value)

/** The config with this exact name or alias, such as `claude_200k`. */
export const getModelConfig = (name: string): Either.Either<ModelConfig, UnknownPreset> =>
  Either.map(configPresets.resolve(name), ({ value }) => value)

/** Every name that `getModelSettings` takes, aliases included, sorted. */
export const listModelSettingsPresets = (): ReadonlyArray<string> => settingsPresets.names()

/** Every name that `getModelConfig` takes, aliases included, sorted. */
export const listModelConfigPresets = (): ReadonlyArray<string> => configPresets.names()

/** A model with its settings and its config. It holds no URL and no key. */
export const RuntimePreset = Schema.Struct({
  /** The two presets' own names, as in `anthropic_high+claude_200k`. */
  name: Schema.String,
  /** What your application calls the model. */
  modelId: Schema.String,
  providerName: Schema.String,
  /** What the provider calls it. */
  modelName: Schema.String,
  protocol: Protocol,
  settings: ModelSettings,
  config: ModelConfig
})
export interface RuntimePreset extends Schema.Schema.Type<typeof RuntimePreset> {}

/** Resolves a settings preset and a config preset for one model. The protocol is the config's. */
export const modelRuntimePreset = (
  modelId: string,
  providerName: string,
  modelName: string,
  settingsPreset: string,
  configPreset: string
): Either.Either<RuntimePreset, UnknownPreset> =>
  Either.zipWith(settingsPresets.resolve(settingsPreset), configPresets.resolve(configPreset), (settings, config) => ({
    name: `${settings.name}+${config.name}`,
    modelId,
    providerName,
    modelName,
    protocol: config.value.protocol,
    settings: settings.value,
    config: config.value
  }))

/** All that is needed to build a client for one model, under a name of your own. */
export const ProviderAlias = Schema.Struct({
  alias: Schema.String,
  providerName: Schema.String,
  modelName: Schema.String,
  protocol: Protocol,
  http: HttpConfig,
  /** Laid over what the catalog knows of the model. */
  profile: ModelProfile,
  defaultSettings: ModelSettings
})
export interface ProviderAlias extends Schema.Schema.Type<typeof ProviderAlias> {}

/** Joins a runtime preset to an endpoint. The alias is the preset's `modelId`. */
export const providerAlias = (preset: RuntimePreset, http: HttpConfig): ProviderAlias => ({
  alias: preset.modelId,
  providerName: preset.providerName,
  modelName: preset.modelName,
  protocol: preset.protocol,
  http,
  profile: preset.config.profile,
  defaultSettings: preset.settings
})

/** Aliases by name. A repeated name replaces the earlier entry, so put your overrides last. */
export const aliasRegistry = (aliases: Iterable<ProviderAlias>): ReadonlyMap<string, ProviderAlias> =>
  new Map(Array.from(aliases, (entry) => [entry.alias, entry]))
