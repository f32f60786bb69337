import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Stream from "effect/Stream"
import * as Message from "heddle/Message"
import * as ModelAdapter from "heddle/ModelAdapter"
import * as ModelResponse from "heddle/ModelResponse"
import * as UndiciHttpClient from "heddle/UndiciHttpClient"
import { KEY, MODELS, TOOL } from "../workloads.js"

const wrap = async (model) => {
  const [FallbackModel, HookedModel, Ledger, ModelHooks] = await Promise.all(
    ["FallbackModel", "HookedModel", "Ledger", "ModelHooks"].map((name) => import(`heddle/${name}`))
  )
  return HookedModel.layer().pipe(
    Layer.provide(ModelHooks.layer({ beforeRequest: () => Effect.void, afterResponse: () => Effect.void })),
    Layer.provide(FallbackModel.layer([model, model])),
    Layer.provide(Ledger.layerMemory())
  )
}

/** It loads only what it uses, as the other clients do: a module counts towards the peak memory. */
export const connect = async ({ protocol, url, history, isFresh, wrapped, platform }) => {
  const provider = await import(protocol === "anthropic" ? "heddle/Anthropic" : "heddle/OpenAiChat")
  const model = provider.layer({ model: MODELS[protocol], apiKey: KEY, baseUrl: url })
  const http = platform ? (await import("@effect/platform-node/NodeHttpClient")).layerUndici : UndiciHttpClient.layer
  const runtime = ManagedRuntime.make(Layer.provide(wrapped ? await wrap(model) : model, http))
  const build = () => history.map(({ role, content }) => Message[role](content))
  const messages = isFresh ? undefined : build()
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
      runtime.runPromise(Effect.map(ModelAdapter.request({ messages: messages ?? build() }), ModelResponse.text))
  }
}
