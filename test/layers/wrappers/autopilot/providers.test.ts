import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { CacheAutopilot, Message, ModelAdapter, Provider, RequestGuard } from "../../../../src/index.js"
import { bedrock } from "../../../support/clouds.js"
import { chat, json, KEY, scriptedClient } from "../../../support/provider.js"
import { fly, GPT, long, marksIn, pass, tools } from "./kit.js"

const chatReply = {
  ...(chat.body() as object),
  usage: { prompt_tokens: 9000, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 9000 } }
}
const bedrockReply = { ...bedrock.body(), usage: { inputTokens: 0, cacheReadInputTokens: 9000, outputTokens: 1 } }

it.effect.each([
  {
    model: `bedrock/${bedrock.model}`,
    options: { region: "eu-west-1" },
    reply: bedrockReply,
    minutes: 5,
    limit: { inferenceConfig: { maxTokens: 1 } }
  },
  {
    model: "openrouter/anthropic/claude-sonnet-4.6",
    options: {},
    reply: chatReply,
    minutes: 5,
    limit: { max_tokens: 1 }
  },
  {
    model: GPT,
    options: { protocol: "openai-chat" },
    reply: chatReply,
    minutes: 30,
    limit: { max_completion_tokens: 16 }
  }
] as const)(
  "$model is marked, and renewed with the least output that it takes",
  ({ model, options, reply, minutes, limit }) =>
    Effect.gen(function* () {
      const { sent, layer: http } = scriptedClient(() => json(reply))
      const provider = Provider.layer(model, { apiKey: KEY, baseUrl: "http://127.0.0.1:1", ...options })
      const layer = CacheAutopilot.layer({ keepWarm: true }).pipe(
        Layer.provide(provider),
        Layer.provide([http, RequestGuard.allow])
      )
      // The prompt is sized by the reported usage, and not by its text.
      const asking = ModelAdapter.request({ tools, instructions: "Be brief.", messages: [Message.user("Hi")] })
      yield* Effect.provide(Effect.zipRight(asking, pass(minutes)), layer)
      expect(marksIn(sent[0]!.body)).not.toEqual([])
      expect(sent.map(({ body }) => body)).toEqual([sent[0]!.body, { ...sent[0]!.body, ...limit }])
    })
)

it.scoped.each([
  { model: "anthropic/claude-sonnet-5-6", ttl: "1h" },
  { model: GPT, ttl: "default" }
])("cacheInstructions puts one point after the static instructions of $model", ({ model, ttl }) =>
  Effect.gen(function* () {
    const { ask, bodies } = yield* fly({ model, isOff: true })
    const call = (time: string) =>
      ask({
        instructions: [long("rules"), { text: time, dynamic: true }],
        messages: [Message.user("Hi")],
        settings: { cacheInstructions: "1h" }
      })
    const [, second] = yield* Effect.forEach(["noon", "night"], call)
    expect([marksIn(bodies[0]), second!.usage.cacheReadTokens > 5000]).toEqual([[ttl], true])
  })
)
