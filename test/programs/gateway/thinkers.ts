// For each protocol, a provider that reasons and calls a tool, and then answers the tool's result.
import { expect } from "@effect/vitest"
import { bedrock, bedrockDelta, bedrockEnd, gemini } from "../../support/clouds.js"
import { anthropic, chat, json, responses, type Sent, sse } from "../../support/provider.js"
import { type Name, sayOk } from "./kit.js"

const isStream = ({ url, body }: Sent) => body.stream === true || /stream/i.test(url)

const claude = (sent: Sent, name: string, input: object) => {
  const thinking = { type: "thinking", thinking: "Hmm.", signature: "c2ln" }
  const call = { type: "tool_use", id: "toolu_1", name }
  if (!isStream(sent))
    return json({ ...anthropic.body(), content: [thinking, { ...call, input }], stop_reason: "tool_use" })
  const delta = (index: number, delta: object) => ({ type: "content_block_delta", index, delta })
  const [head, tail] = [JSON.stringify(input).slice(0, 5), JSON.stringify(input).slice(5)]
  return sse([
    anthropic.opening[0],
    { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
    delta(0, { type: "thinking_delta", thinking: "Hmm." }),
    delta(0, { type: "signature_delta", signature: "c2ln" }),
    { type: "content_block_stop", index: 0 },
    { type: "content_block_start", index: 1, content_block: { ...call, input: {} } },
    ...[head, tail].map((partial_json) => delta(1, { type: "input_json_delta", partial_json })),
    { type: "content_block_stop", index: 1 },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 5 } },
    { type: "message_stop" }
  ])
}

const gpt = (sent: Sent, name: string, input: object) => {
  const output = [
    { type: "reasoning", id: "rs_1", summary: [{ type: "summary_text", text: "Hmm." }], encrypted_content: "c2ln" },
    { type: "function_call", id: "fc_1", call_id: "call_1", name, arguments: JSON.stringify(input) }
  ]
  const response = { ...responses.body(), output }
  const items = output.flatMap((item, output_index) =>
    ["added", "done"].map((step) => ({ type: `response.output_item.${step}`, output_index, item }))
  )
  return isStream(sent)
    ? sse([responses.opening[0], ...items, { type: "response.completed", response }])
    : json(response)
}

const local = (sent: Sent, name: string, input: object) => {
  const call = { index: 0, id: "call_1", type: "function", function: { name, arguments: JSON.stringify(input) } }
  const choice = (fields: object) => ({ ...chat.body(), choices: [{ index: 0, ...fields }] })
  const [thought, calls] = [{ reasoning_content: "Hmm." }, { tool_calls: [call] }]
  return isStream(sent)
    ? sse([choice({ delta: thought }), choice({ delta: calls, finish_reason: "tool_calls" }), "[DONE]"])
    : json(choice({ message: { ...thought, ...calls }, finish_reason: "tool_calls" }))
}

const converse = (sent: Sent, name: string, input: object) =>
  isStream(sent)
    ? bedrock.stream([
        bedrockDelta(0, { reasoningContent: { text: "Hmm." } }),
        bedrockDelta(0, { reasoningContent: { signature: "c2ln" } }),
        { contentBlockStop: { contentBlockIndex: 0 } },
        { contentBlockStart: { contentBlockIndex: 1, start: { toolUse: { toolUseId: "tooluse_1", name } } } },
        bedrockDelta(1, { toolUse: { input: JSON.stringify(input) } }),
        { contentBlockStop: { contentBlockIndex: 1 } },
        ...bedrockEnd("tool_use")
      ])
    : json(bedrock.call(name, input))

const google = (sent: Sent, name: string, input: object) =>
  isStream(sent) ? gemini.stream([gemini.call(name, input)]) : json(gemini.call(name, input))

const CALLERS = { claude, responses: gpt, chat: local, converse, gemini: google }

/** What each provider has to get back of its reasoning. */
export const REASONING = {
  claude: { type: "thinking", thinking: "Hmm.", signature: "c2ln" },
  responses: { type: "reasoning", encrypted_content: "c2ln" },
  chat: { role: "assistant", reasoning_content: "Hmm." },
  converse: { text: "Hmm.", signature: "c2ln" },
  gemini: { functionCall: expect.anything(), thoughtSignature: "c2ln" }
}

/** The tool's result has to hold the word "Snow". */
export const thinker = (provider: Name & keyof typeof CALLERS, name = "weather", input: object = { city: "Oslo" }) => ({
  [provider]: (sent: Sent) => (sent.raw.includes("Snow") ? sayOk(sent) : CALLERS[provider](sent, name, input))
})
