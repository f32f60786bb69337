// The least that any client can do: bare undici and JSON.parse.
import { request } from "undici"
import { MODELS } from "../workloads.js"

export const connect = ({ protocol, url, history: messages }) => {
  const isAnthropic = protocol === "anthropic"
  const post = async (stream) => {
    const body = JSON.stringify({ model: MODELS[protocol], messages, stream })
    return (await request(`${url}/${isAnthropic ? "messages" : "chat/completions"}`, { method: "POST", body })).body
  }
  const join = async (pieceOf) => {
    const utf8 = new TextDecoder()
    let [text, rest] = ["", ""]
    for await (const bytes of await post(true)) {
      const lines = (rest + utf8.decode(bytes, { stream: true })).split("\n")
      rest = lines.pop()
      for (const line of lines) {
        if (!line.startsWith("data: {")) continue
        const event = JSON.parse(line.slice(6))
        text += pieceOf((isAnthropic ? event.delta : event.choices[0]?.delta) ?? {}) ?? ""
      }
    }
    return text
  }
  return {
    stream: () => join((delta) => delta.text ?? delta.content),
    toolCall: async () =>
      JSON.parse(await join((delta) => delta.partial_json ?? delta.tool_calls?.[0].function.arguments)).text,
    request: async () => {
      const reply = await (await post(false)).json()
      return isAnthropic ? reply.content[0].text : reply.choices[0].message.content
    }
  }
}
