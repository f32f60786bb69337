import { describe, expect, it } from "@effect/vitest"
import { Either, JSONSchema, Schema } from "effect"
import * as Message from "../../../src/schema/Message.js"
import type { ModelRequest } from "../../../src/schema/ModelRequest.js"
import { checkRequest } from "../../../src/schema/request/validate.js"

const SECRET = "hunter2"
const hello = Message.user(SECRET)

const withFields = (fields: object) => ({ messages: [hello], ...fields })
const withSettings = (settings: unknown) => withFields({ settings })
const withTools = (...tools: ReadonlyArray<unknown>) => withFields({ tools })
const withMessage = (message: unknown) => ({ messages: [hello, message] })
const withPart = (part: unknown, role = "user") => withMessage({ role, parts: [part] })
const withResult = (content: unknown) => withPart({ type: "toolResult", toolCallId: "1", name: "a", content }, "tool")

const refusal = (request: unknown) => Either.getOrThrow(Either.flip(checkRequest(request as ModelRequest)))

const cycle: Record<string, unknown> = { SECRET }
cycle.self = cycle
const tooDeep: unknown = JSON.parse("[".repeat(5000) + "]".repeat(5000))

const malformed: ReadonlyArray<readonly [mistake: string, request: unknown, path: string, mend: string]> = [
  ["no request", undefined, "", "must be an object"],
  ["a bare list of messages", [hello], "", "must be an object"],
  ["no messages", {}, ".messages", "at least one message"],
  ["an empty history", { messages: [] }, ".messages", "at least one message"],
  ["one message in place of a list", { messages: hello }, ".messages", "a list"],
  ["a prompt field", { prompt: SECRET }, ".prompt", "Use one of: messages"],
  ["a model name", withFields({ model: SECRET }), ".model", "chosen by the layer"],
  ["a system field", withFields({ system: SECRET }), ".system", "goes in instructions"],
  ["a stream flag", withFields({ stream: true }), ".stream", "ModelAdapter.stream"],
  ["a setting at the top", withFields({ temperature: 1 }), ".temperature", "belongs in settings"],
  ["a wire setting at the top", withFields({ max_tokens: 1 }), ".max_tokens", "belongs in settings"],
  ["a misspelt field", withFields({ tool: [] }), ".tool", 'Did you mean "tools"?'],
  ["a prompt used as a key", withFields({ [`Tell me ${SECRET}\n`]: 1 }), "[…]", "not a known field"],

  ["a string as a message", withMessage(SECRET), ".messages[1]", 'role is "system", "user", "assistant" or "tool"'],
  ["null as a message", withMessage(null), ".messages[1]", "Message.user"],
  ["content in place of parts", withMessage({ role: "user", content: SECRET }), ".messages[1].parts", "Message.user"],
  ["an unknown role", withMessage({ role: SECRET, parts: [] }), ".messages[1].role", '"assistant" or "tool"'],
  ["a string as a part", withPart(SECRET), ".messages[1].parts[0]", 'an object whose type is "text", "file"'],
  ["a part with no type", withPart({ text: SECRET }), ".messages[1].parts[0].type", 'Give "text"'],
  ["a vendor's part", withPart({ type: "image_url", url: SECRET }), ".messages[1].parts[0].type", '"file"'],
  ["another role's part", withPart(hello.parts[0], "tool"), ".messages[1].parts[0].type", '"toolResult"'],
  ["text that is no string", withPart({ type: "text", text: [SECRET] }), ".messages[1].parts[0].text", "a string"],
  ["a file with no type", withPart({ type: "file", url: SECRET }), ".messages[1].parts[0].mediaType", "is missing"],
  ["a lifetime in seconds", withPart({ type: "cachePoint", ttl: 300 }), ".messages[1].parts[0].ttl", "a string"],
  ["a tool that returned nothing", withResult(undefined), ".messages[1].parts[0].content", "plain JSON"],
  ["a date in a result", withResult({ at: new Date(0) }), ".messages[1].parts[0].content", "plain JSON"],
  ["a cycle in a result", withResult(cycle), ".messages[1].parts[0].content", "no cycle"],
  ["a bottomless result", withResult(tooDeep), ".messages[1].parts[0].content", "levels deep"],

  ["null instructions", withFields({ instructions: null }), ".instructions", "a string or a list"],
  ["a misspelt instruction", withFields({ instructions: [{ txt: SECRET }] }), ".instructions[0].txt", '"text"?'],
  ["tools by name", withFields({ tools: { [SECRET]: {} } }), ".tools", "a list"],
  ["an OpenAI tool", withTools({ type: "function", function: {} }), ".tools[0].type", "name, description, parameters"],
  ["an Anthropic tool", withTools({ name: SECRET, input_schema: {} }), ".tools[0].input_schema", "parameters"],
  ["an Effect schema", withTools({ name: "a", parameters: Schema.String }), ".tools[0].parameters", "JSONSchema.make"],
  [
    "two tools with one name",
    withTools({ name: SECRET, parameters: {} }, { name: SECRET, parameters: {} }),
    ".tools[1].name",
    "that of tools[0]. Give each tool its own name"
  ],
  ["an unknown output mode", withFields({ output: { mode: SECRET } }), ".output.mode", '"nativeJsonSchema"'],
  ["a space in an output name", withFields({ output: { name: `a ${SECRET}` } }), ".output.name", "letters, digits"],
  ["a bigint in metadata", withFields({ metadata: { id: 1n } }), ".metadata", "bigint"],
  ["a numeric session id", withFields({ context: { sessionId: 7 } }), ".context.sessionId", "a string"],

  ["a preset's name as settings", withSettings(SECRET), ".settings", "an object"],
  ["settings that were not awaited", withSettings(Promise.resolve({})), ".settings", "a plain object"],
  [
    "a promise that Node has put keys on",
    withSettings(Object.assign(Promise.resolve({}), { [Symbol("async_id")]: 1 })),
    ".settings",
    "a plain object"
  ],
  ["a setting in snake case", withSettings({ max_tokens: 1 }), ".settings.max_tokens", 'Did you mean "maxTokens"?'],
  ["a limit in a string", withSettings({ maxTokens: "100" }), ".settings.maxTokens", "an integer"],
  ["a fractional limit", withSettings({ maxTokens: 1.5 }), ".settings.maxTokens", "an integer"],
  ["a negative limit", withSettings({ maxTokens: -1 }), ".settings.maxTokens", "non-negative"],
  ["a temperature of NaN", withSettings({ temperature: NaN }), ".settings.temperature", "a finite number"],
  ["thinking as a flag", withSettings({ thinking: true }), ".settings.thinking", "an object"],
  ["one stop sequence", withSettings({ stopSequences: SECRET }), ".settings.stopSequences", "a list"],
  [
    "a line break in a header",
    withSettings({ extraHeaders: { a: `${SECRET}\n` } }),
    ".settings.extraHeaders.a",
    "one line"
  ],
  [
    "a token as a header name",
    withSettings({ extraHeaders: { [`Bearer ${SECRET}`]: "" } }),
    ".settings.extraHeaders",
    "names"
  ],
  ["a Headers object", withSettings({ extraHeaders: new Headers({ a: SECRET }) }), ".settings.extraHeaders", "plain"],
  ["a Map of biases", withSettings({ logitBias: new Map([[1, 1]]) }), ".settings.logitBias", "a plain object"]
]

