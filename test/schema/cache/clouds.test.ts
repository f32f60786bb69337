import { describe, expect, it } from "@effect/vitest"
import { makeCache } from "../../../src/schema/cache/cache.js"
import { readRequest } from "../../../src/schema/cache/read.js"
import { firstDifference, rulesFor } from "../../../src/schema/cache/rules.js"
import { embeddedSnapshot } from "../../../src/schema/catalog/embedded.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"
import { claude, gpt, MARK, sized, text, user } from "./requests.js"

const BEDROCK = "https://bedrock-runtime.eu-west-1.amazonaws.com"
const SONNET = "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
const POINT = { cachePoint: { type: "default" } }

const read = (url: string, body: JsonObject) => {
  const { outline } = readRequest({ url, body })!
  return { outline, rules: rulesFor(embeddedSnapshot, outline) }
}
type Request = ReturnType<typeof read>

const converse = (body: JsonObject, model = SONNET) =>
  read(`${BEDROCK}/model/${encodeURIComponent(model)}/converse-stream`, body)
const gemini = (body: JsonObject) =>
  read("https://generativelanguage.googleapis.com/v1beta/models/gemini-3.5-flash:streamGenerateContent?alt=sse", body)

const between = (before: Request, after: Request) => firstDifference(before.outline, after.outline, after.rules)
const served = (...requests: ReadonlyArray<Request>) => {
  const cache = makeCache()
  return requests
    .map(({ outline, rules }) => cache.serve(outline, rules, 0))
    .map((it) => [it.readTokens, it.writeTokens])
}
const sizeOf = ({ outline }: Request) => outline.blocks.reduce((sum, { tokens }) => sum + tokens, 0)

describe("Converse", () => {
  const toolConfig = { tools: [{ toolSpec: { name: "look", inputSchema: { json: {} } } }, POINT] }
  const messages = [
    { role: "user", content: [{ text: "Hi" }] },
    { role: "assistant", content: [{ toolUse: { toolUseId: "a", name: "look", input: {} } }] },
    { role: "user", content: [{ toolResult: { toolUseId: "a", content: [{ json: { seen: 1 } }] } }, POINT] }
  ]
  const body = { toolConfig, system: [{ text: "A" }, { cachePoint: { type: "default", ttl: "1h" } }], messages }

  it("puts each cachePoint on the block before it", () => {
    const { outline, rules } = converse(body)
    expect(outline).toMatchObject({ nativeProtocol: "bedrock", provider: "bedrock", model: SONNET })
    expect(rules).toMatchObject({ scheme: "marks", runsCountOnce: false })
    expect(outline.blocks.map(({ path, kind, point }) => [path, kind, point])).toEqual([
      ["toolConfig.tools[0]", "tool", true],
      ["system[0]", "text", "1h"],
      ["messages[0].content[0]", "text", undefined],
      ["messages[1].content[0]", "toolCall", undefined],
      ["messages[2].content[0]", "toolResult", true]
    ])
  })

  it("loses Claude's messages and all of Nova's prompt to a forced tool", () => {
    const forced = { ...body, toolConfig: { ...toolConfig, toolChoice: { any: {} } } }
    const shared = (model: string) => between(converse(body, model), converse(forced, model))
    expect(shared(SONNET)).toMatchObject({
      path: "toolConfig.toolChoice",
      sharedTokens: sizeOf(converse({ ...body, messages: [] }))
    })
    expect(shared("us.amazon.nova-pro-v1:0")).toMatchObject({ path: "toolConfig.toolChoice", sharedTokens: 0 })
    expect(
      between(converse(body), converse({ ...body, toolConfig: { ...toolConfig, toolChoice: { auto: {} } } }))
    ).toBeUndefined()
  })

  it("caches nothing for a model without a cache", () =>
    expect(converse({ messages: messages.slice(0, 1) }, "meta.llama3-70b-instruct-v1:0").rules.scheme).toBe("none"))
})

