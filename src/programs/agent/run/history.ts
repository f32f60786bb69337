import { isDeepStrictEqual } from "node:util"
import type * as Message from "../../../schema/Message.js"
import * as Part from "../../../schema/Part.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { State } from "./state.js"

export type History = ReadonlyArray<Message.Message>

export type AnyToolCall = Part.ToolCall | Part.InvalidToolCall

export const latestReply = ({ messages }: Pick<State, "messages">): Message.Assistant["parts"] =>
  messages.findLast((message) => message.role === "assistant")?.parts ?? []

/** The text of the latest reply, with that of the paused ones which it continues. */
export const continuedText = ({ messages }: Pick<State, "messages">): string => {
  const end = messages.findLastIndex(({ role }) => role === "assistant") + 1
  const start = messages.findLastIndex(({ role }, at) => at < end && role !== "assistant") + 1
  return visibleText(messages.slice(start, end).flatMap(({ parts }): ReadonlyArray<Part.Part> => parts))
}

export const visibleText = (parts: ReadonlyArray<Part.Part>): string =>
  parts.map((part) => (part.type === "text" ? part.text : "")).join("")

export const callsOf = (parts: ReadonlyArray<Part.Part>): ReadonlyArray<AnyToolCall> =>
  parts.filter((part) => part.type === "toolCall" || part.type === "invalidToolCall")

/** Calls are identified by index, since some servers give several the same id. */
export const pendingCalls = (state: State): ReadonlyArray<{ readonly call: AnyToolCall; readonly at: number }> =>
  callsOf(latestReply(state)).flatMap((call, at) => (state.returns[at] === null ? { call, at } : []))

export const skipped = (call: AnyToolCall, reason: string): Part.ToolResult =>
  Part.toolResult(call, { status: "skipped", reason })

export const interrupted = (call: AnyToolCall): Part.ToolResult =>
  Part.toolResult(call, {
    status: "interrupted",
    reason: "The run ended while this call was under way. It may have had its effect."
  })

/** Providers refuse a history with a call that has no result, so one that has none is marked as skipped. */
export const withReturns = (state: State, whySkipped: string): State["messages"] => {
  if (state.returns.length === 0) return state.messages
  const returns = callsOf(latestReply(state)).map((call, at) => state.returns[at] ?? skipped(call, whySkipped))
  return [...state.messages, { role: "tool", parts: returns } satisfies Message.Tool]
}

export const isThinking = (part: Part.Part): boolean =>
  part.type === "thinking" || (part.type === "opaque" && part.kind === REDACTED_THINKING)

/** The index of the first message that differs, or -1. */
export const firstChange = (before: History, after: History): number =>
  after.findIndex(({ role, parts }, at) => role !== before[at]?.role || !isDeepStrictEqual(parts, before[at].parts))

export const withoutThinking = (messages: History): History =>
  messages.flatMap((message) => {
    if (message.role !== "assistant" || !message.parts.some(isThinking)) return message
    const parts = message.parts.filter((part) => !isThinking(part))
    return parts.length === 0 ? [] : { ...message, parts }
  })

/** Signed reasoning depends on everything before it, so providers reject any that follows an edit. */
export const withoutStaleThinking = (before: History, after: History): History => {
  const changed = firstChange(before, after)
  if (changed < 0 || changed >= before.length) return after
  return [...after.slice(0, changed), ...withoutThinking(after.slice(changed))]
}
