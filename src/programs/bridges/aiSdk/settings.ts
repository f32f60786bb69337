// A call's settings, its `providerOptions` and its headers. Values are passed on unchecked, as the request is validated.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider"
import { namesClaude } from "../../../schema/cache/address.js"
import { splitRouteId } from "../../../schema/catalog/offering.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import { type Json, type JsonObject, overlayDefined } from "../../../schema/internal/json.js"
import { countOf, objectOf, textOf } from "../../../schema/internal/wire.js"
import { MappingError } from "../../../schema/ModelError.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { budgetForEffort } from "../../../schema/request/effort.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"
import { defined, type Ignored, readOptions, type Take } from "../request/options.js"

type Loose = { readonly [Name in keyof ModelSettings.ModelSettings]?: Json | undefined }

/** What a vendor's options ask of whichever model answers. */
interface Asked {
  readonly settings: Loose
  readonly thinking: JsonObject
  /** Claude's effort where it is not to think adaptively. As a part of `thinking`, it would switch that on. */
  readonly bareEffort?: string | undefined
  /** Fields without which a call must not be answered, so that a fallback to another vendor is skipped. */
  readonly extraBody?: JsonObject | undefined
  /** Fields that a fallback to another vendor does without. */
  readonly ownBody?: JsonObject | undefined
  readonly instructions?: Json | undefined
  readonly strict?: Json | undefined
}

const tierOf = (tier: Json | undefined): Json | undefined =>
  tier === "standard_only" || tier === "standard" ? "default" : tier

const fromClaude = (take: Take, path: string, effort: Json | undefined): Pick<Asked, "thinking" | "bareEffort"> => {
  const mode = take(`${path}.type`)
  if (mode === "adaptive" || mode === "between_tools") return { thinking: { mode, effort } }
  const budgetTokens = mode === "enabled" ? (take(`${path}.budgetTokens`) ?? budgetForEffort("minimal")) : undefined
  // With thinking off, Claude refuses an effort above high.
  const isTooHigh = mode === "disabled" && (effort === "xhigh" || effort === "max")
  return { thinking: { mode, budgetTokens }, bareEffort: isTooHigh ? "high" : textOf(effort) }
}

const fromAnthropic = (take: Take): Asked => {
  const serial = take("disableParallelToolUse")
  return {
    ...fromClaude(take, "thinking", take("effort")),
    settings: {
      parallelToolCalls: serial === undefined ? undefined : !serial,
      serviceTier: tierOf(take("serviceTier"))
    },
    extraBody: { inference_geo: take("inferenceGeo") }
  }
}

const fromOpenAi = (take: Take): Asked => {
  const [mode, tier] = [take("reasoningMode"), take("serviceTier")]
  const isPortable = tier !== "fast" && tier !== "ultrafast"
  return {
    thinking: {
      effort: take("reasoningEffort"),
      summary: take("reasoningSummary"),
      mode: mode === "pro" ? mode : undefined
    },
    settings: {
      parallelToolCalls: take("parallelToolCalls"),
      serviceTier: isPortable ? tier : undefined,
      logitBias: take("logitBias"),
      maxTokens: take("maxCompletionTokens")
    },
    extraBody: { previous_response_id: take("previousResponseId"), conversation: take("conversation") },
    ownBody: { service_tier: isPortable ? undefined : tier },
    instructions: take("instructions"),
    strict: take("strictJsonSchema")
  }
}

const fromGoogle = (take: Take): Asked => {
  const budget = take("thinkingConfig.thinkingBudget")
  return {
    thinking: {
      effort: budget === 0 ? "off" : take("thinkingConfig.thinkingLevel"),
      // A budget of -1 leaves it to the model.
      mode: budget === -1 ? "adaptive" : undefined,
      budgetTokens: countOf(budget) || undefined,
      includeThoughts: take("thinkingConfig.includeThoughts")
    },
    settings: { serviceTier: tierOf(take("serviceTier")) },
    ownBody: { safetySettings: take("safetySettings") }
  }
}

