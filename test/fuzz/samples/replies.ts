// For each protocol: whole replies, streams as lists of frames, and errors.
export interface Samples {
  readonly bodies: ReadonlyArray<object>
  readonly streams: ReadonlyArray<ReadonlyArray<unknown>>
  readonly errors: ReadonlyArray<object>
}

const input = { city: "Zürich", days: [1, 2], units: null }
const ARGUMENTS = JSON.stringify(input)
const [HEAD, TAIL] = [ARGUMENTS.slice(0, 11), ARGUMENTS.slice(11)]
const citation = { type: "url_citation", url: "https://example.com/a", start_index: 0 }

const message = {
  id: "msg_1",
  type: "message",
  model: "claude-sonnet-4-6",
  usage: {
    input_tokens: 10,
    output_tokens: 5,
    cache_read_input_tokens: 4,
    cache_creation_input_tokens: 3,
    cache_creation: { ephemeral_5m_input_tokens: 1, ephemeral_1h_input_tokens: 2 },
    output_tokens_details: { thinking_tokens: 2 }
  }
}
const toolUse = { type: "tool_use", id: "toolu_1", name: "weather", input: {}, caller: { type: "code", tool_id: "t" } }
const serverTool = { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: {} }
const block = (index: number, content_block: object, ...deltas: Array<object>) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index }
]
const jsonDeltas = [HEAD, TAIL].map((partial_json) => ({ type: "input_json_delta", partial_json }))

export const anthropic: Samples = {
  bodies: ["tool_use", "max_tokens", "schema_enforcement_failed"].map((stop_reason) => ({
    ...message,
    content: [
      { type: "thinking", thinking: "Hmm.", signature: "c2ln" },
      { type: "redacted_thinking", data: "ZGF0YQ==" },
      { type: "text", text: ARGUMENTS, citations: [citation] },
      serverTool,
      { ...toolUse, input }
    ],
    stop_reason,
    container: { id: "container_1" }
  })),
  streams: ["tool_use", "max_tokens"].map((stop_reason) => [
    { type: "message_start", message: { ...message, content: [] } },
    ...block(
      0,
      { type: "thinking", thinking: "" },
      { type: "thinking_delta", thinking: "Hmm." },
      { type: "signature_delta", signature: "c2ln" }
    ),
    { type: "ping" },
    ...block(1, { type: "text", text: "" }, { type: "text_delta", text: "é😀" }, { type: "citations_delta", citation }),
    ...block(2, serverTool, ...jsonDeltas),
    ...block(3, toolUse, ...jsonDeltas),
    { type: "message_delta", delta: { stop_reason, stop_sequence: "END" }, usage: { output_tokens: 9 } },
    { type: "message_stop" }
  ]),
  errors: [{ type: "error", error: { type: "overloaded_error", message: "Busy." }, request_id: "req_1" }]
}

const openAiErrors = [
  { error: { type: "invalid_request_error", code: "context_length_exceeded", message: "Too long.", param: "input" } },
  { error: { code: 429, message: "Provider returned error", metadata: { raw: '{"error":"Slow."}' } } },
  { type: "error", code: "server_error", message: "Broken." }
]
const completion = { id: "chatcmpl-1", model: "gpt-5.6-terra", citations: ["https://example.com/a"] }
const chatUsage = {
  prompt_tokens: 10,
  completion_tokens: 5,
  total_tokens: 15,
  prompt_tokens_details: { cached_tokens: 4, cache_write_tokens: 2 },
  completion_tokens_details: { reasoning_tokens: 2 },
  cost: 0.001,
  cost_in_usd_ticks: 7
}
const call = {
  index: 0,
  id: "call_1",
  function: { name: "weather", arguments: ARGUMENTS },
  extra_content: { google: { thought_signature: "c2ln" } }
}
const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }
const thought = { type: "reasoning.text", text: "Hmm.", signature: "c2ln", index: 0 }
const encrypted = { type: "reasoning.encrypted", data: "ZGF0YQ==", index: 1 }
const chunk = (delta: object, finish_reason?: string) => ({ id: "c", choices: [{ index: 0, delta, finish_reason }] })

