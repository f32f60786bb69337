// The gateway that wrote the databases in v2/stores.
import type { Gateway } from "../../src/index.js"
import { ADMIN } from "../programs/gateway/company/kit.js"
import { keyFor, row, user } from "../programs/gateway/kit.js"
import { KEY } from "../support/provider.js"

export const CLAUDE = "anthropic/claude-sonnet-5-6"
export const GPT = "openai/gpt-5.6-luna"

/** `origin` has the webhook, and the provider of `acme/tiny`. */
export const firmConfig = (at: Array<number>, origin = "http://127.0.0.1:1", vendors = origin): Gateway.Config => ({
  listen: 0,
  retention: "90 days",
  providers: {
    anthropic: { baseUrl: vendors, apiKey: KEY },
    openai: { baseUrl: `${vendors}/v1`, apiKey: KEY },
    chat: { protocol: "openai-chat", baseUrl: `${origin}/chat`, apiKey: KEY }
  },
  offerings: [row("chat", { prices: { input: 1, output: 1 } })],
  teams: { search: { budget: { usd: 1, per: "month" } } },
  keys: [ADMIN, keyFor("app", { team: "search", requestsPerMinute: 50 })],
  alerts: { webhook: `${origin}/alerts`, at }
})

/** A turn of one conversation, whose system prompt has the time in it and so misses the cache. */
export const turnAt = (hour: number) => ({
  model: CLAUDE,
  system: `It is ${hour} o'clock. ${"Answer from the handbook. ".repeat(600)}`,
  messages: [
    user("Hi"),
    ...Array(hour)
      .fill([{ role: "assistant", content: "Hello." }, user("And now?")])
      .flat()
  ],
  cache_control: { type: "ephemeral" }
})