const fromBedrock = (take: Take, model: string): Asked => {
  const effort = take("reasoningConfig.maxReasoningEffort")
  // An inference profile's ARN names no model, but only Claude takes a budget.
  const isClaude = namesClaude(model) || take("reasoningConfig.budgetTokens") !== undefined
  return {
    ...(isClaude
      ? fromClaude(take, "reasoningConfig", effort)
      : { thinking: { mode: take("reasoningConfig.type"), effort } }),
    settings: {},
    extraBody: { guardrailConfig: take("guardrailConfig") }
  }
}

/**
 * Only the options under the names of the model's own vendor apply, as with the SDK's providers. An app that has
 * `openai.serviceTier` must not pay for priority on Claude.
 */
const readOwn = (host: string, model: string, take: Take): Asked => {
  const under =
    (...vendors: ReadonlyArray<string>): Take =>
    (...paths) =>
      take(...paths.flatMap((path) => vendors.map((vendor) => `${vendor}.${path}`)))
  if (host === "bedrock") return fromBedrock(under("bedrock", "amazonBedrock"), model)
  if (/^anthropic|^vertex.*claude/.test(model)) return fromAnthropic(under("anthropic"))
  if (/^(google|vertex)/.test(host)) return fromGoogle(under("google", "vertex"))
  return fromOpenAi(under(host, "openai", "openaiCompatible"))
}

/** Other protocols ignore these settings, so they are kept for a fallback too. */
const readProtocols = (take: Take): Loose => {
  const pick = (vendors: ReadonlyArray<string>, ...names: ReadonlyArray<string>): JsonObject | undefined =>
    defined(Object.fromEntries(names.map((name) => [name, take(...vendors.map((vendor) => `${vendor}.${name}`))])))
  const openAi = (...names: ReadonlyArray<string>): JsonObject | undefined => pick(["openai", "azure"], ...names)
  const common = {
    ...openAi("promptCacheKey", "promptCacheRetention", "store", "user"),
    promptCacheOptions: pick(["openai.promptCacheOptions"], "mode", "ttl")
  }
  const cache = take("anthropic.cacheControl")
  const generationConfig = pick(["google", "vertex"], "responseModalities", "imageConfig", "mediaResolution")
  return {
    openAiChat: defined(common),
    openAiResponses: defined({ ...common, ...openAi("truncation", "textVerbosity", "include") }),
    anthropicCache: cache && (objectOf(cache).ttl ?? true),
    anthropicBetas: take("anthropic.anthropicBeta"),
    google: defined({ ...pick(["google", "vertex"], "cachedContent"), generationConfig })
  }
}

/** Credentials, the account that they are billed to, and what describes the bytes of the request. */
const RESERVED_HEADERS =
  /^((proxy-)?authorization|(x-(goog-)?)?api-key|x-amz-(date|security-token)|chatgpt-account-id|host|content-(length|type))$/i

const headersOf = (given: LanguageModelV4CallOptions["headers"] = {}, ignored: Ignored): HeaderMap | undefined => {
  const kept = Object.entries(given).filter((entry): entry is [string, string] => {
    const [name, value] = entry
    // The SDK names itself on every call.
    if (value === undefined || (name === "user-agent" && /^ai\/\S+$/.test(value))) return false
    if (RESERVED_HEADERS.test(name))
      ignored.add(`The header ${name}`, "the client sets it, and a call cannot replace it")
    return !RESERVED_HEADERS.test(name)
  })
  return defined(Object.fromEntries(kept))
}

/** The SDK's one level for all models. Claude takes a level only in its adaptive mode, which the others imply. */
const levelOf = (reasoning: LanguageModelV4CallOptions["reasoning"]): JsonObject =>
  reasoning === undefined || reasoning === "provider-default"
    ? {}
    : { effort: reasoning, mode: reasoning === "none" ? "disabled" : "adaptive" }

const thinkingOf = (host: string, own: Asked, call: LanguageModelV4CallOptions): JsonObject | undefined => {
  const { mode, budgetTokens, effort } = own.thinking
  const isExact = (budgetTokens ?? effort ?? own.bareEffort) !== undefined || mode === "disabled"
  const thinking = overlayDefined(isExact ? {} : levelOf(call.reasoning), own.thinking)
  // The SDK's provider for OpenAI asks for a summary with any effort, unless the app gives `null`.
  const summarises =
    (host === "openai" || host === "azure") &&
    (thinking.effort ?? "none") !== "none" &&
    (call.providerOptions?.[host] ?? call.providerOptions?.openai)?.reasoningSummary !== null
  return defined(overlayDefined(summarises ? { summary: "detailed" } : {}, thinking))
}

