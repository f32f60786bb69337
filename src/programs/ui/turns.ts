// A stored conversation as a page shows it.
import { isDeepStrictEqual } from "node:util"
import type { Assistant, Message } from "../../schema/Message.js"
import type * as Part from "../../schema/Part.js"
import { isPrompt } from "../agent/compact/steps.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { callsOf, type History, latestReply, transcriptOf } from "../agent/run/state.js"
import { messageIdOf, type OpenCall, openCalls, partId, stepId } from "./ids.js"
import { outcomeOf, type StoredPart, type Turn } from "./protocol.js"

const isRetry = ({ type }: Part.Part): boolean => type === "retryPrompt"

/** The id under which a page shows the prompt at this index. */
export const promptId = (prompt: Message, at: number): string => messageIdOf(prompt) ?? `prompt${at}`

const partsOf = (
  step: string,
  parts: Assistant["parts"],
  returns: ReadonlyArray<Part.Part | null>,
  open: ReadonlyArray<OpenCall>
): ReadonlyArray<StoredPart> => {
  let at = 0
  const own = parts.flatMap((part, index): ReadonlyArray<StoredPart> => {
    const id = partId(step, index)
    if (part.type === "text" || part.type === "thinking") return part.text === "" ? [] : [{ ...part, id }]
    if (part.type === "file") return [{ ...part, id }]
    if (part.type !== "toolCall" && part.type !== "invalidToolCall") return []
    const result = returns[at++]
    if (result?.type !== "toolResult") return []
    const files = (result.files ?? []).map((file, at) => ({ ...file, id: `${id}-file${at}` }))
    return [{ type: "call", id, call: part, outcome: outcomeOf(result) }, ...files]
  })
  const waiting = open.map(({ id, call, parent, approval }) => ({ id, call, parent, approvalId: approval?.id }))
  return [...own, ...waiting.map((call) => ({ type: "call" as const, ...call }))]
}

const toTurn = (messages: History, start: number, waiting: AgentCheckpoint | undefined): Turn => {
  const replyId = `reply${start}`
  const replies = messages.flatMap((message, at) => {
    const next: ReadonlyArray<Part.Part> = messages[at + 1]?.parts ?? []
    // A reply that was no valid output is not shown.
    if (message.role !== "assistant" || next.some(isRetry)) return []
    const id = `${replyId}-past${at}`
    return {
      id,
      parts: partsOf(
        id,
        message.parts,
        next.filter(({ type }) => type === "toolResult"),
        []
      )
    }
  })
  const [first] = messages
  const parts = first?.role === "user" && first.parts.filter((part) => part.type === "text" || part.type === "file")
  const prompt = parts ? { id: promptId(first, start), parts } : undefined
  if (waiting === undefined) return { prompt, replyId, steps: replies }
  // The history has a stand-in for the result of each call that waits, so the last step comes from the checkpoint.
  const id = stepId(replyId, waiting.runStep)
  const last = { id, parts: partsOf(id, latestReply(waiting), waiting.returns, openCalls(waiting, replyId)) }
  return { prompt, replyId, steps: [...replies.slice(0, -1), last] }
}

const isTurnOf = (messages: History, checkpoint: AgentCheckpoint): boolean => {
  const prompt = transcriptOf(checkpoint).findLast(isPrompt)
  const id = prompt && messageIdOf(prompt)
  return (
    (id === undefined || id === messageIdOf(messages[0]!)) &&
    messages.at(-1)?.role === "tool" &&
    isDeepStrictEqual(callsOf(latestReply({ messages })), callsOf(latestReply(checkpoint)))
  )
}

export const turnsOf = (history: History, suspended: ReadonlyArray<AgentCheckpoint>): ReadonlyArray<Turn> => {
  const starts = history.flatMap((message, at) => (at === 0 || isPrompt(message) ? at : []))
  const turns = starts.map((start, at) => ({ start, messages: history.slice(start, starts[at + 1]) }))
  const waiting = new Map<object, AgentCheckpoint>()
  const removed: Array<Turn> = []
  for (const checkpoint of suspended.toReversed()) {
    const turn = turns.findLast((turn) => !waiting.has(turn) && isTurnOf(turn.messages, checkpoint))
    if (turn) waiting.set(turn, checkpoint)
    // Its turn has left the history, but its calls can still be decided on.
    else removed.unshift(toTurn([], history.length + removed.length, checkpoint))
  }
  return [...turns.map((turn) => toTurn(turn.messages, turn.start, waiting.get(turn))), ...removed]
}
