import { HttpBody, HttpClient, HttpClientResponse } from "@effect/platform"
import { afterEach, describe, expect, it, vi } from "@effect/vitest"
import { ConfigProvider, Context, Effect, Exit, Layer, Scope } from "effect"
import { inspect } from "node:util"
import * as TestModel from "../../src/layers/testing/TestModel.js"
import * as ModelResponse from "../../src/schema/ModelResponse.js"
import { isOffline, markOffline } from "../../src/services/internal/httpClientMarks.js"
import * as ModelAdapter from "../../src/services/ModelAdapter.js"
import * as RequestGuard from "../../src/services/RequestGuard.js"

const ENDPOINT = "http://127.0.0.1/v1/messages"
const allowed = RequestGuard.allowRealModelRequests

/** A client that opens no socket and lists the URLs that it was asked for. */
const makeTransport = () => {
  const sent: Array<string> = []
  const client = HttpClient.make((request) =>
    Effect.sync(() => {
      sent.push(request.url)
      return HttpClientResponse.fromWeb(request, new Response("ok"))
    })
  )
  return { sent, client }
}

const guarded = (client: HttpClient.HttpClient) =>
  Layer.provide(RequestGuard.httpClient, Layer.succeed(HttpClient.HttpClient, client))

describe("the request guard", () => {
  afterEach(() => void vi.unstubAllEnvs())

  it.effect("allows requests by default, and blocks them only where the block is provided", () =>
    Effect.gen(function* () {
      expect([yield* allowed, yield* Effect.provide(allowed, RequestGuard.block), yield* allowed]).toEqual([
        true,
        false,
        true
      ])
    })
  )

  it.effect("blocks the process until the last of overlapping scopes closes, in any order", () =>
    Effect.gen(function* () {
      const [first, second] = [yield* Scope.make(), yield* Scope.make()]
      yield* Scope.extend(RequestGuard.blockRealModelRequests, first)
      yield* Scope.extend(RequestGuard.blockRealModelRequests, second)
      yield* Scope.close(first, Exit.void)
      const inAnotherRuntime = Effect.runSync(allowed)
      yield* Scope.close(second, Exit.fail("failed"))
      expect([inAnotherRuntime, yield* allowed]).toEqual([false, true])
    })
  )

  it.scoped("lifts a block for one fiber only", () =>
    Effect.gen(function* () {
      yield* RequestGuard.blockRealModelRequests
      const later = Effect.andThen(Effect.yieldNow(), allowed)
      expect(yield* Effect.all([Effect.provide(later, RequestGuard.allow), later], { concurrency: 2 })).toEqual([
        true,
        false
      ])
    })
  )

  it.effect.each([
    { value: "1", allows: false },
    { value: "true", allows: false },
    { value: "0", allows: true },
    { value: "", allows: true }
  ])("reads HEDDLE_BLOCK_REAL_REQUESTS=$value from the process, whatever the config provider", ({ value, allows }) =>
    Effect.gen(function* () {
      vi.stubEnv("HEDDLE_BLOCK_REAL_REQUESTS", value)
      expect(yield* Effect.withConfigProvider(allowed, ConfigProvider.fromMap(new Map()))).toBe(allows)
    })
  )

  it.effect("leaves test doubles alone", () =>
    Effect.gen(function* () {
      expect(ModelResponse.text(yield* ModelAdapter.request("Hi"))).toBe("ok")
    }).pipe(Effect.provide(Layer.provideMerge(TestModel.layer(), RequestGuard.block)))
  )
})

describe("a guarded HTTP client", () => {
  it.effect("decides on each request, and sends nothing while it is blocked", () => {
    const { sent, client } = makeTransport()
    return Effect.gen(function* () {
      const send = HttpClient.post(ENDPOINT)
      const blockedHere = yield* Effect.flip(Effect.provide(send, RequestGuard.block))
      const blockedEverywhere = yield* Effect.flip(
        Effect.scoped(Effect.andThen(RequestGuard.blockRealModelRequests, send))
      )
      expect([blockedHere.cause, blockedEverywhere.cause]).toMatchObject([
        { _tag: "RequestBlocked" },
        { _tag: "RequestBlocked" }
      ])
      expect(sent).toEqual([])
      expect((yield* send).status).toBe(200)
      expect(sent).toEqual([ENDPOINT])
    }).pipe(Effect.provide(guarded(client)))
  })

  it.effect("obeys a block given to its layer, unless the caller allows the request", () => {
    const { sent, client } = makeTransport()
    return Effect.gen(function* () {
      expect((yield* Effect.flip(HttpClient.post(ENDPOINT))).cause).toMatchObject({ _tag: "RequestBlocked" })
      yield* Effect.provide(HttpClient.post(ENDPOINT), RequestGuard.allow)
      expect(sent).toHaveLength(1)
    }).pipe(Effect.provide(Layer.provide(guarded(client), RequestGuard.block)))
  })

  it.effect("keeps credentials, query, headers and body out of its error", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(
        HttpClient.post("http://me:hunter2@127.0.0.1/v1/messages?key=hunter2#hunter2", {
          headers: { "x-goog-api-key": "hunter2" },
          urlParams: { token: "hunter2" },
          body: HttpBody.text("hunter2")
        })
      )
      expect(error.cause).toMatchObject({ url: ENDPOINT })
      expect(JSON.stringify(error) + inspect(error, { depth: null })).not.toContain("hunter2")
    }).pipe(Effect.provide(Layer.provide(guarded(makeTransport().client), RequestGuard.block)))
  )

  it.effect("lets an offline client through, and keeps its mark", () => {
    const { sent, client } = makeTransport()
    return Effect.gen(function* () {
      yield* HttpClient.post(ENDPOINT)
      expect(sent).toEqual([ENDPOINT])
      expect(isOffline(yield* HttpClient.HttpClient)).toBe(true)
    }).pipe(Effect.provide(Layer.provide(guarded(markOffline(client)), RequestGuard.block)))
  })

  it.scoped("wraps each of two clients in one program", () =>
    Effect.gen(function* () {
      const [a, b] = [makeTransport(), makeTransport()]
      const memo = yield* Layer.makeMemoMap
      for (const { client } of [a, b]) {
        const context = yield* Layer.buildWithMemoMap(guarded(client), memo, yield* Effect.scope)
        yield* Context.get(context, HttpClient.HttpClient).post(ENDPOINT)
      }
      expect([a.sent, b.sent]).toEqual([[ENDPOINT], [ENDPOINT]])
    })
  )
})
