import * as AnthropicClient from "@effect/ai-anthropic/AnthropicClient"
import * as AnthropicLanguageModel from "@effect/ai-anthropic/AnthropicLanguageModel"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { KEY, MODELS, TOOL } from "../workloads.js"

export const connect = ({ url, history }) => {
  const toolkit = Toolkit.make(
    Tool.make(TOOL.name, { description: TOOL.description, parameters: { text: Schema.String } })
  )
  const runtime = AnthropicLanguageModel.layer({ model: MODELS.anthropic }).pipe(
    Layer.provide(AnthropicClient.layer({ apiKey: Redacted.make(KEY), apiUrl: url })),
    Layer.provide(NodeHttpClient.layerUndici),
    Layer.merge(toolkit.toLayer({ [TOOL.name]: () => Effect.void })),
    ManagedRuntime.make
  )
  const prompt = Prompt.make(history.map(({ role, content: text }) => ({ role, content: [{ type: "text", text }] })))
  const join = async (options, pieceOf) => {
    let text = ""
    const add = (parts) => {
      for (const part of parts) text += pieceOf(part)
      return Effect.void
    }
    await runtime.runPromise(Stream.runForEachChunk(LanguageModel.streamText({ prompt, ...options }), add))
    return text
  }
  return {
    stream: () => join({}, (part) => (part.type === "text-delta" ? part.delta : "")),
    request: async () => (await runtime.runPromise(LanguageModel.generateText({ prompt }))).text,
    toolCall: () => join({ toolkit }, (part) => (part.type === "tool-call" ? part.params.text : ""))
  }
}
