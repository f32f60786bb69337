// Requests of Messages and Responses clients, with every block and item that is translated.
import { tools } from "./chats.js"

const cache_control = { type: "ephemeral", ttl: "1h" }
const { parameters: schema } = tools[0]!.function
const PNG = "iVBORw0KGgo="

const blocks = [
  { type: "text", text: "Look", cache_control },
  { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
  { type: "document", title: "Notes", source: { type: "text", media_type: "text/plain", data: "Cold" } },
  { type: "document", source: { type: "content", content: [{ type: "text", text: "Cold" }] } }
]

export const messages = (envelope: string) => ({
  needed: {
    max_tokens: 2000,
    messages: [
      { role: "user", content: blocks },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "Hm", signature: envelope },
          { type: "thinking", thinking: "Hm", signature: "c2ln" },
          { type: "text", text: "So" },
          { type: "tool_use", id: "call_1", name: "weather", input: { city: "Oslo" }, cache_control },
          { type: "redacted_thinking", data: envelope }
        ]
      },
      {
        role: "user",
        content: [
          {
            type: "tool_result",
            tool_use_id: "call_1",
            is_error: true,
            content: [...blocks.slice(0, 2), { type: "tool_reference", tool_name: "a" }]
          }
        ]
      },
      { role: "system", content: "Be brief." }
    ],
    tools: [
      { name: "weather", description: "Now", input_schema: schema, input_examples: [{ city: "Oslo" }], cache_control }
    ]
  },
  optional: {
    stream: true,
    system: [{ type: "text", text: "Be kind.", cache_control }],
    temperature: 1,
    top_k: 5,
    stop_sequences: ["END", "\n"],
    tool_choice: { type: "tool", name: "weather", disable_parallel_tool_use: true },
    thinking: { type: "enabled", budget_tokens: 1024 },
    output_config: { effort: "low", format: { type: "json_schema", schema } },
    metadata: { user_id: "u" }
  },
  native: { container: { id: "container_1", skills: [{ skill_id: "skill_1" }] }, fallbacks: [{ model: "tiny" }] }
})

const parts = [
  { type: "input_text", text: "Look", prompt_cache_breakpoint: { mode: "explicit" } },
  { type: "input_image", image_url: `data:image/png;base64,${PNG}`, detail: "low" },
  { type: "input_file", filename: "a.txt", file_data: "Q29sZA==" }
]

const weather = { type: "function", name: "weather", parameters: schema, strict: true }
const patch = { type: "custom", name: "patch", format: { type: "grammar", syntax: "regex", definition: ".+" } }

export const responses = (envelope: string) => ({
  needed: {
    input: [
      { role: "developer", content: "Be kind." },
      { type: "message", role: "user", content: parts },
      { type: "reasoning", id: `rs_heddle${"0".repeat(33)}`, summary: [], encrypted_content: envelope },
      { type: "reasoning", summary: [{ type: "summary_text", text: "Hm" }], encrypted_content: "c2ln" },
      { type: "message", role: "assistant", content: [{ type: "output_text", text: "So" }] },
      { type: "function_call", call_id: "call_1", name: "weather", arguments: '{"city":"Oslo"}' },
      { type: "custom_tool_call", call_id: "call_2", name: "patch", namespace: "edit", input: "a" },
      { type: "function_call_output", call_id: "call_1", output: parts },
      { type: "custom_tool_call_output", call_id: "call_2", output: "Done" },
      { type: "additional_tools", tools: [{ ...weather, name: "more" }] }
    ],
    tools: [weather, { type: "namespace", name: "edit", description: "Files", tools: [patch] }]
  },
  optional: {
    stream: true,
    store: false,
    instructions: "Be brief.",
    max_output_tokens: 2000,
    tool_choice: { type: "allowed_tools", mode: "required", tools: [{ type: "function", name: "weather" }] },
    parallel_tool_calls: false,
    reasoning: { effort: "low", summary: "auto" },
    text: { verbosity: "low", format: { type: "json_schema", name: "answer", schema } },
    include: ["reasoning.encrypted_content"],
    metadata: { a: "b" },
    prompt_cache_key: "k"
  },
  native: { previous_response_id: "resp_1", prompt: { id: "pmpt_1", variables: { a: parts[1] } }, models: ["tiny"] }
})