describe("checking a request", () => {
  it.each(malformed)("names the field and the mend for %s, and quotes no value", (_, request, path, mend) => {
    const error = refusal(request)
    expect(error).toMatchObject({ _tag: "MappingError", reason: "invalidRequest" })
    expect(error.message.split(" ")[0]).toBe(`request${path}`)
    expect(error.message).toContain(mend)
    expect(JSON.stringify(error) + String(error)).not.toContain(SECRET)
  })

  it.each([
    [{ anthropicCache: "30m" }, "invalidCacheControl"],
    [{ anthropicCacheMessages: 1 }, "invalidCacheControl"],
    [{ openAiChat: { promptCacheOptions: { mode: "explicit", ttl: "1h" } } }, "invalidCacheOptions"],
    [{ openAiResponses: { promptCacheOptions: { mode: "auto" } } }, "invalidCacheOptions"]
  ])("gives the bad cache option %j the reason %s", (settings, reason) => {
    expect(refusal(withSettings(settings)).reason).toBe(reason)
  })

  it("does not send a field of the request itself to the settings", () => {
    expect(refusal(withFields({ extraBody: [] })).message).toMatch(/^request\.extraBody must be .* deep\.$/)
  })

  it("passes a sound request through untouched, with undefined options and the application's own message fields", () => {
    const stored = { ...hello, createdAt: new Date(0) }
    const request: ModelRequest = {
      messages: [stored],
      instructions: ["Be brief.", { text: "It is noon.", dynamic: true }],
      tools: [{ name: "lookup", parameters: JSONSchema.make(Schema.Struct({ id: Schema.String })) }],
      settings: { maxTokens: undefined, thinking: { effort: "a-future-effort" } },
      output: undefined
    }
    expect(Either.getOrThrow(checkRequest(request))).toBe(request)
  })

  it("refuses a malformed message every time that it is sent", () => {
    const request = withPart({ type: "text" })
    expect(refusal(request).message).toBe(refusal(request).message)
  })

  it("reads a sound message only once, however often it is resent", () => {
    let reads = 0
    const message: Message.User = {
      role: "user",
      get parts() {
        reads++
        return hello.parts
      }
    }
    checkRequest({ messages: [message] })
    expect(reads).toBeGreaterThan(0)
    reads = 0
    checkRequest({ messages: [message, Message.assistant("Hi"), hello] })
    expect(reads).toBe(0)
  })
})
