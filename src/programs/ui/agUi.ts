// AG-UI 1.0, as its `HttpAgent` reads it.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Array as List, Literal, optional, Struct, Union, Unknown } from "effect/Schema"
import type { Json, JsonObject } from "../../schema/internal/json.js"
import * as Part from "../../schema/Part.js"
import { writtenArguments } from "../../schema/request/toolText.js"
import type { Decision } from "../agent/run/decisions.js"
import type { Encoder, Outcome, Protocol, StoredCall, StoredPart, Turn, Update } from "./protocol.js"
import {
  Answer,
  type ChatRequest,
  type ChatRequestError,
  FileUrl,
  Id,
  MediaType,
  nothingToDo,
  reader,
  shownIn,
  toDecision,
  toFile,
  toPrompt
} from "./request.js"

const readBody = reader(
  Struct({
    threadId: Id,
    runId: Id,
    messages: List(Struct({ id: Schema.String, role: Schema.String, content: optional(Unknown) })),
    resume: optional(
      List(
        Union(
          Struct({ status: Literal("resolved"), interruptId: Id, payload: Answer }),
          Struct({ status: Literal("cancelled"), interruptId: Id })
        )
      )
    )
  })
)

const Content = Union(
  Struct({ type: Literal("text"), text: Schema.String }),
  Struct({
    type: Literal("image", "audio", "video", "document"),
    // A third kind names a file in the server's account at the provider, which may be another user's.
    source: Union(
      Struct({ type: Literal("data"), value: Schema.String, mimeType: MediaType }),
      Struct({ type: Literal("url"), value: FileUrl, mimeType: MediaType })
    )
  })
)
const readMessage = reader(Struct({ id: Id, content: Union(Schema.String, List(Content)) }))

const toPart = (content: typeof Content.Type): Part.Text | Part.File => {
  if (content.type === "text") return Part.text(content.text)
  const { type, value, mimeType } = content.source
  return toFile(type === "url" ? value : `data:${mimeType ?? ""};base64,${value}`, mimeType)
}

/** Reads AG-UI's `RunAgentInput`. */
export const readAgUi = (body: unknown): Either.Either<ChatRequest, ChatRequestError> =>
  Either.gen(function* () {
    const { threadId: chatId, runId, messages, resume = [] } = yield* readBody(body, "body")
    const answers = new Map<string, Decision>(
      resume.map((entry) => [
        entry.interruptId,
        entry.status === "resolved" ? toDecision(entry.payload) : { approved: false }
      ])
    )
    // The protocol does not say when a message is sent again, so its id has to.
    const request = { chatId, runId, answers, replaces: true, prompt: undefined, shown: [] }
    if (messages.at(-1)?.role !== "user") return answers.size > 0 ? request : yield* nothingToDo()
    const { content } = yield* readMessage(messages.at(-1), `body.messages[${messages.length - 1}]`)
    const prompt = yield* toPrompt(typeof content === "string" ? [Part.text(content)] : content.map(toPart))
    return { ...request, prompt, shown: shownIn(messages) }
  })

/** The id of the tool call that runs a child agent is also that agent's `subagentRunId`. */
interface Owned {
  readonly subagentRunId?: string
}

interface Interrupt extends Owned {
  readonly id: string
  readonly reason: "tool_call"
  readonly toolCallId: string
  readonly responseSchema: JsonObject
}

