import { type HttpApp, HttpRouter, HttpServer, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer } from "@effect/platform-node"
import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Logger, Stream } from "effect"
import { createServer } from "node:http"
import { Gateway, Ledger } from "../../../../src/index.js"
import { chat, scriptedClient, silence, stalls, status, type Step } from "../../../support/provider.js"
import { callerOf, configOf, row, sayOk, until, user, type Wire } from "../kit.js"

type App = HttpApp.Default

const mount = (middleware: (app: App) => App, step: Step = sayOk) =>
  Effect.gen(function* () {
    const logs: Array<Wire> = []
    const { sent, layer } = scriptedClient(step)
    const services = yield* Layer.unwrapEffect(
      Effect.map(Gateway.Gateway, ({ app }) =>
        HttpServer.serve(HttpRouter.mountApp(HttpRouter.empty, "/llm", middleware(app)))
      )
    ).pipe(
      Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
      Layer.provide(Gateway.layer(configOf([row("chat")], { cors: ["https://app.example.com"] }))),
      Layer.provide([
        layer,
        Logger.replace(
          Logger.defaultLogger,
          Logger.make(({ message }: Wire) => logs.push(message[1]))
        )
      ]),
      Layer.build
    )
    const url = `${HttpServer.formatAddress(Context.get(services, HttpServer.HttpServer).address)}/llm`
    return { ...callerOf(url), sent, logs }
  })

const stamping = (app: App): App =>
  Effect.map(app, (it) =>
    HttpServerResponse.setHeader(it, "x-seen", `${it.status} ${it.body._tag} ${it.body.contentType}`)
  )

const post = (url: string, stream: boolean, signal: AbortSignal | null = null) =>
  fetch(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "acme/tiny", messages: [user("Hi")], stream }),
    signal
  })

it.scoped("middleware gets the real response, and can change it", () =>
  Effect.gen(function* () {
    const { ask, send } = yield* mount((app) => Effect.scoped(stamping(app)))
    const id = expect.any(String)
    expect(yield* ask()).toMatchObject({
      content: "ok",
      headers: { "x-seen": "200 Uint8Array application/json", "x-request-id": id }
    })
    expect(yield* ask({ stream: true })).toMatchObject({
      content: "ok",
      isDone: true,
      headers: { "x-seen": "200 Stream text/event-stream", "x-request-id": id, "cache-control": "no-cache" }
    })
    const preflight = yield* send("/v1/models", { method: "OPTIONS", headers: { origin: "https://app.example.com" } })
    expect(preflight).toMatchObject({ status: 204, headers: { "access-control-allow-methods": "GET, POST" } })
  })
)

it.scoped("a stream that fails before its first event is a response with that status", () =>
  Effect.gen(function* () {
    const { ask } = yield* mount(stamping, status(429))
    expect(yield* ask({ stream: true })).toMatchObject({
      status: 429,
      headers: { "x-seen": "429 Uint8Array application/json" }
    })
  })
)

it.scoped.each([
  { stream: true, step: stalls([chat.delta("he")]) },
  { stream: false, step: silence }
])("a caller that leaves stops the provider's call, and is logged and charged: stream $stream", ({ stream, step }) =>
  Effect.gen(function* () {
    const { url, sent, logs } = yield* mount(stamping, step)
    const leave = new AbortController()
    const answer = post(url, stream, leave.signal).catch(() => {})
    yield* stream ? Effect.promise(() => answer) : until(() => sent.length === 1)
    leave.abort()
    yield* until(() => logs.at(-1)?.status === 499)
    expect(yield* Ledger.entries).toMatchObject([{ outcome: "interrupted", estimate: { inputTokens: 1 } }])
  }).pipe(Effect.provide(Ledger.layerMemory()))
)

it.scoped("a stream that middleware throws away stops the provider's call", () =>
  Effect.gen(function* () {
    const { ask, logs } = yield* mount(
      Effect.as(HttpServerResponse.text("No", { status: 451 })),
      stalls([chat.delta("he")])
    )
    expect(yield* ask({ stream: true })).toMatchObject({ status: 451, text: "No" })
    yield* until(() => logs.at(-1)?.attempts?.[0].outcome === "interrupted")
  })
)

it.scoped("a stream that the app gives up on is cut, so that no client takes it for whole", () =>
  Effect.gen(function* () {
    const firstChunk = (app: App): App =>
      Effect.map(app, ({ body }) => HttpServerResponse.stream(Stream.take((body as Wire).stream, 1)))
    const { url } = yield* mount(firstChunk, stalls([chat.delta("he")]))
    yield* Effect.promise(() => expect(post(url, true).then((response) => response.text())).rejects.toThrow())
  })
)
