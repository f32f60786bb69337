import { describe, expect, it } from "@effect/vitest"
import * as Schema from "effect/Schema"
import { Outline } from "../../../src/schema/cache/outline.js"
import { readRequest } from "../../../src/schema/cache/read.js"
import { firstDifference, firstOffset } from "../../../src/schema/cache/rules.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"
import { chat, claude, gpt, MARK, MARK_1H, openRouter, text, user } from "./requests.js"

const digests = ({ outline }: { outline: Outline }) => outline.blocks.map(({ digest }) => digest)
const layout = ({ outline }: { outline: Outline }) => outline.blocks.map((b) => `${b.section} ${b.kind} ${b.path}`)

describe("reading a request", () => {
  it("puts blocks in the provider's order, with their paths and texts", () => {
    const reading = claude({
      messages: [
        { role: "user", content: "Hi" },
        { role: "assistant", content: [{ type: "tool_use", id: "a", name: "f", input: { q: 1 } }] },
        user({ type: "tool_result", tool_use_id: "a", content: [text("ok", MARK_1H)] })
      ],
      system: "Be brief",
      tools: [{ type: "web_search_20250305" }, { name: "f", ...MARK }, { name: "later", defer_loading: true }]
    })
    expect(layout(reading)).toEqual([
      "tools tool tools[1]",
      "tools tool tools[0]",
      "system text system",
      "messages text messages[0].content",
      "messages toolCall messages[1].content[0]",
      "messages toolResult messages[2].content[0]"
    ])
    expect(reading.texts.slice(2)).toEqual(["Be brief", "Hi", '{"q":1}', "ok"])
    expect(reading.outline.blocks.map(({ point }) => point).filter(Boolean)).toEqual([true, "1h"])
  })

  it("takes only the leading system messages of Chat and Responses for the system prompt", () => {
    const call = { id: "a", type: "function", function: { name: "f", arguments: "{}" } }
    const messages = [
      { role: "system", content: "A" },
      { role: "assistant", content: null, tool_calls: [call] },
      { role: "tool", tool_call_id: "a", content: "ok" },
      { role: "system", content: "B" }
    ]
    expect(layout(chat({ messages }))).toEqual([
      "system text messages[0].content",
      "messages toolCall messages[1].tool_calls[0]",
      "messages toolResult messages[2].content",
      "messages text messages[3].content"
    ])
    expect(layout(gpt({ instructions: "A", input: "Hi" }))).toEqual(["system text instructions", "messages text input"])
  })

  it("sees no change in marks, string shorthand, envelope key order or stated defaults", () => {
    const plain = claude({ tools: [{ name: "f", description: "d" }], messages: [{ role: "user", content: "Hi" }] })
    const spelt = claude({
      tool_choice: { type: "auto" },
      tools: [{ description: "d", name: "f", ...MARK }],
      messages: [user(text("Hi", MARK))]
    })
    expect(digests(spelt)).toEqual(digests(plain))
    expect(spelt.outline.settings).toEqual({})
  })

  it("sees a change of role, of a file, and of key order inside a schema", () => {
    const image = (data: string) => ({ messages: [user({ type: "image", source: { type: "base64", data } })] })
    const pairs: Array<[JsonObject, JsonObject]> = [
      [{ messages: [{ role: "user", content: "Hi" }] }, { messages: [{ role: "assistant", content: "Hi" }] }],
      [image("AAAA"), image("BBBB")],
      [{ tools: [{ input_schema: { a: 1, b: 2 } }] }, { tools: [{ input_schema: { b: 2, a: 1 } }] }]
    ]
    for (const [a, b] of pairs) expect(digests(claude(a))).not.toEqual(digests(claude(b)))
    expect(claude(image("A".repeat(100_000))).outline.blocks[0]!.tokens).toBe(1503)
  })

  it("gives an outline that survives storage and holds no text", () => {
    const { outline } = gpt({
      instructions: "secret",
      prompt_cache_key: "secret",
      tools: [{ type: "function", name: "secret" }],
      input: [{ type: "secret" }, user(text("secret", { prompt_cache_breakpoint: { ttl: "secret" } }))]
    })
    const stored = JSON.stringify(outline)
    expect(stored).not.toContain("secret")
    expect(Schema.decodeUnknownSync(Outline)(JSON.parse(stored))).toEqual(outline)
  })

  it("reads a body of the wrong shape, and no other endpoint", () => {
    expect(claude({ messages: [1, null, { role: 2 }], system: 3, tools: "x" }).outline.blocks).toHaveLength(3)
    expect(readRequest({ url: "/v1/messages/count_tokens", body: {} })).toBeUndefined()
    const azure = readRequest({ url: "https://a.test/openai/deployments/gpt-4o/chat/completions?v=1", body: {} })
    expect(azure?.outline).toMatchObject({ model: "gpt-4o", provider: undefined })
  })

  it("takes the scheme and the minimum from the catalog", () => {
    expect(claude({}).rules).toMatchObject({ scheme: "marks", minTokens: 512 })
    expect(claude({ model: "claude-haiku-4-5-20251001" }).rules.minTokens).toBe(4096)
    expect(openRouter({}).rules).toMatchObject({ scheme: "marks", runsCountOnce: false })
    expect(openRouter({ model: "openai/gpt-5.6-sol" }).rules.scheme).toBe("breakpoints")
    expect(chat({}).rules.scheme).toBe("automatic")
    expect(chat({ model: "acme", messages: [user(text("Hi", MARK))] }).rules.scheme).toBe("marks")
  })
})

describe("the first difference", () => {
  const base = { tools: [{ name: "f" }], system: "Be brief", messages: [user(text("Hi"))] }
  const against = (change: JsonObject, read = claude) => {
    const after = read({ ...base, ...change })
    return firstDifference(read(base).outline, after.outline, after.rules)
  }

  it.each<[JsonObject, object]>([
    [{ model: "claude-opus-5-6" }, { cause: "modelChanged", sharedTokens: 0 }],
    [
      { tools: [{ name: "g" }], system: "B" },
      { cause: "toolsChanged", path: "tools[0]", before: 0, after: 0 }
    ],
    [{ tools: [{ name: "f" }, { name: "g" }] }, { cause: "toolsChanged", path: "tools[1]", before: undefined }],
    [{ tools: [] }, { cause: "toolsChanged", path: "tools[0]", before: 0, after: undefined }],
    [
      { system: "B", thinking: { type: "adaptive" } },
      { cause: "systemChanged", path: "system", sharedTokens: 181 }
    ],
    [{ thinking: { type: "adaptive" } }, { cause: "settingsChanged", path: "thinking", sharedTokens: 186 }],
    [{ messages: [user(text("Ho"))] }, { cause: "messagesChanged", path: "messages[0].content[0]" }]
  ])("of %j", (change, expected) => expect(against(change)).toMatchObject(expected))

  it("is the cache key on OpenAI, where the tool choice does not count", () => {
    expect(against({ prompt_cache_key: "b" }, chat)?.cause).toBe("cacheKeyChanged")
    expect(against({ tool_choice: "none" }, chat)).toBeUndefined()
  })

  it("is none when the conversation only grows", () => {
    expect(against({ messages: [user(text("Hi", MARK)), user(text("More"))] })).toBeUndefined()
  })

  it("has an offset that never splits a character", () => {
    expect(firstOffset("at 10:01", "at 10:02")).toBe(7)
    expect(firstOffset("ab", "abc")).toBe(2)
    expect(firstOffset("a😀", "a😁")).toBe(1)
    expect(firstOffset("a", "a")).toBeUndefined()
  })
})
