import { HttpRouter, HttpServer, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Logger, Scope } from "effect"
import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import { connect } from "node:net"
import { text } from "node:stream/consumers"
import { Gateway, UndiciHttpClient } from "../../../src/index.js"
import { chat, sseText } from "../../support/provider.js"
import { callerOf, configOf, listenOnLoopback, row, serveOver, until, user } from "./kit.js"

const STREAM = JSON.stringify({ model: "acme/tiny", stream: true, messages: [user("Hi")] })
const head = (length = STREAM.length) =>
  `POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${length}\r\n\r\n`

/** A provider that sends one event and leaves the rest of each reply to the test. */
const heldProvider = Effect.suspend(() => {
  const open: Array<ServerResponse> = []
  const listening = listenOnLoopback((request, response) => {
    request.resume()
    response.writeHead(200, { "content-type": "text/event-stream" }).write(sseText([chat.delta("a")]))
    open.push(response)
  })
  return Effect.map(listening, (origin) => ({ origin, open }))
})

const fronted = (rest: Gateway.Config = {}) =>
  Effect.gen(function* () {
    const { origin, open } = yield* heldProvider
    const scope = yield* Effect.acquireRelease(Scope.make(), (scope) => Scope.close(scope, Exit.void))
    const config = configOf([row("chat")], { ...rest, timeouts: { drain: "100 millis", ...rest.timeouts } }, origin)
    const gateway = yield* Scope.extend(serveOver(config, UndiciHttpClient.layer), scope)
    const dial = (bytes: string) => {
      const socket = connect(Number(new URL(gateway.url).port), "127.0.0.1").on("error", () => {})
      socket.write(bytes)
      return socket
    }
    return { ...gateway, open, dial, stop: Scope.close(scope, Exit.void) }
  })

const finish = (response: ServerResponse) => response.end(sseText(chat.closing("")))

it.scopedLive("a caller that hangs up aborts the provider's call", () =>
  Effect.gen(function* () {
    const { dial, open, logs } = yield* fronted()
    const socket = dial(head() + STREAM)
    yield* Effect.promise(() => once(socket, "data"))
    socket.destroy()
    yield* until(() => open[0]!.destroyed && logs.some(({ status }) => status === 499))
    expect(logs.at(-1).attempts).toEqual([{ route: "chat/tiny", outcome: "interrupted" }])
  })
)

it.scopedLive("so it does for requests that were pipelined behind the first", () =>
  Effect.gen(function* () {
    const { dial, open, logs } = yield* fronted()
    const socket = dial((head() + STREAM).repeat(3))
    yield* until(() => open.length === 3)
    socket.destroy()
    yield* until(() => open.every(({ destroyed }) => destroyed) && logs.filter(({ status }) => status).length === 3)
    expect(logs.slice(-3).map(({ status }) => status)).toEqual([499, 499, 499])
  })
)

it.scopedLive(
  "the time limit holds for a provider that only keeps its connection busy, and not for a stream under way",
  () =>
    Effect.gen(function* () {
      const { ask, open } = yield* fronted({ timeouts: { reply: "500 millis" } })
      const streamed = yield* Effect.fork(ask({ stream: true }))
      yield* until(() => open.length === 1)
      yield* Effect.forkScoped(
        Effect.forever(
          Effect.delay(
            Effect.sync(() => open[1]?.write(": busy\n\n")),
            50
          )
        )
      )
      expect((yield* ask()).status).toBe(504)
      finish(open[0]!)
      expect((yield* Fiber.join(streamed)).isDone).toBe(true)
    })
)

describe("a reader that is slow", () => {
  const EVENT = sseText([chat.delta("x".repeat(2 ** 16))])
  /** Far more than the sockets in between can hold. */
  const EVENTS = 2000

  const flood = (response: ServerResponse) => {
    const progress = { events: 0 }
    const more = () => {
      while (progress.events < EVENTS)
        if ((progress.events++, !response.write(EVENT))) return response.once("drain", more)
      finish(response)
    }
    more()
    return progress
  }

  it.scopedLive("slows the provider, and then gets all of the reply", () =>
    Effect.gen(function* () {
      const { url, open } = yield* fronted()
      const reply = yield* Effect.promise(() =>
        fetch(`${url}/v1/chat/completions`, {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: STREAM
        })
      )
      const progress = flood(open[0]!)
      for (let before = -1; before < progress.events; yield* Effect.sleep("300 millis")) before = progress.events
      expect(progress.events).toBeLessThan(EVENTS / 4)
      const frames = (yield* Effect.promise(() => reply.text())).split("\n\n")
      expect([frames.filter(({ length }) => length > 2 ** 16).length, frames.at(-2)]).toEqual([EVENTS, "data: [DONE]"])
    })
  )

  it.scopedLive("is dropped once it has read nothing for the idle limit", () =>
    Effect.gen(function* () {
      const { dial, open, logs } = yield* fronted({ timeouts: { idle: "500 millis" } })
      const socket = dial(head() + STREAM)
      yield* until(() => open.length === 1)
      flood(open[0]!)
      yield* until(() => open[0]!.destroyed && logs.at(-1).status)
      expect(logs.at(-1).status).toBe(499)
      socket.destroy()
    })
  )
})

