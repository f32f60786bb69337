import { describe, expect, it } from "vitest"
import { Effect } from "effect"
import { Message, ModelAdapter, ModelResponse, Part } from "../../../../../src/index.js"
import { anthropic, json, scriptedModel } from "../../../../support/provider.js"
import { bodyOf, call, CLAUDE, GPT, lookup, OLD_CLAUDE, overChat, send, signed } from "../../../../support/sending.js"

const hi = Message.user("Hi")
const answered = (...ids: Array<string>) => [
  hi,
  Message.assistant(...ids.map((id) => call(id))),
  Message.tool(...ids.map((id) => Part.toolResult(call(id), `of ${id}`)))
]

describe("ids and names that the target refuses", () => {
  it("get one legal form for call and result, which later turns leave alone", async () => {
    const messages = answered("call_1|fc_2", "call_1_fc_2", "call_1:fc_2")
    const { body, notes } = await send(CLAUDE, { messages, tools: [lookup] })
    const ids = body.messages[1].content.map(({ id }: { id: string }) => id)
    expect(new Set(ids).size).toBe(3)
    expect(ids.join("")).toMatch(/^\w+$/)
    expect(ids[1]).toBe("call_1_fc_2")
    expect(body.messages[2].content.map((block: { tool_use_id: string }) => block.tool_use_id)).toEqual(ids)
    expect(notes).toEqual(["historyRepaired toolCallId", "historyRepaired toolCallId"])

    const later = await bodyOf(CLAUDE, { messages: [...messages, ...answered("x|y").slice(1)], tools: [lookup] })
    expect(later.messages.slice(0, 3)).toEqual(body.messages)
  })

  it("are nine letters and digits for Mistral", async () => {
    const { messages } = await bodyOf("mistral/mistral-large-latest", { messages: answered(`toolu_${"a".repeat(40)}`) })
    expect(messages[1].tool_calls[0].id).toMatch(/^[a-zA-Z0-9]{9}$/)
    expect(messages[2].tool_call_id).toBe(messages[1].tool_calls[0].id)
  })

  it("are told apart when a server gave two calls one id", async () => {
    const { messages } = await bodyOf(overChat(GPT), { messages: answered("0", "0") })
    expect(messages.slice(2).map((message: { tool_call_id: string }) => message.tool_call_id)).toEqual(
      messages[1].tool_calls.map(({ id }: { id: string }) => id)
    )
    expect(messages[2].tool_call_id).not.toBe(messages[3].tool_call_id)
  })

  it("come back as the caller wrote them", async () => {
    const { layer, sent } = scriptedModel(anthropic, {}, ({ body }) =>
      json({ ...anthropic.body(), content: [{ type: "tool_use", id: "t", name: body.tools[0].name, input: {} }] })
    )
    const request = ModelAdapter.request({ messages: [hi], tools: [{ ...lookup, name: "orders.find one" }] })
    const reply = await Effect.runPromise(Effect.provide(request, layer))
    expect(sent[0]!.body.tools[0].name).toMatch(/^orders_find_one_\w{9}$/)
    expect(ModelResponse.toolCalls(reply)[0]?.name).toBe("orders.find one")
  })
})

describe.each([CLAUDE, GPT, overChat(GPT), "google/gemini-3.1-pro-preview"])(
  "a history that %j would refuse",
  (model) => {
    it.each<[string, Array<Message.Message>, Array<string>, string]>([
      ["a call with no result", [hi, Message.assistant(call("a")), hi], ["missingResult"], "was not run"],
      ["a result with no call", [hi, Message.tool(Part.toolResult(call("a"), "found"))], ["strayResult"], "found"],
      ["a late result", [hi, Message.assistant(call("a")), hi, answered("a")[2]!], ["resultMoved"], "of a"],
      ["an empty message", [hi, Message.assistant(""), Message.user("Again")], ["emptyText", "emptyMessage"], "Again"],
      ["half a character", [Message.user("a\ud83d")], ["brokenCharacter"], "a\ufffd"],
      [
        "broken arguments",
        [
          hi,
          Message.assistant({ type: "invalidToolCall", id: "a", name: "lookup", raw: "{oops", error: "" }),
          answered("a")[2]!
        ],
        ["invalidToolCall"],
        "{oops"
      ]
    ])("is mended on the wire alone: %s", async (_, messages, repairs, kept) => {
      const stored = structuredClone(messages)
      const { raw, notes } = await send(model, { messages })
      expect(notes).toEqual(repairs.map((repair) => `historyRepaired ${repair}`))
      expect(raw).toContain(kept)
      expect(messages).toEqual(stored)
    })
  }
)

describe("signed reasoning", () => {
  const by = (providerName: string) => [hi, { ...Message.assistant(signed, "Yes."), providerName }, hi]

  it("goes back to the provider that made it", async () =>
    expect((await bodyOf(CLAUDE, { messages: by("anthropic") })).messages[1].content[0].signature).toBe("sig"))

  it.each([
    [GPT, "anthropic"],
    [CLAUDE, "llama.cpp"]
  ])("is left out for %s when %s made it", async (model, maker) => {
    const { raw, notes } = await send(model, { messages: by(maker) })
    expect(raw).not.toMatch(/Hm\.|"sig"/)
    expect(notes).toEqual(["historyRepaired foreignPart"])
  })
})

it("a final assistant turn is finished by a model that can, and continued by one that cannot", async () => {
  const messages = [hi, Message.assistant("The answer is")]
  expect((await bodyOf(OLD_CLAUDE, { messages })).messages).toHaveLength(2)
  expect((await bodyOf(CLAUDE, { messages })).messages[2].content[0].text).toBe("Continue.")
})
