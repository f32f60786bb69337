import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { numberOf, type Received, type Refusals, refuse } from "../endpoint.js"
import { isOpenAi } from "./common.js"
import { checkSettings } from "./settings.js"

const MIN_OUTPUT_TOKENS = 16
const CALL_ID = /^.{1,64}$/

function* checkCalls(items: ReadonlyArray<JsonObject>, hasStoredCalls: boolean): Refusals {
  const answered = new Set(items.flatMap(({ type, call_id }) => (type === "function_call_output" ? [call_id] : [])))
  const called = new Set<Json | undefined>()
  for (const [at, { type, call_id }] of items.entries()) {
    if (type === "function_call" && !answered.has(call_id))
      yield refuse(`input[${at}]`, "no tool output was found for this function call.")
    if (type === "function_call_output" && !called.has(call_id) && !hasStoredCalls)
      yield refuse(`input[${at}]`, "no tool call was found for this function call output.")
    // Other kinds of call, such as a search for tools, may be answered with the same item.
    if (textOf(type)?.endsWith("_call")) called.add(call_id)
  }
}

function* checkItem(item: JsonObject, next: JsonObject | undefined, path: string, isStored: boolean): Refusals {
  if (item.type === "function_call") {
    if (!CALL_ID.test(textOf(item.call_id) ?? "")) yield refuse(`${path}.call_id`, `must match ${CALL_ID.source}.`)
    if (typeof item.arguments !== "string") yield refuse(`${path}.arguments`, "must be a string.", "invalid_type")
  }
  if (item.type === "reasoning") {
    if (!isStored && !isPresent(item.encrypted_content))
      yield { ...refuse(path, "this item was not found. Items are not kept when store is false."), status: 404 }
    // Stored reasoning is tied to the message that came with it, by that message's id.
    const isOrphan = isStored && isPresent(item.id) && next?.role === "assistant" && !isPresent(next.id)
    if (next === undefined || (next.role ?? "assistant") !== "assistant" || isOrphan)
      yield refuse(path, "an item of type 'reasoning' was provided without its required following item.")
  }
  if (item.role === undefined) return
  const wrongType = item.role === "assistant" ? "input_text" : "output_text"
  for (const [at, { type }] of objectsOf(item.content).entries()) {
    if (type === wrongType || type === "text")
      yield refuse(`${path}.content[${at}].type`, "is not a content type for this role.", "invalid_value")
  }
}

export function* checkResponses(received: Received): Refusals {
  const { body, outline } = received
  const items = objectsOf(body.input)
  if (typeof body.input !== "string" && items.length === 0 && !outline.storedHistory && !isPresent(body.prompt))
    yield refuse("input", "is required.", "missing_required_parameter")
  yield* checkCalls(items, outline.storedHistory ?? items.some(({ type }) => type === "item_reference"))
  if (isOpenAi(received)) {
    for (const [at, item] of items.entries())
      yield* checkItem(item, items[at + 1], `input[${at}]`, body.store !== false)
    if ((numberOf(body.max_output_tokens) ?? Infinity) < MIN_OUTPUT_TOKENS)
      yield refuse("max_output_tokens", `must be at least ${MIN_OUTPUT_TOKENS}.`, "integer_below_min_value")
  }
  yield* checkSettings(received)
}