it.scopedLive("headers or a body that trickle in get a 408 while other requests go on", () =>
  Effect.gen(function* () {
    const { dial, get } = yield* fronted({ timeouts: { upload: "500 millis" } })
    const sockets = [dial(head(10_000)), dial("POST /v1/chat/completions HTTP/1.1\r\nX-Slow: ")]
    const replies = sockets.map((socket) => once(socket, "data"))
    yield* Effect.forkScoped(
      Effect.forever(
        Effect.delay(
          Effect.sync(() => sockets.forEach((it) => it.write("x"))),
          50
        )
      )
    )
    expect((yield* get("/v1/models")).status).toBe(200)
    const [body, headers] = (yield* Effect.promise(() => Promise.all(replies))).map(String)
    expect(body).toMatch(/^HTTP\/1.1 408[^]*The body arrived too slowly/)
    expect(headers).toMatch(/^HTTP\/1.1 408/)
  })
)

it.scopedLive("a body of no stated length is refused at the limit, and its sender still gets the reply", () =>
  Effect.gen(function* () {
    const { send } = yield* fronted({ maxBodyMiB: 1 })
    const body = new Blob([" ".repeat(2 ** 23)]).stream()
    const reply = yield* send("/v1/chat/completions", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
      duplex: "half"
    })
    expect([reply.status, reply.json.error.message]).toEqual([413, "The body is larger than 1 MiB."])
  })
)

describe("a shutdown", () => {
  it.scopedLive("takes no new connection, says that it is not ready, and lets a running stream finish", () =>
    Effect.gen(function* () {
      const { ask, open, logs, dial, stop } = yield* fronted({ timeouts: { drain: "1 minute" } })
      const early = dial("GET /health/ready HTTP/1.1\r\n")
      const running = yield* Effect.fork(ask({ stream: true }))
      yield* until(() => open.length === 1)
      const stopping = yield* Effect.fork(stop)
      yield* until(() => logs.some(({ message }) => message === "draining"))
      expect(yield* Effect.promise(() => once(dial(""), "error"))).toMatchObject([{ code: "ECONNREFUSED" }])
      early.write("Host: localhost\r\n\r\n")
      expect(yield* Effect.promise(() => text(early))).toMatch(/^HTTP\/1.1 503/)
      finish(open[0]!)
      expect(yield* Fiber.join(running)).toMatchObject({ content: "a", isDone: true })
      yield* Fiber.join(stopping)
    })
  )

  it.scopedLive("ends a stream that outlasts the drain with an error", () =>
    Effect.gen(function* () {
      const { ask, open, stop } = yield* fronted()
      const running = yield* Effect.fork(ask({ stream: true }))
      yield* until(() => open.length === 1)
      yield* stop
      const { frames, isDone } = yield* Fiber.join(running)
      expect([frames.at(-1).error.code, isDone]).toEqual([502, false])
    })
  )
})

it.scopedLive("it can be mounted in an app's router, beside the app's own routes", () =>
  Effect.gen(function* () {
    const { origin, open } = yield* heldProvider
    const App = Layer.unwrapEffect(
      Effect.map(Gateway.Gateway, ({ app }) =>
        HttpRouter.empty.pipe(
          HttpRouter.get("/", HttpServerResponse.text("Home")),
          HttpRouter.mountApp("/llm", app),
          HttpServer.serve()
        )
      )
    )
    const services = yield* App.pipe(
      Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
      Layer.provide(Gateway.layer(configOf([row("chat")], {}, origin))),
      Layer.provide([UndiciHttpClient.layer, Logger.remove(Logger.defaultLogger)]),
      Layer.build
    )
    const url = HttpServer.formatAddress(Context.get(services, HttpServer.HttpServer).address)
    const { ask, get } = callerOf(`${url}/llm`)
    const running = yield* Effect.fork(ask({ stream: true }))
    yield* until(() => open.length === 1)
    finish(open[0]!)
    expect(yield* Fiber.join(running)).toMatchObject({ content: "a", isDone: true })
    expect((yield* get("/v1/models")).json.data).toHaveLength(1)
    expect((yield* callerOf(url).get("/")).text).toBe("Home")

    const init = { method: "POST", headers: { "content-type": "application/json" }, body: STREAM }
    yield* Effect.promise(async () => (await fetch(`${url}/llm/v1/chat/completions`, init)).body!.cancel())
    yield* until(() => open[1]!.destroyed)
  })
)
