import { inspect } from "node:util"
import * as PlatformHeaders from "@effect/platform/Headers"
import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer, Redacted } from "effect"
import { ModelAdapter } from "../../../../src/index.js"
import {
  anthropic,
  chat,
  KEY,
  type Options,
  type ProtocolKit,
  protocols,
  responses,
  scriptedModel
} from "../../../support/provider.js"

const withVariables = (variables: object) =>
  Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(variables))))

const sentWith = (protocol: ProtocolKit, options: Options, variables = {}) => {
  const { layer, sent } = scriptedModel(protocol, options)
  return ModelAdapter.request("Hi").pipe(
    Effect.provide(layer),
    withVariables(variables),
    Effect.map(() => sent[0]!)
  )
}

const refusal = (protocol: ProtocolKit, options: object, variables = {}) =>
  Effect.gen(function* () {
    const { layer, sent } = scriptedModel(protocol, options)
    const error = yield* Layer.build(layer).pipe(Effect.flip, Effect.scoped, withVariables(variables))
    expect(error._tag).toBe("SetupError")
    expect(inspect(error)).not.toContain(KEY)
    expect(sent).toEqual([])
    return error.message
  })

describe("a base URL", () => {
  const LOCAL = "http://127.0.0.1:9"

  it.effect.each<[ProtocolKit, string, string]>([
    [anthropic, "", "/v1/messages"],
    [anthropic, "///", "/v1/messages"],
    [anthropic, "/v1/", "/v1/messages"],
    [anthropic, "/anthropic", "/anthropic/v1/messages"],
    [anthropic, "/dev1", "/dev1/v1/messages"],
    [chat, "", "/v1/chat/completions"],
    [chat, "/ ", "/v1/chat/completions"],
    [chat, "/v1//", "/v1/chat/completions"],
    [chat, "/api/paas/v4", "/api/paas/v4/chat/completions"],
    [chat, "/openai/?api-version=1#top", "/openai/chat/completions?api-version=1"],
    [responses, "", "/v1/responses"],
    [responses, "/openai/v1/", "/openai/v1/responses"]
  ])("gets its endpoint as in the vendor's SDK: case %#", ([protocol, given, expected]) =>
    Effect.gen(function* () {
      expect((yield* sentWith(protocol, { baseUrl: LOCAL + given })).url).toBe(LOCAL + expected)
    })
  )

  it.effect.each<[ProtocolKit, string | undefined, string, string]>([
    [anthropic, undefined, "https://api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY"],
    [chat, undefined, "https://api.openai.com/v1/chat/completions", "OPENAI_API_KEY"],
    [responses, undefined, "https://api.openai.com/v1/responses", "OPENAI_API_KEY"],
    [responses, "xai", "https://api.x.ai/v1/responses", "XAI_API_KEY"],
    [chat, "openrouter", "https://openrouter.ai/api/v1/chat/completions", "OPENROUTER_API_KEY"],
    [chat, "deepseek", "https://api.deepseek.com/v1/chat/completions", "DEEPSEEK_API_KEY"],
    [chat, "groq", "https://api.groq.com/openai/v1/chat/completions", "GROQ_API_KEY"],
    [chat, "mistral", "https://api.mistral.ai/v1/chat/completions", "MISTRAL_API_KEY"]
  ])("and the key's variable come from the vendor: case %#", ([protocol, vendor, url, variable]) =>
    Effect.gen(function* () {
      const options = { vendor, apiKey: undefined }
      const sent = yield* sentWith(protocol, options, { [variable]: `${KEY}\n` })
      expect(sent.url).toBe(url)
      expect(sent.headers["x-api-key"] ?? sent.headers.authorization).toBe(
        protocol === anthropic ? KEY : `Bearer ${KEY}`
      )
      expect(yield* refusal(protocol, options)).toMatch(`${variable} is not set`)
      expect(yield* refusal(protocol, options, { [variable]: " " })).toMatch(`${variable} is not set`)
    })
  )
})

