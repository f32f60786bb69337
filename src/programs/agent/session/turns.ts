// A turn is a prompt and all that follows it up to the next one.
import { digestJson } from "../../../schema/digest.js"
import type { Message, Tool } from "../../../schema/Message.js"
import { isThinking, withoutStaleThinking, withoutThinking } from "../run/admit.js"
import type { Reason } from "../RunError.js"

export type History = ReadonlyArray<Message>

const isPrompt = ({ role, parts }: Message): boolean => role === "user" && parts[0]?.type !== "retryPrompt"

const lastTurnAt = (messages: History): number => Math.max(messages.findLastIndex(isPrompt), 0)

/** Reasoning is left out, since an edit of the history drops it. */
const isSame = (a: Message | undefined, b: Message | undefined): boolean => {
  const digest = ({ role, parts }: Message): string => digestJson([role, parts.filter((part) => !isThinking(part))])
  return a !== undefined && b !== undefined && (a === b || digest(a) === digest(b))
}

const sharedLength = (history: History, other: History): number => {
  const at = history.findIndex((message, at) => !isSame(message, other[at]))
  return at < 0 ? history.length : at
}

export const isSameHistory = (a: History, b: History): boolean =>
  a.length === b.length && sharedLength(a, b) === a.length

/** `history` with the last turn of `messages` after it. The turn's reasoning was signed for another history. */
export const appendTurn = (history: History, messages: History): History => [
  ...history,
  ...withoutThinking(messages.slice(lastTurnAt(messages)))
]

/**
 * The history once a run that was resumed from `checkpointed` has come to `messages`. Its turn replaces what was kept
 * of it, and follows any turn that was made while it waited.
 */
export const afterResume = (history: History, checkpointed: History, messages: History): History => {
  const start = lastTurnAt(checkpointed)
  const earliest = Math.min(start, sharedLength(history, checkpointed))
  const kept = history.findLastIndex(
    (message, at) =>
      at >= earliest && isSame(message, checkpointed[start]) && isSame(history[at + 1], checkpointed[start + 1])
  )
  const next = history.findIndex((message, at) => at > kept && isPrompt(message))
  const others = kept < 0 ? history : history.toSpliced(kept, next < 0 ? Infinity : next - kept)
  return sharedLength(others, checkpointed) === others.length
    ? messages
    : appendTurn(withoutStaleThinking(history, others), messages)
}

const wasRefused = (error: Reason): boolean => {
  if (error._tag === "FallbackExhausted") return error.failures.some((failure) => wasRefused(failure.error))
  if (error._tag === "ApiError") return error.kind === "invalid_request" || error.kind === "request_too_large"
  return error._tag === "ContextLimitExceeded" || error._tag === "MappingError" || error._tag === "ModelRefused"
}

const KEPT_CHARS = 500

const abridge = (part: Tool["parts"][number]): Tool["parts"][number] => {
  if (part.type !== "toolResult") return part
  const { files = [], ...result } = part
  const text = typeof part.content === "string" ? part.content : JSON.stringify(part.content)
  if (text.length <= KEPT_CHARS && files.length === 0) return part
  return { ...result, content: `${text.slice(0, KEPT_CHARS)} [The model could not take the rest of this result.]` }
}

/**
 * What is kept of a run that ended early: all up to its last tool results. If those are what the model could not take,
 * they are shortened, or every later run would fail on them too.
 */
export const untilLastResults = (messages: History, error: Reason | undefined): History => {
  const end = messages.findLastIndex(({ role }) => role === "tool")
  const last = messages[end]
  if (last?.role !== "tool") return messages
  const isToBlame = end === messages.length - 1 && error !== undefined && wasRefused(error)
  return [...messages.slice(0, end), isToBlame ? { ...last, parts: last.parts.map(abridge) } : last]
}
