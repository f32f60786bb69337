// Starts a gateway in front of the provider, and sends it workloads for a Claude model. Every reply is checked.
import assert from "node:assert/strict"
import { Agent, request } from "node:http"
import { text } from "node:stream/consumers"
import { startQuietly } from "../measure.js"
import { deltasOf, KEY, MODELS, WORKLOADS } from "../workloads.js"
import { turnsOf } from "./conversation.js"

const eventsIn = (body) => [...body.matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json))

/** `read` takes a stream's events, or a list of the one reply. */
const PROTOCOLS = {
  anthropic: {
    path: "/v1/messages",
    read: (events) => ({
      said: events.map(({ delta }) => delta?.text ?? "").join(""),
      cached: events[0].message.usage.cache_read_input_tokens
    })
  },
  chat: {
    path: "/v1/chat/completions",
    read: (events) => ({
      said: events.map(({ choices: [choice] }) => (choice?.delta ?? choice?.message)?.content ?? "").join(""),
      cached: events.at(-1).usage?.prompt_tokens_details?.cached_tokens
    })
  }
}

let prompts = 0

/** No two prompts are alike. The provider takes the workload's name from the first word. */
function* bodiesOf(workload, protocol) {
  const nextPrompt = () => `${workload} ${prompts++}`
  if (WORKLOADS[workload].isConversation) yield* turnsOf(protocol, nextPrompt)
  const fields = { model: MODELS.anthropic, max_tokens: 1024, stream: WORKLOADS[workload].method === "stream" }
  for (;;) yield JSON.stringify({ ...fields, messages: [{ role: "user", content: nextPrompt() }] })
}

/** Calls `origin`. With `marks`, it is to place cache marks, and the replies of a conversation have to show reads. */
export const callerOf = (origin, { headers, marks = false } = {}) => {
  const options = {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${KEY}`, ...headers },
    agent: new Agent({ keepAlive: true, timeout: 4000 })
  }
  return (workload, protocol = "chat") => {
    const { path, read } = PROTOCOLS[protocol]
    const { method, isConversation } = WORKLOADS[workload]
    const [bodies, expected] = [bodiesOf(workload, protocol), deltasOf(WORKLOADS[workload]).join("")]
    return async () => {
      const reply = await new Promise((resolve, reject) =>
        request(origin + path, options, resolve)
          .on("error", reject)
          .end(bodies.next().value)
      )
      const body = await text(reply)
      assert.equal(reply.statusCode, 200, body)
      const { said, cached } = read(method === "stream" ? eventsIn(body) : [JSON.parse(body)])
      assert.equal(said, expected)
      if (marks && isConversation) assert.ok(cached > 0, "The request had no cache marks.")
    }
  }
}

export const open = async (name, origin, folder, config = {}) => {
  const upstream = `${origin}/by-prompt`
  const providers = { anthropic: { baseUrl: upstream, apiKey: KEY } }
  const host = startQuietly("gateways/host.js", name, upstream, folder, JSON.stringify({ providers, ...config }))
  const headers = name === "portkey" && { "x-portkey-provider": "anthropic", "x-portkey-custom-host": upstream }
  const caller = callerOf(await host.next(), { headers, marks: name === "heddle" })
  return { name, caller, stop: host.stop, usage: () => (host.send("usage"), host.next()) }
}

/** Each of `concurrency` callers sends one request after another. */
export const load = ({ caller }, { workload, protocol, calls, concurrency }) =>
  Promise.all(
    Array.from({ length: concurrency }, async () => {
      const call = caller(workload, protocol)
      for (let done = 0; done < calls / concurrency; done++) await call()
    })
  )
