// These functions throw a `GatewayError`, which the protocol's `decode` catches.
import * as Arr from "effect/Array"
import * as Struct from "effect/Struct"
import { type JsonObject, overlayDefined } from "../../../../schema/internal/json.js"
import { isPresent, objectOf } from "../../../../schema/internal/wire.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import { badField, unsupported } from "../../error.js"
import { makeBoundedParse } from "../boundedJson.js"
import { readControl } from "../content.js"
import {
  catching,
  checkSchemas,
  checkToolNames,
  forcedTool,
  NO_PARAMETERS,
  openingOf,
  otherFields,
  parseBody,
  reader,
  renameFields,
  sessionIdOf
} from "../decode.js"
import type { InboundCall, InboundProtocol, Reasoning, RequestHeaders, RouteOptions, Routing } from "../protocol.js"
import { readMessage } from "./messages.js"
import { encodeResponse, errorBody } from "./response.js"
import { ChatStream } from "./stream.js"
import * as Wire from "./wire.js"
import type { Flavor } from "./wire.js"

const readTools = ({ tools }: Wire.Body): ModelRequest["tools"] => {
  if (!tools?.length) return undefined
  const read = tools.map((tool, at) => {
    if ((tool.type ?? "function") !== "function") throw unsupported(`tools[${at}].type`, "tools other than functions")
    if (!tool.function) throw badField(`tools[${at}].function.name`, "is missing.")
    const { name, description, parameters, strict } = tool.function
    return {
      name,
      description: description ?? undefined,
      parameters: parameters ?? NO_PARAMETERS,
      strict: strict ?? undefined
    }
  })
  checkToolNames(read, (at) => `tools[${at}].function.name`)
  return read
}

/** Never as a tool, since the caller expects its JSON as the message's content. */
const readOutput = ({ response_format: format, modalities }: Wire.Body): ModelRequest["output"] => {
  if (modalities?.some((it) => it !== "text" && it !== "image")) throw unsupported("modalities", "audio output")
  if (format?.type === "json_object") return { mode: "nativeJsonObject" }
  if (format?.type !== "json_schema") return modalities?.includes("image") ? { mode: "image" } : undefined
  if (!format.json_schema) throw badField("response_format.json_schema", "is missing. Give its name and its schema.")
  const { name, description, schema, strict } = format.json_schema
  return { mode: "nativeJsonSchema", name, description: description ?? undefined, schema, strict: strict ?? false }
}

const readToolChoice = (
  { tool_choice: choice }: Wire.Body,
  tools: ModelRequest["tools"]
): ModelSettings["toolChoice"] => {
  if (!choice || choice === "auto" || choice === "none") return choice ?? undefined
  return forcedTool(tools, typeof choice === "string" ? undefined : choice.function.name, "tool_choice.function.name")
}

const readSettings = (body: Wire.Body, tools: ModelRequest["tools"]): ModelSettings => {
  if (body.max_tokens && body.max_completion_tokens)
    throw badField("max_completion_tokens", "and max_tokens are both given. Keep one.")
  return overlayDefined<ModelSettings>(
    {},
    {
      maxTokens: body.max_tokens ?? body.max_completion_tokens ?? undefined,
      temperature: body.temperature ?? undefined,
      topP: body.top_p ?? undefined,
      // To OpenRouter, 0 means no limit.
      topK: body.top_k || undefined,
      seed: body.seed ?? undefined,
      presencePenalty: body.presence_penalty ?? undefined,
      frequencyPenalty: body.frequency_penalty ?? undefined,
      logitBias: body.logit_bias ?? undefined,
      stopSequences: body.stop ? Arr.ensure(body.stop) : undefined,
      parallelToolCalls: body.parallel_tool_calls ?? undefined,
      toolChoice: readToolChoice(body, tools)
    }
  )
}

const readBody = reader(Wire.Body)

const readRouting = ({ model, models, provider }: Wire.Body): Routing => {
  const names = [...new Set([model, ...(models ?? [])])].filter((name) => typeof name === "string")
  if (names.length === 0) throw badField("model", "is missing. Give a model id, such as anthropic/claude-sonnet-5-6.")
  const ids = (given: ReadonlyArray<string> | null | undefined) =>
    given?.length ? given.map((id) => id.toLowerCase()) : undefined
  const cap = (price: string | number | null | undefined) => (isPresent(price) ? Number(price) : undefined)
  const { order, only, ignore, allow_fallbacks: allowFallbacks, sort, max_price: maxPrice } = provider ?? {}
  return {
    models: names,
    order: ids(order),
    only: ids(only),
    ignore: ids(ignore),
    allowFallbacks: allowFallbacks ?? true,
    sort: (typeof sort === "string" ? sort : sort?.by) ?? undefined,
    maxPrice: maxPrice ? { prompt: cap(maxPrice.prompt), completion: cap(maxPrice.completion) } : undefined
  }
}

