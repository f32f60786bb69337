import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import { MockAgent } from "@effect/platform-node/Undici"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { describe, expect, it, onTestFinished } from "@effect/vitest"
import { Cause, Effect, Layer } from "effect"
import { ModelAdapter, ModelResponse, UndiciHttpClient } from "../../../src/index.js"
import { anthropic } from "../../support/provider.js"

const baseUrl = "http://127.0.0.1:8"

const ask = ModelAdapter.request("Hi").pipe(
  Effect.map(ModelResponse.text),
  Effect.provide(Layer.provide(anthropic.layer({ baseUrl, maxRetries: 0 }), UndiciHttpClient.layer))
)

const withDispatcher = Effect.provideServiceEffect(
  NodeHttpClient.Dispatcher,
  Effect.sync(() => {
    const agent = new MockAgent()
    agent.disableNetConnect()
    agent.get(baseUrl).intercept({ method: "POST", path: "/v1/messages" }).reply(200, anthropic.body("dispatched"))
    return agent
  })
)

const withFetch = Effect.provideService(FetchHttpClient.Fetch, () =>
  Promise.resolve(Response.json(anthropic.body("fetched")))
)

it.live("sends through the dispatcher that it is given", () =>
  Effect.map(ask.pipe(withDispatcher, withFetch), (text) => expect(text).toBe("dispatched"))
)

describe("where undici does not run", () => {
  const onBun = Effect.sync(() => {
    process.versions.bun = "1.5.0"
    onTestFinished(() => void delete process.versions.bun)
  })

  it.live("it sends through fetch", () =>
    Effect.map(Effect.zipRight(onBun, withFetch(ask)), (text) => expect(text).toBe("fetched"))
  )

  it.live("it refuses a dispatcher, and does not go around it", () =>
    Effect.gen(function* () {
      yield* onBun
      const cause = yield* ask.pipe(withDispatcher, withFetch, Effect.sandbox, Effect.flip)
      expect(Cause.squash(cause)).toMatchObject({ _tag: "SetupError", message: expect.stringContaining("Dispatcher") })
    })
  )
})
