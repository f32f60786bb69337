import type { JsonObject } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { Answer, Endpoint, Received } from "../endpoint.js"
import { dataEvent, piecesOf } from "../sse.js"
import { checkChat } from "./chatChecks.js"
import { demands, errorOf, usageOf } from "./common.js"

const FINISH_REASONS = { stop: "stop", toolCalls: "tool_calls", length: "length", contentFilter: "content_filter" }

const headOf = ({ id, createdSeconds }: Answer, { outline }: Received, object: string): JsonObject => ({
  id: `chatcmpl-${id}`,
  object,
  created: createdSeconds,
  model: outline.model
})

const callsOf = ({ toolCalls }: Answer) =>
  toolCalls.map(({ id, name, arguments: input }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(input) }
  }))

// OpenAI shows no reasoning on this protocol. Compatible vendors show it in `reasoning_content`.
const deltasOf = (answer: Answer): ReadonlyArray<JsonObject> => [
  { role: "assistant", content: "" },
  ...piecesOf(answer.thinking ?? "").map((reasoning_content) => ({ reasoning_content })),
  ...piecesOf(answer.text).map((content) => ({ content })),
  ...callsOf(answer).flatMap((call, index) => [
    { tool_calls: [{ index, ...call, function: { ...call.function, arguments: "" } }] },
    ...piecesOf(call.function.arguments).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] }))
  ])
]

export const chat: Endpoint = {
  requestIdHeader: "x-request-id",
  callIdPrefix: "call_",
  check: checkChat,
  demands,
  errorBody: (refusal) => ({ error: errorOf(refusal) }),
  body: (answer, received) => {
    const { text, thinking, toolCalls, finishReason } = answer
    const message = {
      role: "assistant",
      content: text === "" && toolCalls.length > 0 ? null : text,
      refusal: null,
      reasoning_content: thinking,
      tool_calls: toolCalls.length > 0 ? callsOf(answer) : undefined
    }
    return {
      ...headOf(answer, received, "chat.completion"),
      choices: [{ index: 0, message, logprobs: null, finish_reason: FINISH_REASONS[finishReason] }],
      usage: usageOf(answer, "prompt", "completion")
    }
  },
  stream: (answer, received, failure) => {
    const head = headOf(answer, received, "chat.completion.chunk")
    const chunk = (delta: JsonObject, finish_reason: string | null = null) =>
      dataEvent({ ...head, choices: [{ index: 0, delta, finish_reason }] })
    const content = deltasOf(answer).map((delta) => chunk(delta))
    if (failure !== undefined) return content.join("") + dataEvent({ error: errorOf(failure) })
    // Some vendors send usage unasked.
    const sendsUsage =
      objectOf(received.body.stream_options).include_usage === true ||
      ["mistral", "openrouter"].includes(received.outline.provider ?? "")
    return [
      ...content,
      chunk({}, FINISH_REASONS[answer.finishReason]),
      sendsUsage ? dataEvent({ ...head, choices: [], usage: usageOf(answer, "prompt", "completion") }) : "",
      "data: [DONE]\n\n"
    ].join("")
  }
}
