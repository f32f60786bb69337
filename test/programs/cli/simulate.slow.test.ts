import Anthropic from "@anthropic-ai/sdk"
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import OpenAI from "openai"
import { beforeAll } from "vitest"
import { compiled } from "../../support/sources.js"
import { heddle } from "./harness.js"

const MANUAL = "Thread the loom. ".repeat(1000)
const parameters = { type: "object", properties: { id: { type: "string" } }, required: ["id"] } as const

let url: string

beforeAll(async () => {
  const command = [compiled("programs/cli/main.js"), "simulate", "--batch-seconds", "3600"]
  const server = spawn(process.execPath, command, { env: {} })
  url = String(await once(server.stdout, "data")).trim()
  return () => void server.kill()
}, 60_000)

describe("the Anthropic SDK", () => {
  const client = () => new Anthropic({ baseURL: url, apiKey: "dummy", authToken: null, maxRetries: 0 }).messages
  const request = { model: "claude-haiku-4-5", max_tokens: 100 }

  it("runs a tool loop, streamed and plain, and reads the cache", async () => {
    const tools = [{ name: "find", input_schema: { ...parameters, required: ["id"] } }]
    const system = [{ type: "text", text: MANUAL, cache_control: { type: "ephemeral" } } as const]
    const messages: Array<Anthropic.MessageParam> = [{ role: "user", content: "Hi" }]
    const first = await client()
      .stream({ ...request, system, tools, messages, tool_choice: { type: "any" } })
      .finalMessage()
    expect(first.content).toMatchObject([{ type: "tool_use", name: "find", input: { id: expect.any(String) } }])

    const { id } = first.content[0] as Anthropic.ToolUseBlock
    messages.push({ role: "assistant", content: first.content })
    messages.push({ role: "user", content: [{ type: "tool_result", tool_use_id: id, content: "found" }] })
    const second = await client().create({ ...request, system, tools, messages })
    expect(second.content).toMatchObject([{ text: "Simulated reply to 1 tool result." }])
    expect(second.usage.cache_read_input_tokens).toBeGreaterThan(4000)
  })

  it("finds a batch still running, with --batch-seconds", async () => {
    const params = { ...request, messages: [{ role: "user", content: "Hi" } as const] }
    const { id } = await client().batches.create({ requests: [{ custom_id: "a", params }] })
    expect((await client().batches.retrieve(id)).processing_status).toBe("in_progress")
  })

  it("throws its own error for a refusal", () =>
    expect(client().create({ ...request, messages: [] })).rejects.toThrow(Anthropic.BadRequestError))
})

describe("the OpenAI SDK", () => {
  const client = () => new OpenAI({ baseURL: `${url}/v1`, apiKey: "dummy", maxRetries: 0 })

  it("streams a tool call and reads the cache over Chat", async () => {
    const request = { model: "gpt-4o", messages: [{ role: "user", content: MANUAL } as const] }
    const tools = [{ type: "function", function: { name: "find", parameters } } as const]
    const first = await client()
      .chat.completions.stream({ ...request, tools, tool_choice: "required" })
      .finalChatCompletion()
    expect(first.choices[0]!.message.tool_calls).toMatchObject([{ function: { name: "find" } }])
    const second = await client().chat.completions.create({ ...request, tools })
    expect(second.usage!.prompt_tokens_details!.cached_tokens).toBeGreaterThan(4000)
  })

  it("gets the same text streamed and plain over Responses", async () => {
    const request = { model: "gpt-5.6-terra", input: "Hi" }
    const replies = [await client().responses.stream(request).finalResponse(), await client().responses.create(request)]
    expect(replies.map((reply) => reply.output_text)).toEqual(["Simulated reply to: Hi", "Simulated reply to: Hi"])
  })

  it("throws its own error for a refusal", () =>
    expect(client().chat.completions.create({ model: "gpt-4o", messages: [] })).rejects.toThrow(OpenAI.BadRequestError))
})

it.effect("a port in use is one clear line", () =>
  Effect.map(heddle(["simulate", "--port", new URL(url).port]), ({ code, stderr }) => {
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^heddle: Could not listen .*EADDRINUSE.*--port\.\n$/)])
  })
)

it.effect("--batch-seconds takes only a number", () =>
  Effect.map(heddle(["simulate", "--batch-seconds", "soon"]), ({ code, stderr }) => {
    expect([code, stderr]).toEqual([2, expect.stringContaining("--batch-seconds must be a number")])
  })
)
