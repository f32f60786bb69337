// A turn is a prompt and all that follows it up to the next one.
import { sortedJson } from "../../../schema/internal/digest.js"
import type { Message, Tool } from "../../../schema/Message.js"
import { resultText } from "../../../schema/request/toolText.js"
import { type History, isThinking, withoutStaleThinking, withoutThinking } from "../run/state.js"
import type { Reason } from "../RunError.js"

const isPrompt = ({ role, parts }: Message): boolean => role === "user" && parts[0]?.type !== "retryPrompt"

const lastTurnAt = (messages: History): number => Math.max(messages.findLastIndex(isPrompt), 0)

/** Reasoning is left out, since an edit of the history drops it. */
const isSame = (a: Message | undefined, b: Message | undefined): boolean => {
  const serialize = ({ role, parts }: Message): string => sortedJson([role, parts.filter((part) => !isThinking(part))])
  return a !== undefined && b !== undefined && (a === b || serialize(a) === serialize(b))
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
 * of it, and follows any turn that was made while it waited. Nothing from before its turn comes back.
 */
export const afterResume = (history: History, checkpointed: History, messages: History): History => {
  const start = lastTurnAt(checkpointed)
  const turn = checkpointed.slice(start)
  const turnAt = (at: number): History => {
    const next = history.findIndex((message, index) => index > at && isPrompt(message))
    return history.slice(at, next < 0 ? undefined : next)
  }
  const earliest = Math.min(start, sharedLength(history, checkpointed))
  const lastTurnWhere = (matches: (kept: History) => boolean): number =>
    history.findLastIndex((message, at) => at >= earliest && isSame(message, turn[0]) && matches(turnAt(at)))

  const isNothingNew = isSameHistory(messages, checkpointed)
  if (isNothingNew && lastTurnWhere((kept) => isSameHistory(kept, turn)) >= 0) return history
  // What is kept of a run that ended early ends in tool results. A turn that has its answer is another run's.
  const kept = lastTurnWhere(
    (kept) => isSameHistory(kept, turn) || (isSame(kept[1], turn[1]) && kept.at(-1)?.role === "tool")
  )
  const others = kept < 0 ? history : history.toSpliced(kept, turnAt(kept).length)
  return isSameHistory(others, checkpointed.slice(0, start))
    ? messages
    : appendTurn(withoutStaleThinking(history, others), messages)
}

type Excess = "text" | "files"

/** What in the last tool results may have made the request fail. */
const excessOf = (error: Reason): ReadonlyArray<Excess> => {
  if (error._tag === "FallbackExhausted") return error.failures.flatMap((failure) => excessOf(failure.error))
  const apiError = error._tag === "ApiError" ? error : undefined
  if (error._tag === "ContextLimitExceeded" || apiError?.contextOverflow || apiError?.kind === "request_too_large")
    return ["text", "files"]
  return error._tag === "MappingError" || apiError?.kind === "invalid_request" ? ["files"] : []
}

const KEPT_CHARS = 500

const truncate = (part: Tool["parts"][number], excess: ReadonlyArray<Excess>): Tool["parts"][number] => {
  if (part.type !== "toolResult" || excess.length === 0) return part
  const { files = [], ...result } = part
  const text = resultText(part)
  const kept = excess.includes("text") ? text.slice(0, KEPT_CHARS) : text
  if (kept === text && files.length === 0) return part
  return { ...result, content: `${kept} [The model could not take the rest of this result.]` }
}

/**
 * What is kept of a run that ended early: all up to its last tool results. If those are what the model could not take,
 * they are shortened, or every later run would fail on them too.
 */
export const untilLastResults = (messages: History, error: Reason | undefined): History => {
  const end = messages.findLastIndex(({ role }) => role === "tool")
  const last = messages[end]
  if (last?.role !== "tool") return messages
  const excess = end === messages.length - 1 && error !== undefined ? excessOf(error) : []
  return [...messages.slice(0, end), { ...last, parts: last.parts.map((part) => truncate(part, excess)) }]
}
