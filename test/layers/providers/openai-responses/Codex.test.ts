import { inspect } from "node:util"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { AuditRecorder, Codex, Message, ModelAdapter, RequestGuard } from "../../../../src/index.js"
import { caughtSpans } from "../../../support/observed.js"
import { hurried } from "../../../support/outcomes.js"
import { answers, responses, scriptedClient, type Sent, status, type Step } from "../../../support/provider.js"
import { ask, drain } from "../../wrappers/models.js"

/** Its source starts with "token-0", and each refresh takes a second and gives the next. */
const codex = (options: Partial<Codex.Options> = {}, step: Step = answers(responses), { remembers = true } = {}) => {
  const source = { refreshes: 0 }
  const credentials = (n: number) => ({ accessToken: Redacted.make(`oauth-token-${n}`), accountId: "account-1" })
  const tokens = {
    current: Effect.sync(() => credentials(remembers ? source.refreshes : 0)),
    refresh: Effect.map(Effect.sleep(1000), () => credentials(++source.refreshes))
  }
  const { sent, layer } = scriptedClient(step)
  return {
    source,
    sent,
    provide: Effect.provide(Layer.provide(Codex.layer({ model: "gpt-5.6-terra", tokens, ...options }), layer))
  }
}

const expired = (sent: Sent) =>
  sent.headers.authorization === "Bearer oauth-token-0"
    ? status(401, `Expired: oauth-token-0`)
    : answers(responses)(sent)

describe("a Codex request", () => {
  it.effect("streams even for a plain call, unstored, with instructions and the account's headers", () =>
    Effect.gen(function* () {
      const { sent, provide } = codex()
      const response = yield* provide(ModelAdapter.request("Hi"))
      assert.equal(sent[0]!.url, "https://chatgpt.com/backend-api/codex/responses")
      assert.include(sent[0]!.body, { stream: true, store: false, instructions: "" })
      assert.include(sent[0]!.headers, {
        authorization: "Bearer oauth-token-0",
        "chatgpt-account-id": "account-1",
        originator: "heddle",
        accept: "text/event-stream"
      })
      assert.notProperty(sent[0]!.headers, "x-openai-fedramp")
      assert.deepInclude(response, { providerName: "codex", diagnostics: [] })
      assert.equal(response.usage.totalTokens, 15)
      assert.notProperty(response, "cost")
    })
  )

  it.effect("marks a FedRAMP account", () =>
    Effect.gen(function* () {
      const credentials = Effect.succeed({ accessToken: "token", fedramp: true })
      const { sent, provide } = codex({ tokens: { current: credentials, refresh: credentials }, originator: "my-app" })
      yield* provide(ask)
      assert.include(sent[0]!.headers, { "x-openai-fedramp": "true", originator: "my-app" })
      assert.notProperty(sent[0]!.headers, "chatgpt-account-id")
    })
  )

  it.effect.each(["", "/backend-api", "/backend-api/codex/"])("goes to one path from the base path %j", (path) =>
    Effect.gen(function* () {
      const { sent, provide } = codex({ baseUrl: `http://127.0.0.1:9${path}` })
      yield* provide(ask)
      assert.equal(sent[0]!.url, "http://127.0.0.1:9/backend-api/codex/responses")
    })
  )

  it.effect("gets a cache key only when one is set, and says what it left out", () =>
    Effect.gen(function* () {
      const { sent, provide } = codex()
      const base = {
        messages: [Message.user("Hi")],
        instructions: "Be brief.",
        context: { sessionId: "s" },
        metadata: { "heddle.prompt_cache_key": "from-metadata" }
      }
      const settings = { maxTokens: 100, openAiResponses: { store: true, promptCacheKey: "mine" } }
      const [, { diagnostics }] = yield* provide(
        Effect.all([ModelAdapter.request(base), ModelAdapter.request({ ...base, settings })])
      )
      assert.notProperty(sent[0]!.body, "prompt_cache_key")
      assert.include(sent[1]!.body, { prompt_cache_key: "mine", store: false, instructions: "Be brief." })
      assert.notProperty(sent[1]!.body, "max_output_tokens")
      assert.deepEqual(
        diagnostics.map(({ data }) => (data as { setting: string }).setting),
        ["maxTokens", "store"]
      )
    })
  )

  it.effect.each([
    "Authorization",
    "proxy-authorization",
    "originator",
    "ChatGPT-Account-ID",
    "X-OpenAI-Fedramp",
    "version"
  ])("may not set %s, in the layer or in a request", (name) =>
    Effect.gen(function* () {
      const headers = { [name]: "x" }
      const atSetup = yield* Effect.flip(codex({ headers }).provide(ask))
      const perRequest = yield* Effect.flip(
        codex().provide(ModelAdapter.request({ messages: [Message.user("Hi")], settings: { extraHeaders: headers } }))
      )
      assert.deepEqual([atSetup._tag, perRequest._tag], ["SetupError", "MappingError"])
      assert.include(perRequest.message, `may not set ${name} for Codex`)
    })
  )
})

describe("a 401 from Codex", () => {
  it.effect.each([true, false])("is met with one refresh for all calls (source remembers it: %s)", (remembers) =>
    Effect.gen(function* () {
      const { source, sent, provide } = codex({ maxRetries: 0 }, expired, { remembers })
      yield* hurried(provide(Effect.zipRight(Effect.all([ask, drain, ask], { concurrency: 3 }), ask)))
      assert.equal(source.refreshes, 1)
      assert.equal(sent.map(({ headers }) => headers.authorization!.at(-1)).join(""), "0001111")
    })
  )

  it.effect("that comes again is returned, and no token or account is in the error or the audit", () =>
    Effect.gen(function* () {
      const { source, sent, provide } = codex({}, ({ headers }) => status(401, `Refused ${headers.authorization}`))
      const error = yield* hurried(provide(Effect.flip(ask)))
      assert.include(error, { kind: "authentication", attempts: 2 })
      assert.deepEqual([source.refreshes, sent.length], [1, 2])
      assert.notMatch(inspect([error, yield* AuditRecorder.snapshots], { depth: null }), /oauth-token|account-1/)
    }).pipe(Effect.provide(AuditRecorder.layerMemory({ policy: "redactedPayloads" })))
  )
})

describe("a token source", () => {
  it.effect.each([
    ["fails", Effect.fail(new Error("refresh-secret")), "refresh-secret"],
    [
      "gives a token with a line break",
      Effect.succeed({ accessToken: "refresh-secret\nmore" }),
      "credentials.accessToken must be"
    ]
  ] as const)("that %s fails the call, and its words stay out of the span", ([, current, words]) =>
    Effect.gen(function* () {
      const { spans, layer } = caughtSpans()
      const { sent, provide } = codex({ tokens: { current, refresh: current } })
      const error = yield* Effect.provide(provide(Effect.flip(ask)), layer)
      assert.include(error._tag === "ExtensionError" ? (error.cause as Error).message : "", words)
      assert.notInclude(inspect(spans, { depth: null }), "refresh-secret")
      assert.isEmpty(sent)
    })
  )

  it.effect("is not asked while real requests are blocked", () =>
    Effect.gen(function* () {
      const { provide } = codex({ tokens: { current: Effect.die("asked"), refresh: Effect.die("asked") } })
      assert.equal((yield* Effect.provide(provide(Effect.flip(ask)), RequestGuard.block))._tag, "RequestBlocked")
    })
  )
})