export const chat: Samples = {
  bodies: [
    {
      content: ARGUMENTS,
      reasoning: "Hmm.",
      reasoning_details: [thought],
      tool_calls: [call],
      annotations: [citation]
    },
    {
      content: [{ type: "thinking", thinking: [{ text: "Hmm." }] }, { type: "text", text: "Hi" }, { type: "audio" }],
      images: [image],
      refusal: "No.",
      function_call: { name: "weather", arguments: input }
    }
  ].map((message) => ({ ...completion, choices: [{ index: 0, message, finish_reason: "stop" }], usage: chatUsage })),
  streams: ["tool_calls", "length"].map((reason) => [
    { ...completion, ...chunk({ role: "assistant", reasoning_content: "Hm" }) },
    chunk({ reasoning_details: [{ ...thought, signature: null }] }),
    chunk({ reasoning_details: [thought, encrypted] }),
    chunk({ content: "é😀", annotations: [citation], images: [image] }),
    chunk({ tool_calls: [{ ...call, function: { name: "weather", arguments: HEAD } }] }),
    chunk({ tool_calls: [{ index: 0, function: { arguments: TAIL } }] }),
    chunk({ tool_calls: [{ ...call, index: 1, id: "call_2" }] }, reason),
    { choices: [], usage: { ...chatUsage, is_byok: true, cost_details: { upstream_inference_cost: 0.02 } } },
    "[DONE]"
  ]),
  errors: openAiErrors
}

const output = [
  { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "Hmm." }], encrypted_content: "ZGF0YQ==" },
  {
    type: "message",
    id: "msg_1",
    phase: "final_answer",
    content: [
      { type: "output_text", text: ARGUMENTS, annotations: [citation] },
      { type: "refusal", refusal: "" }
    ]
  },
  { type: "function_call", id: "fc_1", call_id: "call_1", name: "weather", arguments: ARGUMENTS, status: "completed" },
  { type: "image_generation_call", id: "ig_1", result: "AAAA", output_format: "webp", revised_prompt: "A cat." },
  { type: "web_search_call", id: "ws_1", action: { query: "weather" } }
]
const response = {
  id: "resp_1",
  model: "gpt-5.6-terra",
  status: "completed",
  output,
  prompt_cache_diagnostics: { type: "cache_hit" },
  usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15, input_tokens_details: { cached_tokens: 4 } }
}
const incomplete = { ...response, status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }
const DELTAS = ["reasoning_summary_text", "output_text", "function_call_arguments"]

export const responses: Samples = {
  bodies: [response, incomplete],
  streams: [response, incomplete].map((last) => [
    { type: "response.created", response: { id: "resp_1" } },
    ...DELTAS.flatMap((kind, output_index) => [
      { type: "response.output_item.added", output_index, item: output[output_index] },
      { type: `response.${kind}.delta`, output_index, item_id: output[output_index]!.id, delta: HEAD },
      { type: "response.output_item.done", output_index, item: output[output_index] }
    ]),
    { type: `response.${last.status}`, response: last }
  ]),
  errors: [...openAiErrors, { type: "response.failed", response: { error: { code: "server_error", message: "No." } } }]
}

