// One table serves all protocols, because hosts and proxies pass on the stop reason of the model's maker.
import type { FinishReason } from "../../../../schema/ModelResponse.js"

const RAW_REASONS: Record<Exclude<FinishReason, "unknown">, ReadonlyArray<string>> = {
  stop: ["stop", "end_turn", "stop_sequence", "completed", "eos", "eos_token"],
  toolCalls: ["tool_calls", "tool_use", "function_call"],
  paused: ["pause_turn", "compaction"],
  length: [
    ...["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"],
    ...["server_timeout", "max_messages", "reasoning_deadline_exceeded", "repetition"],
    ...["incomplete", "cancelled", "steered"],
    // No pause: Gemini goes on from a token, and does not want the reply sent back.
    "continuation"
  ],
  contentFilter: [
    ...["refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive"],
    ...["safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor", "escalation"],
    ...["pup_limited_disabled", "image_safety", "image_prohibited_content", "image_recitation", "image_other"]
  ],
  malformed: [
    ...["schema_enforcement_failed", "malformed_model_output", "malformed_tool_use", "function_call_filter"],
    ...["malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"],
    ...["missing_thought_signature", "no_image"]
  ]
}

const REASONS = new Map(
  Object.entries(RAW_REASONS).flatMap(([reason, words]) => words.map((word) => [word, reason as FinishReason] as const))
)

/** Gemini's Chat endpoint adds a detail after a colon. An unknown reason that names a limit counts as `length`. */
export const finishReasonOf = (rawStopReason: string): FinishReason => {
  const word = rawStopReason.replace(/:.*/s, "").toLowerCase()
  return REASONS.get(word) ?? (/length|exceeded/.test(word) ? "length" : "unknown")
}
