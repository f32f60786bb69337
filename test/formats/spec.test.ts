import { expect, it } from "@effect/vitest"
import { ConfigProvider, Effect, Layer } from "effect"
import { Agent, AgentSpec, Part, Presets, type Tool } from "../../src/index.js"
import { httpServer } from "../programs/mcp/kit.js"
import { answers, anthropic, KEY, scriptedClient } from "../support/provider.js"
import { jsonOf, pathOf } from "./samples.js"
import { pinned } from "./scenes.js"

const openAi = {
  promptCacheKey: "desk",
  promptCacheRetention: "24h",
  promptCacheOptions: { mode: "explicit", ttl: "30m" },
  store: false,
  user: "desk-1"
}

const full = AgentSpec.load(pathOf("v1/agent.yaml"))

it.effect("each key of a spec is read", () =>
  Effect.gen(function* () {
    const { agent, model } = yield* full
    expect(model).toMatchObject({ id: "anthropic/claude-sonnet-4-6", profile: { contextWindow: 400_000 } })
    expect(agent).toMatchObject({
      name: "clerk",
      instructions: ["Answer from the order book.", { text: "The shop is open.", dynamic: true }],
      endStrategy: "graceful",
      outputRetries: 2,
      toolConcurrency: 3,
      limits: { maxSteps: 10, maxInputTokens: 9000, maxOutputTokens: 5000, maxTotalTokens: 14_000, maxCost: 0.25 },
      settings: {
        maxTokens: 4096,
        temperature: 1,
        topP: 0.95,
        topK: 40,
        seed: 7,
        presencePenalty: 0.1,
        frequencyPenalty: 0.2,
        logitBias: { 50256: -100 },
        stopSequences: ["END"],
        serviceTier: "auto",
        parallelToolCalls: false,
        toolChoice: "auto",
        thinking: { effort: "low", mode: "adaptive", budgetTokens: 2048, includeThoughts: true, summary: "concise" },
        cache: "auto",
        extraBody: { inference_geo: "us" },
        extraHeaders: { "x-team": "weavers" },
        openAiChat: openAi,
        openAiResponses: {
          ...openAi,
          truncation: "disabled",
          textVerbosity: "low",
          include: ["reasoning.encrypted_content"]
        },
        anthropicCache: false,
        anthropicCacheInstructions: "1h",
        anthropicCacheToolDefinitions: "1h",
        anthropicCacheMessages: "5m",
        anthropicBetas: ["beta-1"],
        google: {
          cachedContent: "cachedContents/abc123",
          continuationToken: "more",
          generationConfig: { imageConfig: { aspectRatio: "1:1" } }
        },
        bedrockCacheInstructions: true,
        bedrockCacheToolDefinitions: true
      }
    })
  }).pipe(pinned)
)

it.effect("a spec's agent runs on its model with its settings", () =>
  Effect.gen(function* () {
    const spec = yield* full
    const { sent, layer } = scriptedClient(answers(anthropic))
    const model = Layer.provide(AgentSpec.layer(spec, { baseUrl: "http://127.0.0.1:1", apiKey: KEY }), layer)
    expect((yield* Effect.provide(Agent.run(spec.agent, "Hi"), model)).output).toBe("ok")
    expect(sent[0]).toMatchObject({
      headers: { "x-team": "weavers", "anthropic-beta": expect.stringContaining("beta-1") },
      body: {
        model: "claude-sonnet-4-6",
        max_tokens: 4096,
        stop_sequences: ["END"],
        inference_geo: "us",
        system: [{ text: "Answer from the order book.", cache_control: { ttl: "1h" } }, { text: "The shop is open." }]
      }
    })
  }).pipe(pinned)
)

it.effect("a spec in camelCase, with an empty key, a built-in alias and a preset, is read", () =>
  Effect.gen(function* () {
    expect(yield* AgentSpec.load(pathOf("v1/agent-short.yaml"))).toMatchObject({
      model: { id: expect.stringMatching(/^anthropic\/claude-sonnet/) },
      agent: { instructions: "Be brief.", settings: { maxTokens: 32_768, thinking: { effort: "high" } } }
    })
  }).pipe(pinned)
)

it.scoped("a spec's MCP servers are read, with their variables and their rules", () =>
  Effect.gen(function* () {
    const { url, requests } = yield* httpServer()
    const variables = ConfigProvider.fromJson({ TRACKER_URL: url, TRACKER_LOGIN: "Bearer dummy", FILES_TOKEN: "dummy" })
    const { toolsets = [] } = (yield* AgentSpec.load(pathOf("v2/agent-mcp.yaml"))).agent
    const [files, tracker] = toolsets.map(({ open }) => Effect.withConfigProvider(open, variables))
    expect(toolsets).toHaveLength(3)
    expect((yield* Effect.flip(files!)).message).toContain(`the folder ${pathOf("v2/tools")} does not exist`)

    const { tools, needsApproval } = yield* tracker!
    const waits = yield* Effect.forEach(yield* tools, ({ name }) =>
      Effect.map(needsApproval!(Part.toolCall({ id: "1", name, arguments: {} }), {} as Tool.Call), (it) => [name, it])
    )
    expect(Object.fromEntries(waits)).toEqual({ tracker_read: false, tracker_write: true })
    expect(requests[0]!.headers).toMatchObject({ "x-team": "weavers", authorization: "Bearer dummy" })
  }).pipe(pinned)
)

it("each preset that a spec could name is still there", () => {
  const { settings, configs } = jsonOf("v1/preset-names.json")
  expect(Presets.listModelSettingsPresets()).toEqual(expect.arrayContaining(settings))
  expect(Presets.listModelConfigPresets()).toEqual(expect.arrayContaining(configs))
})
