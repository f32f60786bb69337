import type * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import * as AST from "effect/SchemaAST"
import type * as Scope from "effect/Scope"
import { dirname, resolve as resolvePath } from "node:path"
import * as Provider from "../../layers/providers/Provider.js"
import { findModel, findOffering } from "../../schema/catalog/lookup.js"
import { routeId, type Snapshot, splitRouteId } from "../../schema/catalog/offering.js"
import { vendors } from "../../schema/catalog/vendors.js"
import { decodeInput, formatKey } from "../../schema/internal/decodeInput.js"
import { isList, isObject, type Json, overlayDefined } from "../../schema/internal/json.js"
import { nearest, suggestName } from "../../schema/internal/nearest.js"
import { SetupError, type UnknownPreset } from "../../schema/ModelError.js"
import type { ModelProfile } from "../../schema/ModelProfile.js"
import * as ModelSettings from "../../schema/ModelSettings.js"
import * as Presets from "../../schema/Presets.js"
import type { ModelConfig, ProviderAlias } from "../../schema/Presets.js"
import * as Catalog from "../../services/Catalog.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import * as Agent from "../agent/Agent.js"
import { AgentData } from "../agent/run/config.js"
import * as Toolset from "../agent/Toolset.js"
import { readTextFile } from "../shared/textFile.js"
import { ProviderTools, toProviderTools } from "./providerTools.js"
import { NamedServer, Servers, toToolsets } from "./servers.js"
import { snakeCase } from "./snakeCase.js"

/** The usual spelling first. */
const spellingsOf = (field: string): ReadonlyArray<string> => [
  snakeCase(field).replace(/^open_ai/, "openai"),
  snakeCase(field),
  field
]

const membersOf = (ast: AST.AST): ReadonlyArray<AST.AST> => (AST.isUnion(ast) ? ast.types.flatMap(membersOf) : [ast])

/** A path in the schema's casing, and as the file writes it. */
interface Path {
  readonly own: string
  readonly written: string
}

/**
 * Decodes a file's data, whose keys may be in snake_case or in camelCase. Only the fields of structs are renamed: keys
 * in a map, such as `extra_body`, are the provider's. A key with no value counts as absent, as when the lines under it
 * are commented out. An error gives its path as the file writes it.
 */
const decodeAnyCase =
  <A, I>(schema: Schema.Schema<A, I>) =>
  (input: unknown, root: string): Either.Either<A, string> => {
    const writtenPaths = new Map<string, string>()
    let problem: string | undefined

    const below = ({ own, written }: Path, key: string | number, writtenKey = key): Path => {
      const path = { own: own + formatKey(key), written: written + formatKey(writtenKey) }
      writtenPaths.set(path.own, path.written)
      return path
    }

    const rename = (value: Json | undefined, ast: AST.AST, path: Path): Json | undefined => {
      const members = membersOf(ast)
      const item = members.find(AST.isTupleType)?.rest[0]?.type
      if (isList(value) && item) return value.map((entry, at) => rename(entry, item, below(path, at)) ?? null)
      const { propertySignatures: fields = [], indexSignatures: [index] = [] } = members.find(AST.isTypeLiteral) ?? {}
      if (isObject(value) && index && AST.isTypeLiteral(index.type))
        return Record.map(value, (entry, key) => rename(entry, index.type, below(path, key)) ?? null)
      if (!isObject(value) || fields.length === 0) return value

      const names = fields.map(({ name }) => String(name))
      // A missing field is named in the usual spelling.
      for (const name of names) below(path, name, spellingsOf(name)[0])
      const renamed = new Map<string, Json | undefined>()
      for (const [key, entry] of Object.entries(value)) {
        const at = names.findIndex((name) => spellingsOf(name).includes(key))
        const name = names[at]
        if (name === undefined) {
          const choices = /[a-z][A-Z]/.test(key) ? names : names.map((name) => spellingsOf(name)[0]!)
          problem ??= `${path.written}${formatKey(key)} is not a known key. ${suggestName(key, choices)}`
          break
        }
        if (renamed.has(name)) problem ??= `${path.written}.${key} is given in two spellings. Keep one.`
        renamed.set(name, rename(entry ?? undefined, fields[at]!.type, below(path, name, key)))
      }
      return Object.fromEntries([...renamed].filter(([, entry]) => entry !== undefined))
    }

    const renamed = rename(input as Json, schema.ast, { own: root, written: root })
    if (problem !== undefined) return Either.left(problem)
    return Either.mapLeft(decodeInput(schema)(renamed, root), ({ path, message }) => {
      const known = [...writtenPaths.keys()].findLast((own) => path === own || path.startsWith(`${own}.`)) ?? ""
      return (writtenPaths.get(known) ?? "") + message.slice(known.length)
    })
  }

/** The model that a spec asks for. */
export interface Model {
  /** `VENDOR/MODEL`, as `Provider.layer` takes it. */
  readonly id: string
  /** What `config_preset` lays over the catalog's profile. */
  readonly profile?: Partial<ModelProfile> | undefined
  /** The caller's alias, if `model_id` named one. */
  readonly alias?: ProviderAlias | undefined
}

