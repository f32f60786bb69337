import type { JsonObject } from "../../../../schema/internal/json.js"
import type { Prompt, SystemTurn, Turn } from "../protocol.js"
import type { Report } from "../request/report.js"

export type WireMessage = { readonly role: string; content: ReadonlyArray<JsonObject> }

/**
 * Turns of one role in a row become one message, and results count as the user's.
 * A later system message may stand only after a user turn and before an assistant turn, so it waits for such a place.
 * Hoisting it, which older models need, changes the front of the request and with it the whole cache.
 */
export const arrangeTurns = (
  prompt: Prompt,
  blocksOf: (turn: Turn) => Array<JsonObject>,
  report: Report
): { messages: Array<WireMessage>; hoisted: Array<SystemTurn> } => {
  const messages: Array<{ readonly role: string; content: Array<JsonObject> }> = []
  let waiting: Array<SystemTurn> = []
  const add = (role: string, blocks: Array<JsonObject>): void => {
    const last = messages.at(-1)
    if (last?.role === role) for (const block of blocks) last.content.push(block)
    else messages.push({ role, content: blocks })
  }
  const placeWaiting = (): void => {
    if (prompt.profile.supportsInlineSystem !== true || messages.at(-1)?.role !== "user") return
    for (const turn of waiting) add("system", blocksOf(turn))
    waiting = []
  }

  for (const turn of prompt.turns) {
    if (turn.role === "system") {
      waiting.push(turn)
      continue
    }
    if (turn.role === "assistant") placeWaiting()
    else if (waiting.length > 0 && prompt.profile.supportsInlineSystem === true) {
      report.historyRepaired("systemMoved", "a system message was moved to after the user's turn")
    }
    add(turn.role === "assistant" ? "assistant" : "user", blocksOf(turn))
  }
  placeWaiting()
  if (waiting.length > 0) report.historyRepaired("systemMoved", "a later system message joined the system prompt")
  return { messages, hoisted: waiting }
}
