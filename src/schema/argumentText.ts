// A double cannot hold an id of 19 digits, so arguments that came as text with one go on as that text.
import type { Json } from "./json.js"
import type { InvalidToolCall, ToolCall } from "./Part.js"

const texts = new WeakMap<object, string>()

/** Gives `value` back. `text` is what it was parsed from. */
export const parsedFrom = (value: Json, text: string): Json => {
  if (value instanceof Object && /\d{16}/.test(text)) texts.set(value, text)
  return value
}

export const argumentText = (value: Json): string =>
  (value instanceof Object && texts.get(value)) || JSON.stringify(value)

/** What the model wrote as the arguments of a call, whole or broken. */
export const writtenArguments = (call: ToolCall | InvalidToolCall): string =>
  call.type === "toolCall" ? argumentText(call.arguments) : call.raw
