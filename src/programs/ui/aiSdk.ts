// The AI SDK's UI message stream, as `useChat` reads it.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Array as List, optional, Struct, Unknown } from "effect/Schema"
import * as Part from "../../schema/Part.js"
import type { Encoder, Outcome, Protocol, Source, StoredCall, StoredPart, TextKind, Turn, Update } from "./protocol.js"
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
    id: Id,
    messages: List(Struct({ id: optional(Unknown), role: Schema.String, parts: optional(Unknown) })),
    trigger: optional(Schema.Literal("submit-message", "regenerate-message")),
    messageId: optional(Schema.NullOr(Schema.String))
  })
)
const readId = reader(Id)
const readParts = reader(List(Struct({ type: Schema.String }, { key: Schema.String, value: Unknown })))
const readText = reader(Struct({ text: Schema.String }))
const readFile = reader(Struct({ url: FileUrl, mediaType: MediaType }))
const readApproval = reader(Struct({ approval: Struct({ id: Id, ...Answer.fields }) }))

/** Reads the body that the AI SDK's `DefaultChatTransport` posts. */
export const readAiSdk = (body: unknown): Either.Either<ChatRequest, ChatRequestError> =>
  Either.gen(function* () {
    const { id: chatId, messages, trigger, messageId } = yield* readBody(body, "body")
    // An approval may be answered after later turns, and `messageId` then names its message.
    const answered = messages.findLastIndex(({ id, role }) => role === "assistant" && !!id && id === messageId)
    const at = answered < 0 ? messages.length - 1 : answered
    const [message, path] = [messages[at], `body.messages[${at}]`]
    if (message?.role !== "user" && message?.role !== "assistant") return yield* nothingToDo()
    const parts = yield* readParts(message.parts, `${path}.parts`)
    const answers = new Map<string, ReturnType<typeof toDecision>>()
    const content: Array<Part.Text | Part.File> = []
    for (const [index, part] of parts.entries()) {
      const where = `${path}.parts[${index}]`
      if (message.role === "assistant") {
        if (part.state !== "approval-responded") continue
        const { approval } = yield* readApproval(part, where)
        answers.set(approval.id, toDecision(approval))
      } else if (part.type === "text") content.push(Part.text((yield* readText(part, where)).text))
      else if (part.type === "file") {
        const { url, mediaType } = yield* readFile(part, where)
        content.push(toFile(url, mediaType))
      }
    }
    const request = { chatId, prompt: undefined, replaces: false, shown: [], answers }
    if (message.role === "assistant") return answers.size > 0 ? request : yield* nothingToDo()
    const id = yield* readId(message.id, `${path}.id`)
    const regenerates = trigger === "regenerate-message"
    return {
      ...request,
      // The new reply gets another id, so a page never names one twice.
      runId: regenerates && messageId && messageId !== id ? messageId : undefined,
      prompt: yield* toPrompt(content),
      replaces: regenerates || messageId === id,
      shown: shownIn(messages.map(({ parts, ...message }) => ({ ...message, content: parts })))
    }
  })

interface ToolFields {
  readonly toolCallId: string
  /** Tells the browser that the call is not its to run. */
  readonly providerExecuted: true
  /** On a child agent's call. */
  readonly toolMetadata?: { readonly parentToolCallId: string }
}

/** The AI SDK's `UIMessageChunk`, as far as heddle sends it. */
export type AiSdkChunk =
  | { readonly type: "start" | "start-step" | "finish-step" | "reset-step" }
  | { readonly type: `${TextKind}-${"start" | "end"}`; readonly id: string }
  | { readonly type: `${TextKind}-delta`; readonly id: string; readonly delta: string }
  | { readonly type: "file"; readonly url: string; readonly mediaType: string }
  | { readonly type: "source-url"; readonly sourceId: string; readonly url: string; readonly title?: string }
  | { readonly type: "source-document"; readonly sourceId: string; readonly mediaType: string; readonly title: string }
  | (ToolFields & { readonly type: "tool-input-start"; readonly toolName: string })
  | { readonly type: "tool-input-delta"; readonly toolCallId: string; readonly inputTextDelta: string }
  | (ToolFields & { readonly type: "tool-input-available"; readonly toolName: string; readonly input: unknown })
  | { readonly type: "tool-output-available"; readonly toolCallId: string; readonly output: unknown }
  | { readonly type: "tool-output-error"; readonly toolCallId: string; readonly errorText: string }
  | { readonly type: "tool-output-denied"; readonly toolCallId: string }
  | {
      readonly type: "tool-approval-request"
      readonly toolCallId: string
      readonly approvalId: string
      readonly isAutomatic?: true
    }
  | { readonly type: "tool-approval-response"; readonly approvalId: string; readonly approved: true }
  | { readonly type: "data-output" | "data-child"; readonly id: string; readonly data: unknown }
  | { readonly type: "error"; readonly errorText: string }
  | { readonly type: "finish"; readonly finishReason: "stop" | "length" | "tool-calls" | "error" }

const toolFields = (toolCallId: string, parent: string | undefined): ToolFields => ({
  toolCallId,
  providerExecuted: true,
  ...(parent !== undefined && { toolMetadata: { parentToolCallId: parent } })
})

/** A chunk and a stored part have the same form. A citation does not tell its document's type. */
const sourceChunk = ({ id: sourceId, url, title }: Source): AiSdkChunk =>
  url === undefined
    ? { type: "source-document", sourceId, mediaType: "application/octet-stream", title: title ?? "Document" }
    : { type: "source-url", sourceId, url, ...(title && { title }) }

