import { describe, expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Either, Layer } from "effect"
import { Message, ModelAdapter, type ModelRequest, Presets, Provider } from "../../../src/index.js"
import { chat, json, KEY, responses, scriptedClient } from "../../support/provider.js"

const schema = { type: "object", properties: { note: { type: "string", maxLength: 9 } } }
const tools = ["a", "b"].map((name) => ({ name, parameters: schema }))

/** Nothing leaves the process: the client is scripted, and `env` stands for the whole environment. */
const call = (
  id: string,
  env: Record<string, string> = {},
  options: Provider.Options = {},
  request: Partial<ModelRequest.ModelRequest> = {}
) => {
  const http = scriptedClient(({ url }) => json((url.includes("/responses") ? responses : chat).body()))
  return ModelAdapter.request({ messages: [Message.user("Hi")], ...request }).pipe(
    Effect.map((response) => ({ ...http.sent[0]!, response })),
    Effect.provide(Layer.provide(Provider.layer(id, options), http.layer)),
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map(Object.entries(env))))
  )
}

describe("hosted vendors", () => {
  it.effect.each([
    ["xai/grok-4.5", "XAI_API_KEY", "https://api.x.ai/v1/responses"],
    ["openrouter/openai/gpt-5.6-terra", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/chat/completions"],
    ["deepseek/deepseek-v4-pro", "DEEPSEEK_API_KEY", "https://api.deepseek.com/v1/chat/completions"],
    ["groq/openai/gpt-oss-120b", "GROQ_API_KEY", "https://api.groq.com/openai/v1/chat/completions"],
    ["mistral/mistral-large-latest", "MISTRAL_API_KEY", "https://api.mistral.ai/v1/chat/completions"],
    ["together/moonshotai/Kimi-K3", "TOGETHER_API_KEY", "https://api.together.ai/v1/chat/completions"],
    ["cerebras/gpt-oss-120b", "CEREBRAS_API_KEY", "https://api.cerebras.ai/v1/chat/completions"]
  ] as const)("%s has its URL, its key and a price", ([id, variable, expected]) =>
    Effect.gen(function* () {
      const { url, headers, response } = yield* call(id, { [variable]: KEY })
      expect([url, headers.authorization]).toEqual([expected, `Bearer ${KEY}`])
      expect(Number(response.cost?.total)).toBeGreaterThan(0)
      expect((yield* Effect.flip(call(id))).message).toContain(`${variable} is not set`)
    })
  )

  it.effect("Mistral gets its own seed field, and the output as a tool beside other tools", () =>
    Effect.gen(function* () {
      const request = { tools, output: { schema }, settings: { seed: 7, topK: 3 } }
      const { body } = yield* call("mistral/mistral-large-latest", {}, { apiKey: KEY }, request)
      expect(body).toMatchObject({ random_seed: 7, tool_choice: "required" })
      expect([body.top_k, body.response_format, body.tools.length]).toEqual([undefined, undefined, 3])
    })
  )

  it.effect("a Claude model on OpenRouter gets Anthropic's dialect", () =>
    Effect.gen(function* () {
      const request = { output: { mode: "nativeJsonSchema", schema } } as const
      const { body } = yield* call("openrouter/anthropic/claude-sonnet-4.6", {}, { apiKey: KEY }, request)
      expect(body.response_format.json_schema.schema.properties.note).toEqual({
        type: "string",
        description: 'Also: {"maxLength":9}'
      })
    })
  )
})

describe("Azure OpenAI", () => {
  const host = "https://acme.openai.azure.com"
  const env = { AZURE_OPENAI_ENDPOINT: `${host}/`, AZURE_OPENAI_API_KEY: KEY }
  const dated = "?api-version=2024-12-01-preview"

  it.effect("takes its endpoint and key from the environment, and sends the key as api-key", () =>
    Effect.gen(function* () {
      const { url, headers, body, response } = yield* call("azure/gpt-5.6-terra", env)
      expect([url, body.model]).toEqual([`${host}/openai/v1/responses`, "gpt-5.6-terra"])
      expect([headers["api-key"], headers.authorization]).toEqual([KEY, undefined])
      expect(response.cost).toBeDefined()
    })
  )

  it.effect.each([
    ["/openai", "openai-chat", "/openai/v1/chat/completions"],
    ["/openai/v1/", "openai-responses", "/openai/v1/responses"],
    [dated, "openai-chat", `/openai/deployments/my%20bot/chat/completions${dated}`],
    [`/openai/deployments/prod${dated}`, "openai-chat", `/openai/deployments/prod/chat/completions${dated}`],
    [`/openai/deployments/openai${dated}`, "openai-chat", `/openai/deployments/openai/chat/completions${dated}`],
    [`/openai/deployments/prod${dated}`, "openai-responses", `/openai/responses${dated}`],
    ["/proxy/openai", "openai-responses", "/proxy/openai/v1/responses"],
    ["/proxy", "openai-responses", "/proxy/responses"]
  ] as const)("completes the base URL %s", ([base, protocol, path]) =>
    Effect.gen(function* () {
      const options = { baseUrl: host + base, apiKey: KEY }
      expect((yield* call("azure/my bot", {}, { ...options, protocol })).url).toBe(host + path)
      const config = Either.getOrThrow(
        Presets.httpConfig({ providerName: "azure", modelName: "my bot", protocol }, options)
      )
      expect([config.url, config.auth?.header]).toEqual([host + path, "api-key"])
    })
  )

  it.effect("says what to set when it has no usable endpoint", () =>
    Effect.gen(function* () {
      for (const given of [{}, { AZURE_OPENAI_ENDPOINT: "acme" }] as Array<Record<string, string>>)
        expect((yield* Effect.flip(call("azure/gpt-5.6-terra", given))).message).toContain("Set AZURE_OPENAI_ENDPOINT")
    })
  )
})

describe("local servers", () => {
  it.effect.each([
    ["llama.cpp", 8080],
    ["ollama", 11434],
    ["vllm", 8000],
    ["lmstudio", 1234]
  ] as const)("%s needs no key, and gets the whole schema unless there are tools", ([vendor, port]) =>
    Effect.gen(function* () {
      const { url, headers, body, response } = yield* call(`${vendor}/qwen3:8b`, {}, {}, { output: { schema } })
      expect([url, headers.authorization]).toEqual([`http://127.0.0.1:${port}/v1/chat/completions`, undefined])
      expect([body.response_format.json_schema.schema, response.cost]).toEqual([schema, undefined])
      const withTools = yield* call(`${vendor}/qwen3:8b`, {}, {}, { tools, output: { schema } })
      expect(withTools.response.metadata?.outputMode).toBe("prompted")
    })
  )

  it.effect("a server that cannot force a tool by name gets that tool alone, and has to call one", () =>
    Effect.gen(function* () {
      const { body, response } = yield* call("llama.cpp/tiny", {}, {}, { tools, settings: { toolChoice: "b" } })
      expect(body).toMatchObject({ tool_choice: "required", tools: [{ function: { name: "b" } }] })
      expect(response.diagnostics.map(({ kind }) => kind)).toEqual(["settingChanged"])
    })
  )
})
