import { describe, expect, it } from "vitest"
import { Message, type ModelSettings, Part } from "../../../../src/index.js"
import {
  bodyOf,
  call,
  GPT,
  image,
  lookup,
  overChat,
  pdf,
  reasonFor,
  rejection,
  send
} from "../../../support/sending.js"

const gpt = overChat(GPT)
const plain = overChat("openai/gpt-4.1")
const tools = ["a", "b", "c"].map((name) => ({ ...lookup, name }))
const named = (name: string) => ({ type: "function", function: { name } })

describe("a request over Chat Completions", () => {
  it("sends static instructions, system messages and dynamic instructions in that order, after the tools", async () => {
    const { raw, notes } = await send(plain, {
      instructions: [{ text: "clock", dynamic: true }, "a", "b"],
      tools: [lookup],
      messages: [Message.system("stored"), Message.user("Hi")]
    })
    const expected = {
      model: "gpt-4.1",
      tools: [{ type: "function", function: { ...lookup, strict: false } }],
      messages: [
        { role: "system", content: "a\n\nb\n\nstored\n\nclock" },
        { role: "user", content: "Hi" }
      ]
    }
    expect([raw, notes]).toEqual([JSON.stringify(expected), []])
  })

  it.each<[string, ModelSettings.ModelSettings, object, Array<string>]>([
    [
      "openai/gpt-4.1",
      { maxTokens: 9, temperature: 0, topP: 0.5, seed: 1, stopSequences: ["x"], serviceTier: "flex" },
      { max_completion_tokens: 9, temperature: 0, top_p: 0.5, seed: 1, stop: ["x"], service_tier: "flex" },
      []
    ],
    [
      "openai/gpt-4.1",
      { presencePenalty: 1, frequencyPenalty: 2, logitBias: { 7: -1 }, topK: 5 },
      { presence_penalty: 1, frequency_penalty: 2, logit_bias: { 7: -1 } },
      ["settingDropped topK"]
    ],
    [
      "openai/gpt-4.1",
      { parallelToolCalls: false, toolChoice: "auto", openAiChat: { store: false, user: "u" } },
      { store: false, user: "u" },
      []
    ],
    ["openai/gpt-4.1", { thinking: { effort: "high" } }, {}, ["settingDropped thinking"]],
    [
      GPT,
      { thinking: { effort: "high" }, temperature: 0, logitBias: {} },
      { reasoning_effort: "high" },
      ["settingDropped temperature", "settingDropped logitBias"]
    ],
    [GPT, { thinking: { effort: "off" }, temperature: 0 }, { reasoning_effort: "none", temperature: 0 }, []],
    [GPT, { temperature: 0 }, {}, ["settingDropped temperature"]],
    [
      GPT,
      { thinking: { effort: "minimal", mode: "pro", summary: "auto" } },
      { reasoning_effort: "low" },
      ["settingChanged thinking.effort", "settingDropped thinking.mode", "settingDropped thinking.summary"]
    ],
    ["openai/gpt-6-luna", { stopSequences: ["x"] }, {}, ["settingDropped stopSequences"]],
    ["mistral/any", { maxTokens: 9, seed: 1 }, { max_tokens: 9, random_seed: 1 }, []],
    ["llama.cpp/any", { topK: 5 }, { top_k: 5 }, []]
  ])("gives %s %j as %j", async (id, settings, fields, expectedNotes) => {
    const { body, notes } = await send(overChat(id), { settings })
    const { model, messages, ...rest } = body
    expect([rest, notes]).toEqual([fields, expectedNotes])
  })

  it("switches reasoning off for tools, or points to Responses where it cannot", async () => {
    const { body, notes } = await send(gpt, { tools })
    expect([body.reasoning_effort, notes]).toEqual(["none", ["settingChanged thinking.effort"]])
    expect((await rejection(overChat("openai/gpt-6.3-astra"), { tools })).message).toContain("Use OpenAiResponses")
  })

  it.each([
    ["required", "required"],
    ["b", named("b")],
    [["a", "b"], { type: "allowed_tools", allowed_tools: { mode: "required", tools: [named("a"), named("b")] } }]
  ])("sends the tool choice %j with the whole tool list", async (toolChoice, sent) => {
    const body = await bodyOf(plain, { tools, settings: { toolChoice } })
    expect([body.tool_choice, body.tools.length]).toEqual([sent, 3])
  })

  it("shortens the tool list for a vendor that cannot be told which to choose from", async () => {
    const { body, notes } = await send("vllm/any", { tools, settings: { toolChoice: ["a", "b"] } })
    expect(body).toMatchObject({ tool_choice: "required", tools: [named("a"), named("b")] })
    expect(notes).toEqual(["settingChanged toolChoice"])
  })

  it.each([
    [image, { type: "image_url", image_url: { url: image.url } }],
    [pdf, { type: "file", file: { filename: "document.pdf", file_data: pdf.url } }],
    [
      Part.file(Buffer.from("mp3"), "audio/mpeg"),
      { type: "input_audio", input_audio: { data: "bXAz", format: "mp3" } }
    ],
    [Part.file(Buffer.from("é"), "text/plain; charset=utf-8"), { type: "text", text: "é" }]
  ])("carries a file of type $mediaType", async (file, block) => {
    expect((await bodyOf(gpt, { messages: [Message.user(file)] })).messages[0].content).toEqual([block])
  })

  it("sends a document by URL only to vendors that fetch it", async () => {
    const url = "https://example.com/a.pdf"
    const request = { messages: [Message.user(Part.file(url, "application/pdf"))] }
    expect(await reasonFor(gpt, request)).toBe("unsupportedMedia")
    expect((await bodyOf("mistral/any", request)).messages[0].content).toEqual([
      { type: "document_url", document_url: url }
    ])
    expect((await bodyOf("openrouter/acme/any", request)).messages[0].content[0].file.file_data).toBe(url)
  })

  it("rejects an image for a model that takes none", async () => {
    const blind = { id: "vllm/any", profile: { supportsImageInput: false } }
    expect(await reasonFor(blind, { messages: [Message.user(image)] })).toBe("unsupportedMedia")
  })

  const looked = (options?: { files: Array<Part.File> }) => [
    Message.user("Hi"),
    Message.assistant(call("a")),
    Message.tool(Part.toolResult(call("a"), { n: 1 }, options))
  ]

  it("sends the files of a result in a user message after it", async () => {
    const { body, notes } = await send(gpt, { messages: looked({ files: [image] }) })
    expect(body.messages.slice(1)).toEqual([
      {
        role: "assistant",
        content: null,
        tool_calls: [{ id: "a", type: "function", function: { name: "lookup", arguments: '{"id":"7"}' } }]
      },
      { role: "tool", tool_call_id: "a", content: '{"n":1}' },
      {
        role: "user",
        content: [
          { type: "text", text: "Files from the tool call a:" },
          { type: "image_url", image_url: { url: image.url } }
        ]
      }
    ])
    expect(notes).toEqual(["historyRepaired resultFilesMoved"])
  })

  it("gives DeepSeek its reasoning field and Mistral its turn after a result", async () => {
    const messages = [...looked(), Message.user("And?")]
    expect((await bodyOf("deepseek/deepseek-flash", { messages })).messages[1].reasoning_content).toBe("")
    expect((await bodyOf("mistral/any", { messages })).messages).toMatchObject(
      ["user", "assistant", "tool", "assistant", "user"].map((role) => ({ role }))
    )
  })
})
