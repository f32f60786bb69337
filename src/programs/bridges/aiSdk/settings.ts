// A call's settings, its `providerOptions` and its headers. Values are passed on unchecked, as the request is validated.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import { type Json, type JsonObject, overlayDefined } from "../../../schema/internal/json.js"
import { countOf, objectOf } from "../../../schema/internal/wire.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { defined, type Ignored, readOptions, type Take } from "../request/options.js"

type Loose = { readonly [Name in keyof ModelSettings.ModelSettings]?: Json | undefined }

/** What a vendor's options ask of whichever model answers. */
interface Asked {
  readonly settings: Loose
  readonly thinking: JsonObject
  readonly extraBody?: JsonObject | undefined
  readonly instructions?: Json | undefined
  readonly strict?: Json | undefined
}

const fromAnthropic = (take: Take): Asked => {
  const [mode, effort, serial, tier] = ["thinking.type", "effort", "disableParallelToolUse", "serviceTier"].map(
    (name) => take(name)
  )
  return {
    thinking: { mode: mode ?? (effort && "adaptive"), budgetTokens: take("thinking.budgetTokens"), effort },
    settings: {
      parallelToolCalls: serial === undefined ? undefined : !serial,
      serviceTier: tier === "standard_only" || tier === "standard" ? "default" : tier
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
    // Without the first two, the model would answer with no history.
    extraBody: {
      previous_response_id: take("previousResponseId"),
      conversation: take("conversation"),
      service_tier: isPortable ? undefined : tier
    },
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
    settings: {},
    extraBody: { safetySettings: take("safetySettings") }
  }
}

const fromBedrock = (take: Take): Asked => ({
  thinking: {
    mode: take("reasoningConfig.type"),
    budgetTokens: take("reasoningConfig.budgetTokens"),
    effort: take("reasoningConfig.maxReasoningEffort")
  },
  settings: {},
  extraBody: { guardrailConfig: take("guardrailConfig") }
})

/**
 * Only the options under the names of the model's own vendor apply, as with the SDK's providers. An app that has
 * `openai.serviceTier` must not pay for priority on Claude.
 */
const readOwn = (model: string, take: Take): Asked => {
  const [host = ""] = model.split("/")
  const under =
    (...vendors: ReadonlyArray<string>): Take =>
    (...paths) =>
      take(...paths.flatMap((path) => vendors.map((vendor) => `${vendor}.${path}`)))
  if (host === "bedrock") return fromBedrock(under("bedrock", "amazonBedrock"))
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

/** The fields of a request that come from a call's options. */
export interface Configured {
  readonly settings: ModelSettings.ModelSettings
  /** `instructions`, `extraBody`, `context` and `metadata`. */
  readonly fields: JsonObject
  /** Whether the provider should enforce the output's schema. */
  readonly strict: boolean | undefined
}

/** `providerOptions.heddle` wins over the vendor's options, and those over the SDK's own settings. */
export const configure = (model: string, call: LanguageModelV4CallOptions, ignored: Ignored): Configured =>
  readOptions(call.providerOptions, ignored, (take) => {
    const own = readOwn(model, take)
    const isExact = (own.thinking.budgetTokens ?? own.thinking.effort) !== undefined || own.thinking.mode === "disabled"
    const thinking = defined(overlayDefined(isExact ? {} : levelOf(call.reasoning), own.thinking))
    // The SDK's providers for Claude add the thinking budget to the limit, which then counts the answer alone.
    const room = own.thinking.mode === "enabled" ? (countOf(own.thinking.budgetTokens) ?? 0) : 0
    const { temperature, topP, topK, seed, presencePenalty, frequencyPenalty, stopSequences, maxOutputTokens } = call
    const loose: Loose = {
      ...{ temperature, topP, topK, seed, presencePenalty, frequencyPenalty, stopSequences, thinking },
      maxTokens: maxOutputTokens === undefined ? undefined : maxOutputTokens + room,
      extraHeaders: headersOf(call.headers, ignored),
      ...readProtocols(take),
      ...defined(own.settings)
    }
    return {
      settings: ModelSettings.merge(
        defined(loose) as ModelSettings.ModelSettings | undefined,
        take("heddle.settings") as ModelSettings.ModelSettings | undefined
      ),
      fields: {
        instructions: own.instructions,
        extraBody: defined({ ...own.extraBody, ...objectOf(take("heddle.extraBody")) }),
        context: take("heddle.context"),
        metadata: take("heddle.metadata")
      },
      strict: own.strict === false ? false : undefined
    }
  })
