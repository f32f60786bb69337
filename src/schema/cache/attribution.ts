// Claude Code opens its system prompt with a note to Anthropic that changes from call to call. Claude's servers remove
// it before they look in the cache. Anywhere else it makes every call a miss.

const ATTRIBUTION = /^x-anthropic-billing-header:[^\n]*\n?$/

export const isAttribution = (text: string): boolean => ATTRIBUTION.test(text)

export const removesAttribution = (model: string): boolean => /claude/i.test(model)
