import { isList, type Json } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { type Received, type Refusals, refuse } from "../endpoint.js"
import { isOpenAi } from "./common.js"
import { checkSettings } from "./settings.js"

const ROLES = new Set<unknown>(["system", "developer", "user", "assistant", "tool", "function"])

const idRule = (received: Received): RegExp => {
  if (received.outline.provider === "mistral") return /^[a-zA-Z0-9]{9}$/
  return isOpenAi(received) ? /^.{1,40}$/ : /^/
}

export function* checkChat(received: Received): Refusals {
  const { body, rules } = received
  const messages = objectsOf(body.messages)
  if (messages.length === 0) yield refuse("messages", "at least one message is required.", "empty_array")
  const toolCallId = idRule(received)

  /** The paths of the calls that await their results, by id. */
  const open = new Map<Json | undefined, string>()
  function* checkAnswered(): Refusals {
    for (const path of open.values())
      yield refuse(path, "this call must be followed by a tool message that answers it.")
  }
  for (const [at, { role, content, tool_calls, tool_call_id, ...others }] of messages.entries()) {
    const path = `messages[${at}]`
    if (!ROLES.has(role)) yield refuse(`${path}.role`, "is not a known role.", "invalid_value")
    if (role !== "tool") yield* checkAnswered()
    else if (!open.delete(tool_call_id))
      yield refuse(
        `${path}.tool_call_id`,
        "a tool message must answer, once, a call of the assistant message before it."
      )
    for (const [position, call] of objectsOf(tool_calls).entries()) {
      const callPath = `${path}.tool_calls[${position}]`
      if (!toolCallId.test(textOf(call.id) ?? "")) yield refuse(`${callPath}.id`, `must match ${toolCallId.source}.`)
      if (isOpenAi(received) && call.type === "function" && typeof objectOf(call.function).arguments !== "string")
        yield refuse(`${callPath}.function.arguments`, "must be a string.", "invalid_type")
      open.set(call.id, callPath)
    }
    if (!isOpenAi(received)) continue
    for (const [field, list] of Object.entries({ content, tool_calls }))
      if (isList(list) && list.length === 0) yield refuse(`${path}.${field}`, "must not be empty.", "empty_array")
    if (!isPresent(content ?? tool_calls ?? others.function_call ?? others.audio ?? others.refusal))
      yield refuse(`${path}.content`, "is required.", "invalid_type")
  }
  yield* checkAnswered()

  if (isOpenAi(received) && isPresent(body.stream_options) && body.stream !== true)
    yield refuse("stream_options", "is allowed only with stream.")
  if (isOpenAi(received) && isPresent(body.max_tokens) && rules.offering?.supportsThinking)
    yield refuse("max_tokens", "is not supported with this model. Use max_completion_tokens.", "unsupported_parameter")
  yield* checkSettings(received)
}
