// A turn is a prompt and all that follows it up to the next one.
import { sortedJson } from "../../../schema/internal/digest.js"
import type { Message, Tool } from "../../../schema/Message.js"
import { resultText } from "../../../schema/request/toolText.js"
import { clearMessage } from "../compact/shorten.js"
import { isPrompt, isSummary } from "../compact/steps.js"
import { errorsIn } from "../run/apiErrors.js"
import { waitsIn } from "../run/result.js"
import { type History, isThinking, withoutThinking } from "../run/state.js"
import type { Reason } from "../RunError.js"

export const lastTurnAt = (messages: History): number => Math.max(messages.findLastIndex(isPrompt), 0)

export const lastTurn = (messages: History): History => messages.slice(lastTurnAt(messages))

type Comparison = (a: Message | undefined, b: Message | undefined) => boolean

const comparing =
  (serialize: (message: Message) => string): Comparison =>
  (a, b) =>
    a !== undefined && b !== undefined && (a === b || (a.role === b.role && serialize(a) === serialize(b)))

/** Reasoning is left out, since an edit of the history drops it. */
const contentOf = ({ parts }: Message): string => sortedJson(parts.filter((part) => !isThinking(part)))

const isSame = comparing(contentOf)

export const isExactly: Comparison = comparing(({ parts }) => sortedJson(parts))

export const sharedLength = (history: History, other: History, isEqual: Comparison = isSame): number => {
  const at = history.findIndex((message, at) => !isEqual(message, other[at]))
  return at < 0 ? history.length : at
}

export const isSameHistory = (a: History, b: History): boolean =>
  a.length === b.length && sharedLength(a, b) === a.length

/** Whether `earlier` has a prompt that `history` does not. */
export const lacksPrompts = (history: History, earlier: History): boolean => {
  const prompts = new Set(history.filter(isPrompt).map(contentOf))
  return earlier.some((message) => isPrompt(message) && !prompts.has(contentOf(message)))
}

/** The turn's reasoning was signed for another history. */
export const appendTurn = (history: History, turn: History): History => [...history, ...withoutThinking(turn)]

/** Splits a run's messages where its turn starts. `whole` is that turn before any compaction, which may drop its prompt. */
export const splitAtTurn = (
  messages: History,
  whole: History
): { readonly before: History; readonly turn: History } => {
  const prompt = messages.findLastIndex((message) => isSame(message, whole[0]))
  const start = prompt < 0 ? lastTurnAt(messages) : prompt
  return { before: messages.slice(0, start), turn: messages.slice(start) }
}

/** Where in `history` the last turn lies that starts as `turn` does and that `matches`, from `earliest` on. */
const findTurn = (
  history: History,
  turn: History,
  earliest: number,
  matches: (kept: History) => boolean
): { readonly start: number; readonly kept: History } | undefined => {
  // A user's own compaction may leave a summary in the turn that looks like a prompt.
  const inner = turn.slice(1).filter(isPrompt)
  const startsNext = (message: Message): boolean => isPrompt(message) && !inner.some((own) => isSame(own, message))
  for (let start = history.length - 1; start >= earliest; start--) {
    if (!isSame(history[start], turn[0])) continue
    let end = start + 1
    while (end < history.length && !startsNext(history[end]!)) end++
    const kept = history.slice(start, end)
    if (matches(kept)) return { start, kept }
  }
  return undefined
}

/** Whether the last turn of the transcript `resumed` is in `transcript` just as it is. */
export const hasSameTurn = (transcript: History, resumed: History): boolean => {
  const { before, turn } = splitAtTurn(resumed, lastTurn(resumed))
  return findTurn(transcript, turn, sharedLength(transcript, before), (kept) => isSameHistory(kept, turn)) !== undefined
}

/**
 * `history` without what it has kept of the turn that `checkpointed` ends in. `whole` is that turn before any
 * compaction. A later turn may have compacted what was kept: its steps may be cleared, or the first of them gone.
 */
export const withoutKeptTurn = (history: History, checkpointed: History, whole: History, runId: string): History => {
  const { before, turn } = splitAtTurn(checkpointed, whole)
  const isReply = ({ role }: Message): boolean => role === "assistant"
  const replies = [...whole, ...turn].filter(isReply)
  const isOwn = (reply: Message | undefined): boolean =>
    replies.some((own) => isSame(reply, own) || isSame(reply, clearMessage(own)))
  // What is kept of a run that ended early ends in tool results. A turn that has its answer is another run's.
  const looksOwn = (kept: History): boolean =>
    !kept.some(waitsIn) && (isSameHistory(kept, turn) || (kept.at(-1)?.role === "tool" && isOwn(kept.find(isReply))))
  const found =
    findTurn(history, turn, 0, (kept) => kept.some((message) => waitsIn(message) === runId)) ??
    findTurn(history, turn, sharedLength(history, before), looksOwn)
  if (found === undefined) return history
  // A summary that a later turn made tells of other turns too.
  const summaries = found.kept.filter((message) => isSummary(message) && !turn.some((own) => isSame(own, message)))
  return history.toSpliced(found.start, found.kept.length, ...summaries)
}

type Excess = "text" | "files"

/** What in the last tool results may have made the request fail. */
const excessOf = (error: Reason): ReadonlyArray<Excess> => {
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
  // A compaction may have removed every result of the last turn.
  if (last?.role !== "tool" || end < lastTurnAt(messages)) return messages
  const excess = end === messages.length - 1 && error !== undefined ? errorsIn(error).flatMap(excessOf) : []
  return [...messages.slice(0, end), { ...last, parts: last.parts.map((part) => truncate(part, excess)) }]
}