/** AG-UI's events, as far as heddle sends them. */
export type AgUiEvent = Owned &
  (
    | { readonly type: "RUN_STARTED"; readonly threadId: string; readonly runId: string }
    | {
        readonly type: "RUN_FINISHED"
        readonly threadId: string
        readonly runId: string
        readonly outcome:
          | { readonly type: "success" }
          | { readonly type: "interrupt"; readonly interrupts: ReadonlyArray<Interrupt> }
        readonly result?: Json
        readonly metadata: { readonly finishReason: string }
      }
    | { readonly type: "RUN_ERROR"; readonly code: string; readonly message: string }
    | { readonly type: "STEP_STARTED" | "STEP_FINISHED"; readonly stepName: string }
    | { readonly type: "TEXT_MESSAGE_START"; readonly messageId: string; readonly role: "assistant" }
    | { readonly type: "REASONING_MESSAGE_START"; readonly messageId: string; readonly role: "reasoning" }
    | { readonly type: `${"TEXT" | "REASONING"}_MESSAGE_CONTENT`; readonly messageId: string; readonly delta: string }
    | { readonly type: "TEXT_MESSAGE_END" | `REASONING_${"START" | "MESSAGE_END" | "END"}`; readonly messageId: string }
    | {
        readonly type: "TOOL_CALL_START"
        readonly toolCallId: string
        readonly toolCallName: string
        readonly parentMessageId: string
      }
    | { readonly type: "TOOL_CALL_ARGS"; readonly toolCallId: string; readonly delta: string }
    | { readonly type: "TOOL_CALL_END"; readonly toolCallId: string }
    | ({ readonly type: "TOOL_CALL_RESULT"; readonly messageId: string } & ToolMessage)
    | {
        readonly type: "ACTIVITY_SNAPSHOT"
        readonly messageId: string
        readonly activityType: "file" | "source" | "output"
        readonly content: object
      }
    | {
        readonly type: "SUBAGENT_STARTED"
        readonly name: string
        readonly parentToolCallId: string
        readonly parentSubagentRunId?: string
      }
    | { readonly type: "SUBAGENT_FINISHED"; readonly outcome: { readonly type: "success" | "suspended" } }
    | { readonly type: "SUBAGENT_ERROR"; readonly message: string }
    | { readonly type: "CUSTOM"; readonly name: "outputRetry"; readonly value: { readonly stepName: string } }
  )

interface ToolMessage {
  readonly role: "tool"
  readonly toolCallId: string
  readonly content: string
  readonly metadata: { readonly status: Outcome["status"] }
}

const ownedBy = (parent: string | undefined): Owned => (parent === undefined ? {} : { subagentRunId: parent })

const resultId = (callId: string): string => `${callId}-result`

const contentOf = (outcome: Outcome): string => {
  if (outcome.status !== "done") return outcome.status === "failed" ? outcome.text : "The call was denied."
  return typeof outcome.output === "string" ? outcome.output : JSON.stringify(outcome.output)
}

const toolMessage = (toolCallId: string, outcome: Outcome): ToolMessage => ({
  role: "tool",
  toolCallId,
  content: contentOf(outcome),
  metadata: { status: outcome.status }
})

const interruptOf = (id: string, toolCallId: string, parent: string | undefined): Interrupt => ({
  id,
  reason: "tool_call",
  toolCallId,
  responseSchema: {
    type: "object",
    properties: { approved: { type: "boolean" }, reason: { type: "string" } },
    required: ["approved"]
  },
  ...ownedBy(parent)
})

export const agUiEncoder = (ids: { readonly threadId: string; readonly runId: string }): Encoder<AgUiEvent> => {
  const interrupts: Array<Interrupt> = []

  const eventsOf = (update: Update): ReadonlyArray<AgUiEvent> => {
    const id = "id" in update ? update.id : ""
    switch (update.type) {
      case "stepStart":
        return [{ type: "STEP_STARTED", stepName: id }]
      case "stepEnd":
        return [{ type: "STEP_FINISHED", stepName: id }]
      case "retry":
        return [{ type: "CUSTOM", name: "outputRetry", value: { stepName: id } }]
      case "textStart":
        if (update.kind === "text") return [{ type: "TEXT_MESSAGE_START", messageId: id, role: "assistant" }]
        return [
          { type: "REASONING_START", messageId: id },
          { type: "REASONING_MESSAGE_START", messageId: id, role: "reasoning" }
        ]
      case "textDelta": {
        const type = update.kind === "text" ? "TEXT_MESSAGE_CONTENT" : "REASONING_MESSAGE_CONTENT"
        return [{ type, messageId: id, delta: update.text }]
      }
      case "textEnd":
        if (update.kind === "text") return [{ type: "TEXT_MESSAGE_END", messageId: id }]
        return [
          { type: "REASONING_MESSAGE_END", messageId: id },
          { type: "REASONING_END", messageId: id }
        ]
      case "file":
      case "source":
      case "output": {
        const { type: activityType, id: messageId, parent: _, ...content } = update
        return [{ type: "ACTIVITY_SNAPSHOT", messageId, activityType, content }]
      }
      case "callStart":
        return [{ type: "TOOL_CALL_START", toolCallId: id, toolCallName: update.name, parentMessageId: update.step }]
      case "callDelta":
        return [{ type: "TOOL_CALL_ARGS", toolCallId: id, delta: update.text }]
      case "callEnd":
        return [{ type: "TOOL_CALL_END", toolCallId: id }]
      case "callResult":
        return [{ type: "TOOL_CALL_RESULT", messageId: resultId(id), ...toolMessage(id, update.outcome) }]
      case "childStart": {
        const outer = update.parent !== undefined && { parentSubagentRunId: update.parent }
        return [{ type: "SUBAGENT_STARTED", subagentRunId: id, name: update.name, parentToolCallId: id, ...outer }]
      }
      case "childEnd": {
        const { status } = update
        if (status === "failed") return [{ type: "SUBAGENT_ERROR", subagentRunId: id, message: "The agent failed." }]
        const outcome = { type: status === "waiting" ? "suspended" : "success" } as const
        return [{ type: "SUBAGENT_FINISHED", subagentRunId: id, outcome }]
      }
      case "approval":
        interrupts.push(interruptOf(update.approvalId, id, update.parent))
        return []
      case "finish": {
        const { output, reason: finishReason } = update
        const outcome =
          interrupts.length > 0 ? { type: "interrupt" as const, interrupts } : { type: "success" as const }
        const result = output !== undefined && output !== null && { result: output }
        return [{ type: "RUN_FINISHED", ...ids, outcome, ...result, metadata: { finishReason } }]
      }
      case "error":
        return [{ type: "RUN_ERROR", code: update.code, message: update.message }]
    }
  }
  return {
    start: { type: "RUN_STARTED", ...ids },
    encode: (update) =>
      update.parent === undefined
        ? eventsOf(update)
        : eventsOf(update).map((event) => ({ ...ownedBy(update.parent), ...event }))
  }
}