describe("a key", () => {
  it.effect("that is given wins over the variable, plain or Redacted", () =>
    Effect.gen(function* () {
      for (const apiKey of [KEY, Redacted.make(KEY)]) {
        expect((yield* sentWith(chat, { apiKey }, { OPENAI_API_KEY: "other" })).headers.authorization).toBe(
          `Bearer ${KEY}`
        )
      }
    })
  )

  it.effect.each<Options>([
    { baseUrl: "http://127.0.0.1:9" },
    { baseUrl: "https://localhost:9" },
    { baseUrl: "https://[::1]:9" },
    { vendor: "llama.cpp" },
    { headers: { "Api-Key": KEY } }
  ])("is not needed with %j", (options) =>
    Effect.gen(function* () {
      expect((yield* sentWith(chat, { ...options, apiKey: undefined })).headers).not.toHaveProperty("authorization")
    })
  )

  it.effect("of OpenAI is not sent to a vendor of your own", () =>
    Effect.gen(function* () {
      const options = { vendor: "acme", baseUrl: "http://127.0.0.1:9", apiKey: undefined }
      expect((yield* sentWith(chat, options, { OPENAI_API_KEY: KEY })).headers).not.toHaveProperty("authorization")
    })
  )

  it.effect("is in no printed form of the model", () =>
    Effect.gen(function* () {
      const model = yield* Effect.provide(ModelAdapter.ModelAdapter, scriptedModel(chat).layer)
      expect(inspect(model, { depth: 9 })).not.toContain(KEY)
    })
  )
})

describe("the options of a provider layer", () => {
  it.effect.each<[object, RegExp]>([
    [{ apiKey: " " }, /^apiKey is blank/],
    [{ apiKey: Redacted.make("") }, /^apiKey is blank/],
    [{ apiKey: `${KEY}\nmore` }, /^apiKey holds a line break/],
    [{ apiKey: null }, /^options.apiKey must be a string or a Redacted string/],
    ...["", " ", "localhost:9", "ftp://127.0.0.1", "http://", KEY].map((baseUrl): [object, RegExp] => [
      { baseUrl },
      /^baseUrl must be a full http or https URL/
    ]),
    [{ baseUrl: `http://me:${KEY}@127.0.0.1:9` }, /^baseUrl holds credentials/],
    [{ model: " " }, /^options.model must be a name that is not blank/],
    [{ vendor: "grok" }, /"grok" is not known, so it needs a baseUrl.*groq/],
    [{ baseURL: "http://127.0.0.1:9" }, /^options.baseURL is not a known field.*baseUrl/],
    [{ headers: { "x-key": `${KEY}\r\nx: y` } }, /^options.headers.x-key must be one line/],
    [{ headers: { "x-key": Redacted.make(`${KEY}\n`) } }, /^options.headers.x-key must be one line/],
    [{ headers: { "x key": KEY } }, /^options.headers must be .*header names/],
    [{ headers: new Headers({ "x-key": KEY }) }, /^options.headers must be a plain object.*Object.fromEntries/],
    [{ headers: new Map([["x-key", KEY]]) }, /^options.headers must be a plain object.*Object.fromEntries/],
    [{ settings: { extraHeaders: new Headers({ a: KEY }) } }, /^options.settings.extraHeaders must be a plain object/],
    [{ settings: { maxTokens: -1 } }, /^options.settings.maxTokens must be/],
    [{ extraBody: new Map() }, /^options.extraBody must be a plain JSON object/],
    [{ profile: { contextWindow: 0 } }, /^options.profile.contextWindow must be a positive whole number/],
    [{ maxRetries: -1 }, /^options.maxRetries must be a whole number from 0 up/],
    [{ maxRetries: 1.5 }, /^options.maxRetries must be a whole number from 0 up/],
    ...[0, -1, NaN, "soon", {}].map((idleTimeout): [object, RegExp] => [
      { idleTimeout },
      /^options.idleTimeout must be a positive duration/
    ])
  ])("are refused before any request, by name: case %#", ([options, message]) =>
    Effect.gen(function* () {
      for (const protocol of protocols) expect(yield* refusal(protocol, options)).toMatch(message)
    })
  )

  it.effect("refuse a vendor that does not speak the protocol", () =>
    Effect.gen(function* () {
      expect(yield* refusal(responses, { vendor: "groq" })).toMatch(/does not speak openai-responses. Use openai-chat/)
    })
  )

  it.effect.each([
    { "X-Team": Redacted.make("a") },
    PlatformHeaders.fromInput({ "x-team": "a" }),
    Object.assign(Object.create(null), { "x-team": "a" })
  ])("take headers from any plain object: case %#", (headers) =>
    Effect.gen(function* () {
      expect((yield* sentWith(chat, { headers })).headers["x-team"]).toBe("a")
    })
  )
})
