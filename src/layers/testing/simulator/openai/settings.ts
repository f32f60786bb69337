import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { numberOf, type Received, type Refusals, refuse } from "../endpoint.js"
import { forcedIn, formatOf, functionsOf, isOpenAi, maxTokensOf } from "./common.js"
import { checkStrictSchema } from "./strictSchema.js"

const NAME = /^[a-zA-Z0-9_-]{1,128}$/
const MAX_KEY_LENGTH = 64

const MARKABLE = new Set<unknown>([
  ...["text", "image_url", "file", "input_audio", "refusal"],
  ...["input_text", "input_image", "input_file"]
])

const holdersIn = (list: Json | undefined, path: string): Array<{ path: string; holder: JsonObject }> =>
  objectsOf(list).flatMap((holder, at) => [
    { path: `${path}[${at}]`, holder },
    ...["content", "output", "tool_calls"].flatMap((field) => holdersIn(holder[field], `${path}[${at}].${field}`))
  ])

function* checkCacheFields({ body, outline, rules }: Received): Refusals {
  const marks = ["tools", "messages", "input"]
    .flatMap((field) => holdersIn(body[field], field))
    .filter(({ holder }) => isPresent(holder.prompt_cache_breakpoint))
  for (const { path, holder } of marks) {
    if (!MARKABLE.has(holder.type))
      yield refuse(`${path}.prompt_cache_breakpoint`, "only an input content part can be marked.", "unknown_parameter")
  }
  const fields = [
    ["prompt_cache_options", body.prompt_cache_options] as const,
    ...marks.map(({ path, holder }) => [`${path}.prompt_cache_breakpoint`, holder.prompt_cache_breakpoint] as const)
  ]
  for (const [path, value] of fields) {
    if (!isPresent(value)) continue
    if (rules.offering?.cacheBreakpoints === false)
      yield refuse(path, "is not supported with this model.", "unsupported_parameter")
    const { mode, ttl } = objectOf(value)
    if (mode !== "explicit" && (path !== "prompt_cache_options" || (mode ?? "implicit") !== "implicit"))
      yield refuse(`${path}.mode`, "is not a mode that this field takes.", "invalid_value")
    const isChatDefault = outline.protocol === "openai-chat" && path === "prompt_cache_options"
    const lifetimes: ReadonlyArray<Json> = isChatDefault ? ["30m"] : ["30m", "12h"]
    if (!lifetimes.includes(ttl ?? "30m"))
      yield refuse(`${path}.ttl`, `must be one of ${JSON.stringify(lifetimes)}.`, "invalid_value")
  }
  if (isPresent(body.prompt_cache_retention) && rules.offering?.supportsCacheRetention === false)
    yield refuse("prompt_cache_retention", "is not supported with this model.", "unsupported_parameter")
  if ((textOf(body.prompt_cache_key)?.length ?? 0) > MAX_KEY_LENGTH)
    yield refuse("prompt_cache_key", `must have at most ${MAX_KEY_LENGTH} characters.`, "string_above_max_length")
}

function* checkTools({ body, outline, texts }: Received): Refusals {
  const functions = functionsOf(body.tools)
  for (const { tool, path } of functions) {
    if (!NAME.test(textOf(tool.name) ?? "")) yield refuse(`${path}.name`, `must match ${NAME.source}.`, "invalid_value")
    if (tool.strict === true && isPresent(tool.parameters))
      yield* checkStrictSchema(tool.parameters, `${path}.parameters`, "invalid_function_parameters")
  }
  const forced = forcedIn(body.tool_choice)
  const offered =
    typeof forced === "string" ? functions.some(({ tool }) => tool.name === forced) : objectsOf(body.tools)[0]
  if (forced && !offered) yield refuse("tool_choice", "forces a tool that is not in tools.")

  const format = formatOf(body)
  const path = outline.protocol === "openai-chat" ? "response_format.json_schema" : "text.format"
  if (format.type === "json_schema" && !NAME.test(textOf(format.name) ?? ""))
    yield refuse(`${path}.name`, `must match ${NAME.source}.`, "invalid_value")
  if (format.strict === true) yield* checkStrictSchema(format.schema, `${path}.schema`, "invalid_json_schema")
  const asksForJson = () =>
    outline.blocks.some(({ path }, at) => /^(messages|input)/.test(path) && /json/i.test(texts[at]!))
  if (format.type === "json_object" && !outline.storedHistory && !asksForJson())
    yield { message: "The messages must contain the word 'json' to use the format 'json_object'." }
}

function* checkReasoning({ body, outline, rules: { offering } }: Received): Refusals {
  const isChat = outline.protocol === "openai-chat"
  const path = isChat ? "reasoning_effort" : "reasoning.effort"
  const effort = textOf(isChat ? body.reasoning_effort : objectOf(body.reasoning).effort)
  const efforts = offering?.thinkingEfforts
  if (effort !== undefined && efforts?.includes(effort) === false)
    yield refuse(path, `this model does not support that value. Supported: ${efforts.join(", ")}.`, "unsupported_value")
  // Which effort a model has by default is not known here, so only one that is stated or unavoidable counts.
  const reasons = effort === undefined ? offering?.thinkingAlwaysEnabled === true : effort !== "none"
  if (isChat && reasons && offering?.chatToolsNeedThinkingOff && functionsOf(body.tools).length > 0)
    yield refuse(path, "function tools with reasoning are not supported on Chat Completions. Use /v1/responses.")

  const temperature = numberOf(body.temperature) ?? 1
  if (temperature < 0 || temperature > 2) yield refuse("temperature", "must be from 0 to 2.", "invalid_value")
  const changed = ["temperature", "top_p"].find((name) => (body[name] ?? 1) !== 1)
  if (changed !== undefined && reasons && offering?.supportsThinking)
    yield refuse(changed, "is not supported while the model reasons.", "unsupported_parameter")
}

export function* checkSettings(received: Received): Refusals {
  const { body, outline, inputTokens, rules } = received
  const { contextWindow = Infinity, maxInputTokens = contextWindow, maxOutputTokens = Infinity } = rules.offering ?? {}
  const isChat = outline.protocol === "openai-chat"
  if (inputTokens > maxInputTokens && body.truncation !== "auto") {
    yield {
      message: `The input of ${inputTokens} tokens exceeds the context window of this model, which takes ${maxInputTokens}.`,
      param: isChat ? "messages" : "input",
      code: "context_length_exceeded"
    }
  }
  if (!isOpenAi(received)) return
  if (isChat && (maxTokensOf(body) ?? 0) > maxOutputTokens)
    yield refuse("max_completion_tokens", `this model allows at most ${maxOutputTokens}.`, "invalid_value")
  yield* checkCacheFields(received)
  yield* checkTools(received)
  yield* checkReasoning(received)
}
