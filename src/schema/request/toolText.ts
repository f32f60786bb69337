import { fromStored, stringifyExact, toStored } from "../internal/exactJson.js"
import type { Json } from "../internal/json.js"
import type { InvalidToolCall, ToolCall, ToolResult } from "../Part.js"

/** The call with these arguments, which are exact JSON. */
export const withArguments = ({ raw: _, ...call }: Omit<ToolCall, "arguments">, exact: Json): ToolCall => {
  const { plain, raw } = toStored(exact)
  return { ...call, arguments: plain, ...(raw !== undefined && { raw }) }
}

/** A call's arguments as exact JSON. */
export const exactArguments = (call: ToolCall): Json => fromStored(call.arguments, call.raw)

/** What the model wrote as the arguments of a call, whole or broken. */
export const writtenArguments = (call: ToolCall | InvalidToolCall): string =>
  call.type === "toolCall" ? stringifyExact(exactArguments(call)) : call.raw

/** A result as the model reads it, without its files. */
export const resultText = ({ content }: ToolResult): string =>
  typeof content === "string" ? content : JSON.stringify(content)
