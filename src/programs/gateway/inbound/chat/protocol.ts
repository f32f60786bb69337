import * as Either from "effect/Either"
import { GatewayError } from "../../error.js"
import type { InboundCall, InboundProtocol } from "../protocol.js"
import { readRequest } from "./request.js"
import { encodeResponse, errorBody } from "./response.js"
import { ChatStream } from "./stream.js"
import type { Flavor } from "./wire.js"

const decode = (text: string, flavor: Flavor): InboundCall => {
  const { body, ...call } = readRequest(text, flavor)
  const showsReasoning = body.reasoning?.exclude !== true
  // OpenAI's clients meet a frame with no choice only if they have asked for usage.
  const isUsageApart = flavor === "openrouter" || body.stream_options?.include_usage === true
  return Object.assign(call, {
    encodeResponse: (response, head) => encodeResponse(response, head, showsReasoning),
    encodeStream: () => new ChatStream(flavor, showsReasoning, isUsageApart)
  } satisfies Partial<InboundCall>)
}

const chat = (path: string, flavor: Flavor): InboundProtocol => ({
  path,
  decode: (text) =>
    Either.try({
      try: () => decode(text, flavor),
      catch: (error) => {
        if (error instanceof GatewayError) return error
        throw error
      }
    }),
  encodeError: (error) => JSON.stringify({ error: errorBody(error, flavor) }),
  // The library counts a cache point as a part, so its numbers for parts are left out.
  renameFields: (message) =>
    message
      .replace(/\.parts\[\d+\](\.files\[\d+\])?/g, "")
      .replace(/(request\.)?settings\.toolChoice/g, "tool_choice")
      .replace(/settings\.\w+CacheToolDefinitions/g, "tools")
      .replace(/(settings\.anthropicCache|extraBody\.cache_control)\b/g, "cache_control")
      .replace(/\brequest\.(?=\w)/g, "")
})

export const openRouterChat: InboundProtocol = chat("/api/v1/chat/completions", "openrouter")

export const openAiChat: InboundProtocol = chat("/v1/chat/completions", "openai")
