// Each attempt starts from the caller's own request, so nothing that one route needed is left over for the next.
import type { Client } from "../../../layers/providers/shared/call.js"
import { type Vendor, vendors } from "../../../schema/catalog/vendors.js"
import type { Message } from "../../../schema/Message.js"
import type { ModelProfile } from "../../../schema/ModelProfile.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelSettings, Thinking } from "../../../schema/ModelSettings.js"
import type * as Part from "../../../schema/Part.js"
import { effortForBudget } from "../../../schema/request/effort.js"
import { pointFor } from "./content.js"
import type { Chat } from "./request.js"
import type { Body } from "./wire.js"

/** Claude has to be given a limit, and a Chat client that sets none does not expect to be cut short. */
const CLAUDE_MAX_TOKENS = 16_384

const isClaude = ({ protocol, bedrockFamily }: ModelProfile): boolean =>
  protocol === "anthropic" || bedrockFamily === "claude"

const thinkingFor = (
  { reasoning, reasoning_effort: plainEffort }: Body,
  profile: ModelProfile
): Thinking | undefined => {
  const { effort: ownEffort, max_tokens: budget, enabled, exclude } = reasoning ?? {}
  const effort = ownEffort ?? plainEffort ?? undefined
  if (enabled === false || budget === 0) return { effort: "none" }
  if (effort === undefined && !budget && !enabled) return undefined
  const takesBudget = isClaude(profile) || profile.protocol === "gemini"
  const depth: Thinking =
    budget && takesBudget
      ? { budgetTokens: budget }
      : { effort: effort ?? (budget ? effortForBudget(budget) : "medium") }
  if (isClaude(profile)) return { ...depth, mode: depth.effort === undefined ? "enabled" : "adaptive" }
  const isShown = reasoning && !exclude && (profile.protocol === "gemini" || profile.protocol === "openai-responses")
  return isShown ? { ...depth, summary: "auto" } : depth
}

/** Where a protocol has a field for the controls that stand outside the messages. */
const cacheSettings = ({ cache_control: control, tools }: Body, profile: ModelProfile): ModelSettings => {
  const onTools = tools?.findLast((tool) => tool.cache_control)?.cache_control
  const [atEnd, afterTools] = [control, onTools].map((it) => (it ? (it.ttl ?? true) : undefined))
  if (profile.protocol === "anthropic") return { anthropicCache: atEnd, anthropicCacheToolDefinitions: afterTools }
  if (profile.protocol === "bedrock") return { bedrockCacheToolDefinitions: afterTools }
  return control && profile.cacheControlParts
    ? { extraBody: { cache_control: { ...control, ttl: control.ttl ?? undefined } } }
    : {}
}

/** A hosted vendor refuses reasoning in a field that is not its own, and unsigned reasoning says nothing of its maker. */
const fitStrayReasoning = (part: Part.Thinking, provider: string, vendor: Vendor | undefined): Part.Thinking => {
  const { "openai-chat": chat, ...others } = part.providerData ?? {}
  if (chat === undefined || provider === "openrouter") return part
  const field = vendor?.quirks?.reasoningContentRequired ? "reasoning_content" : undefined
  if (field === undefined && vendor?.keyVariable === undefined) return part
  return { ...part, providerData: field === undefined ? others : { "openai-chat": { field } } }
}

export const requestFor = (
  { body, request, inputTokens, hasControls }: Chat,
  { shape }: Client,
  caches: boolean,
  metadata: ModelRequest["metadata"]
): ModelRequest => {
  const { providerName, profile } = shape
  const vendor = vendors.get(providerName)
  const refuses = (field: "name" | "user" | "prompt_cache_key") => vendor?.quirks?.refusedFields?.includes(field)

  const fitPart = (part: Part.Part, message: Message): Part.Part | [] => {
    if (part.type === "cachePoint") return !caches ? [] : profile.cacheBreakpoints ? { type: "cachePoint" } : part
    if (part.type === "thinking" && !("providerName" in message)) return fitStrayReasoning(part, providerName, vendor)
    const own = part.providerData?.["openai-chat"]
    return own?.name && refuses("name")
      ? { ...part, providerData: { "openai-chat": { ...own, name: undefined } } }
      : part
  }
  const lastPoint = caches && profile.protocol === "bedrock" ? pointFor(body.cache_control) : []
  const messages = request.messages.map((message, at, all) => {
    const parts = (message.parts as ReadonlyArray<Part.Part>).flatMap((part) => fitPart(part, message))
    if (at === all.length - 1) parts.push(...lastPoint)
    const isSame = parts.length === message.parts.length && parts.every((part, at) => part === message.parts[at])
    return isSame ? message : ({ ...message, parts } as Message)
  })

  const { maxOutputTokens, contextWindow = Infinity } = profile
  const thinking = thinkingFor(body, profile)
  const roomy = Math.min(maxOutputTokens ?? 0, CLAUDE_MAX_TOKENS + (thinking?.budgetTokens ?? 0))
  // The estimate may be half of the real count.
  const hasRoom = isClaude(profile) && roomy > 0 && 2 * inputTokens + roomy < contextWindow
  const openAi = {
    user: (!refuses("user") && body.user) || undefined,
    promptCacheKey: (!refuses("prompt_cache_key") && body.prompt_cache_key) || undefined
  }
  const settings: ModelSettings = Object.assign(
    {
      maxTokens: hasRoom ? roomy : undefined,
      thinking,
      openAiChat: profile.protocol === "openai-chat" ? openAi : undefined,
      // Chat Completions stores nothing by default, and its clients count on that.
      openAiResponses: profile.protocol === "openai-responses" ? { ...openAi, store: false } : undefined
    },
    request.settings,
    caches && hasControls && cacheSettings(body, profile)
  )
  return {
    messages,
    tools: request.tools,
    output: request.output,
    settings,
    metadata,
    context: { sessionId: body.session_id || undefined }
  }
}
