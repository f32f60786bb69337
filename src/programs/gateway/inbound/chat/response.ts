import { endOfString } from "../../../../schema/internal/exactJson.js"
import type { JsonObject } from "../../../../schema/internal/json.js"
import { textOf } from "../../../../schema/internal/wire.js"
import type { Protocol } from "../../../../schema/ModelProfile.js"
import * as ModelResponse from "../../../../schema/ModelResponse.js"
import type * as Part from "../../../../schema/Part.js"
import { writtenArguments } from "../../../../schema/request/toolText.js"
import { chargedUsd } from "../../../../schema/spend/spend.js"
import type { GatewayError } from "../../error.js"
import type { ReplyHead, RouteInfo } from "../protocol.js"
import { CLAUDE_FORMAT, sealEnvelope } from "./reasoning.js"
import type { Flavor } from "./wire.js"

type Call = {
  readonly id: string
  readonly type: "function"
  readonly function: { readonly name: string; readonly arguments: string }
}

/** A finished reply in the words of Chat Completions. */
interface Completion {
  readonly message: {
    readonly role: "assistant"
    readonly content: string | null
    readonly reasoning: string | undefined
    readonly reasoning_details: ReadonlyArray<JsonObject> | undefined
    readonly tool_calls: ReadonlyArray<Call> | undefined
    readonly images: ReadonlyArray<JsonObject> | undefined
  }
  readonly finish_reason: string
  /** The provider's own word for why a reply is unfinished, where that is another. */
  readonly native_finish_reason: string | undefined
  readonly usage: JsonObject
  readonly diagnostics: ReadonlyArray<ModelResponse.Diagnostic> | undefined
}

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

const detailsOf = (response: ModelResponse.ModelResponse, { providerModel, protocol }: RouteInfo) => [
  ...response.parts.flatMap((part, index) =>
    part.type === "thinking"
      ? { ...readableDetail(part.text, index, protocol), signature: textOf(part.providerData?.anthropic?.signature) }
      : []
  ),
  ...[sealEnvelope(response, providerModel, protocol) ?? []].flat()
]

const usageOf = ({ usage, cost, usageReported }: ModelResponse.ModelResponse): JsonObject => ({
  prompt_tokens: usage.inputTokens,
  completion_tokens: usage.outputTokens,
  total_tokens: usage.totalTokens,
  prompt_tokens_details: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
  completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  cost: cost && Number(chargedUsd({ cost })),
  estimated: usageReported === false || undefined
})

/** Whether JSON text stops inside a string, an array or an object. */
const isUnclosed = (text: string): boolean => {
  let depth = 0
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '"' && (at = endOfString(text, at)) === text.length) return true
    depth += Number("{[".includes(text[at]!)) - Number("}]".includes(text[at]!))
  }
  return depth > 0
}

/** Chat has no word for a reply that gives no reason. And some servers say `tool_calls` of a call that broke off. */
const finishReasonOf = ({ parts, finishReason, rawStopReason }: ModelResponse.ModelResponse): string => {
  const hasCutCall = parts.some((part) => part.type === "invalidToolCall" && isUnclosed(part.raw))
  if (finishReason === "toolCalls" && hasCutCall) return "length"
  if (finishReason !== "unknown" || rawStopReason) return FINISH_REASONS[finishReason]
  return parts.length > 0 && parts.every(({ type }) => type === "thinking") ? "length" : "stop"
}

const isMoreThanText = ({ type, providerData }: Part.Part): boolean => type === "thinking" || providerData !== undefined

export const toCompletion = (
  response: ModelResponse.ModelResponse,
  route: RouteInfo,
  showsReasoning: boolean
): Completion => {
  const reason = finishReasonOf(response)
  const isFinished = reason === "stop" || reason === "tool_calls"
  const { parts } = response
  const calls = parts.filter((part) => part.type === "toolCall" || part.type === "invalidToolCall").map(toCall)
  return {
    message: {
      role: "assistant",
      content: ModelResponse.text(response) || (calls.length > 0 ? null : ""),
      reasoning: (showsReasoning && ModelResponse.thinking(response)) || undefined,
      reasoning_details:
        showsReasoning && parts.some(isMoreThanText) ? unlessEmpty(detailsOf(response, route)) : undefined,
      tool_calls: unlessEmpty(calls),
      images: unlessEmpty(
        parts.flatMap((part) => (part.type === "file" ? { type: "image_url", image_url: { url: part.url } } : []))
      )
    },
    finish_reason: reason,
    native_finish_reason: isFinished || response.rawStopReason === reason ? undefined : response.rawStopReason,
    usage: usageOf(response),
    diagnostics: unlessEmpty(response.diagnostics.slice(0, MAX_DIAGNOSTICS))
  }
}

/** The fields that open a reply or a frame, as JSON text that more fields are to follow. */
export const openingOf = (object: string, { requestId, createdAt, model, provider }: ReplyHead): string => {
  const fields = { id: `chatcmpl-${requestId}`, object, created: Math.floor(createdAt / 1000), model, provider }
  return `${JSON.stringify(fields).slice(0, -1)},`
}

export const encodeResponse = (
  response: ModelResponse.ModelResponse,
  head: ReplyHead,
  showsReasoning: boolean
): string => {
  const { message, finish_reason, native_finish_reason, usage, diagnostics } = toCompletion(
    response,
    head,
    showsReasoning
  )
  const choices = [{ index: 0, message, finish_reason, native_finish_reason }]
  const rest = JSON.stringify({ choices, usage, system_fingerprint: null, diagnostics })
  return openingOf("chat.completion", head) + rest.slice(1)
}

const ERROR_TYPES = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "permission_error",
  403: "permission_error",
  404: "not_found_error",
  405: "invalid_request_error",
  408: "invalid_request_error",
  413: "invalid_request_error",
  415: "invalid_request_error",
  429: "rate_limit_error",
  500: "server_error",
  502: "provider_error",
  503: "service_unavailable",
  504: "service_unavailable"
} as const

export const errorBody = ({ status, message, param, code }: GatewayError, flavor: Flavor): JsonObject =>
  flavor === "openai"
    ? { message, type: ERROR_TYPES[status], param: param ?? null, code: code ?? null }
    : { code: status, message, metadata: { error_type: ERROR_TYPES[status], param } }
