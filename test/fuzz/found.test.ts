// The right answers to inputs that once gave a defect or a value outside its schema.
import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, Schema } from "effect"
import { writeFileSync } from "node:fs"
import { Agent, Doctor, OutputPolicy, Replay, Usage } from "../../src/index.js"
import { DraftParser } from "../../src/programs/agent/partial/parser.js"
import { openAiChat } from "../../src/programs/gateway/inbound/chat/protocol.js"
import { MAX_JSON_DEPTH } from "../../src/schema/internal/json.js"
import { checkRequest } from "../../src/schema/request/validate.js"
import { reply, scripted } from "../programs/agent/kit.js"
import { claude, said } from "../programs/doctor/logs.js"
import { scratchFile } from "../support/files.js"
import { replyTo } from "../support/outcomes.js"
import { anthropic } from "../support/provider.js"
import { spell } from "./mutate.js"

/** `String` and `Number` throw on it. */
const NO_PRIMITIVE = { toString: 0 }

describe("a reply", () => {
  it.effect.each([
    { content: [{ type: "web_search_tool_result", size: "@huge" }] },
    { content: [{ type: "text", text: "Hi", citations: [{ at: "@lists300" }] }] },
    { container: "@objects20000" }
  ])("fails as garbled if it keeps what JSON cannot store: %j", (fields) =>
    Effect.map(Effect.flip(replyTo(anthropic, spell({ ...anthropic.body(), ...fields }))), ({ _tag, message }) =>
      expect([_tag, message]).toEqual(["ResponseParseError", expect.stringContaining("a number out of range")])
    )
  )

  it.effect("has counts that stop at the largest safe integer, as their sums do", () =>
    Effect.gen(function* () {
      const most = Number.MAX_SAFE_INTEGER
      const counts = { input_tokens: most, cache_read_input_tokens: 4, output_tokens: 5 }
      const { usage } = yield* replyTo(anthropic, { ...anthropic.body(), usage: counts })
      expect(usage).toMatchObject({ inputTokens: most, outputTokens: 5, totalTokens: most })
      expect(Usage.add(usage, usage)).toMatchObject({ inputTokens: most, outputTokens: 10, totalTokens: most })
    })
  )
})

describe("a draft", () => {
  const draftOf = (text: string) => {
    const parser = new DraftParser()
    parser.write(text)
    return parser.snapshot()
  }

  it("shows a number out of range as written", () => expect(draftOf("[1,1e999,2]")).toEqual([1, "1e999", 2]))

  it("holds a number at the deepest level that is allowed", () => {
    const text = `${"[".repeat(MAX_JSON_DEPTH)}1${"]".repeat(MAX_JSON_DEPTH)}`
    expect(JSON.stringify(draftOf(text))).toBe(text)
  })
})

describe("an object in place of a union's tag", () => {
  const chatOf = (message: object, fields?: object) =>
    openAiChat.decode(JSON.stringify({ model: "a/b", messages: [message], ...fields }))

  it.each([NO_PRIMITIVE, "@lists20000"])("is a MappingError in a request: %j", (role) => {
    const checked = checkRequest(JSON.parse(spell({ messages: [{ role, parts: [] }] })))
    expect(Either.getOrThrow(Either.flip(checked)).message).toMatch(/^request\.messages\[0\] holds an object or a list/)
  })

  it("is a 400 at the gateway", () => {
    const refusal = Either.flip(chatOf({ role: "user", content: "Hi" }, { cache_control: { type: NO_PRIMITIVE } }))
    expect(Either.getOrThrow(refusal)).toMatchObject({ status: 400, message: expect.stringMatching(/^The body holds/) })
  })

  it("makes a reasoning envelope count as absent", () => {
    const envelope = { provider: "a", model: "b", protocol: "anthropic", slots: [{ type: NO_PRIMITIVE }] }
    const data = `heddle.v1.${Buffer.from(JSON.stringify(envelope)).toString("base64url")}`
    const chat = Either.getOrThrow(chatOf({ role: "assistant", content: "Hi", reasoning_details: [{ data }] }))
    expect(chat.request.messages).toEqual([{ role: "assistant", parts: [{ type: "text", text: "Hi" }] }])
  })

  it.effect("is sent back to the model that wrote it as its output", () =>
    Effect.gen(function* () {
      const pet = Schema.Union(Schema.TaggedStruct("Cat", {}), Schema.TaggedStruct("Dog", {}))
      const agent = Agent.make({ output: OutputPolicy.typed(Schema.Struct({ pet }), { retries: 1 }) })
      const replies = [NO_PRIMITIVE, "Cat"].map((_tag) => reply(JSON.stringify({ pet: { _tag } })))
      const { output } = yield* Agent.run(agent, "Which?").pipe(scripted(...replies))
      expect(output).toEqual({ pet: { _tag: "Cat" } })
    })
  )
})

describe("a log", () => {
  it.effect("is read by the doctor though a version is no number", () =>
    Effect.map(
      Doctor.diagnose([claude(said(1), {}, { format: "heddle.audit", version: NO_PRIMITIVE, outcome: "success" })]),
      ({ requests }) => expect(requests).toBe(1)
    )
  )

  it.scoped.each([{ "": "a" }, { a: "b\r\nc" }, { a: "😀" }])("is no recording with the headers %j", (headers) =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      const request = { method: "POST", url: "http://127.0.0.1:1/v1/messages", body: {} }
      const response = { status: 200, headers, body: "" }
      writeFileSync(file, JSON.stringify({ format: "heddle.recording", version: 1, request, response }))
      const { message } = yield* Effect.flip(Effect.provide(Effect.void, Replay.layer(file)))
      expect(message).toMatch(/line 1: record\.response\.headers(\.a)? must be/)
    })
  )
})
