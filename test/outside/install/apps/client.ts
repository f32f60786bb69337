// It never closes a client, and has to exit all the same.
import { Cost, createClient, isHeddleError, Message, type Reply, tool } from "heddle/promise"
import assert from "node:assert/strict"
import { once } from "node:events"
import { createServer, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { z } from "zod"

const model = "anthropic/claude-sonnet-5-6"
const replies = ["Hello", "Streamed", { toolCalls: [{ name: "add", arguments: { n: 1 } }] }, { json: { sum: 2 } }]
const client = createClient({ model, budget: { usd: 5 }, sessions: "sessions", simulator: { replies } })

const reply: Reply = await client.request({ messages: [Message.user("Hi")] })
const total: string = Cost.sum([reply.cost!]).total
assert.deepEqual([reply.text, Number(total) > 0], ["Hello", true])

let text = ""
for await (const event of client.stream("Hi")) if (event.type === "partDelta") text += event.delta.text
assert.equal(text, "Streamed")

const add = tool({ name: "add", parameters: z.object({ n: z.number() }), needsApproval: true, run: ({ n }) => n + 1 })
const session = await client.session({ tools: [add], output: z.object({ sum: z.number() }) })
const waiting: unknown = await session.run("Add").catch((error: unknown) => error)
assert.ok(waiting instanceof Error && isHeddleError(waiting, "RunSuspended"))
const { output } = await session.run(waiting.checkpoint, {
  decisions: { [waiting.pending[0]!.id]: { approved: true } }
})
assert.equal(output.sum.toFixed(), "2")

const { vectors } = await createClient({ model: "openai/text-embedding-3-small", simulator: {} }).embed(["a"])
assert.equal(vectors.length, 1)

// This leaves the autopilot waiting to renew the cache.
const warm = createClient({ model, cache: { keepWarm: true }, simulator: {} })
const chat = await warm.session({ instructions: "Customers can return unused goods. ".repeat(2000) })
for (const prompt of ["One", "Two", "Three"]) await chat.run(prompt)

const server = createServer().listen(0, "127.0.0.1")
await once(server, "listening")
const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
const controller = new AbortController()
const stalled = assert.rejects(createClient({ model, baseUrl, apiKey: "dummy" }).request("Hi", controller), {
  name: "AbortError"
})
const [, response] = (await once(server, "request")) as [unknown, ServerResponse]
controller.abort()
await Promise.all([stalled, once(response, "close")])
const closed = once(server.close(), "close")
server.closeAllConnections()
await closed

// The waits between retries must keep the process alive.
await assert.rejects(createClient({ model, baseUrl, apiKey: "dummy", maxRetries: 1 }).request("Hi"), {
  _tag: "ApiError",
  attempts: 2
})

export const mistakes = () => [
  // @ts-expect-error -- the output has the type of its schema
  output.summ,
  // @ts-expect-error -- so do a tool's arguments
  tool({ name: "t", parameters: z.object({ n: z.number() }), run: ({ n }) => n.length }),
  // @ts-expect-error -- and data has not become `any`
  reply.usage.tokens,
  // @ts-expect-error -- nor have the options
  createClient({ model, settings: { maxTokens: "1" } })
]

console.log("ok")