const parts = [
  { text: "Hmm.", thought: true },
  { text: ARGUMENTS, thoughtSignature: "c2ln" },
  { inlineData: { mimeType: "image/png", data: "AAAA" } },
  { fileData: { mimeType: "application/pdf", fileUri: "https://example.com/a.pdf" } },
  { executableCode: { language: "PYTHON", code: "1" } },
  { functionCall: { id: "call_1", name: "weather", args: input }, thoughtSignature: "c2ln" }
]
const partialArgs = [
  { jsonPath: "$.city", stringValue: "Zü" },
  { jsonPath: "$['city']", stringValue: "rich" },
  { jsonPath: "$.days[0]", numberValue: 1 },
  { jsonPath: "$.more.wet", boolValue: true },
  { jsonPath: "$.units", nullValue: null }
]
const pieces = [{ name: "weather", willContinue: true }, { partialArgs, willContinue: true }, {}]
const ending = (parts: ReadonlyArray<object>, finishReason: string) => ({
  responseId: "r1",
  modelVersion: "gemini-3.1-pro-preview",
  candidates: [{ index: 0, content: { parts }, finishReason, continuationToken: "t", safetyRatings: [{ score: 1 }] }],
  usageMetadata: {
    promptTokenCount: 10,
    toolUsePromptTokenCount: 1,
    cachedContentTokenCount: 4,
    candidatesTokenCount: 5,
    thoughtsTokenCount: 2,
    totalTokenCount: 18,
    candidatesTokensDetails: [{ modality: "IMAGE", tokenCount: 3 }]
  }
})

export const gemini: Samples = {
  bodies: [ending(parts, "STOP"), ending(parts, "CONTINUATION"), { promptFeedback: { blockReason: "SAFETY" } }],
  streams: ["STOP", "MAX_TOKENS"].map((reason) => [
    ...[...parts, ...pieces.map((functionCall) => ({ functionCall }))].map((part) => ({
      candidates: [{ content: { parts: [part] } }]
    })),
    ending([{ text: "", thoughtSignature: "c2ln" }], reason)
  ]),
  errors: [
    {
      error: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Slow.", details: [{ retryDelay: "7s", reason: "X" }] }
    }
  ]
}

const metadata = {
  usage: {
    inputTokens: 10,
    outputTokens: 5,
    totalTokens: 22,
    cacheReadInputTokens: 4,
    cacheWriteInputTokens: 3,
    cacheDetails: [{ ttl: "1h", inputTokens: 2 }]
  },
  trace: { guardrail: { action: "NONE" } }
}
const use = { toolUseId: "tooluse_1", name: "weather" }
const content = [
  { reasoningContent: { reasoningText: { text: "Hmm.", signature: "c2ln" } } },
  { reasoningContent: { redactedContent: "ZGF0YQ==" } },
  { text: ARGUMENTS },
  { citationsContent: { content: [{ text: "Hi" }], citations: [citation] } },
  { image: { format: "png", source: { bytes: "AAAA" } } },
  { toolUse: { ...use, type: "server_tool_use", input } },
  { toolResult: { toolUseId: "tooluse_1", content: [{ text: "Dry." }] } },
  { video: { format: "mp4" } },
  { toolUse: { ...use, input } }
]
const events = (contentBlockIndex: number, start: object, ...deltas: Array<object>) => [
  { contentBlockStart: { contentBlockIndex, start } },
  ...deltas.map((delta) => ({ contentBlockDelta: { contentBlockIndex, delta } })),
  { contentBlockStop: { contentBlockIndex } }
]
const inputDeltas = [HEAD, TAIL].map((input) => ({ toolUse: { input } }))

export const bedrock: Samples = {
  bodies: ["tool_use", "max_tokens"].map((stopReason) => ({
    output: { message: { content } },
    stopReason,
    ...metadata
  })),
  streams: ["tool_use", "malformed_tool_use"].map((stopReason) => [
    { messageStart: { role: "assistant" } },
    ...events(0, {}, { reasoningContent: { text: "Hmm." } }, { reasoningContent: { signature: "c2ln" } }),
    ...events(1, {}, { text: "é😀" }, { citation }),
    ...events(2, { image: { format: "png" } }, { image: { source: { bytes: "AAAA" } } }),
    ...events(3, { toolUse: { ...use, type: "server_tool_use" } }, ...inputDeltas),
    ...events(4, { toolResult: { toolUseId: "tooluse_1" } }, { toolResult: [{ text: "Dry." }] }),
    ...events(5, { toolUse: use }, ...inputDeltas),
    { messageStop: { stopReason, additionalModelResponseFields: { stop_sequence: "END" } } },
    { metadata }
  ]),
  errors: [{ message: "Slow." }, { throttlingException: { message: "Slow." } }]
}
