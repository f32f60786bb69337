// LiteLLM's StandardLoggingPayload, and the rows of its spend logs. The two share most fields.
import * as Either from "effect/Either"
import type { Address } from "../../../schema/cache/address.js"
import { isList, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { countOf, isPresent, objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { addressFor, bodyOf, inclusiveUsage, notATime, parsed, type Read, retoldPrompt, timeOf } from "./request.js"

export const isLiteLlm = ({ startTime, call_type, prompt_tokens }: JsonObject): boolean =>
  startTime !== undefined && (call_type ?? prompt_tokens) !== undefined

const MODEL_CALL = /completion|messages|responses|generate_content|pass_?through/i
/** The calls that report output and have no prompt cache to diagnose. */
const OTHER_CALL = /image|video|speech|transcription|realtime|batch|ocr|moderation|rerank|embedding/i

/** Where LiteLLM's name for a provider is not ours. */
const PROVIDERS: ReadonlyMap<string | undefined, string> = new Map([
  ["gemini", "google"],
  ["vertex_ai", "vertex"],
  ["vertex_ai_beta", "vertex"],
  ["bedrock_converse", "bedrock"],
  ["together_ai", "together"]
])

const addressIn = ({ model, custom_llm_provider }: JsonObject): Address => {
  const [name, provider] = [textOf(model) ?? "", textOf(custom_llm_provider)]
  const unprefixed = name.startsWith(`${provider}/`) ? name.slice(name.indexOf("/") + 1) : name
  return addressFor(
    PROVIDERS.get(provider) ?? provider,
    unprefixed.replace(/^(converse|invoke)\//, "").replace("@", "-")
  )
}

/** In the year 5138. A larger number is in milliseconds, as some exports write times. */
const MAX_SECONDS = 1e11

/** A payload has seconds since the epoch. The database has UTC, and its exports may name no zone. */
const startOf = (start: Json | undefined): number => {
  if (typeof start === "number") return new Date(start < MAX_SECONDS ? start * 1000 : start).getTime()
  return timeOf(
    textOf(start)
      ?.trim()
      .replace(/[T ](\d\d:\d\d:[\d.]+)$/, "T$1Z")
  )
}

/** `prompt_tokens` includes reads and writes. The cache's share is in the usage object, under one of several names. */
const countsIn = (row: JsonObject, metadata: JsonObject, response: JsonObject) => {
  const usage = objectOf(
    [
      metadata.usage_object,
      metadata.additional_usage_values,
      response.usage,
      objectOf(row.hidden_params).usage_object
    ].find((found) => Object.keys(objectOf(found)).length > 0)
  )
  const details = objectOf(usage.prompt_tokens_details ?? usage.input_tokens_details)
  const largest = (...counts: ReadonlyArray<Json | undefined>): number | undefined =>
    counts.some(isPresent) ? Math.max(...counts.map((count) => countOf(parsed(count)) ?? 0)) : undefined
  return {
    inputTokens: countOf(parsed(row.prompt_tokens)),
    outputTokens: countOf(parsed(row.completion_tokens)),
    cacheReadTokens: largest(usage.cache_read_input_tokens, details.cached_tokens),
    cacheWriteTokens: largest(
      usage.cache_creation_input_tokens,
      details.cache_write_tokens,
      details.cache_creation_tokens
    ),
    cacheWrite1hTokens: countOf(
      objectOf(details.cache_creation_token_details ?? usage.cache_creation).ephemeral_1h_input_tokens
    )
  }
}

/** A spend log keeps the client's body, if it keeps prompts at all. A payload has the messages apart from the rest. */
const bodyIn = ({ proxy_server_request, model_parameters, messages }: JsonObject): JsonObject | undefined => {
  const stored = bodyOf(proxy_server_request)
  if (isPresent(stored?.messages ?? stored?.input)) return stored
  return bodyOf({ ...objectOf(model_parameters), messages: isList(messages) ? messages : parsed(messages) })
}

const endsInToolCall = ({ choices, content, output }: JsonObject): boolean | undefined => {
  if (isList(choices))
    return objectsOf(choices).some(({ message }) => objectsOf(objectOf(message).tool_calls).length > 0)
  const parts = content ?? output
  return isList(parts)
    ? objectsOf(parts).some(({ type }) => type === "tool_use" || type === "function_call")
    : undefined
}

export const readLiteLlm = (row: JsonObject): Read => {
  // LiteLLM answers a hit in its own response cache without a provider.
  const isOwnHit = row.cache_hit === true || /^true$/i.test(textOf(row.cache_hit) ?? "")
  if (isOwnHit || row.status === "failure") return Either.right(undefined)
  const type = textOf(row.call_type) ?? "completion"
  if (!MODEL_CALL.test(type)) {
    // LiteLLM has dozens of types and keeps adding more, so an unknown one is mentioned only if a model answered it.
    const isAnswered = !OTHER_CALL.test(type) && Boolean(countOf(parsed(row.completion_tokens)))
    return isAnswered ? Either.left('It has output tokens, but its "call_type" is unknown.') : Either.right(undefined)
  }
  const at = startOf(row.startTime)
  if (Number.isNaN(at)) return Either.left(notATime("startTime"))
  const [metadata, response] = [objectOf(parsed(row.metadata)), objectOf(parsed(row.response))]
  const counts = countsIn(row, metadata, response)
  const usage = inclusiveUsage(counts)
  if (usage === undefined) return Either.left('It has no count in "prompt_tokens".')

  const [address, body] = [addressIn(row), bodyIn(row)]
  const id = textOf(row.request_id) ?? textOf(row.id)
  return Either.right({
    ...retoldPrompt(isPresent(body?.input) ? { ...address, protocol: "openai-responses" } : address, body, usage),
    // It is the reply's id, which a local server may use again. The two formats round the time differently.
    id: id && `${id} ${Math.floor(at / 1000)}`,
    at,
    usage,
    cost: undefined,
    owner: textOf(metadata.user_api_key_alias) ?? textOf(metadata.user_api_key_team_alias),
    conversation: textOf(row.session_id) ?? textOf(row.trace_id),
    mayHaveNoConversation: true,
    lacksCacheCounts: (counts.cacheReadTokens ?? counts.cacheWriteTokens) === undefined,
    endsInToolCall: endsInToolCall(response)
  })
}