/** To pass over these would break a promise that the caller counts on, in either flavor. */
const checkDemands = ({ provider, n }: JsonObject): void => {
  const { zdr, data_collection: collection } = objectOf(provider)
  if (zdr === true) throw unsupported("provider.zdr", "privacy guarantees")
  if (collection === "deny") throw unsupported("provider.data_collection", "privacy guarantees")
  if (typeof n === "number" && n > 1) throw unsupported("n", "several choices")
}

const unenforcedIn = (json: JsonObject, known: JsonObject): ReadonlyArray<string> => {
  const provider = objectOf(known.provider)
  return [
    ...otherFields(json, known),
    ...otherFields(known, Wire.Body.fields),
    ...otherFields(provider, Wire.Preferences.fields, "provider."),
    ...otherFields(objectOf(provider.max_price), { prompt: true, completion: true }, "provider.max_price.")
  ].sort()
}

const readReasoning = ({ reasoning, reasoning_effort: plainEffort }: Wire.Body): Reasoning | undefined => {
  const { effort: ownEffort, max_tokens: budget, enabled, exclude } = reasoning ?? {}
  const effort = ownEffort ?? plainEffort ?? undefined
  if (enabled === false || budget === 0) return "off"
  if (effort === undefined && !budget && !enabled) return undefined
  return { effort, budgetTokens: budget ?? undefined, wantsText: isPresent(reasoning) && !exclude }
}

const readOptions = (body: Wire.Body): RouteOptions => ({
  reasoning: readReasoning(body),
  cacheAtEnd: readControl(body.cache_control),
  cacheAfterTools: readControl(body.tools?.findLast((tool) => tool.cache_control)?.cache_control),
  user: body.user || undefined,
  promptCacheKey: body.prompt_cache_key || undefined,
  logprobs: body.logprobs ? { logprobs: true, top_logprobs: body.top_logprobs ?? undefined } : undefined
})

/** A plain call and a stream share a response, and the order of a filter's providers makes no difference. */
const identityOf = (
  { stream: _, stream_options: __, ...fields }: JsonObject,
  { only, ignore }: Routing
): JsonObject => ({
  ...fields,
  provider: { ...objectOf(fields.provider), only: only?.toSorted(), ignore: ignore?.toSorted() }
})

const SCHEMAS = new Set(["parameters", "schema"])

const readRequest = (
  text: string,
  headers: RequestHeaders,
  flavor: Wire.Flavor
): Omit<InboundCall, "encodeResponse" | "encodeStream"> & { readonly body: Wire.Body } => {
  const parse = makeBoundedParse()
  const json = parseBody(text, parse, SCHEMAS)
  const { models, route, provider } = json
  const known =
    flavor === "openai" && isPresent(models ?? route ?? provider)
      ? Struct.omit(json, "models", "route", "provider")
      : json
  const body = readBody(known)
  checkDemands(json)
  const routing = readRouting(body)
  const messages = body.messages.map((message, at) => readMessage(message, at, parse))
  const tools = readTools(body)
  const request = {
    messages,
    tools,
    output: readOutput(body),
    settings: readSettings(body, tools),
    context: { sessionId: sessionIdOf(headers, body.session_id) }
  }
  checkSchemas(request, "response_format")
  return {
    body,
    request,
    options: readOptions(body),
    routing,
    stream: body.stream === true,
    unenforced: unenforcedIn(json, known),
    identity: () => identityOf(json, routing),
    opening: () => openingOf(undefined, json.messages)
  }
}

const decode = (text: string, headers: RequestHeaders, flavor: Flavor): InboundCall => {
  const { body, ...call } = readRequest(text, headers, flavor)
  const showsReasoning = body.reasoning?.exclude !== true
  // OpenAI's clients meet a frame with no choice only if they have asked for usage.
  const isUsageApart = flavor === "openrouter" || body.stream_options?.include_usage === true
  return Object.assign(call, {
    encodeResponse: (response, head) => encodeResponse(response, head, showsReasoning),
    encodeStream: () => new ChatStream(flavor, showsReasoning, isUsageApart)
  } satisfies Partial<InboundCall>)
}

const chat = (path: string, flavor: Flavor): InboundProtocol => ({
  path,
  decode: (text, headers = {}) => catching(() => decode(text, headers, flavor)),
  encodeError: (error) => ({ status: error.status, body: JSON.stringify({ error: errorBody(error, flavor) }) }),
  renameFields: (message) => renameFields(message, "stop")
})

export const openRouterChat: InboundProtocol = chat("/api/v1/chat/completions", "openrouter")

export const openAiChat: InboundProtocol = chat("/v1/chat/completions", "openai")
