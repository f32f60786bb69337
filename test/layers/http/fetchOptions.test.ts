import {
  Agent,
  type Dispatcher,
  getGlobalDispatcher,
  MockAgent,
  setGlobalDispatcher
} from "@effect/platform-node/Undici"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import type { HttpClient } from "@effect/platform/HttpClient"
import { describe, expect, it, onTestFinished } from "@effect/vitest"
import { Effect, Layer, Option } from "effect"
import { vi } from "vitest"
import { ModelAdapter, ModelResponse } from "../../../src/index.js"
import { anthropic } from "../../support/provider.js"

const baseUrl = "http://127.0.0.1:8"

const ask = (client: Layer.Layer<HttpClient>) =>
  ModelAdapter.request("Hi").pipe(
    Effect.map(ModelResponse.text),
    Effect.provide(Layer.provide(anthropic.layer({ baseUrl, maxRetries: 0 }), client))
  )

/** A dispatcher that answers a body with the prompt in it, and notes how each request was sent. */
const mock = () => {
  const agent = new MockAgent()
  agent.disableNetConnect()
  agent
    .get(baseUrl)
    .intercept({ method: "POST", path: "/v1/messages", body: (body) => Buffer.from(body).includes('"Hi"') })
    .reply(200, anthropic.body("mocked"), { headers: { "content-type": "application/json" } })
  const sent: Array<Dispatcher.DispatchOptions> = []
  const dispatch = agent.dispatch.bind(agent)
  agent.dispatch = (options, handler) => (sent.push(options), dispatch(options, handler))
  return { agent, sent }
}

const useGlobally = (dispatcher: Dispatcher) => {
  const before = getGlobalDispatcher()
  onTestFinished(() => setGlobalDispatcher(before))
  setGlobalDispatcher(dispatcher)
}

const withInit = (init: object) => Layer.succeed(FetchHttpClient.RequestInit, init)
const withFetch = (own: typeof fetch) => Layer.provide(FetchHttpClient.layer, Layer.succeed(FetchHttpClient.Fetch, own))

describe("fetch has no timeouts of its own, and sends through", () => {
  const check = (client: Layer.Layer<HttpClient>, { sent }: ReturnType<typeof mock>) =>
    Effect.map(ask(client), (text) => {
      expect(text).toBe("mocked")
      expect(sent).toMatchObject([{ headersTimeout: 0, bodyTimeout: 0 }])
    })

  it.live("the global dispatcher", () => {
    const global = mock()
    useGlobally(global.agent)
    return check(FetchHttpClient.layer, global)
  })

  it.live("a dispatcher that was given to the client's layer", () => {
    const own = mock()
    return check(Layer.provide(FetchHttpClient.layer, withInit({ dispatcher: own.agent })), own)
  })

  it.live("a user's fetch that passes its options on", () => {
    const global = mock()
    useGlobally(global.agent)
    return check(
      withFetch((url, init) => fetch(url, init)),
      global
    )
  })
})

it.live.each([
  { order: "before", spread: (own: object, init: object) => ({ ...own, ...init }) },
  { order: "after", spread: (own: object, init: object) => ({ ...init, ...own }) }
])("a user's fetch keeps the dispatcher that it puts $order the options", ({ spread }) =>
  Effect.gen(function* () {
    const { agent } = mock()
    useGlobally(new Agent())
    expect(yield* ask(withFetch((url, init = {}) => fetch(url, spread({ dispatcher: agent }, init))))).toBe("mocked")
  })
)

it.live("Deno's fetch is given a Blob, which it does not send again when a connection breaks", () =>
  Effect.gen(function* () {
    const seen: Array<RequestInit | undefined> = []
    const send: typeof fetch = (_url, init) => (seen.push(init), Promise.resolve(Response.json(anthropic.body())))
    onTestFinished(() => void vi.unstubAllGlobals())
    vi.stubGlobal("Deno", {}).stubGlobal("fetch", send)
    yield* Effect.forEach([FetchHttpClient.layer, withFetch(send)], ask)
    expect(seen).toMatchObject(Array(2).fill({ body: expect.any(Blob), redirect: "manual" }))
    expect(yield* Effect.promise(() => (seen[0]!.body as Blob).text())).toContain('"Hi"')
  })
)

it.effect.each(["the client's layer", "the model's layer"])(
  "options that were given to %s are kept, but for redirects",
  (place) =>
    Effect.gen(function* () {
      const seen: Array<RequestInit | undefined> = []
      const client = withFetch((_url, init) => (seen.push(init), Promise.resolve(Response.json(anthropic.body()))))
      const init = withInit({ keepalive: true, redirect: "follow" })
      yield* ask(place === "the client's layer" ? Layer.provide(client, init) : Layer.merge(client, init))
      expect(seen).toMatchObject([{ keepalive: true, redirect: "manual", timeout: false }])
      expect(yield* Effect.serviceOption(FetchHttpClient.RequestInit)).toEqual(Option.none())
    })
)
