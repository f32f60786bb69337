import type { HttpClient } from "@effect/platform"
import { ConfigProvider, Context, Effect, Layer, Logger } from "effect"
import { once } from "node:events"
import { createServer, type RequestListener } from "node:http"
import type { AddressInfo } from "node:net"
import { Gateway, ModelAdapter } from "../../../src/index.js"
import { sha256 } from "../../../src/schema/internal/digest.js"
import { bedrock, gemini, ok } from "../../support/clouds.js"
import {
  answers,
  anthropic,
  chat,
  KEY,
  responses,
  type Scripted,
  scriptedClient,
  type Sent
} from "../../support/provider.js"

// oxlint-disable-next-line typescript/no-explicit-any -- tests reach into bodies of every shape
export type Wire = any

const PROTOCOLS = {
  claude: "anthropic",
  chat: "openai-chat",
  other: "openai-chat",
  third: "openai-chat",
  fourth: "openai-chat",
  responses: "openai-responses",
  gemini: "gemini",
  converse: "bedrock"
} as const
export type Name = keyof typeof PROTOCOLS

export const FIVE = ["claude", "chat", "responses", "gemini", "converse"] as const

/** An offering of `acme/tiny`. */
export const row = (provider: Name, fields: object = {}) => ({
  model: "acme/tiny",
  provider,
  providerModel: "tiny",
  ...fields
})

/** Each provider's name is the first segment of its path. */
export const configOf = (
  offerings: ReadonlyArray<Wire>,
  rest: Gateway.Config = {},
  origin = "http://127.0.0.1:1"
): Gateway.Config => ({
  listen: "127.0.0.1:0",
  database: "memory",
  providers: Object.fromEntries(
    offerings.map(({ provider }) => [
      provider,
      { protocol: PROTOCOLS[provider as Name], baseUrl: `${origin}/${provider}`, apiKey: KEY }
    ])
  ),
  offerings,
  ...rest
})

export const providerOf = ({ url }: Sent) => new URL(url).pathname.split("/")[1] as Name

export const keyFor = (id: string, fields: object = {}) => ({ id, sha256: sha256(`key-of-${id}`), ...fields })
export const as = (id: string) => ({ authorization: `Bearer key-of-${id}` })

export const user = (content: unknown) => ({ role: "user", content })
export const marked = (text: string, control: object = {}) => ({
  type: "text",
  text,
  cache_control: { type: "ephemeral", ...control }
})
export const weather = {
  type: "function",
  function: { name: "weather", parameters: { type: "object", properties: { city: { type: "string" } } } }
} as const

const read = async (response: Response) => {
  const text = await response.text()
  const isStream = response.headers.get("content-type") === "text/event-stream"
  const data = isStream ? [...text.matchAll(/^data: (.*)$/gm)].map(([, payload]) => payload!) : []
  const frames: Array<Wire> = data.filter((it) => it !== "[DONE]").map((it) => JSON.parse(it))
  const deltas: Array<Wire> = frames.flatMap(({ choices }) => choices?.[0]?.delta ?? [])
  const json: Wire = response.headers.get("content-type") === "application/json" && text ? JSON.parse(text) : undefined
  const content = json?.choices?.[0].message.content ?? deltas.map((delta) => delta.content ?? "").join("")
  const headers = Object.fromEntries(response.headers)
  return { status: response.status, headers, text, json, frames, deltas, content, isDone: data.at(-1) === "[DONE]" }
}

export const callerOf = (url: string) => {
  const send = (path: string, init?: RequestInit) => Effect.promise(() => fetch(url + path, init).then(read))
  const post = (body: RequestInit["body"], headers: object = {}, path = "/api/v1/chat/completions") =>
    send(path, { method: "POST", body: body ?? null, headers: { "content-type": "application/json", ...headers } })
  return {
    url,
    send,
    post,
    get: (path: string, headers: Record<string, string> = {}) => send(path, { headers }),
    ask: (fields: object = {}, headers?: object, path?: string) =>
      post(JSON.stringify({ model: "acme/tiny", messages: [user("Hi")], ...fields }), headers, path),
    message: (fields: object = {}, headers?: object, path = "/v1/messages") =>
      post(JSON.stringify({ model: "acme/tiny", max_tokens: 100, messages: [user("Hi")], ...fields }), headers, path),
    respond: (fields: object = {}, headers?: object) =>
      post(JSON.stringify({ model: "acme/tiny", input: "Hi", ...fields }), headers, "/v1/responses")
  }
}

/** A real server on loopback over `http`, with no environment and its log kept in `logs`. */
export const serveOver = (
  source: Gateway.Source,
  http: Layer.Layer<HttpClient.HttpClient, unknown>,
  env: Record<string, string> = {},
  options?: Gateway.Options<ModelAdapter.ModelAdapter>
) =>
  Effect.gen(function* () {
    const logs: Array<Wire> = []
    const logger = Logger.make(({ message: parts }: Wire) => logs.push({ message: parts[0], ...parts[1] }))
    const services = yield* Gateway.layerServer(source, options).pipe(
      Layer.provide(http),
      Layer.provide(Logger.replace(Logger.defaultLogger, logger)),
      Layer.build,
      Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(env))))
    )
    return {
      ...callerOf(Context.get(services, Gateway.Server).url),
      logs,
      reload: Context.get(services, Gateway.Gateway).reload
    }
  })

export const sayOk = (sent: Sent): Scripted => {
  if (/generateContent/i.test(sent.url)) return ok(gemini)(sent)
  if (/converse(-stream)?$/.test(sent.url)) return ok(bedrock)(sent)
  return answers(sent.url.endsWith("/messages") ? anthropic : sent.url.endsWith("/responses") ? responses : chat)(sent)
}

export type Script = Partial<Record<Name, Scripted | ((sent: Sent) => Scripted | undefined)>>

/** A gateway whose providers answer by `script`, which may be changed later, or else say "ok". */
export const serve = (
  source: Gateway.Source,
  script: Script = {},
  env?: Record<string, string>,
  options?: Gateway.Options<ModelAdapter.ModelAdapter>
) => {
  const { sent, layer } = scriptedClient((one) => {
    const step = script[providerOf(one)]
    return (typeof step === "function" ? step(one) : step) ?? sayOk(one)
  })
  return Effect.map(serveOver(source, layer, env, options), (gateway) => ({
    ...gateway,
    sent,
    /** The providers that were called since it was last asked. */
    called: () => sent.splice(0).map(providerOf)
  }))
}

/** Waits in real time, whatever the clock of the test. */
export const until = (holds: () => unknown) =>
  Effect.promise(async () => {
    while (!holds()) await new Promise((resolve) => setTimeout(resolve, 2))
  })

/** A server of the test's own. It gives its origin. */
export const listenOnLoopback = (listener: RequestListener) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const server = createServer(listener).listen(0, "127.0.0.1")
      await once(server, "listening")
      return server
    }),
    (server) => Effect.sync(() => server.close().closeAllConnections())
  ).pipe(Effect.map((server) => `http://127.0.0.1:${(server.address() as AddressInfo).port}`))

/** A wrapper that replaces some of its model's members. */
export const changing = (change: (inner: ModelAdapter.Service) => Partial<ModelAdapter.Service>) =>
  Layer.effect(
    ModelAdapter.ModelAdapter,
    Effect.map(ModelAdapter.ModelAdapter, (inner) => ({ ...inner, ...change(inner) }))
  )
