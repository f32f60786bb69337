import * as Schema from "effect/Schema"
import { endOfString } from "../../../schema/internal/exactJson.js"
import { JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import type { Protocol } from "../../../schema/ModelProfile.js"
import * as ModelResponse from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import { writtenArguments } from "../../../schema/request/toolText.js"
import type { Route } from "../routing/directory.js"
import type { Bill } from "./bill.js"
import { sealEnvelope } from "./envelope.js"
import { CLAUDE_FORMAT } from "./reasoningBack.js"
import type { Chat } from "./request.js"

const { optional, String: Text, Struct } = Schema

const Call = Struct({ id: Text, type: Schema.Literal("function"), function: Struct({ name: Text, arguments: Text }) })
export type Call = typeof Call.Type

/** A finished reply in the words of Chat Completions, less what changes each time that it is sent. */
export const Completion = Struct({
  model: Text,
  provider: Text,
  message: Struct({
    role: Schema.Literal("assistant"),
    content: Schema.NullOr(Text),
    reasoning: optional(Text),
    reasoning_details: optional(Schema.Array(JsonObject)),
    tool_calls: optional(Schema.Array(Call)),
    images: optional(Schema.Array(JsonObject))
  }),
  finish_reason: Text,
  /** The provider's own word for why a reply is unfinished, where that is another. */
  native_finish_reason: optional(Text),
  usage: JsonObject,
  diagnostics: optional(Schema.Array(ModelResponse.Diagnostic))
})
export type Completion = typeof Completion.Type

/**
 * OpenAI's clients know these four words alone. Of them only `length` says that a reply is unfinished without saying
 * that it was filtered.
 */
const FINISH_REASONS = {
  stop: "stop",
  length: "length",
  toolCalls: "tool_calls",
  contentFilter: "content_filter",
  paused: "length",
  malformed: "length",
  unknown: "length"
} satisfies Record<ModelResponse.FinishReason, string>

export const isFinished = (finishReason: string): boolean => finishReason === "stop" || finishReason === "tool_calls"

/** A long history can give one for each message. */
const MAX_DIAGNOSTICS = 20

const unlessEmpty = <A>(items: ReadonlyArray<A>): ReadonlyArray<A> | undefined => (items.length > 0 ? items : undefined)

export const toCall = (part: Part.ToolCall | Part.InvalidToolCall): Call => ({
  id: part.id,
  type: "function",
  function: { name: part.name, arguments: writtenArguments(part) }
})

/** OpenRouter's entry for readable reasoning. `index` is the place of its part. */
export const readableDetail = (text: string, index: number, protocol: Protocol): JsonObject => ({
  type: "reasoning.text",
  text,
  format: protocol === "anthropic" ? CLAUDE_FORMAT : "unknown",
  index
})

const detailsOf = (response: ModelResponse.ModelResponse, { offering }: Route, protocol: Protocol) => [
  ...response.parts.flatMap((part, index) =>
    part.type === "thinking"
      ? { ...readableDetail(part.text, index, protocol), signature: textOf(part.providerData?.anthropic?.signature) }
      : []
  ),
  ...[sealEnvelope(response, offering.providerModel, protocol) ?? []].flat()
]

const usageOf = ({ usage, usd, estimated }: Bill): JsonObject => ({
  prompt_tokens: usage.inputTokens,
  completion_tokens: usage.outputTokens,
  total_tokens: usage.totalTokens,
  prompt_tokens_details: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
  completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  cost: usd === undefined ? undefined : Number(usd),
  estimated: estimated || undefined
})

/** What an attempt that succeeded gives. */
export interface Answer {
  readonly route: Route
  readonly protocol: Protocol
  readonly response: ModelResponse.ModelResponse
  readonly bill: Bill
  /** In tokens, whoever set it. */
  readonly outputLimit: number
}

/** Some providers answer a prompt that they block, or a reply that went wrong, with a 200 and nothing in it. */
export const flawOf = ({ response: { parts, finishReason } }: Answer): "empty" | "malformed_output" | undefined => {
  if (finishReason === "malformed") return "malformed_output"
  const endedOddly = finishReason === "contentFilter" || finishReason === "unknown"
  return endedOddly && parts.every(({ type }) => type === "thinking") ? "empty" : undefined
}

/** Whether JSON text stops inside a string, an array or an object. */
const isUnclosed = (text: string): boolean => {
  let depth = 0
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"' && (at = endOfString(text, at)) === text.length) return true
    depth += Number("{[".includes(text[at]!)) - Number("}]".includes(text[at]!))
  }
  return depth > 0
}

/** Some servers never say why a reply ended, and some say `tool_calls` of any reply in which a call began. */
const finishReasonOf = ({ route, response, bill: { usage }, outputLimit }: Answer): ModelResponse.FinishReason => {
  const { parts, finishReason, rawStopReason } = response
  const last = parts.at(-1)
  const isAtLimit = usage.outputTokens >= outputLimit || usage.totalTokens >= (route.offering.contextWindow ?? Infinity)
  if (finishReason === "toolCalls") {
    if (parts.some((part) => part.type === "invalidToolCall" && isUnclosed(part.raw))) return "length"
    // A call that was cut before its arguments began is read as one that has none.
    const mayBeCut = last?.type === "invalidToolCall" || (last?.type === "toolCall" && writtenArguments(last) === "{}")
    return isAtLimit && (mayBeCut || !rawStopReason) ? "length" : finishReason
  }
  if (finishReason !== "unknown" || rawStopReason) return finishReason
  return isAtLimit || (last !== undefined && parts.every(({ type }) => type === "thinking")) ? "length" : "stop"
}

const isMoreThanText = ({ type, providerData }: Part.Part): boolean => type === "thinking" || providerData !== undefined

export const toCompletion = (answer: Answer, { body }: Chat): Completion => {
  const { route, protocol, response, bill } = answer
  const showsReasoning = body.reasoning?.exclude !== true
  const reason = FINISH_REASONS[finishReasonOf(answer)]
  const { parts } = response
  const calls = parts.filter((part) => part.type === "toolCall" || part.type === "invalidToolCall").map(toCall)
  return {
    model: route.offering.model,
    provider: route.offering.provider,
    message: {
      role: "assistant",
      content: ModelResponse.text(response) || (calls.length > 0 ? null : ""),
      reasoning: (showsReasoning && ModelResponse.thinking(response)) || undefined,
      reasoning_details:
        showsReasoning && parts.some(isMoreThanText) ? unlessEmpty(detailsOf(response, route, protocol)) : undefined,
      tool_calls: unlessEmpty(calls),
      images: unlessEmpty(
        parts.flatMap((part) => (part.type === "file" ? { type: "image_url", image_url: { url: part.url } } : []))
      )
    },
    finish_reason: reason,
    native_finish_reason: isFinished(reason) || response.rawStopReason === reason ? undefined : response.rawStopReason,
    usage: usageOf(bill),
    diagnostics: unlessEmpty(response.diagnostics.slice(0, MAX_DIAGNOSTICS))
  }
}