const toContent = (part: Part.Text | Part.File): object => {
  if (part.type === "text") return { type: "text", text: part.text }
  const type = /^(image|audio|video)\//.exec(part.mediaType)?.[1] ?? "document"
  return { type, source: { type: "url", value: part.url, mimeType: part.mediaType } }
}

const promptMessage = ({ id, parts }: NonNullable<Turn["prompt"]>): object => ({
  id,
  role: "user",
  content: parts.length === 1 && parts[0]?.type === "text" ? parts[0].text : parts.map(toContent)
})

const partMessages = (part: StoredPart): ReadonlyArray<object> => {
  const { id } = part
  if (part.type === "call") return []
  if (part.type === "source") {
    const { type: activityType, id: _, ...content } = part
    return [{ id, role: "activity", activityType, content }]
  }
  return part.type === "file"
    ? [{ id, role: "activity", activityType: "file", content: { url: part.url, mediaType: part.mediaType } }]
    : [{ id, role: part.type === "text" ? "assistant" : "reasoning", content: part.text }]
}

const isCall = (part: StoredPart): part is StoredCall => part.type === "call"

const resultMessages = ({ id, outcome }: StoredCall): ReadonlyArray<object> =>
  outcome === undefined || outcome.status === "pending"
    ? []
    : [{ id: resultId(id), ...toolMessage(id, outcome), ...(outcome.status === "failed" && { error: outcome.text }) }]

/** One message for the calls of each agent, as a stream would have left them. */
const callMessages = (step: string, calls: ReadonlyArray<StoredCall>): ReadonlyArray<object> =>
  [...new Set(calls.map(({ parent }) => parent))].flatMap((owner) => {
    const own = calls.filter(({ parent }) => parent === owner)
    const toolCalls = own.map(({ id, call }) => ({
      id,
      type: "function",
      function: { name: call.name, arguments: writtenArguments(call) }
    }))
    return [
      { id: owner === undefined ? step : `${owner}-calls`, role: "assistant", toolCalls, ...ownedBy(owner) },
      ...own.flatMap(resultMessages)
    ]
  })

const conversation = (turns: ReadonlyArray<Turn>): object => ({
  messages: turns.flatMap(({ prompt, steps }) => [
    ...(prompt ? [promptMessage(prompt)] : []),
    ...steps.flatMap(({ id, parts }) => [...parts.flatMap(partMessages), ...callMessages(id, parts.filter(isCall))])
  ]),
  interrupts: turns
    .flatMap(({ steps }) => steps.flatMap(({ parts }) => parts.filter(isCall)))
    .flatMap(({ id, approvalId, parent }) => (approvalId === undefined ? [] : interruptOf(approvalId, id, parent)))
})

export const agUiProtocol: Protocol = {
  read: readAgUi,
  encoder: ({ chatId, runId = "" }) => agUiEncoder({ threadId: chatId, runId }),
  conversation,
  headers: {},
  trailer: ""
}
