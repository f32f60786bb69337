import Anthropic from "@anthropic-ai/sdk"
import { KEY, MODELS, TOOL } from "../workloads.js"

export const connect = ({ url, history, raw }) => {
  const { messages } = new Anthropic({ apiKey: KEY, baseURL: url })
  const body = { model: MODELS.anthropic, max_tokens: 8192, messages: history }
  const tools = [{ name: TOOL.name, description: TOOL.description, input_schema: TOOL.schema }]
  return {
    toolCall: async () => (await messages.stream({ ...body, tools }).finalMessage()).content[0].input.text,
    stream: async () => {
      let text = ""
      if (raw)
        for await (const event of await messages.create({ ...body, stream: true })) text += event.delta?.text ?? ""
      else
        await messages
          .stream(body)
          .on("text", (delta) => (text += delta))
          .finalMessage()
      return text
    },
    request: async () => (await messages.create(body)).content[0].text
  }
}