/** The SDK's providers for Claude add the thinking budget to the output limit, which then counts the answer alone. */
const roomToThink = ({ mode, effort, budgetTokens }: JsonObject, { modelName, profile }: ModelTarget): number => {
  const lacks = (mode: string): boolean => profile.thinkingModes?.includes(mode) === false
  if (mode === "enabled") return lacks("enabled") ? 0 : (countOf(budgetTokens) ?? 0)
  const needsBudget = namesClaude(modelName) && mode === "adaptive" && lacks("adaptive")
  return needsBudget ? budgetForEffort(textOf(effort) ?? "medium") : 0
}

const effortBody = (effort: string | undefined, { modelName, profile }: ModelTarget): JsonObject => {
  if (effort === undefined || !namesClaude(modelName) || profile.thinkingEfforts?.includes(effort) === false) return {}
  if (profile.protocol === "bedrock") return { outputConfig: { effort } }
  return profile.protocol === "anthropic" ? { output_config: { effort } } : {}
}

/** The fields of a request that come from a call's options. */
export interface Configured {
  readonly settings: ModelSettings.ModelSettings
  /** Adds what depends on which model of a fallback list gets the request. `settings` win over that. */
  readonly fit: (target: ModelTarget) => ModelTarget
  /** `instructions`, `extraBody`, `context` and `metadata`. */
  readonly fields: JsonObject
  /** Whether the provider should enforce the output's schema. */
  readonly strict: boolean | undefined
}

/** `providerOptions.heddle` wins over the vendor's options, and those over the SDK's own settings. */
export const configure = (model: string, call: LanguageModelV4CallOptions, ignored: Ignored): Configured =>
  readOptions(call.providerOptions, ignored, (take) => {
    const [host = ""] = splitRouteId(model.trim())
    const own = readOwn(host, model, take)
    const thinking = thinkingOf(host, own, call)
    const extraHeaders = headersOf(call.headers, ignored)
    const { temperature, topP, topK, seed, presencePenalty, frequencyPenalty, stopSequences, maxOutputTokens } = call
    const loose: Loose = {
      ...{ temperature, topP, topK, seed, presencePenalty, frequencyPenalty, stopSequences, thinking },
      ...readProtocols(take),
      ...defined(own.settings)
    }
    return {
      settings: ModelSettings.merge(
        defined(loose) as ModelSettings.ModelSettings | undefined,
        take("heddle.settings") as ModelSettings.ModelSettings | undefined
      ),
      fit: (target) => {
        const isOwn = target.providerName === host
        // Vertex serves both Gemini and Claude.
        const takesFields = isOwn && namesClaude(target.modelName) === namesClaude(model)
        const [required] = Object.keys(defined(own.extraBody ?? {}) ?? {})
        if (required !== undefined && !takesFields) {
          const message = `The call has ${required}, which ${target.providerName} cannot honour.`
          return { ...target, refusal: new MappingError({ reason: "unsupportedOption", message }) }
        }
        const settings = {
          maxTokens: maxOutputTokens === undefined ? undefined : maxOutputTokens + roomToThink(thinking ?? {}, target),
          // A header may be a proxy's key, so as with the client's own, no other vendor gets it.
          extraHeaders: isOwn ? extraHeaders : undefined,
          extraBody: defined({ ...(takesFields && own.ownBody), ...effortBody(own.bareEffort, target) })
        }
        return { ...target, defaultSettings: ModelSettings.merge(target.defaultSettings, settings) }
      },
      fields: {
        instructions: own.instructions,
        extraBody: defined({ ...own.extraBody, ...objectOf(take("heddle.extraBody")) }),
        context: take("heddle.context"),
        metadata: take("heddle.metadata")
      },
      strict: own.strict === false ? false : undefined
    }
  })