const resultChunk = (toolCallId: string, outcome: Outcome): AiSdkChunk => {
  if (outcome.status === "denied") return { type: "tool-output-denied", toolCallId }
  return outcome.status === "done"
    ? { type: "tool-output-available", toolCallId, output: outcome.output }
    : { type: "tool-output-error", toolCallId, errorText: outcome.text }
}

/**
 * The client sends its answers only once every call of the step has a result or an answer. A call whose child agent
 * waits has neither, so it is shown as approved.
 */
const automaticApproval = (callId: string): string => `${callId}-automatic`

export const aiSdkEncoder = (): Encoder<AiSdkChunk> => {
  /** A message has one author, so a child's text goes out as data. Data is sent whole, so it waits for its end. */
  const childTexts = new Map<string, string>()

  const encodeChildText = (update: Extract<Update, { kind: TextKind }>, toolCallId: string): Array<AiSdkChunk> => {
    const { id, kind } = update
    const text = childTexts.get(id) ?? ""
    if (update.type === "textDelta") childTexts.set(id, text + update.text)
    if (update.type !== "textEnd") return []
    childTexts.delete(id)
    return [{ type: "data-child", id, data: { toolCallId, type: kind, text } }]
  }

  const encode = (update: Update): ReadonlyArray<AiSdkChunk> => {
    const { parent } = update
    if (parent !== undefined && "kind" in update) return encodeChildText(update, parent)
    switch (update.type) {
      case "stepStart":
        return parent ? [] : [{ type: "start-step" }]
      case "stepEnd":
        return parent ? [] : [{ type: "finish-step" }]
      case "retry":
        return parent ? [] : [{ type: "reset-step" }]
      case "textStart":
        return [{ type: `${update.kind}-start`, id: update.id }]
      case "textDelta":
        return [{ type: `${update.kind}-delta`, id: update.id, delta: update.text }]
      case "textEnd":
        return [{ type: `${update.kind}-end`, id: update.id }]
      case "file": {
        const file = { type: "file", url: update.url, mediaType: update.mediaType } as const
        return [parent ? { type: "data-child", id: update.id, data: { toolCallId: parent, ...file } } : file]
      }
      case "source": {
        const source = sourceChunk(update)
        return [parent ? { type: "data-child", id: update.id, data: { toolCallId: parent, ...source } } : source]
      }
      case "callStart":
        return [{ type: "tool-input-start", toolName: update.name, ...toolFields(update.id, parent) }]
      case "callDelta":
        return [{ type: "tool-input-delta", toolCallId: update.id, inputTextDelta: update.text }]
      case "callEnd": {
        const { id, name: toolName, input } = update
        return input === undefined ? [] : [{ type: "tool-input-available", toolName, input, ...toolFields(id, parent) }]
      }
      case "callResult":
        return [resultChunk(update.id, update.outcome)]
      case "childStart":
        return []
      case "childEnd": {
        if (update.status !== "waiting") return []
        const approvalId = automaticApproval(update.id)
        return [
          { type: "tool-approval-request", toolCallId: update.id, approvalId, isAutomatic: true },
          { type: "tool-approval-response", approvalId, approved: true }
        ]
      }
      case "approval":
        // Asking again would undo an answer that was given while this response was under way.
        return update.isNew
          ? [{ type: "tool-approval-request", toolCallId: update.id, approvalId: update.approvalId }]
          : []
      case "output":
        return [{ type: "data-output", id: update.id, data: { value: update.value, partial: update.partial } }]
      case "finish": {
        const { reason } = update
        return [
          { type: "finish", finishReason: reason === "approval" ? "tool-calls" : reason === "length" ? reason : "stop" }
        ]
      }
      case "error":
        return [
          { type: "error", errorText: update.message },
          { type: "finish", finishReason: "error" }
        ]
    }
  }
  return { start: { type: "start" }, encode }
}

const stateOf = ({ id, outcome, approvalId }: StoredCall): object => {
  if (approvalId !== undefined) return { state: "approval-requested", approval: { id: approvalId } }
  if (outcome === undefined)
    return { state: "approval-responded", approval: { id: automaticApproval(id), approved: true, isAutomatic: true } }
  if (outcome.status === "pending") return { state: "input-available" }
  if (outcome.status === "denied") return { state: "output-denied", approval: { id: `${id}-denied`, approved: false } }
  return outcome.status === "done"
    ? { state: "output-available", output: outcome.output }
    : { state: "output-error", errorText: outcome.text }
}

const toPart = (part: StoredPart | Part.Text | Part.File): object => {
  if (part.type === "file") return { type: "file", url: part.url, mediaType: part.mediaType }
  if (part.type === "source") return sourceChunk(part)
  if (part.type !== "call") return { type: part.type === "text" ? "text" : "reasoning", text: part.text }
  const { id, call, parent } = part
  const input = call.type === "toolCall" ? call.arguments : call.raw
  return { type: `tool-${call.name}`, input, ...toolFields(id, parent), ...stateOf(part) }
}

const toMessages = ({ prompt, replyId, steps }: Turn): ReadonlyArray<object> => {
  const parts = steps.flatMap(({ parts }) => [{ type: "step-start" }, ...parts.map(toPart)])
  return [
    ...(prompt ? [{ id: prompt.id, role: "user", parts: prompt.parts.map(toPart) }] : []),
    ...(parts.length > 0 ? [{ id: replyId, role: "assistant", parts }] : [])
  ]
}

export const aiSdkProtocol: Protocol = {
  read: readAiSdk,
  encoder: aiSdkEncoder,
  conversation: (turns) => ({ messages: turns.flatMap(toMessages) }),
  headers: { "x-vercel-ai-ui-message-stream": "v1" },
  trailer: "data: [DONE]\n\n"
}
