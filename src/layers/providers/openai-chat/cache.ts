import { isPresent, objectOf, textOf } from "../../../schema/internal/wire.js"
import type { Part } from "../../../schema/Part.js"
import { fitCacheLayout } from "../shared/claude/cache.js"
import { breakpointLayout, checkBreakpoint, finishCacheFields } from "../shared/openai/cache.js"
import type { CacheRules, Protocol } from "../shared/protocol.js"
import { isBlank } from "../shared/request/content.js"
import { isClaude } from "../shared/request/schemas.js"

const isSentAsText = ({ type }: Part): boolean => type === "text" || type === "toolResult" || type === "retryPrompt"

const breakpoints: CacheRules = {
  check: checkBreakpoint,
  holds: (part) => isSentAsText(part) || part.type === "file",
  layout: (prompt) => breakpointLayout(prompt, prompt.settings.openAiChat)
}

/** OpenRouter hands these on, mostly to Claude, so Claude's limits apply. */
const controlParts: CacheRules = {
  holds: (part) => isSentAsText(part) && !isBlank(part.type === "toolResult" ? { ...part, files: [] } : part),
  layout: ({ settings }) => {
    const topLevel = settings.extraBody?.cache_control
    return { options: { conversation: isPresent(topLevel) ? (textOf(objectOf(topLevel).ttl) ?? true) : undefined } }
  }
}

export const cacheRules: Protocol["cacheRules"] = ({ cacheBreakpoints, cacheControlParts }) => {
  if (cacheBreakpoints === true) return breakpoints
  return cacheControlParts === true ? controlParts : undefined
}

export const finishCaching: Protocol["finishBody"] = (body, prompt, report) => {
  const reachesClaude = prompt.profile.cacheControlParts === true && isClaude(prompt)
  return finishCacheFields(reachesClaude ? fitCacheLayout(body, report) : body, prompt, report)
}
