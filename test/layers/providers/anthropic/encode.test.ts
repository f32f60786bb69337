import { describe, expect, it } from "vitest"
import { Message, type ModelSettings, Part } from "../../../../src/index.js"
import {
  bodyOf,
  call,
  CLAUDE,
  image,
  lookup,
  OLD_CLAUDE,
  pdf,
  reasonFor,
  send,
  withOptions
} from "../../../support/sending.js"

type Settings = ModelSettings.ModelSettings

const text = (text: string) => ({ type: "text", text })
const ADAPTIVE = { type: "adaptive", display: "summarized" }

describe("a request to Anthropic", () => {
  it("holds nothing that was not asked for, with tools and system before the messages", async () => {
    const { raw, notes } = await send(CLAUDE, { instructions: "Be brief.", tools: [lookup], metadata: { team: "a" } })
    const expected = {
      model: "claude-sonnet-5-6",
      max_tokens: 4096,
      tools: [{ name: "lookup", input_schema: lookup.parameters }],
      system: "Be brief.",
      messages: [{ role: "user", content: [text("Hi")] }]
    }
    expect([raw, notes]).toEqual([JSON.stringify(expected), []])
  })

  it("takes each top-level field whole from the strongest extraBody", async () => {
    const layer = withOptions(CLAUDE, { extraBody: { max_tokens: 1, a: 1, b: 1, c: { x: 1 } } })
    const body = await bodyOf(layer, {
      settings: { maxTokens: 9, extraBody: { b: 2, c: 2 } },
      extraBody: { c: { y: 3 } }
    })
    expect([body.max_tokens, body.a, body.b, body.c]).toEqual([1, 1, 2, { y: 3 }])
  })

  it("unites the betas of all layers", async () => {
    const layer = withOptions(CLAUDE, { headers: { "Anthropic-Beta": "b" }, settings: { anthropicBetas: ["a"] } })
    const { headers } = await send(layer, {
      settings: { anthropicBetas: ["a"], extraHeaders: { "anthropic-beta": "c" } }
    })
    expect(headers).toMatchObject({ "anthropic-beta": "a,b,c", "anthropic-version": "2023-06-01" })
  })

  it.each<[string, Settings, object, Array<string>]>([
    [
      "haiku-4-5",
      { temperature: 0, topK: 5, stopSequences: ["x"] },
      { temperature: 0, top_k: 5, stop_sequences: ["x"] },
      []
    ],
    [
      "haiku-4-5",
      { temperature: 0.5, topP: 0.9, seed: 1 },
      { temperature: 0.5 },
      ["settingDropped seed", "settingDropped topP"]
    ],
    ["opus-4-7", { temperature: 0.5 }, {}, ["settingDropped temperature"]],
    ["haiku-4-5", { maxTokens: 100_000 }, { max_tokens: 64_000 }, ["settingChanged maxTokens"]],
    ["haiku-4-5", { temperature: 1.5 }, { temperature: 1 }, ["settingChanged temperature"]],
    ["haiku-4-5", { serviceTier: "flex" }, { service_tier: "standard_only" }, ["settingChanged serviceTier"]],
    [
      "sonnet-5-6",
      { thinking: { mode: "adaptive", effort: "max" } },
      { thinking: ADAPTIVE, output_config: { effort: "max" } },
      []
    ],
    [
      "sonnet-4-6",
      { thinking: { mode: "adaptive", effort: "xhigh" } },
      { thinking: ADAPTIVE, output_config: { effort: "high" } },
      ["settingChanged thinking.effort"]
    ],
    [
      "sonnet-5-6",
      { thinking: { budgetTokens: 2000 } },
      { thinking: ADAPTIVE },
      ["settingChanged thinking.mode", "settingDropped thinking.budgetTokens"]
    ],
    [
      "haiku-4-5",
      { thinking: { mode: "enabled" }, temperature: 0 },
      { thinking: { type: "enabled", budget_tokens: 1024 } },
      ["settingDropped temperature"]
    ],
    [
      "haiku-4-5",
      { thinking: { budgetTokens: 10_000 } },
      { max_tokens: 14_096, thinking: { type: "enabled", budget_tokens: 10_000 } },
      []
    ],
    [
      "haiku-4-5",
      { maxTokens: 4096, thinking: { budgetTokens: 4096 } },
      { thinking: { type: "enabled", budget_tokens: 2048 } },
      ["settingChanged thinking.budgetTokens"]
    ],
    [
      "haiku-4-5",
      { maxTokens: 1024, thinking: { mode: "enabled" } },
      { max_tokens: 1024 },
      ["settingDropped thinking"]
    ],
    [
      "haiku-4-5",
      { thinking: { mode: "adaptive", effort: "low" } },
      { thinking: { type: "enabled", budget_tokens: 2048 } },
      ["settingChanged thinking.mode"]
    ],
    ["sonnet-5", { thinking: { effort: "off" } }, { thinking: { type: "disabled" } }, []],
    [
      "opus-5",
      { thinking: { mode: "disabled", effort: "max" } },
      { thinking: { type: "disabled" } },
      ["settingDropped thinking.effort"]
    ],
    [
      "sonnet-5-5",
      { thinking: { effort: "off" } },
      { thinking: { type: "between_tools" } },
      ["settingChanged thinking"]
    ],
    [
      "opus-5-6",
      { thinking: { effort: "off" } },
      { thinking: ADAPTIVE, output_config: { effort: "low" } },
      ["settingChanged thinking"]
    ],
    ["3-5-sonnet", { thinking: { effort: "high" } }, {}, ["settingDropped thinking"]]
  ])("gives claude-%s %j as %j", async (name, settings, fields, expectedNotes) => {
    const { body, notes } = await send(`anthropic/claude-${name}`, { settings })
    const { model, messages, ...rest } = body
    expect([rest, notes]).toEqual([{ max_tokens: 4096, ...fields }, expectedNotes])
  })

  it.each<[string, Settings, object, Array<string>]>([
    [OLD_CLAUDE, { toolChoice: "required" }, { type: "any" }, []],
    [OLD_CLAUDE, { toolChoice: "lookup" }, { type: "tool", name: "lookup" }, []],
    [OLD_CLAUDE, { toolChoice: "none", parallelToolCalls: false }, { type: "none" }, []],
    [OLD_CLAUDE, { parallelToolCalls: false }, { type: "auto", disable_parallel_tool_use: true }, []],
    [
      OLD_CLAUDE,
      { toolChoice: "lookup", thinking: { mode: "enabled" } },
      { type: "auto" },
      ["settingChanged toolChoice"]
    ],
    [CLAUDE, { toolChoice: "required" }, { type: "auto" }, ["settingChanged toolChoice"]]
  ])("gives %s the tool choice %j as %j", async (model, settings, choice, expectedNotes) => {
    const { body, notes } = await send(model, { settings, tools: [lookup] })
    expect([body.tool_choice, notes]).toEqual([choice, expectedNotes])
  })

  it.each([
    { settings: { toolChoice: "lokup" }, tools: [lookup] },
    { settings: { toolChoice: "required" } },
    { settings: { maxTokens: 0, toolChoice: "required" }, tools: [lookup] },
    { messages: [Message.system("Only this.")] },
    { messages: [Message.user(" ")] }
  ])("rejects %j", async (request) => expect(await reasonFor(OLD_CLAUDE, request)).toBe("invalidRequest"))

  it.each([
    [image, { type: "image", source: { type: "base64", media_type: "image/png", data: "cG5n" } }],
    [
      Part.file("https://example.com/a", "image/JPG"),
      { type: "image", source: { type: "url", url: "https://example.com/a" } }
    ],
    [pdf, { type: "document", source: { type: "base64", media_type: "application/pdf", data: "cGRm" } }],
    [
      Part.file("data:,a%2Cb", "text/csv"),
      { type: "document", source: { type: "text", media_type: "text/plain", data: "a,b" } }
    ]
  ])("carries a file of type $mediaType", async (file, block) => {
    expect((await bodyOf(CLAUDE, { messages: [Message.user(file)] })).messages[0].content).toEqual([block])
  })

  it.each([
    Part.file(Buffer.from("x"), "audio/wav"),
    Part.file("https://example.com/a", "video/mp4"),
    Part.file("./a.png", "image/png")
  ])("rejects $mediaType from $url", async (file) =>
    expect(await reasonFor(CLAUDE, { messages: [Message.user(file)] })).toBe("unsupportedMedia")
  )

  it("sends results first in one user turn: strings as they are, other values as JSON", async () => {
    const bare = Part.toolCall({ id: "b", name: "lookup", arguments: null })
    const results = Message.tool(
      Part.toolResult(call("a"), "text", { files: [image] }),
      Part.toolResult(bare, { n: 1 }, { isError: true })
    )
    const body = await bodyOf(CLAUDE, {
      messages: [Message.user("Hi"), Message.assistant(call("a"), bare), results, Message.user("And?")]
    })
    expect(body.messages[1].content[1]).toEqual({ type: "tool_use", id: "b", name: "lookup", input: {} })
    expect(body.messages[2].content).toEqual([
      { type: "tool_result", tool_use_id: "a", content: [text("text"), expect.objectContaining({ type: "image" })] },
      { type: "tool_result", tool_use_id: "b", content: '{"n":1}', is_error: true },
      text("And?")
    ])
  })

  it("keeps a later system message in place where the model takes that, and else adds it to the system prompt", async () => {
    const messages = [Message.system("first"), Message.user("Hi"), Message.system("later")]
    expect(await bodyOf(CLAUDE, { messages })).toMatchObject({
      system: "first",
      messages: [{ role: "user" }, { role: "system", content: [text("later")] }]
    })
    const { body, notes } = await send(OLD_CLAUDE, { messages })
    expect([body.system, body.messages.length, notes]).toEqual(["first\n\nlater", 1, ["historyRepaired systemMoved"]])
  })
})
