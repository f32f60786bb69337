import { createAnthropic } from "@ai-sdk/anthropic"
import { createOpenAI } from "@ai-sdk/openai"
import { generateText, jsonSchema, streamText } from "ai"
import { KEY, MODELS, TOOL } from "../workloads.js"

export const connect = ({ protocol, url, history: messages }) => {
  const options = { apiKey: KEY, baseURL: url }
  const model = (protocol === "anthropic" ? createAnthropic(options) : createOpenAI(options).chat)(MODELS[protocol])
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
