import * as Effect from "effect/Effect"
import { unescape } from "node:querystring"
import { complete } from "../chat/complete.js"
import type { Scope } from "../config/config.js"
import { endpointList, modelEntry, modelList, providerList, visible } from "../listings.js"
import { GatewayError } from "../refusal.js"
import { type Exchange, send, sendJson } from "./exchange.js"

export interface Endpoint {
  readonly method: "GET" | "POST"
  /** `{id}` stands for a model's name, slashes and all. */
  readonly path: string
  readonly pattern: RegExp
  /** Absent where no key is needed. */
  readonly scope: Scope | undefined
  readonly answer: (exchange: Exchange, id: string) => Effect.Effect<void, GatewayError>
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

const listing = (path: string, body: (exchange: Exchange) => unknown): Endpoint =>
  endpoint("GET", path, "models:read", (exchange) => Effect.sync(() => sendJson(exchange, body(exchange))))

const aboutModel = (path: string, describe: typeof modelEntry): Endpoint =>
  endpoint("GET", path, "models:read", (exchange, id) => {
    const offerings = visible(exchange, exchange.generation.find(unescape(id)))
    if (offerings === undefined)
      return new GatewayError({ status: 404, code: "model_not_found", message: "No such model is served here." })
    const data = describe(exchange, offerings)
    return Effect.sync(() => sendJson(exchange, exchange.dialect === "openai" ? data : { data }))
  })

const ready: Endpoint["answer"] = (exchange) =>
  exchange.state.isDraining
    ? new GatewayError({ status: 503, message: "The gateway is shutting down." })
    : Effect.sync(() => sendJson(exchange, { status: "ready", generation: exchange.generation.id }))

const refresh: Endpoint["answer"] = (exchange) =>
  Effect.mapBoth(exchange.state.reload, {
    onSuccess: (generation) => sendJson(exchange, { data: { generation } }),
    onFailure: ({ message }) => new GatewayError({ status: 400, message: `The old config stays. ${message}` })
  })

const metrics: Endpoint["answer"] = (exchange) => {
  const { registry } = exchange.state.metrics
  return Effect.map(
    Effect.promise(() => registry.metrics()),
    (text) => send(exchange, 200, registry.contentType, text)
  )
}

export const endpoints: ReadonlyArray<Endpoint> = [
  endpoint("POST", "/api/v1/chat/completions", "chat:write", complete),
  endpoint("POST", "/v1/chat/completions", "chat:write", complete),
  listing("/api/v1/models", modelList),
  listing("/v1/models", modelList),
  aboutModel("/api/v1/models/{id}/endpoints", endpointList),
  aboutModel("/api/v1/models/{id}", modelEntry),
  // Where OpenRouter's SDK looks for one model.
  aboutModel("/api/v1/model/{id}", modelEntry),
  aboutModel("/v1/models/{id}", modelEntry),
  listing("/api/v1/providers", (exchange) => ({ data: providerList(exchange) })),
  listing("/api/v1/catalog", ({ generation }) => ({ data: { generation: generation.id } })),
  endpoint("POST", "/api/v1/admin/catalog/refresh", "admin", refresh),
  endpoint("GET", "/health/live", undefined, (exchange) => Effect.sync(() => sendJson(exchange, { status: "live" }))),
  endpoint("GET", "/health/ready", undefined, ready),
  endpoint("GET", "/metrics", "metrics:read", metrics)
]
