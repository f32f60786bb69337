import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Stream from "effect/Stream"
import * as Anthropic from "heddle/Anthropic"
import * as FallbackModel from "heddle/FallbackModel"
import * as HookedModel from "heddle/HookedModel"
import * as Ledger from "heddle/Ledger"
import * as Message from "heddle/Message"
import * as ModelAdapter from "heddle/ModelAdapter"
import * as ModelHooks from "heddle/ModelHooks"
import * as ModelResponse from "heddle/ModelResponse"
import * as OpenAiChat from "heddle/OpenAiChat"
import * as UndiciHttpClient from "heddle/UndiciHttpClient"
import { KEY, MODELS, TOOL } from "../workloads.js"

const wrap = (model) =>
  HookedModel.layer().pipe(
    Layer.provide(ModelHooks.layer({ beforeRequest: () => Effect.void, afterResponse: () => Effect.void })),
    Layer.provide(FallbackModel.layer([model, model])),
    Layer.provide(Ledger.layerMemory())
  )

export const connect = ({ protocol, url, history, isFresh, wrapped, platform }) => {
  const options = { model: MODELS[protocol], apiKey: KEY, baseUrl: url }
  const model = protocol === "anthropic" ? Anthropic.layer(options) : OpenAiChat.layer(options)
  const http = platform ? NodeHttpClient.layerUndici : UndiciHttpClient.layer
  const runtime = ManagedRuntime.make(Layer.provide(wrapped ? wrap(model) : model, http))
  const build = () => history.map(({ role, content }) => Message[role](content))
  const messages = build()
  const tools = [{ name: TOOL.name, description: TOOL.description, parameters: TOOL.schema }]
  return {
    toolCall: async () => {
      let last
      const keep = (events) => Effect.succeed((last = Chunk.unsafeLast(events)))
      await runtime.runPromise(Stream.runForEachChunk(ModelAdapter.stream({ messages, tools }), keep))
      return ModelResponse.toolCalls(last.response)[0].arguments.text
    },
    stream: async () => {
      let text = ""
      const add = (events) => {
        for (const event of events) if (event.type === "partDelta") text += event.delta.text
        return Effect.void
      }
      await runtime.runPromise(Stream.runForEachChunk(ModelAdapter.stream({ messages }), add))
      return text
    },
    request: () =>
      runtime.runPromise(
        Effect.map(ModelAdapter.request({ messages: isFresh ? build() : messages }), ModelResponse.text)
      )
  }
}
