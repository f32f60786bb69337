import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { once } from "node:events"
import { request, type ServerResponse } from "node:http"
import { type Gateway, UndiciHttpClient } from "../../../src/index.js"
import { chat } from "../../support/provider.js"
import { as, configOf, FIVE, keyFor, listenOnLoopback, row, serve, serveOver, until, user } from "./kit.js"

const MIB = 2 ** 20

const pdfOf = (bytes: number) => ({
  messages: [user([{ type: "file", file: { file_data: `data:application/pdf;base64,${"A".repeat(bytes)}` } }])]
})

it.scoped("an 8 MB PDF reaches every protocol, and the limit is 32 MiB", () =>
  Effect.gen(function* () {
    const { ask, sent, url } = yield* serve(configOf(FIVE.map((name) => row(name))))
    const passes = (provider: string, bytes: number, stream: boolean) =>
      Effect.map(ask({ model: `${provider}/tiny`, stream, ...pdfOf(bytes) }), ({ content }) =>
        expect([content, sent.pop()!.raw.length > bytes]).toEqual(["ok", true])
      )
    for (const [at, provider] of FIVE.entries()) yield* passes(provider, 10_666_668, at % 2 === 0)
    yield* passes("claude", 32 * MIB - 1024, false)
    expect(yield* upload(url, 32 * MIB + 1, 0).status).toBe(413)
  })
)

/** Sends the first `sent` bytes of a body of `size`. */
const upload = (url: string, size: number, sent: number, headers: object = { "content-length": size }) => {
  const body = JSON.stringify({ model: "acme/tiny", messages: [user("Large")] }).padEnd(sent && size)
  const outgoing = request(`${url}/v1/chat/completions`, {
    method: "POST",
    agent: false,
    headers: { "content-type": "application/json", ...as("a"), ...headers }
  }).on("error", () => {})
  const status = once(outgoing, "response").then(
    ([response]) => response.resume().statusCode,
    () => undefined
  )
  outgoing.write(body.slice(0, sent))
  if (sent === size) outgoing.end()
  return { status: Effect.promise(() => status), finish: () => outgoing.end(body.slice(sent)), outgoing }
}

/** A key has room for two bodies of 4 MiB. The provider holds its replies to large ones until it is told. */
const crowded = (timeouts: Gateway.Config["timeouts"] = {}) =>
  Effect.gen(function* () {
    const held: Array<ServerResponse> = []
    const provider = { isHolding: true }
    const answer = (response: ServerResponse) =>
      response.setHeader("content-type", "application/json").end(JSON.stringify(chat.body()))
    const origin = yield* listenOnLoopback((incoming, response) =>
      incoming.once("data", (body) =>
        provider.isHolding && String(body).includes("Large") ? held.push(response) : answer(response)
      )
    )
    const limits = { maxBodyMiB: 4, maxBodyMemoryMiB: 16, timeouts: { drain: "1 millis", ...timeouts } } as const
    const config = configOf([row("chat")], { ...limits, keys: [keyFor("a"), keyFor("b")] }, origin)
    const letGo = () => ((provider.isHolding = false), held.forEach(answer))
    return { ...(yield* serveOver(config, UndiciHttpClient.layer)), held, letGo }
  })

const statusesOf = (uploads: ReadonlyArray<ReturnType<typeof upload>>) => Effect.forEach(uploads, (it) => it.status)

it.scopedLive.each([{ "content-length": 4 * MIB }, { "transfer-encoding": "chunked" }])(
  "large bodies with %j take turns, and hold up neither small requests nor another key",
  (headers) =>
    Effect.gen(function* () {
      const { url, ask, held, letGo } = yield* crowded()
      const uploads = Array.from({ length: 8 }, () => upload(url, 4 * MIB, 4 * MIB, headers))
      yield* until(() => held.length >= 2)
      expect((yield* ask({}, as("a"))).content).toBe("ok")
      expect((yield* ask(pdfOf(3 * MIB), as("b"))).content).toBe("ok")
      expect(held).toHaveLength(2)
      letGo()
      expect(yield* statusesOf(uploads)).toEqual(Array(8).fill(200))
    })
)

it.scopedLive("uploads that stall make way for others, and can still finish", () =>
  Effect.gen(function* () {
    const { url, ask, letGo } = yield* crowded({ upload: "10 minutes" })
    letGo()
    const stalled = [0, 0, MIB + 1, MIB + 1, MIB + 1].map((sent) => upload(url, 4 * MIB, sent || 1))
    for (let count = 0; count < 3; count++) expect((yield* ask(pdfOf(3 * MIB), as("a"))).content).toBe("ok")
    for (const { finish } of stalled) finish()
    expect(yield* statusesOf(stalled)).toEqual(Array(5).fill(200))
  })
)

it.scopedLive(
  "an upload that stalls near its end is dropped, however much it has sent, and its room is free again",
  () =>
    Effect.gen(function* () {
      const { url, ask, letGo } = yield* crowded({ upload: "500 millis" })
      letGo()
      const stalled = [upload(url, 4 * MIB, 4 * MIB - 1), upload(url, 4 * MIB, 4 * MIB - 1)]
      const dropped = yield* Effect.timeout(statusesOf(stalled), "30 seconds")
      expect([dropped, (yield* ask(pdfOf(3 * MIB), as("a"))).content]).toEqual([[408, 408], "ok"])
    })
)

it.scopedLive("the wait for room is not held against an upload, and a caller that leaves gives its room back", () =>
  Effect.gen(function* () {
    const { url, ask, held } = yield* crowded({ upload: "500 millis" })
    const holders = [upload(url, 4 * MIB, 4 * MIB), upload(url, 4 * MIB, 4 * MIB)]
    yield* until(() => held.length === 2)
    const waiting = yield* Effect.fork(ask(pdfOf(3.5 * MIB), as("a")))
    // The limit has passed for this later upload, and so it would have for the one that waits.
    expect(yield* upload(url, 1000, 1).status).toBe(408)
    holders[0]!.outgoing.destroy()
    expect((yield* Fiber.join(waiting)).content).toBe("ok")
  })
)

it.scopedLive("a body that finds no room in the time for a reply is a 503 that says when to retry", () =>
  Effect.gen(function* () {
    const { url, ask } = yield* crowded({ upload: "10 minutes", reply: "500 millis" })
    // Too much has arrived of these for both to be parked.
    for (let count = 0; count < 2; count++) upload(url, 4 * MIB, 4 * MIB - 1)
    const { headers, json } = yield* Effect.repeat(ask(pdfOf(3.5 * MIB), as("a")), { until: (it) => it.status === 503 })
    expect([headers["retry-after"], json.error.message]).toEqual(["10", expect.stringContaining("no room")])
  })
)

it.scoped("memory for fewer than four of the largest bodies is a bad config", () =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(serve(configOf([row("chat")], { maxBodyMemoryMiB: 127 })))
    expect(error).toMatchObject({ message: "config.maxBodyMemoryMiB must be at least 128, four times maxBodyMiB." })
  })
)
