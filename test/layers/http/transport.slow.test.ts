import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Layer, Stream } from "effect"
import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import { type AddressInfo, createServer as createNetServer, type Socket } from "node:net"
import { Ledger, ModelAdapter, ModelResponse, UndiciHttpClient } from "../../../src/index.js"
import { checkedResponse, streamed } from "../../support/outcomes.js"
import { anthropic, type Options, sseText, textFrames } from "../../support/provider.js"

type Respond = (response: ServerResponse) => unknown

/** A loopback server. `sockets` has the connection of each request. */
const serve = (respond: Respond) =>
  Effect.gen(function* () {
    const sockets: Array<Socket> = []
    const asked = yield* Deferred.make<void>()
    const hungUp = yield* Deferred.make<void>()
    const server = createServer((request, response) => {
      sockets.push(request.socket.once("close", () => Deferred.unsafeDone(hungUp, Exit.void)))
      request.resume().once("end", () => {
        respond(response)
        Deferred.unsafeDone(asked, Exit.void)
      })
    })
    yield* Effect.acquireRelease(
      Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
      () => Effect.sync(() => server.close().closeAllConnections())
    )
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
    return { url, sockets, asked, hungUp: Effect.timeout(hungUp, "3 seconds") }
  })

const sends =
  (frames: ReadonlyArray<unknown>): Respond =>
  (response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write(sseText(frames))

const begun = [...anthropic.opening, anthropic.delta("Hal")]
const whole = textFrames(anthropic, "ok")
const model = (baseUrl: string, options?: Options) =>
  Effect.provide(anthropic.layer({ baseUrl, maxRetries: 0, ...options }))

describe.each([
  { name: "heddle's undici", client: UndiciHttpClient.layer },
  { name: "undici", client: NodeHttpClient.layerUndici },
  {
    name: "node:http",
    client: NodeHttpClient.layerWithoutAgent.pipe(Layer.provide(NodeHttpClient.makeAgentLayer({ keepAlive: true })))
  },
  { name: "fetch", client: FetchHttpClient.layer }
])("over $name", ({ client }) => {
  // The client outlives each check, so that it is heddle that closes a socket and not the end of the layer.
  const test = <E>(
    name: string,
    respond: Respond,
    check: (server: Effect.Effect.Success<ReturnType<typeof serve>>) => Effect.Effect<unknown, E, HttpClient.HttpClient>
  ) => it.scopedLive(name, () => Effect.flatMap(serve(respond), check).pipe(Effect.provide(client)))

  const interrupting =
    (call: Effect.Effect<unknown, unknown, ModelAdapter.ModelAdapter>) =>
    ({ url, asked, hungUp }: Effect.Effect.Success<ReturnType<typeof serve>>) =>
      Effect.gen(function* () {
        const fiber = yield* Effect.fork(call.pipe(model(url)))
        yield* asked
        expect(Exit.isInterrupted(yield* Fiber.interrupt(fiber))).toBe(true)
        yield* hungUp
      })

  test("interrupting a plain call closes the socket", () => {}, interrupting(ModelAdapter.request("Hi")))
  test("interrupting a stream closes the socket", sends(begun), interrupting(streamed))

  test("taking only the first events closes the socket", sends(begun), ({ url, hungUp }) =>
    Effect.gen(function* () {
      const events = yield* ModelAdapter.stream("Hi").pipe(Stream.take(2), Stream.runCollect, model(url))
      expect([...events].map(({ type }) => type)).toEqual(["partStart", "partDelta"])
      yield* hungUp
    })
  )

  test("a garbled event closes the socket", sends([...begun, "{oops"]), ({ url, hungUp }) =>
    Effect.gen(function* () {
      expect((yield* streamed.pipe(model(url))).error?._tag).toBe("ResponseParseError")
      yield* hungUp
    })
  )

  test("a body that stays open after its last event delays no result, and is closed", sends(whole), ({ url, hungUp }) =>
    Effect.gen(function* () {
      const { events } = yield* streamed.pipe(model(url))
      expect(ModelResponse.text(checkedResponse(events))).toBe("ok")
      yield* hungUp
    })
  )

  test(
    "a socket that breaks in the middle is a transport error",
    (response) => {
      sends(begun)(response)
      response.write("", () => response.destroy())
    },
    ({ url }) =>
      Effect.map(streamed.pipe(model(url)), ({ error }) => expect(error).toMatchObject({ kind: "transport" }))
  )

  const unfinished: Array<ServerResponse> = []
  test(
    "a finished stream's connection is used again, though its body ends after the result",
    (response) => unfinished.push(response) && sends(whole)(response),
    ({ url, sockets }) =>
      Effect.gen(function* () {
        for (let call = 0; call < 3; call++) {
          checkedResponse((yield* streamed.pipe(model(url))).events)
          unfinished.pop()?.end()
          yield* Effect.sleep("20 millis")
        }
        expect(new Set(sockets).size).toBeLessThan(3)
        expect(sockets.filter(({ destroyed }) => destroyed)).toEqual([])
      })
  )

  test(
    "a redirect is not followed, so the key goes nowhere else",
    (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
    ({ url, sockets }) =>
      Effect.gen(function* () {
        const error = yield* Effect.flip(ModelAdapter.request("Hi")).pipe(model(url))
        expect(error).toMatchObject({ kind: "unknown", statusCode: 307 })
        expect(sockets).toHaveLength(1)
      })
  )

  test(
    "a client that filters statuses still gives the provider's explanation",
    (response) => response.writeHead(429).end('{"error":{"message":"Slow down."}}'),
    ({ url }) =>
      Effect.flip(ModelAdapter.request("Hi")).pipe(
        model(url),
        Effect.updateService(HttpClient.HttpClient, HttpClient.filterStatusOk),
        Effect.map((error) => expect(error).toMatchObject({ kind: "rate_limit", message: "Slow down." }))
      )
  )

  test("silence ends the call and closes the socket", sends(begun), ({ url, hungUp }) =>
    Effect.gen(function* () {
      expect((yield* streamed.pipe(model(url, { idleTimeout: 100 }))).error).toMatchObject({ kind: "timeout" })
      yield* hungUp
    })
  )

  const flood = { deltas: 2000, text: "x".repeat(16_000), sent: 0 }
  test(
    "a slow consumer holds the provider back, is not taken for silence, and loses nothing",
    async (response) => {
      response.setHeader("connection", "close")
      sends(anthropic.opening)(response)
      for (flood.sent = 0; flood.sent < flood.deltas; flood.sent++) {
        if (!response.write(sseText([anthropic.delta(flood.text)]))) await once(response, "drain")
      }
      response.end(sseText(whole.slice(anthropic.opening.length)))
    },
    ({ url }) =>
      Effect.gen(function* () {
        const pause = yield* Effect.cached(Effect.map(Effect.sleep(3500), () => flood.sent))
        const last = yield* ModelAdapter.stream("Hi").pipe(
          Stream.mapChunksEffect((events) => Effect.as(pause, events)),
          Stream.runLast,
          Effect.flatten,
          model(url, { idleTimeout: 3000 })
        )
        expect(yield* pause).toBeLessThan(flood.deltas)
        const text = last.type === "finalResult" ? ModelResponse.text(last.response) : ""
        expect(text.length).toBe(flood.deltas * flood.text.length + "ok".length)
      })
  )

  test(
    "a 204 is no reply",
    (response) => response.writeHead(204).end(),
    ({ url }) =>
      Effect.map(Effect.flip(ModelAdapter.request("Hi")).pipe(model(url)), (error) =>
        expect(error._tag).toBe("ResponseParseError")
      )
  )
})

it.scopedLive("an attempt that never got a connection is not charged", () =>
  Effect.gen(function* () {
    // It accepts the socket, and never answers the TLS handshake.
    const sockets: Array<Socket> = []
    const server = yield* Effect.acquireRelease(
      Effect.sync(() => createNetServer((socket) => sockets.push(socket)).listen(0, "127.0.0.1")),
      (it) => Effect.sync(() => (it.close(), sockets.forEach((socket) => socket.destroy())))
    )
    yield* Effect.promise(() => once(server, "listening"))
    const baseUrl = `https://127.0.0.1:${(server.address() as AddressInfo).port}`
    const model = anthropic
      .layer({ baseUrl, maxRetries: 0, idleTimeout: 100 })
      .pipe(Layer.provide(UndiciHttpClient.layer))
    yield* Effect.provide(Effect.flip(ModelAdapter.request("Hi")), model)
    expect((yield* Ledger.entries).map(({ partial, cost }) => [partial, cost])).toEqual([[false, undefined]])
  }).pipe(Effect.provide(Ledger.layerMemory()))
)
