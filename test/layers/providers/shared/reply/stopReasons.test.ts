import type { BetaStopReason } from "@anthropic-ai/sdk/resources/beta/messages/messages"
import type { StopReason } from "@aws-sdk/client-bedrock-runtime"
import { describe, expect, it } from "@effect/vitest"
import type { FinishReason as GeminiReason } from "@google/genai"
import { Effect } from "effect"
import type { ChatCompletion } from "openai/resources/chat/completions"
import type { Response } from "openai/resources/responses/responses"
import type { ModelResponse } from "../../../../../src/index.js"
import { eitherWay, replyTo } from "../../../../support/outcomes.js"
import { chat } from "../../../../support/provider.js"
import { anthropicWire, bedrockWire, bothWays, chatWire, geminiWire, responsesWire } from "./wires.js"

/** The compiler asks for a row when an SDK gains a reason. */
type Table<Raw extends string> = Record<Raw, ModelResponse.FinishReason>

const ANTHROPIC: Table<BetaStopReason> = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "toolCalls",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  server_timeout: "length",
  pause_turn: "paused",
  compaction: "paused",
  refusal: "contentFilter",
  schema_enforcement_failed: "malformed"
}

const BEDROCK: Table<StopReason | "refusal"> = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "toolCalls",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  content_filtered: "contentFilter",
  guardrail_intervened: "contentFilter",
  refusal: "contentFilter",
  malformed_model_output: "malformed",
  malformed_tool_use: "malformed"
}

const GEMINI: Table<`${GeminiReason}` | "MODEL_ARMOR"> = {
  STOP: "stop",
  MAX_TOKENS: "length",
  CONTINUATION: "length",
  SAFETY: "contentFilter",
  RECITATION: "contentFilter",
  LANGUAGE: "contentFilter",
  BLOCKLIST: "contentFilter",
  PROHIBITED_CONTENT: "contentFilter",
  SPII: "contentFilter",
  MODEL_ARMOR: "contentFilter",
  ESCALATION: "contentFilter",
  PUP_LIMITED_DISABLED: "contentFilter",
  IMAGE_SAFETY: "contentFilter",
  IMAGE_PROHIBITED_CONTENT: "contentFilter",
  IMAGE_RECITATION: "contentFilter",
  IMAGE_OTHER: "contentFilter",
  MALFORMED_FUNCTION_CALL: "malformed",
  MALFORMED_RESPONSE: "malformed",
  UNEXPECTED_TOOL_CALL: "malformed",
  TOO_MANY_TOOL_CALLS: "malformed",
  MISSING_THOUGHT_SIGNATURE: "malformed",
  NO_IMAGE: "malformed",
  OTHER: "unknown",
  FINISH_REASON_UNSPECIFIED: "unknown"
}

const CHAT: Table<ChatCompletion.Choice["finish_reason"]> = {
  stop: "stop",
  length: "length",
  tool_calls: "toolCalls",
  function_call: "toolCalls",
  content_filter: "contentFilter"
}

const COMPATIBLE: Table<string> = {
  eos: "stop",
  eos_token: "stop",
  model_length: "length",
  repetition: "length",
  model_context_window_exceeded: "length",
  sensitive: "contentFilter",
  "content_filter: PROHIBITED_CONTENT": "contentFilter",
  "function_call_filter: MALFORMED_FUNCTION_CALL": "malformed"
}

const RESPONSES: Table<NonNullable<Response.IncompleteDetails["reason"]> | "completed" | "cancelled" | "incomplete"> = {
  completed: "stop",
  max_output_tokens: "length",
  max_messages: "length",
  reasoning_deadline_exceeded: "length",
  steered: "length",
  cancelled: "length",
  incomplete: "length",
  content_filter: "contentFilter"
}

describe.each([
  { ...anthropicWire, table: ANTHROPIC },
  { ...bedrockWire, table: BEDROCK },
  { ...geminiWire, table: GEMINI },
  { ...chatWire, table: { ...CHAT, ...COMPATIBLE } },
  { ...responsesWire, table: { ...RESPONSES, a_new_limit: "length" } }
])("$name", (wire) => {
  it.effect.each(Object.entries(wire.table))("reads %j", ([rawStopReason, finishReason]) =>
    Effect.map(bothWays(wire, [{ text: ["Half"] }], rawStopReason), (response) =>
      expect(response).toMatchObject({ finishReason, rawStopReason })
    )
  )
})

describe("over Chat Completions", () => {
  const ending = (message: object, fields: object) =>
    eitherWay(chat, { choices: [{ message, ...fields }] }, [{ choices: [{ delta: message, ...fields }] }, "[DONE]"])

  it.effect.each([
    ["error", "MALFORMED_FUNCTION_CALL", "malformed", "MALFORMED_FUNCTION_CALL"],
    ["stop", "MALFORMED_RESPONSE", "malformed", "MALFORMED_RESPONSE"],
    ["stop", "refusal", "contentFilter", "refusal"],
    ["stop", "pause_turn", "paused", "pause_turn"],
    ["stop", "end_turn", "stop", "stop"],
    ["length", "MAX_TOKENS", "length", "length"]
  ])("a router's word does not hide the maker's: %j", ([finish_reason, native_finish_reason, ...expected]) =>
    Effect.map(ending({ content: "" }, { finish_reason, native_finish_reason }), (response) =>
      expect([response.finishReason, response.rawStopReason]).toEqual(expected)
    )
  )

  it.effect.each([
    [{ content: [{ type: "refusal", refusal: "No." }] }, "stop"],
    [{ refusal: "No." }, null],
    [{ refusal: "No, I" }, "length"]
  ] as const)("a refusal is one wherever it stands and however it ends: %j", ([message, finish_reason]) =>
    Effect.map(ending(message, { finish_reason }), ({ finishReason }) => expect(finishReason).toBe("contentFilter"))
  )
})

it.effect.each([
  { reason: null, args: undefined, maxTokens: 5, expected: "length" },
  { reason: null, args: undefined, maxTokens: 6, expected: "unknown" },
  { reason: "stop", args: undefined, maxTokens: 5, expected: "stop" },
  { reason: "tool_calls", args: "", maxTokens: 5, expected: "length" },
  { reason: "tool_calls", args: "", maxTokens: 6, expected: "toolCalls" },
  { reason: "tool_calls", args: '{"city":"Oslo"}', maxTokens: 5, expected: "toolCalls" }
])(
  "a reply of 5 tokens is cut only if it is at its limit and may hide that: %j",
  ({ reason, args, maxTokens, expected }) => {
    const calls =
      args === undefined ? [] : [{ id: "c", type: "function", function: { name: "weather", arguments: args } }]
    const choices = [{ message: { content: "Well", tool_calls: calls }, finish_reason: reason }]
    return Effect.map(replyTo(chat, { ...chat.body(), choices }, { settings: { maxTokens } }), ({ finishReason }) =>
      expect(finishReason).toBe(expected)
    )
  }
)
