import type { Protocol as ProtocolName } from "../../schema/ModelProfile.js"
import { anthropic } from "./anthropic/protocol.js"
import { bedrock } from "./bedrock/protocol.js"
import { gemini } from "./gemini/protocol.js"
import { openAiChat } from "./openai-chat/protocol.js"
import { openAiResponses } from "./openai-responses/protocol.js"
import type { Protocol } from "./shared/protocol.js"

export const protocols: ReadonlyMap<ProtocolName, Protocol> = new Map(
  [anthropic, openAiChat, openAiResponses, gemini, bedrock].map((protocol) => [protocol.name, protocol])
)
