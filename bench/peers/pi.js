import { complete, stream } from "@mariozechner/pi-ai"
import { KEY, MODELS, TOOL } from "../workloads.js"

export const connect = ({ protocol, url, history }) => {
  const [api, provider] =
    protocol === "anthropic" ? ["anthropic-messages", "anthropic"] : ["openai-completions", "openai"]
  const cost = { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 }
  const model = { id: MODELS[protocol], api, provider, baseUrl: url, input: ["text"], cost, maxTokens: 8192 }
  const messages = history.map(({ role, content: text }) =>
    role === "user"
      ? { role, content: text }
      : { role, content: [{ type: "text", text }], api, provider, model: model.id, stopReason: "stop" }
  )
  const tools = [{ name: TOOL.name, description: TOOL.description, parameters: TOOL.schema }]
  const options = { apiKey: KEY }
  return {
    stream: async () => {
      let text = ""
      for await (const event of stream(model, { messages }, options))
        if (event.type === "text_delta") text += event.delta
      return text
    },
    // It streams this too: it has no plain call.
    request: async () => (await complete(model, { messages }, options)).content[0].text,
    toolCall: async () => (await complete(model, { messages, tools }, options)).content[0].arguments.text
  }
}
