/** heddle as a language model of the AI SDK. */
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4StreamPart } from "@ai-sdk/provider"
import type { StreamEvent } from "../../schema/StreamEvent.js"
import type { Client } from "../promise/client.js"
import { identify, toContent, toEnding, type ToolNamer, toStreamParts, toWarning } from "./aiSdk/parts.js"
import { toCall } from "./aiSdk/request.js"
import { ReplyReader } from "./reply/reader.js"
import { PROVIDER_TOOL_PREFIX } from "./request/tools.js"

/** The URLs that the provider fetches itself. The SDK downloads any other file, and passes its bytes. */
const supportedUrlsOf = (model: string): Record<string, Array<RegExp>> => {
  const web = [/^https?:\/\//]
  if (/^(anthropic|openai)\//.test(model)) return { "image/*": web, "application/pdf": web }
  const google = /^(gs:\/\/|https:\/\/(generativelanguage\.googleapis\.com|(www\.)?youtube\.com|youtu\.be)\/)/
  return /^(google|vertex)\/(?!claude)/.test(model) ? { "*": [google] } : {}
}

const prepare = (model: string, options: LanguageModelV4CallOptions) => {
  const call = toCall(model, options)
  const { toolChoice, abortSignal: signal } = options
  // The SDK checks that a forced tool was called, so that one keeps the name that the app gave it.
  const nameOf: ToolNamer = (name) =>
    toolChoice?.type === "tool" && name === call.request.settings?.toolChoice?.[0]
      ? toolChoice.toolName
      : PROVIDER_TOOL_PREFIX + name
  return { call, signal, nameOf, reader: new ReplyReader(call) }
}

const streamOf = async (client: Client, options: LanguageModelV4CallOptions) => {
  const { call, signal, nameOf, reader } = prepare(client.model, options)
  const events = client.stream(call.request, signal && { signal })[Symbol.asyncIterator]()
  // A request that fails before its first event rejects the call, as with the SDK's own providers.
  let first: IteratorResult<StreamEvent> | undefined = await events.next()
  let cancelled = false

  const nextParts = async (): Promise<ReadonlyArray<LanguageModelV4StreamPart> | undefined> => {
    for (;;) {
      const next = first ?? (await events.next())
      first = undefined
      if (next.done) return undefined
      const parts = reader.read(next.value).flatMap((update) => toStreamParts(update, nameOf))
      if (parts.length > 0) return parts
    }
  }

  return new ReadableStream<LanguageModelV4StreamPart>({
    start: (controller) => controller.enqueue({ type: "stream-start", warnings: call.diagnostics.map(toWarning) }),
    pull: async (controller) => {
      try {
        const parts = await nextParts()
        if (cancelled) return
        if (parts === undefined) return controller.close()
        for (const part of parts) controller.enqueue(part)
      } catch (error) {
        await events.return?.()
        if (cancelled) return
        if (signal?.aborted) return controller.error(error)
        controller.enqueue({ type: "error", error })
        controller.close()
      }
    },
    cancel: async () => {
      cancelled = true
      await events.return?.()
    }
  })
}

/**
 * A model for `generateText`, `streamText` and the rest of the AI SDK, whose calls go through `client`. The cost is in
 * `providerMetadata.heddle`. A call fails with heddle's own error, which the SDK does not retry.
 */
export const toAiSdkModel = (client: Client): LanguageModelV4 => ({
  specificationVersion: "v4",
  provider: "heddle",
  modelId: client.model,
  supportedUrls: supportedUrlsOf(client.model),
  doGenerate: async (options) => {
    const { call, signal, nameOf, reader } = prepare(client.model, options)
    const { pieces, finish } = reader.readWhole(await client.request(call.request, signal && { signal }))
    return {
      content: pieces.map((piece) => toContent(piece, nameOf)),
      ...toEnding(finish.response),
      response: identify(finish.response),
      warnings: finish.response.diagnostics.map(toWarning)
    }
  },
  doStream: async (options) => ({ stream: await streamOf(client, options) })
})
