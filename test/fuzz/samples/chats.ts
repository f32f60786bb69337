// The pieces of a request to the gateway.
import { forecast, tree } from "./schemas.js"

const control = { type: "ephemeral", ttl: "1h" }
const call = (id: string) => ({ id, type: "function", function: { name: "weather", arguments: '{"city":"Bern"}' } })

export const opening = [
  { role: "system", name: "rules", content: [{ type: "text", text: "Be brief.", cache_control: control }] },
  { role: "user", name: "ann", content: "Weather?" }
]

export const attachments = [
  { type: "image_url", image_url: { url: "data:image/png;base64,AAAA", detail: "low" } },
  { type: "image_url", image_url: "https://example.com/a.webp" },
  { type: "file", file: { file_data: "AAAA", filename: "a.pdf" } },
  { type: "file", file: { file_data: "data:text/plain,a%20b" } },
  { type: "document_url", document_url: "https://example.com/a.pdf" },
  { type: "input_audio", input_audio: { data: "AAAA", format: "wav" } },
  { type: "text", text: "And this.", prompt_cache_breakpoint: { mode: "explicit" } }
]

export const foreignDetails = [
  { type: "reasoning.text", format: "anthropic-claude-v1", text: "Hmm.", signature: "c2ln" },
  { type: "reasoning.encrypted", format: "anthropic-claude-v1", data: "ZGF0YQ==" }
]

export const turn = (reasoning_details: ReadonlyArray<object>) => [
  { role: "assistant", content: "Looking.", reasoning: "Hmm.", reasoning_details, tool_calls: [call("a"), call("b")] },
  { role: "tool", tool_call_id: "a", name: "weather", content: "Dry." },
  { role: "tool", tool_call_id: "b", content: [{ type: "text", text: "Wet." }], cache_control: { type: "ephemeral" } }
]

/** What each protocol keeps with its reasoning. */
export const reasoningData = {
  anthropic: { signature: "c2ln", type: "redacted_thinking", data: "ZGF0YQ==" },
  bedrock: { signature: "c2ln", reasoningContent: { redactedContent: "ZGF0YQ==" } },
  gemini: { thought: true, thoughtSignature: "c2ln" },
  "openai-responses": { id: "rs_1", summary: [{ type: "summary_text", text: "Hmm." }], encrypted_content: "ZGF0YQ==" },
  "openai-chat": {
    field: "reasoning",
    reasoning_details: foreignDetails,
    extra_content: { google: { thought_signature: "c2ln" } }
  }
}

export const slots = (data: object) => [
  { type: "thinking", text: "Hmm.", data },
  { type: "redacted", data },
  { type: "text", length: 4, data },
  { type: "text", length: 4 },
  { type: "toolCall", id: "a", data }
]

export const tools = [
  { type: "function", function: { name: "weather", description: "Now.", parameters: forecast, strict: true } },
  { function: { name: "a.tree", parameters: tree }, cache_control: control }
]

export const formats = [
  { type: "json_object" },
  ...[forecast, tree].map((schema) => ({ type: "json_schema", json_schema: { name: "answer", schema, strict: true } }))
]

export const parameters = {
  models: ["acme/tiny"],
  provider: { order: ["chat"], allow_fallbacks: true, sort: { by: "price" }, max_price: { prompt: "9" } },
  stream: true,
  stream_options: { include_usage: true },
  temperature: 0.5,
  top_p: 0.9,
  top_k: 5,
  presence_penalty: 1,
  max_tokens: 4000,
  seed: 7,
  stop: ["END"],
  logit_bias: { "50256": -100 },
  parallel_tool_calls: false,
  modalities: ["text"],
  reasoning: { max_tokens: 2000, enabled: true, exclude: false },
  reasoning_effort: "high",
  cache_control: control,
  user: "ann",
  session_id: "s1",
  prompt_cache_key: "k1"
}
