import * as Effect from "effect/Effect"
import { unescape } from "node:querystring"
import { endpointList, modelEntry, openAiModelEntry, providerList, visible, visibleModels } from "../admin/listings.js"
import type { Scope } from "../config/config.js"
import { GatewayError } from "../error.js"
import { openAiChat, openRouterChat } from "../inbound/chat/protocol.js"
import type { InboundProtocol } from "../inbound/protocol.js"
import { type GatewayReply, jsonReply, type RequestContext } from "../pipeline/context.js"
import { handleModelCall } from "../pipeline/handle.js"

export interface Endpoint {
  readonly method: "GET" | "POST"
  /** `{id}` stands for a model's name, slashes and all. */
  readonly path: string
  readonly pattern: RegExp
  /** Absent where no key is needed. */
  readonly scope: Scope | undefined
  readonly answer: (
    context: RequestContext,
    id: string,
    readBody: () => Effect.Effect<string, GatewayError>
  ) => Effect.Effect<GatewayReply, GatewayError>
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

const modelCall = (protocol: InboundProtocol): Endpoint =>
  endpoint("POST", protocol.path, "chat:write", (context, _, readBody) =>
    handleModelCall(context, protocol, readBody())
  )

const listing = (path: string, body: (context: RequestContext) => unknown): Endpoint =>
  endpoint("GET", path, "models:read", (context) => json(body(context)))

const aboutModel = (path: string, describe: typeof modelEntry): Endpoint =>
  endpoint("GET", path, "models:read", (context, id) => {
    const offerings = visible(context, context.snapshot.find(unescape(id)))
    return offerings === undefined
      ? new GatewayError({ status: 404, code: "model_not_found", message: "No such model is served here." })
      : json(describe(offerings, context.now()))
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
  listing("/api/v1/models", (context) => {
    const data = visibleModels(context).map((offerings) => modelEntry(offerings, context.now()))
    return { data, total_count: data.length, links: { next: null } }
  }),
  listing("/v1/models", (context) => ({ object: "list", data: visibleModels(context).map(openAiModelEntry) })),
  aboutModel("/api/v1/models/{id}/endpoints", (...model) => ({ data: endpointList(...model) })),
  aboutModel("/api/v1/models/{id}", (...model) => ({ data: modelEntry(...model) })),
  // Where OpenRouter's SDK looks for one model.
  aboutModel("/api/v1/model/{id}", (...model) => ({ data: modelEntry(...model) })),
  aboutModel("/v1/models/{id}", openAiModelEntry),
  listing("/api/v1/providers", (context) => ({ data: providerList(context) })),
  listing("/api/v1/catalog", ({ snapshot }) => ({ data: { generation: snapshot.id } })),
  endpoint("POST", "/api/v1/admin/catalog/refresh", "admin", refresh),
  endpoint("GET", "/health/live", undefined, () => json({ status: "live" })),
  endpoint("GET", "/health/ready", undefined, ready),
  endpoint("GET", "/metrics", "metrics:read", metrics)
]

/** Whose form the errors of a path take, be it served or not. */
export const protocolAt = (path: string): InboundProtocol => (path.startsWith("/v1/") ? openAiChat : openRouterChat)
