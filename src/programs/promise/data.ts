// The library's plain data, with the functions that build and read it, and without its Effect schemas.
import * as Redacted from "effect/Redacted"
import * as cost from "../../schema/Cost.js"
import * as message from "../../schema/Message.js"
import * as response from "../../schema/ModelResponse.js"
import * as part from "../../schema/Part.js"
import * as providerTool from "../../schema/ProviderTool.js"

/** One entry of a conversation. It is plain JSON. */
export type Message = message.Message
/** Builds messages. */
export const Message: {
  readonly system: typeof message.system
  readonly user: typeof message.user
  readonly assistant: typeof message.assistant
  readonly tool: typeof message.tool
} = { system: message.system, user: message.user, assistant: message.assistant, tool: message.tool }

/** A piece of a message. */
export type Part = part.Part
/** Builds the parts of a message. */
export const Part: {
  readonly text: typeof part.text
  readonly file: typeof part.file
  readonly cachePoint: typeof part.cachePoint
  readonly toolCall: typeof part.toolCall
  readonly toolResult: typeof part.toolResult
} = {
  text: part.text,
  file: part.file,
  cachePoint: part.cachePoint,
  toolCall: part.toolCall,
  toolResult: part.toolResult
}

/** A whole reply. */
export type ModelResponse = response.ModelResponse
/** Reads a reply. */
export const ModelResponse: {
  readonly text: typeof response.text
  readonly thinking: typeof response.thinking
  readonly toolCalls: typeof response.toolCalls
  readonly citations: typeof response.citations
  readonly toMessage: typeof response.toMessage
} = {
  text: response.text,
  thinking: response.thinking,
  toolCalls: response.toolCalls,
  citations: response.citations,
  toMessage: response.toMessage
}

/** A tool that the provider runs. */
export type ProviderTool = providerTool.ProviderTool
/** Makes such tools, for the `tools` of a request or an agent. */
export const ProviderTool: {
  readonly webSearch: typeof providerTool.webSearch
  readonly webFetch: typeof providerTool.webFetch
  readonly codeExecution: typeof providerTool.codeExecution
  readonly toolSearch: typeof providerTool.toolSearch
} = {
  webSearch: providerTool.webSearch,
  webFetch: providerTool.webFetch,
  codeExecution: providerTool.codeExecution,
  toolSearch: providerTool.toolSearch
}

/** Exact US dollars as decimal strings. */
export type Cost = cost.Cost
/** Adds costs exactly. */
export const Cost: { readonly sum: typeof cost.sum } = { sum: cost.sum }

/** Marks a header's value as a credential, so that no error repeats it. */
export const secret: (text: string) => Redacted.Redacted = Redacted.make

/** The text of a field that is hidden from logs and JSON, such as what a model wrote before it refused. */
export const reveal: (secret: Redacted.Redacted) => string = Redacted.value
