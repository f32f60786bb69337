import * as Part from "../../../../schema/Part.js"
import { resultText } from "../../../../schema/request/toolText.js"
import type { AssistantTurn, Marked, Turn, UserTurn } from "../protocol.js"
import type { Content, FilteredMessage } from "./parts.js"
import type { Report } from "./report.js"

interface Pairing {
  readonly wireId: (id: string) => string
  readonly wireName: (name: string) => string
  /** Whether a result may answer a call that is not in the history. */
  readonly allowsStrayResults: boolean
}

interface OpenCall {
  readonly call: Part.ToolCall
  readonly position: string
}

/** Servers that parse the history refuse broken JSON, so it travels inside an object. */
const asValidCall = ({ raw, error, ...call }: Marked<Part.InvalidToolCall>): Marked<Part.ToolCall> => ({
  ...call,
  type: "toolCall",
  arguments: { invalid_json: raw }
})

const asResult = (part: Content): Marked<Part.ToolResult> | undefined => {
  if (part.type === "toolResult") return part
  if (part.type !== "retryPrompt" || part.toolCallId === undefined) return undefined
  return {
    ...Part.toolResult({ id: part.toolCallId, name: "" }, part.text, { isError: true }),
    cachePoint: part.cachePoint
  }
}

const isUserPart = (part: Content): part is UserTurn["parts"][number] => part.type === "text" || part.type === "file"

const asUserParts = (part: Content): UserTurn["parts"] => {
  const { cachePoint } = part
  switch (part.type) {
    case "text":
    case "file":
      return [part]
    case "retryPrompt":
      return [{ ...Part.text(part.text), cachePoint }]
    case "toolResult":
      return [
        ...(part.files ?? []),
        { ...Part.text(`Result of the tool ${part.name}: ${resultText(part)}`), cachePoint }
      ]
    default:
      return []
  }
}

/** The calls that the messages after the run of assistant messages at `from` answer. */
const idsAnswered = (messages: ReadonlyArray<FilteredMessage>, from: number): ReadonlySet<string | undefined> => {
  const ids = new Set<string | undefined>()
  let at = from
  while (messages[at]?.role === "assistant") at++
  for (; at < messages.length && messages[at]!.role !== "assistant"; at++) {
    for (const part of messages[at]!.parts) ids.add(asResult(part)?.toolCallId)
  }
  return ids
}

/**
 * Arranges the history as every provider demands it: each tool call is answered exactly once, straight after the
 * turn that made it. A missing result is made up, and a result that answers nothing becomes user text.
 */
export const toTurns = (
  messages: ReadonlyArray<FilteredMessage>,
  pairing: Pairing,
  report: Report
): ReadonlyArray<Turn> => {
  const turns: Array<Turn> = []
  // What follows an assistant turn is held back until all its results are known.
  const assistantParts: Array<AssistantTurn["parts"][number]> = []
  const results: Array<Marked<Part.ToolResult>> = []
  const afterResults: Array<Turn> = []
  const open = new Map<string, Array<OpenCall>>()
  let runStart = 0
  let answered: ReadonlySet<string | undefined> | undefined
  let awaitsResult = false
  let paused = false

  const flush = (): void => {
    for (const { call, position } of open.size === 0 ? [] : [...open.values()].flat()) {
      report.historyRepaired("missingResult", "a tool call with no result was answered with an error", position)
      results.push(Part.toolResult(call, "This call was not run, so it has no result.", { isError: true }))
    }
    if (assistantParts.length > 0) turns.push({ role: "assistant", parts: assistantParts.splice(0), paused })
    if (results.length > 0) turns.push({ role: "tool", parts: results.splice(0) })
    for (const turn of afterResults.splice(0)) turns.push(turn)
    if (open.size > 0) open.clear()
    awaitsResult = false
  }

  const openCall = (given: Marked<Part.ToolCall>, position: string): Marked<Part.ToolCall> => {
    const call = { ...given, id: pairing.wireId(given.id), name: pairing.wireName(given.name) }
    if (call.id !== given.id)
      report.historyRepaired("toolCallId", "an illegal or repeated call id was replaced", position)
    awaitsResult ||= (answered ??= idsAnswered(messages, runStart)).has(given.id)
    if (!open.has(given.id)) open.set(given.id, [])
    open.get(given.id)?.push({ call, position })
    return call
  }

  const addAssistant = ({ parts, position }: FilteredMessage, at: number): void => {
    const startsRun = messages[at - 1]?.role !== "assistant"
    if (startsRun) {
      runStart = at
      answered = undefined
    }
    // Messages are joined only to bring a call next to its result. A reply to a made-up result has to stay behind it.
    if (startsRun || !awaitsResult) flush()
    paused = messages[at]!.paused
    for (const part of parts) {
      if (part.type === "invalidToolCall") {
        report.historyRepaired("invalidToolCall", "broken tool arguments were wrapped in an object", position)
        assistantParts.push(openCall(asValidCall(part), position))
      } else if (part.type === "toolCall") assistantParts.push(openCall(part, position))
      else if (part.type !== "toolResult" && part.type !== "retryPrompt") assistantParts.push(part)
    }
  }

  const takeAsResult = (part: Content, position: string): boolean => {
    const result = asResult(part)
    if (result === undefined) return false
    const call = open.get(result.toolCallId)?.shift()?.call
    if (call === undefined && !pairing.allowsStrayResults) {
      report.historyRepaired("strayResult", "a result that answers no open call was sent as user text", position)
      return false
    }
    if (afterResults.length > 0) report.historyRepaired("resultMoved", "a result was moved up to its call", position)
    results.push(call === undefined ? result : { ...result, toolCallId: call.id, name: call.name })
    return true
  }

  messages.forEach((message, at) => {
    if (message.role === "assistant") {
      addAssistant(message, at)
    } else if (message.role === "system") {
      afterResults.push({ role: "system", parts: message.parts.filter((part) => part.type === "text") })
    } else {
      const parts = message.parts.every(isUserPart)
        ? message.parts
        : message.parts.flatMap((part) => (takeAsResult(part, message.position) ? [] : asUserParts(part)))
      if (parts.length > 0) afterResults.push({ role: "user", parts })
    }
  })
  flush()
  return turns
}

/** For protocols whose conversation must start with the user. A greeting or a trimmed history does not. */
export const startWithUser = (turns: ReadonlyArray<Turn>, report: Report): ReadonlyArray<Turn> => {
  if (turns.length === 0)
    report.reject("invalidRequest", "request.messages needs a user message beside the system prompt.")
  if (turns[0]?.role !== "assistant") return turns
  report.historyRepaired("openingTurn", "a user turn was put before the assistant's first")
  return [{ role: "user", parts: [Part.text("Begin.")] }, ...turns]
}
