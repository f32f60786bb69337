import * as Effect from "effect/Effect"
import { unescape } from "node:querystring"
import { anthropicModelEntry, anthropicModelPage } from "../admin/anthropicModels.js"
import {
  endpointList,
  modelEntry,
  type Offerings,
  openAiModelEntry,
  providerList,
  visible,
  visibleModels
} from "../admin/listings.js"
import type { Scope } from "../config/config.js"
import { GatewayError } from "../error.js"
import { openAiChat, openRouterChat } from "../inbound/chat/protocol.js"
import { countTokens, messages } from "../inbound/messages/protocol.js"
import type { InboundProtocol, RequestHeaders } from "../inbound/protocol.js"
import { responses } from "../inbound/responses/protocol.js"
import { type GatewayReply, jsonReply, type RequestContext } from "../pipeline/context.js"
import { handleCount } from "../pipeline/countTokens.js"
import { handleModelCall } from "../pipeline/handle.js"

export interface Endpoint {
  readonly method: "GET" | "POST"
  /** `{id}` stands for a model's name, slashes and all. */
  readonly path: string
  readonly pattern: RegExp
  /** Absent where no key is needed. */
  readonly scope: Scope | undefined
  readonly answer: (context: RequestContext, request: EndpointRequest) => Effect.Effect<GatewayReply, GatewayError>
}

interface EndpointRequest {
  /** What stands in the place of `{id}`. */
  readonly id: string
  readonly query: string
  readonly readBody: () => Effect.Effect<string, GatewayError>
}

const endpoint = (
  method: Endpoint["method"],
  path: string,
  scope: Scope | undefined,
  answer: Endpoint["answer"]
): Endpoint => ({
  method,
  path,
  pattern: new RegExp(`^${path.replace("{id}", "(.{1,768}?)")}/?$`),
  scope,
  answer
})

const json = (body: unknown): Effect.Effect<GatewayReply> => Effect.succeed(jsonReply(JSON.stringify(body)))

const modelCall = (protocol: InboundProtocol, handle = handleModelCall): Endpoint =>
  endpoint("POST", protocol.path, "chat:write", (context, { readBody }) => handle(context, protocol, readBody()))

/** Anthropic and OpenAI list their models at the same path. */
const isAnthropicClient = (headers: RequestHeaders): boolean => headers["anthropic-version"] !== undefined

const modelList: Endpoint["answer"] = (context, { query }) =>
  isAnthropicClient(context.headers)
    ? Effect.flatMap(anthropicModelPage(visibleModels(context), new URLSearchParams(query)), json)
    : json({ object: "list", data: visibleModels(context).map(openAiModelEntry) })

const listing = (path: string, body: (context: RequestContext) => unknown): Endpoint =>
  endpoint("GET", path, "models:read", (context) => json(body(context)))

const aboutModel = (path: string, describe: (offerings: Offerings, context: RequestContext) => unknown): Endpoint =>
  endpoint("GET", path, "models:read", (context, { id }) => {
    const offerings = visible(context, context.snapshot.find(unescape(id)))
    return offerings === undefined
      ? new GatewayError({ status: 404, code: "model_not_found", message: "No such model is served here." })
      : json(describe(offerings, context))
  })

const ready: Endpoint["answer"] = ({ state, snapshot }) =>
  state.isDraining
    ? new GatewayError({ status: 503, message: "The gateway is shutting down." })
    : json({ status: "ready", generation: snapshot.id })

const refresh: Endpoint["answer"] = ({ state }) =>
  Effect.matchEffect(state.reload, {
    onSuccess: (generation) => json({ data: { generation } }),
    onFailure: ({ message }) => new GatewayError({ status: 400, message: `The old config stays. ${message}` })
  })

const metrics: Endpoint["answer"] = ({ state }) => {
  const { registry } = state.metrics
  return Effect.promise(async () => ({ status: 200, type: registry.contentType, body: await registry.metrics() }))
}

export const endpoints: ReadonlyArray<Endpoint> = [
  modelCall(openRouterChat),
  modelCall(openAiChat),
  modelCall(messages),
  modelCall(countTokens, handleCount),
  modelCall(responses),
  listing("/api/v1/models", (context) => {
    const data = visibleModels(context).map((offerings) => modelEntry(offerings, context.now()))
    return { data, total_count: data.length, links: { next: null } }
  }),
  endpoint("GET", "/v1/models", "models:read", modelList),
  aboutModel("/api/v1/models/{id}/endpoints", (model, { now }) => ({ data: endpointList(model, now()) })),
  aboutModel("/api/v1/models/{id}", (model, { now }) => ({ data: modelEntry(model, now()) })),
  // Where OpenRouter's SDK looks for one model.
  aboutModel("/api/v1/model/{id}", (model, { now }) => ({ data: modelEntry(model, now()) })),
  aboutModel("/v1/models/{id}", (model, { headers }) =>
    (isAnthropicClient(headers) ? anthropicModelEntry : openAiModelEntry)(model)
  ),
  listing("/api/v1/providers", (context) => ({ data: providerList(context) })),
  listing("/api/v1/catalog", ({ snapshot }) => ({ data: { generation: snapshot.id } })),
  endpoint("POST", "/api/v1/admin/catalog/refresh", "admin", refresh),
  endpoint("GET", "/health/live", undefined, () => json({ status: "live" })),
  endpoint("GET", "/health/ready", undefined, ready),
  endpoint("GET", "/metrics", "metrics:read", metrics)
]

/** Whose form the errors of a path take, be it served or not. */
export const protocolAt = (path: string, headers: RequestHeaders): InboundProtocol => {
  if (path.startsWith(responses.path)) return responses
  if (path.startsWith(openAiChat.path)) return openAiChat
  if (path.startsWith("/api/")) return openRouterChat
  if (path.startsWith(messages.path) || isAnthropicClient(headers)) return messages
  return path.startsWith("/v1/") ? openAiChat : openRouterChat
}
