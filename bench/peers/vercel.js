import { generateText, jsonSchema, streamText } from "ai"
import { KEY, MODELS, TOOL } from "../workloads.js"

/** It loads one provider, as heddle's client does: a module counts towards the peak memory. */
export const connect = async ({ protocol, url, history: messages }) => {
  const options = { apiKey: KEY, baseURL: url }
  const provider =
    protocol === "anthropic"
      ? (await import("@ai-sdk/anthropic")).createAnthropic(options)
      : (await import("@ai-sdk/openai")).createOpenAI(options).chat
  const model = provider(MODELS[protocol])
  const tools = { [TOOL.name]: { description: TOOL.description, inputSchema: jsonSchema(TOOL.schema) } }
  return {
    toolCall: async () => (await streamText({ model, messages, tools }).toolCalls)[0].input.text,
    stream: async () => {
      let text = ""
      for await (const delta of streamText({ model, messages }).textStream) text += delta
      return text
    },
    request: async () => (await generateText({ model, messages })).text
  }
}
