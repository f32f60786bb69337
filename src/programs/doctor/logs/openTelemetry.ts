// Spans in OTLP's JSON encoding, with the attributes of the GenAI semantic conventions.
import * as Either from "effect/Either"
import { isJson, isObject, type Json, type JsonObject, MAX_JSON_DEPTH } from "../../../schema/internal/json.js"
import { countOf, isPresent, listOf, objectOf, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { addressFor, bodyOf, inclusiveUsage, parsed, type Read, retoldPrompt } from "./request.js"

/** The collector may write all its signals to one file. */
export const isOtlp = ({ resourceSpans, resourceMetrics, resourceLogs }: JsonObject): boolean =>
  isPresent(resourceSpans ?? resourceMetrics ?? resourceLogs)

const fieldsOf = (pairs: Json | undefined): JsonObject =>
  Object.fromEntries(objectsOf(pairs).map(({ key, value }) => [textOf(key) ?? "", valueOf(value)]))

/** A 64-bit integer is written as text. */
const valueOf = (value: Json | undefined): Json => {
  const { stringValue, intValue, doubleValue, boolValue, bytesValue, arrayValue, kvlistValue } = objectOf(value)
  if (isObject(arrayValue)) return listOf(arrayValue.values).map(valueOf)
  if (isObject(kvlistValue)) return fieldsOf(kvlistValue.values)
  if (typeof intValue === "string") return countOf(Number(intValue)) ?? null
  return stringValue ?? intValue ?? doubleValue ?? boolValue ?? bytesValue ?? null
}

const MODEL_CALLS = new Set<Json>(["chat", "generate_content", "text_completion", "completion"])
/** An agent's span repeats the usage of the calls within it. */
const OTHER_OPERATION = /agent|workflow|tool|embed|rerank|retriev|image|speech|transcri/i

/** Where OpenTelemetry's name for a provider is not ours. */
const PROVIDERS = Object.entries({
  bedrock: /bedrock|^aws$/,
  vertex: /vertex/,
  google: /gemini|^gcp\.|^google/,
  azure: /^az/,
  xai: /^x_ai/,
  mistral: /^mistral/
})

/** Some instrumentations add the API, as in `openai.chat`. */
const providerOf = (given: string | undefined): string | undefined => {
  const name = given?.toLowerCase()
  return name && (PROVIDERS.find(([, pattern]) => pattern.test(name))?.[0] ?? name.split(".")[0])
}

const asMessagesPart = (part: JsonObject): JsonObject => {
  const { type, content, id, name } = part
  switch (type) {
    case "text":
      return { type, text: content }
    case "reasoning":
      return { type: "thinking", thinking: content }
    case "tool_call":
      return { type: "tool_use", id, name, input: part.arguments }
    case "tool_call_response": {
      const result = part.response ?? part.result
      return { type: "tool_result", tool_use_id: id, content: [{ type: "text", text: result }] }
    }
    case "blob":
    case "uri":
      return { ...part, type: "file" }
    default:
      return part
  }
}

/** Each of these attributes is JSON text where the SDK has no structured values. */
const bodyIn = (attributes: JsonObject): JsonObject | undefined => {
  const listAt = (name: string) => objectsOf(parsed(attributes[`gen_ai.${name}`]))
  const messages = listAt("input.messages").map(({ role, parts }) => ({
    role,
    content: objectsOf(parts).map(asMessagesPart)
  }))
  if (messages.length === 0) return undefined
  return bodyOf({
    tools: listAt("tool.definitions"),
    system: listAt("system_instructions").map(asMessagesPart),
    messages
  })
}

/** The conventions have renamed these, and instrumentations had names of their own before. */
const countsIn = (attributes: JsonObject) => {
  const count = (...names: ReadonlyArray<string>) =>
    names.map((name) => countOf(parsed(attributes[`gen_ai.usage.${name}`]))).find((found) => found !== undefined)
  return {
    inputTokens: count("input_tokens", "prompt_tokens"),
    outputTokens: count("output_tokens", "completion_tokens"),
    cacheReadTokens: count("cache_read.input_tokens", "cache_read_input_tokens", "input_tokens.cached"),
    cacheWriteTokens: count(
      "cache_write.input_tokens",
      "cache_creation.input_tokens",
      "cache_write_input_tokens",
      "cache_creation_input_tokens"
    )
  }
}

const startOf = ({ startTimeUnixNano: nanos }: JsonObject): number | undefined => {
  const at = new Date(
    typeof nanos === "string" || typeof nanos === "number" ? Math.round(Number(nanos) / 1e6) : NaN
  ).getTime()
  return at > 0 ? at : undefined
}

const readSpan = (span: JsonObject, resource: Json | undefined): Read => {
  if (!isJson([span, resource ?? null])) return Either.left(`It has a span of more than ${MAX_JSON_DEPTH} levels.`)
  const attributes = fieldsOf(span.attributes)
  const text = (name: string) => textOf(attributes[`gen_ai.${name}`])
  const model = text("request.model") ?? text("response.model")
  const operation = text("operation.name") ?? attributes["llm.request.type"]
  if (model === undefined) return Either.right(undefined)
  const counts = countsIn(attributes)
  if (!MODEL_CALLS.has(operation ?? "chat")) {
    const isAnswered = !OTHER_OPERATION.test(textOf(operation) ?? "") && Boolean(counts.outputTokens)
    return isAnswered
      ? Either.left("It has a span with output tokens and an unknown gen_ai.operation.name.")
      : Either.right(undefined)
  }
  const usage = inclusiveUsage(counts)
  if (usage === undefined) {
    const hasFailed = isPresent(attributes["error.type"]) || objectOf(span.status).code === 2
    return hasFailed || operation === undefined
      ? Either.right(undefined)
      : Either.left("It has a span without gen_ai.usage.input_tokens.")
  }

  const address = addressFor(providerOf(text("provider.name") ?? text("system")), model)
  const service = textOf(fieldsOf(objectOf(resource).attributes)["service.name"])
  const reasons = listOf(parsed(attributes["gen_ai.response.finish_reasons"]))
  // A framework and the SDK below it may each record the call.
  const call = text("response.id") ?? textOf(span.spanId)
  return Either.right({
    ...retoldPrompt(address, bodyIn(attributes), usage),
    id: call && [textOf(span.traceId), call, usage.inputTokens, usage.cacheReadTokens].join(),
    at: startOf(span),
    usage,
    cost: undefined,
    owner: text("agent.name") ?? (service?.startsWith("unknown_service") ? undefined : service),
    conversation: text("conversation.id") ?? textOf(attributes["session.id"]),
    lacksCacheCounts: (counts.cacheReadTokens ?? counts.cacheWriteTokens) === undefined,
    endsInToolCall:
      reasons.length === 0 ? undefined : reasons.some((reason) => /^tool|function_call/.test(textOf(reason) ?? ""))
  })
}

/** One for each span. */
export const readOtlp = ({ resourceSpans }: JsonObject): ReadonlyArray<Read> =>
  objectsOf(resourceSpans).flatMap(({ resource, scopeSpans }) =>
    objectsOf(scopeSpans).flatMap(({ spans }) => objectsOf(spans).map((span) => readSpan(span, resource)))
  )