type Aliases = ReadonlyMap<string, ProviderAlias>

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
  const [vendor, model] = splitRouteId(name)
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
const resolveModel = (name: string, aliases: Aliases, catalog: Snapshot): Either.Either<Model, string> => {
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
const withConfig = (model: Model, { protocol, profile, contextWindow }: ModelConfig): Model => {
  const protocols = model.alias ? [model.alias.protocol] : vendors.get(model.id.split("/", 1)[0]!)?.protocols
  return { ...model, profile: (protocols?.includes(protocol) ?? true) ? profile : { contextWindow } }
}

/** A spec file, checked and resolved. */
export interface AgentSpec {
  /**
   * Its `settings` are the preset with the file's own laid over it, and its `toolsets` hold the file's provider tools, and
   * its MCP servers, which each run starts and ends. Spread it into `Agent.make` to add tools or an output.
   */
  readonly agent: Agent.Agent<string, never, never>
  readonly model: Model
}

/** How a spec's `model_id` is resolved. */
export interface Options {
  /** Your own names for models, from `Presets.aliasRegistry`. They come before the built-in ones and the catalog. */
  readonly aliases?: Aliases | undefined
  /** Takes the place of the file's `model_id`. As `VENDOR/MODEL`, it need not be in the catalog. */
  readonly modelId?: string | undefined
}

const { settings, ...agentFields } = AgentData.fields

const decodeSpec = decodeAnyCase(
  Schema.Struct({
    ...agentFields,
    mcpServers: optional(Servers),
    providerTools: optional(ProviderTools),
    model: Schema.Struct({
      modelId: Schema.String.annotations({
        description: "an alias or a model id, such as anthropic/claude-sonnet-5-6"
      }),
      settingsPreset: optional(Schema.String),
      settings,
      configPreset: optional(Schema.String)
    }).annotations({ description: "a block with a model_id" })
  }).annotations({ description: "a block of keys, such as name and model" })
)

const preset = <A>(
  get: (name: string) => Either.Either<A, UnknownPreset>,
  name: string | undefined,
  key: string
): Either.Either<A | undefined, string> =>
  name === undefined
    ? Either.right(undefined)
    : Either.mapLeft(get(name), ({ message }) => `spec.model.${key}: ${message}`)

const resolve = (
  yaml: unknown,
  options: Options,
  catalog: Snapshot,
  folder: string
): Either.Either<AgentSpec, string> =>
  Either.gen(function* () {
    const { aliases = new Map(), modelId: override } = options
    const { model: block, mcpServers, providerTools, ...agent } = yield* decodeSpec(yaml, "spec")
    const servers = mcpServers ? yield* toToolsets(mcpServers, folder) : []
    // In a toolset, they stay when a program adds `tools` of its own.
    const toolsets = providerTools ? [...servers, Toolset.make(toProviderTools(providerTools))] : servers
    const presetSettings = yield* preset(Presets.getModelSettings, block.settingsPreset, "settings_preset")
    const config = yield* preset(Presets.getModelConfig, block.configPreset, "config_preset")
    const model: Model =
      override?.includes("/") && !aliases.has(override)
        ? { id: override }
        : yield* Either.mapLeft(
            resolveModel((override ?? block.modelId).trim(), aliases, catalog),
            (why) => `${override === undefined ? "spec.model.model_id" : "The model given in place of model_id"} ${why}`
          )
    return {
      agent: Agent.make({
        ...agent,
        ...((mcpServers ?? providerTools) && { toolsets }),
        settings: ModelSettings.merge(presetSettings, block.settings)
      }),
      model: config === undefined ? model : withConfig(model, config)
    }
  })

const parseIn = (folder: string, text: string, options: Options = {}): Effect.Effect<AgentSpec, SetupError> =>
  Effect.gen(function* () {
    // The parser is 70 modules, which a program without specs should not load.
    const { parseYaml } = yield* Effect.promise(() => import("../shared/yaml.js"))
    const catalog = yield* Catalog.current
    return yield* parseYaml(text).pipe(
      Either.flatMap((yaml) => resolve(yaml, options, catalog, resolvePath(folder))),
      Either.mapLeft((message) => new SetupError({ message }))
    )
  })

/** Reads a spec from YAML text. An unknown key, preset or model fails here, and the error names its path. */
export const parse = (text: string, options: Options = {}): Effect.Effect<AgentSpec, SetupError> =>
  parseIn(".", text, options)

/** As `parse`, from a UTF-8 file. */
export const load = (path: string, options?: Options): Effect.Effect<AgentSpec, SetupError> =>
  Effect.flatMap(readTextFile(path), (text) =>
    Effect.mapError(
      parseIn(dirname(path), text, options),
      ({ message }) => new SetupError({ message: `${path}: ${message}` })
    )
  )

/** The spec's agent, with its MCP servers started now and shared by all its runs until the scope closes. */
export const connect = ({ agent }: AgentSpec): Effect.Effect<AgentSpec["agent"], SetupError, Scope.Scope> =>
  Effect.forEach(
    agent.toolsets ?? [],
    (toolset) => (toolset instanceof NamedServer ? toolset.start : Effect.succeed(toolset)),
    { concurrency: "unbounded" }
  ).pipe(Effect.map((toolsets) => ({ ...agent, toolsets })))

/** The spec's model. `options` go to `Provider.layer`; one of your own aliases brings its URL and key, and takes none. */
export const layer = (
  { model: { id, alias, profile } }: AgentSpec,
  options: Provider.Options = {}
): Layer.Layer<ModelAdapter, SetupError, HttpClient.HttpClient> =>
  alias === undefined
    ? Provider.layer(id, {
        ...options,
        protocol: options.protocol ?? profile?.protocol,
        profile: overlayDefined(profile ?? {}, options.profile)
      })
    : Provider.fromAlias({ ...alias, profile: overlayDefined(alias.profile, profile) })
