// Each attempt starts from the caller's own request, so nothing that one route needed is left over for the next.
import type { Offering } from "../../../schema/catalog/offering.js"
import { vendors } from "../../../schema/catalog/vendors.js"
import type { Message } from "../../../schema/Message.js"
import type { ModelProfile } from "../../../schema/ModelProfile.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelSettings, Thinking } from "../../../schema/ModelSettings.js"
import * as Part from "../../../schema/Part.js"
import { effortForBudget } from "../../../schema/request/effort.js"
import type { Service } from "../../../services/ModelAdapter.js"
import type { Reasoning, RouteOptions } from "../inbound/protocol.js"
import type { MeasuredCall } from "../routing/plan.js"

/** Claude has to be given a limit, and a caller that sets none does not expect to be cut short. */
const CLAUDE_MAX_TOKENS = 16_384

const isClaude = ({ protocol, bedrockFamily }: ModelProfile): boolean =>
  protocol === "anthropic" || bedrockFamily === "claude"

const thinkingFor = (reasoning: Reasoning, profile: ModelProfile): Thinking => {
  if (reasoning === "off") return { effort: "none" }
  const { effort, budgetTokens: budget, wantsText } = reasoning
  const takesBudget = isClaude(profile) || profile.protocol === "gemini"
  const depth: Thinking =
    budget && takesBudget
      ? { budgetTokens: budget }
      : { effort: effort ?? (budget ? effortForBudget(budget) : "medium") }
  if (isClaude(profile)) return { ...depth, mode: depth.effort === undefined ? "enabled" : "adaptive" }
  const isShown = wantsText && (profile.protocol === "gemini" || profile.protocol === "openai-responses")
  return isShown ? { ...depth, summary: "auto" } : depth
}

/** Where a protocol has a field for the controls that stand outside the messages. */
const cacheSettings = ({ cacheAtEnd, cacheAfterTools }: RouteOptions, profile: ModelProfile): ModelSettings => {
  const [atEnd, afterTools] = [cacheAtEnd, cacheAfterTools].map((point) => point && (point.ttl ?? true))
  if (profile.protocol === "anthropic") return { anthropicCache: atEnd, anthropicCacheToolDefinitions: afterTools }
  if (profile.protocol === "bedrock") return { bedrockCacheToolDefinitions: afterTools }
  return cacheAtEnd && profile.cacheControlParts
    ? { extraBody: { cache_control: { type: "ephemeral", ttl: cacheAtEnd.ttl } } }
    : {}
}

/** A hosted vendor refuses reasoning in a field that is not its own, and unsigned reasoning says nothing of its maker. */
const fitStrayReasoning = (part: Part.Thinking, provider: string, profile: ModelProfile): Part.Thinking => {
  const vendor = vendors.get(provider)
  const { "openai-chat": chat, ...others } = part.providerData ?? {}
  // Claude's signatures hold wherever it runs.
  if (others.anthropic && profile.bedrockFamily === "claude")
    return { ...part, providerData: { bedrock: others.anthropic } }
  if (chat === undefined || provider === "openrouter") return part
  const field = vendor?.quirks?.reasoningContentRequired ? "reasoning_content" : undefined
  if (field === undefined && vendor?.keyVariable === undefined) return part
  return { ...part, providerData: field === undefined ? others : { "openai-chat": { field } } }
}

export const nativeOf = ({ native }: MeasuredCall, offering: Offering, storedTokens?: number): ModelRequest["native"] =>
  native && { protocol: native.protocol, body: native.bodyFor(offering), headers: native.headers, storedTokens }

/** The output limit, where it is not simply the caller's. The estimate of the input may be half of the real count. */
const limitFor = (call: MeasuredCall, profile: ModelProfile, thinking: Thinking | undefined): number | undefined => {
  const { inputTokens, native, request } = call
  const { maxOutputTokens = 0, contextWindow = Infinity } = profile
  const asked = request.settings?.maxTokens
  const roomy = isClaude(profile) ? Math.min(maxOutputTokens, CLAUDE_MAX_TOKENS + (thinking?.budgetTokens ?? 0)) : 0
  const sureRoom = contextWindow - 2 * inputTokens
  if (native === undefined) return asked === undefined && roomy > 0 && roomy < sureRoom ? roomy : undefined
  // Coding agents fill the window, and ask for the same output whatever the model.
  const limit = Math.min(asked ?? roomy, Math.floor(Math.max(sureRoom, (contextWindow - inputTokens) / 2)))
  return limit > 0 ? limit : undefined
}

export const fitToRoute = (
  request: ModelRequest,
  call: MeasuredCall,
  { providerName, profile }: Service,
  offering: Offering,
  timeouts: ModelSettings
): ModelRequest => {
  const { options, hasCachePoints } = call
  const caches = offering.promptCache === true
  const vendor = vendors.get(providerName)
  const refuses = (field: "name" | "user" | "prompt_cache_key") => vendor?.quirks?.refusedFields?.includes(field)

  const fitPart = (part: Part.Part, message: Message): Part.Part | [] => {
    if (part.type === "cachePoint") return !caches ? [] : profile.cacheBreakpoints ? { type: "cachePoint" } : part
    if (part.type === "thinking" && !("providerName" in message)) return fitStrayReasoning(part, providerName, profile)
    const own = part.providerData?.["openai-chat"]
    return own?.name && refuses("name")
      ? { ...part, providerData: { "openai-chat": { ...own, name: undefined } } }
      : part
  }
  const lastPoint = caches && profile.protocol === "bedrock" ? options.cacheAtEnd : undefined
  const messages = request.messages.map((message, at, all) => {
    const parts = (message.parts as ReadonlyArray<Part.Part>).flatMap((part) => fitPart(part, message))
    if (lastPoint && at === all.length - 1) parts.push(Part.cachePoint(lastPoint))
    const isSame = parts.length === message.parts.length && parts.every((part, at) => part === message.parts[at])
    return isSame ? message : ({ ...message, parts } as Message)
  })

  const thinking = options.reasoning && thinkingFor(options.reasoning, profile)
  const maxTokens = limitFor(call, profile, thinking)
  const user = refuses("user") ? undefined : options.user
  const promptCacheKey = refuses("prompt_cache_key") ? undefined : options.promptCacheKey
  // A setting that is present has to be checked, even if it is undefined.
  const settings = Object.assign(
    {},
    thinking && { thinking },
    profile.protocol === "openai-chat" && (user ?? promptCacheKey) && { openAiChat: { user, promptCacheKey } },
    // The account is shared by all callers, and none of them has asked the provider to store anything.
    profile.protocol === "openai-responses" && { openAiResponses: { user, promptCacheKey, store: false } },
    request.settings,
    maxTokens && { maxTokens },
    request.settings?.toolChoice && { strictToolChoice: true },
    timeouts,
    caches && hasCachePoints && cacheSettings(options, profile)
  ) as ModelSettings
  const extraBody = profile.protocol === "openai-chat" ? options.logprobs : undefined
  return extraBody ? { ...request, messages, settings, extraBody } : { ...request, messages, settings }
}
