// Claude Code opens its system prompt with a note to Claude's hosts. It differs between conversations, and in some
// versions between calls. Anthropic removes it before it looks in the cache. Anywhere else it is part of the prompt.
import { vendors } from "../catalog/vendors.js"
import { type Address, namesClaude } from "./address.js"

const ATTRIBUTION = /^x-anthropic-billing-header:[^\n]*\n?$/

export const isAttribution = (text: string): boolean => ATTRIBUTION.test(text)

/** An unknown host of Claude is most often a proxy for Anthropic. */
export const removesAttribution = ({ provider = "anthropic", model }: Address): boolean =>
  namesClaude(model) && (provider === "anthropic" || !vendors.has(provider))
