// The loopback provider. The first segment of a request's path names the workload, or says that the prompt does.
import { createServer } from "node:http"
import { setImmediate } from "node:timers/promises"
import { deltasOf, MODELS, TOOL, WORKLOADS } from "./workloads.js"

const CHUNK_BYTES = 64 * 1024
/** Longer than the slowest client needs for an event, so that no two arrive together. */
const DRIP_MILLIS = 0.3

const asArguments = (deltas) => ['{"text":"', ...deltas, '"}']

const anthropic = (deltas, isCall, input) => {
  const usage = {
    ...{ input_tokens: 12, output_tokens: deltas.length, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 },
    ...{ cache_creation: null, server_tool_use: null, service_tier: "standard", ...input }
  }
  const message = { id: "msg_1", type: "message", role: "assistant", model: MODELS.anthropic, stop_sequence: null }
  const block = isCall ? { type: "tool_use", id: "toolu_1", name: TOOL.name, input: {} } : { type: "text", text: "" }
  const pieces = isCall
    ? asArguments(deltas).map((partial_json) => ({ type: "input_json_delta", partial_json }))
    : deltas.map((text) => ({ type: "text_delta", text }))
  const events = [
    { type: "message_start", message: { ...message, content: [], stop_reason: null, usage } },
    { type: "content_block_start", index: 0, content_block: block },
    ...pieces.map((delta) => ({ type: "content_block_delta", index: 0, delta })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: isCall ? "tool_use" : "end_turn", stop_sequence: null }, usage },
    { type: "message_stop" }
  ]
  return {
    body: { ...message, content: [{ type: "text", text: deltas.join("") }], stop_reason: "end_turn", usage },
    events: events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
  }
}

const chat = (deltas, isCall) => {
  const usage = { prompt_tokens: 12, completion_tokens: deltas.length, total_tokens: 12 + deltas.length }
  const head = { id: "chatcmpl-1", created: 1, model: MODELS.chat }
  const chunk = (fields) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...fields })
  const choice = (delta, finish_reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason }] })
  const message = { role: "assistant", content: deltas.join("") }
  const pieces = isCall
    ? [
        { id: "call_1", type: "function", function: { name: TOOL.name, arguments: "" } },
        ...asArguments(deltas).map((piece) => ({ function: { arguments: piece } }))
      ].map((call) => ({ tool_calls: [{ index: 0, ...call }] }))
    : deltas.map((content) => ({ content }))
  const events = [
    choice({ role: "assistant", content: "" }),
    ...pieces.map((delta) => choice(delta)),
    choice({}, isCall ? "tool_calls" : "stop"),
    chunk({ choices: [], usage }),
    "[DONE]"
  ]
  return {
    body: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason: "stop" }], usage },
    events: events.map((data) => `data: ${data}\n\n`)
  }
}

const replies = Object.fromEntries(
  Object.entries(WORKLOADS).map(([name, workload]) => {
    const reply = [deltasOf(workload), workload.method === "toolCall"]
    return [name, { anthropic: anthropic(...reply), chat: chat(...reply) }]
  })
)

const drip = async (response, events) => {
  for (const event of events) {
    response.write(event)
    // No timer is this fine.
    for (const until = performance.now() + DRIP_MILLIS; performance.now() < until;) await setImmediate()
  }
}

const pour = (response, events) => {
  const bytes = Buffer.from(events.join(""))
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) response.write(bytes.subarray(at, at + CHUNK_BYTES))
}

const burst = (response, events) => events.forEach((event) => response.write(event))

const waiting = []

/** Sends half of each stream, and the rest only once all of them are open and have been read that far. */
const hold = async (response, events, { calls }) => {
  burst(response, events.slice(0, events.length >> 1))
  await new Promise((resolve) => {
    if (waiting.push(resolve) === calls) setTimeout(() => waiting.splice(0).forEach((release) => release()), 2000)
  })
  burst(response, events.slice(events.length >> 1))
}

const PACES = { pour, drip, burst, hold }

const promptOf = (messages) => {
  const { content } = messages.find(({ role }) => role === "user")
  return content[0].text ?? content
}

/** Each step of a conversation has a call whose id is its number. */
const isWhole = (messages, { isConversation, turns = 1 }) =>
  isConversation
    ? JSON.stringify(messages.at(-1)).includes(`"call_${messages.filter(({ role }) => role === "assistant").length}"`)
    : messages.length === turns

/** About those of the system prompt and the tools, which all conversations share. */
const SHARED_TOKENS = 9000
const tokensByPrompt = new Map()

/** As Claude counts a turn: with a mark at its end, it reads what the turn before it wrote. */
const inputOf = (messages, bytes) => {
  const [tokens, read] = [bytes >> 2, tokensByPrompt.get(promptOf(messages)) ?? SHARED_TOKENS]
  if (!JSON.stringify(messages.at(-1)).includes('"cache_control"')) return { input_tokens: tokens }
  tokensByPrompt.set(promptOf(messages), tokens)
  return { input_tokens: 0, cache_read_input_tokens: read, cache_creation_input_tokens: tokens - read }
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const bytes = Buffer.concat(await request.toArray())
  const { stream, messages } = JSON.parse(bytes)
  const [, segment] = request.url.split("/")
  const name = segment === "by-prompt" ? promptOf(messages).split(" ")[0] : segment
  const protocol = request.url.includes("/messages") ? "anthropic" : "chat"
  if (!isWhole(messages, WORKLOADS[name])) return response.writeHead(400).end("Messages are missing.")
  const { body, events } =
    WORKLOADS[name].isConversation && protocol === "anthropic"
      ? anthropic(deltasOf(WORKLOADS[name]), false, inputOf(messages, bytes.length))
      : replies[name][protocol]
  response.setHeader("content-type", stream ? "text/event-stream" : "application/json")
  if (stream) await PACES[WORKLOADS[name].pace ?? "burst"](response, events, WORKLOADS[name])
  response.end(stream ? undefined : JSON.stringify(body))
})

server.listen(0, "127.0.0.1", 4096, () => process.send(`http://127.0.0.1:${server.address().port}`))
process.on("disconnect", () => process.exit())
