// These functions throw a `Refusal`, which `readChat` catches.
import * as Either from "effect/Either"
import { isJson } from "../../../schema/internal/json.js"
import type { Message } from "../../../schema/Message.js"
import * as Part from "../../../schema/Part.js"
import { withArguments } from "../../../schema/request/toolText.js"
import { badField } from "../refusal.js"
import type { BoundedParse } from "./boundedJson.js"
import { type Content, pointFor, readContent } from "./content.js"
import { withReasoning } from "./reasoningBack.js"
import type * as Wire from "./wire.js"

const withName = (content: ReadonlyArray<Content>, name: string | null | undefined): ReadonlyArray<Content> => {
  const [first] = content
  if (!name || first === undefined) return content
  const { providerData } = first
  return content.with(0, {
    ...first,
    providerData: { ...providerData, "openai-chat": { ...providerData?.["openai-chat"], name } }
  })
}

/** Arguments that a model left broken come back as they were, and the library knows how to send those. */
const readCalls = ({ tool_calls: calls }: Wire.Message, at: string, parse: BoundedParse) =>
  (calls ?? []).map(({ id, function: { name, arguments: raw } }, index): Part.ToolCall | Part.InvalidToolCall => {
    const value = Either.getOrThrowWith(parse(raw?.trim() || "{}"), (problem) =>
      badField(`${at}.tool_calls[${index}].function.arguments`, problem)
    )
    return isJson(value)
      ? withArguments({ type: "toolCall", id, name }, value)
      : { type: "invalidToolCall", id, name, raw: raw ?? "", error: "The arguments are not valid JSON." }
  })

/** A result is one block to the providers, so a control anywhere in it marks its end. */
const readResult = ({ tool_call_id: id, name }: Wire.Message, content: ReadonlyArray<Content>, at: string) => {
  if (typeof id !== "string")
    throw badField(`${at}.tool_call_id`, "is missing. Give the id of the call that this answers.")
  const text = content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n")
  const files = content.filter((part) => part.type === "file")
  const result = Part.toolResult({ id, name: name ?? "" }, text, files.length > 0 ? { files } : undefined)
  return [result, ...content.filter((part) => part.type === "cachePoint").slice(-1)]
}

/** One for one, so that the library's diagnostics count messages as the caller does. */
export const readMessage = (wire: Wire.Message, index: number, parse: BoundedParse): Message => {
  const at = `messages[${index}]`
  const content = readContent(wire, at)
  const end = pointFor(wire.cache_control)
  switch (wire.role) {
    case "tool":
      return { role: "tool", parts: [...readResult(wire, content, at), ...end] }
    case "user":
      return { role: "user", parts: [...withName(content, wire.name), ...end] }
    case "assistant": {
      // Clients write "" beside tool calls.
      const said = wire.content === "" ? [] : withName(content, wire.name)
      const message = withReasoning(wire, said, readCalls(wire, at, parse), parse)
      return { ...message, parts: [...message.parts, ...end] }
    }
    default:
      return { role: "system", parts: [...withName(content, wire.name).filter((part) => part.type !== "file"), ...end] }
  }
}