it.each([
  [`${BEDROCK}/model/${SONNET}/invoke-with-response-stream`, "bedrock"],
  [
    "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict",
    "vertex"
  ]
])("a Messages body at %s is Claude's", (url, provider) =>
  expect(read(url, { messages: [user(text("Hi", MARK))] })).toMatchObject({
    outline: { provider, blocks: [{ point: true }] },
    rules: { scheme: "marks", offering: { model: "anthropic/claude-sonnet-4-5" } }
  })
)

it("GPT-5.6 at Bedrock writes below its minimum, and reads only from it on", () => {
  const turns = (tokens: number) =>
    [1, 2].map((count) =>
      read(`${BEDROCK}/openai/v1/responses`, {
        model: "openai.gpt-5.6-luna",
        input: Array.from({ length: count }, () => ({ role: "user", content: sized(tokens) }))
      })
    )
  expect(served(...turns(100))).toEqual([
    [0, 100],
    [0, 100]
  ])
  expect(served(...turns(2000))).toEqual([
    [0, 2000],
    [2000, 2000]
  ])
})

describe("Gemini", () => {
  const asked = (tokens: number, question: string) =>
    gemini({ systemInstruction: { parts: [{ text: sized(tokens) }] }, contents: [{ parts: [{ text: question }] }] })

  it("reads a repeated prefix from its minimum on, and charges for no write", () => {
    expect(served(asked(4096, "A"), asked(4096, "B"))).toEqual([
      [0, 0],
      [4096, 0]
    ])
    expect(served(asked(4000, "A"), asked(4000, "B"))).toEqual([
      [0, 0],
      [0, 0]
    ])
  })

  it("reads snake case, and one object in place of a list, as the same prompt", () => {
    const [tool, call, parts] = [{ name: "look" }, { name: "look", args: { city_name: "Oslo" } }, [{ text: "A" }]]
    const camel = gemini({
      tools: [{ functionDeclarations: [tool] }],
      systemInstruction: { parts },
      contents: [{ role: "model", parts: [{ functionCall: call }] }]
    })
    const snake = gemini({
      tools: { function_declarations: [tool] },
      system_instruction: { parts: parts[0]! },
      contents: { role: "model", parts: { function_call: call } }
    })
    expect(snake.outline).toEqual(camel.outline)
    expect(camel.outline.blocks.map(({ path }) => path)).toEqual([
      "tools[0].functionDeclarations[0]",
      "systemInstruction.parts[0]",
      "contents[0].parts[0]"
    ])
  })

  it("takes another named cache for another prefix", () => {
    const on = (name: string) => gemini({ cachedContent: name, contents: [{ parts: [{ text: "Hi" }] }] })
    expect(between(on("cachedContents/a"), on("cachedContents/b"))).toMatchObject({
      path: "cachedContent",
      sharedTokens: 0
    })
  })
})

describe("the text that Claude adds for tools", () => {
  const tools = [{ name: "look", input_schema: { type: "object" } }]

  it("takes a short prompt past the minimum", () => {
    const messages = [user(text(sized(200), MARK))]
    expect(served(claude({ messages }))).toEqual([[0, 0]])
    expect(served(claude({ tools, messages }))[0]![1]).toBeGreaterThan(690)
    expect(sizeOf(gpt({ tools, input: sized(200) }))).toBeLessThan(250)
  })

  it("holds a deferred tool's definition from where it is loaded", () => {
    const deferred = { name: "far", description: sized(1000), defer_loading: true }
    const loading = (name: string) =>
      claude({
        tools: [...tools, deferred],
        messages: [
          user({ type: "tool_result", tool_use_id: "a", content: [{ type: "tool_reference", tool_name: name }] })
        ]
      })
    expect(sizeOf(loading("far")) - sizeOf(loading("any"))).toBeCloseTo(1000, -2)
  })
})
