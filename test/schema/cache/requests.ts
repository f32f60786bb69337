import { readRequest } from "../../../src/schema/cache/read.js"
import { rulesFor } from "../../../src/schema/cache/rules.js"
import { embeddedSnapshot } from "../../../src/schema/catalog/embedded.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"

export const MARK = { cache_control: { type: "ephemeral" } }
export const MARK_1H = { cache_control: { type: "ephemeral", ttl: "1h" } }
export const BREAKPOINT = { prompt_cache_breakpoint: { mode: "explicit" } }

/** Text that makes a block of exactly this many estimated tokens. */
export const sized = (tokens: number, fill = "x") => fill.repeat((tokens - 3) * 4)

export const text = (text: string, extra: JsonObject = {}) => ({ type: "text", text, ...extra })
export const user = (...content: Array<JsonObject>) => ({ role: "user", content })

const reader = (url: string, model: string) => (body: JsonObject) => {
  const reading = readRequest({ url, body: { model, ...body } })!
  return { ...reading, rules: rulesFor(embeddedSnapshot, reading.outline) }
}

export const claude = reader("https://api.anthropic.com/v1/messages?beta=true", "claude-sonnet-5-6")
export const gpt = reader("https://api.openai.com/v1/responses", "gpt-5.6-terra")
export const chat = reader("https://api.openai.com/v1/chat/completions", "gpt-4o")
export const openRouter = reader("https://openrouter.ai/api/v1/chat/completions", "anthropic/claude-sonnet-4.6")

/** The block with which Claude Code opens its system prompt. */
export const attribution = (call: number) => text(`x-anthropic-billing-header: cc_entrypoint=cli; cch=${call};`)
