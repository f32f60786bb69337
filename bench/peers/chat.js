import OpenAI from "openai"
import { KEY, MODELS, TOOL } from "../workloads.js"

export const connect = ({ url, history, raw }) => {
  const { completions } = new OpenAI({ apiKey: KEY, baseURL: url }).chat
  const body = { model: MODELS.chat, messages: history }
  const tools = [
    { type: "function", function: { name: TOOL.name, description: TOOL.description, parameters: TOOL.schema } }
  ]
  return {
    toolCall: async () => {
      const { choices } = await completions.stream({ ...body, tools }).finalChatCompletion()
      return JSON.parse(choices[0].message.tool_calls[0].function.arguments).text
    },
    stream: async () => {
      let text = ""
      if (raw)
        for await (const { choices } of await completions.create({ ...body, stream: true })) {
          text += choices[0]?.delta.content ?? ""
        }
      else
        await completions
          .stream(body)
          .on("content", (delta) => (text += delta))
          .finalChatCompletion()
      return text
    },
    request: async () => (await completions.create(body)).choices[0].message.content
  }
}
