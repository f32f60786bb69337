// While a run waits, the history holds a stand-in for the result of each call that has none. It names the run, since
// two turns may otherwise look the same.
import * as Either from "effect/Either"
import type { Message } from "../../../schema/Message.js"
import type { AgentCheckpoint } from "../run/checkpoint.js"
import { applyDecisions, type Decisions } from "../run/decisions.js"
import { progressOf, waitingIn, waitsIn } from "../run/result.js"
import { type Conversation, pendingCalls, withoutStaleThinking } from "../run/state.js"

const withResults = (latest: Conversation, runId: string, results: Message): Conversation => {
  const at = latest.messages.findLastIndex((message) => waitsIn(message) === runId)
  if (at < 0) return latest
  return { ...latest, messages: withoutStaleThinking(latest.messages, latest.messages.with(at, results)) }
}

/** What the model must be told if the process dies from now on: an approved call may have had its effect. */
export const asDecided = (latest: Conversation, waiting: AgentCheckpoint, decisions: Decisions): Conversation => {
  const decided = applyDecisions(waiting, decisions)
  if (Either.isLeft(decided)) return latest
  const { checkpoint } = decided.right
  const results = progressOf(checkpoint, new Set(checkpoint.approved)).messages.at(-1)
  if (results?.role !== "tool") return latest
  const parts = results.parts.map((part, at) => (waiting.returns[at] ? part : waitingIn(waiting.runId, part)))
  return withResults(latest, waiting.runId, { ...results, parts })
}

/** Takes `asDecided` back. */
export const asWaiting = (latest: Conversation, checkpoint: AgentCheckpoint): Conversation => {
  const waiting = pendingCalls(checkpoint).flatMap(({ at }) => (checkpoint.approved?.includes(at) ? [] : at))
  return withResults(latest, checkpoint.runId, progressOf(checkpoint, undefined, waiting).messages.at(-1)!)
}
