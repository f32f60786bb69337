// What every protocol says at the end of a translated reply.
import { endOfString } from "../../../schema/internal/exactJson.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { Diagnostic, ModelResponse } from "../../../schema/ModelResponse.js"
import { chargedUsd } from "../../../schema/spend/spend.js"

/** All that clients know. Only `length` says that a reply is unfinished without saying that it was filtered. */
export type Ending = "stop" | "length" | "toolCalls" | "contentFilter"

/** Whether JSON text stops inside a string, an array or an object. */
const isUnclosed = (text: string): boolean => {
  let depth = 0
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"' && (at = endOfString(text, at)) === text.length) return true
    depth += Number("{[".includes(text[at]!)) - Number("}]".includes(text[at]!))
  }
  return depth > 0
}

/** Clients have no word for a reply that gives no reason. And some servers say `tool_calls` of a call that broke off. */
export const endingOf = ({ parts, finishReason, rawStopReason }: ModelResponse): Ending => {
  const hasCutCall = parts.some((part) => part.type === "invalidToolCall" && isUnclosed(part.raw))
  if (finishReason === "toolCalls" && hasCutCall) return "length"
  if (finishReason === "paused" || finishReason === "malformed") return "length"
  if (finishReason !== "unknown") return finishReason
  return rawStopReason || (parts.length > 0 && parts.every(({ type }) => type === "thinking")) ? "length" : "stop"
}

/** The gateway's own fields of `usage`. */
export const billOf = ({ cost, usageReported }: ModelResponse): JsonObject => ({
  cost: cost && Number(chargedUsd({ cost })),
  estimated: usageReported === false || undefined
})

/** A long history can give one for each message. */
const MAX_DIAGNOSTICS = 20

export const diagnosticsOf = ({ diagnostics }: ModelResponse): ReadonlyArray<Diagnostic> | undefined =>
  diagnostics.length > 0 ? diagnostics.slice(0, MAX_DIAGNOSTICS) : undefined
