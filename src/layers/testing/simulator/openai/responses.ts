import type { JsonObject } from "../../../../schema/internal/json.js"
import type { Answer, Endpoint, Received } from "../endpoint.js"
import { namedEvent, piecesOf, type TypedEvent } from "../sse.js"
import { demands, errorOf, usageOf } from "./common.js"
import { checkResponses } from "./responsesChecks.js"

const INCOMPLETE: Partial<Record<Answer["finishReason"], string>> = {
  length: "max_output_tokens",
  contentFilter: "content_filter"
}

/** An output item, as it is when whole and as a stream builds it. */
interface Item {
  readonly whole: JsonObject
  readonly emptied: JsonObject
  readonly events: () => ReadonlyArray<TypedEvent>
}

const textEvents = (partEvent: string, textEvent: string, part: JsonObject, text: string, fields: JsonObject) => [
  { type: `response.${partEvent}.added`, ...fields, part: { ...part, text: "" } },
  ...piecesOf(text).map((delta) => ({ type: `response.${textEvent}.delta`, ...fields, delta })),
  { type: `response.${textEvent}.done`, ...fields, text },
  { type: `response.${partEvent}.done`, ...fields, part }
]

const reasoningItem = (id: string, text: string): Item => {
  const part = { type: "summary_text", text }
  return {
    whole: { type: "reasoning", id: `rs_${id}`, summary: [part], encrypted_content: `simulated.${id}` },
    emptied: { summary: [], encrypted_content: undefined },
    events: () => textEvents("reasoning_summary_part", "reasoning_summary_text", part, text, { summary_index: 0 })
  }
}

const messageItem = (id: string, text: string, status: string): Item => {
  const part = { type: "output_text", text, annotations: [] }
  return {
    whole: { type: "message", id: `msg_${id}`, role: "assistant", status, content: [part] },
    emptied: { status: "in_progress", content: [] },
    events: () => textEvents("content_part", "output_text", part, text, { content_index: 0 })
  }
}

const callItem = (id: string, { id: call_id, name, arguments: input }: Answer["toolCalls"][number]): Item => {
  const text = JSON.stringify(input)
  return {
    whole: { type: "function_call", id: `fc_${id}`, call_id, name, arguments: text, status: "completed" },
    emptied: { status: "in_progress", arguments: "" },
    events: () => [
      ...piecesOf(text).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.function_call_arguments.done", arguments: text }
    ]
  }
}

const statusOf = ({ finishReason }: Answer): string => (finishReason in INCOMPLETE ? "incomplete" : "completed")

const itemsOf = (answer: Answer): ReadonlyArray<Item> => {
  const { id, thinking, text, toolCalls } = answer
  return [
    ...(thinking === undefined ? [] : [reasoningItem(id, thinking)]),
    ...(text === "" ? [] : [messageItem(id, text, statusOf(answer))]),
    ...toolCalls.map((call, at) => callItem(`${id}${at}`, call))
  ]
}

const responseOf = (answer: Answer, { outline, body }: Received): JsonObject => {
  const reason = INCOMPLETE[answer.finishReason]
  return {
    id: `resp_${answer.id}`,
    object: "response",
    created_at: answer.createdSeconds,
    model: outline.model,
    status: statusOf(answer),
    error: null,
    incomplete_details: reason === undefined ? null : { reason },
    output: itemsOf(answer).map(({ whole }) => whole),
    tools: body.tools ?? [],
    tool_choice: body.tool_choice ?? "auto",
    parallel_tool_calls: body.parallel_tool_calls ?? true,
    usage: usageOf(answer, "input", "output")
  }
}

export const responses: Endpoint = {
  requestIdHeader: "x-request-id",
  callIdPrefix: "call_",
  check: checkResponses,
  demands,
  errorBody: (refusal) => ({ error: errorOf(refusal) }),
  body: responseOf,
  stream: (answer, received, failure) => {
    const response = responseOf(answer, received)
    const opening = { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null }
    const { type, code, message } = failure === undefined ? {} : errorOf(failure)
    const events: Array<TypedEvent> = [
      { type: "response.created", response: opening },
      { type: "response.in_progress", response: opening },
      ...itemsOf(answer).flatMap(({ whole, emptied, events }, output_index) => [
        { type: "response.output_item.added", output_index, item: { ...whole, ...emptied } },
        ...events().map((event) => ({ ...event, item_id: whole.id, output_index })),
        { type: "response.output_item.done", output_index, item: whole }
      ]),
      failure === undefined
        ? { type: `response.${statusOf(answer)}`, response }
        : {
            type: "response.failed",
            response: { ...opening, status: "failed", error: { code: code ?? type, message } }
          }
    ]
    return events.map((event, sequence_number) => namedEvent({ ...event, sequence_number })).join("")
  }
}
