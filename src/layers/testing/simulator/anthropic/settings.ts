import { isPresent, objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { numberOf, type Received, type Refusals, refuse } from "../endpoint.js"

const MIN_BUDGET = 1024
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/
const VERSION_WITHOUT_SAMPLING = "2026-10-21"

const isForced = ({ body }: Received): boolean => /^(any|tool)$/.test(textOf(objectOf(body.tool_choice).type) ?? "")

export function* checkTools(received: Received): Refusals {
  const { body, rules } = received
  const names = new Set<unknown>()
  for (const [at, { type = "custom", name, input_schema }] of objectsOf(body.tools).entries()) {
    if (type !== "custom") {
      names.add(name)
      continue
    }
    if (!TOOL_NAME.test(textOf(name) ?? "")) yield refuse(`tools.${at}.name`, `must match ${TOOL_NAME.source}.`)
    if (names.has(name)) yield refuse(`tools.${at}.name`, "tool names must be unique.")
    names.add(name)
    if (objectOf(input_schema).type !== "object") yield refuse(`tools.${at}.input_schema.type`, "must be 'object'.")
  }
  if (!isForced(received)) return
  const { name } = objectOf(body.tool_choice)
  if (name === undefined ? names.size === 0 : !names.has(name))
    yield refuse("tool_choice", "forces a tool that is not in tools.")
  if (rules.offering?.supportsForcedTool === false)
    yield refuse("tool_choice", "this model cannot be forced to use a tool.")
  if (objectOf(body.thinking).type === "enabled")
    yield refuse("tool_choice", "a tool cannot be forced while thinking is enabled.")
}

export function* checkThinking({ body, headers, rules: { offering } }: Received): Refusals {
  const { type, budget_tokens } = objectOf(body.thinking)
  const choices = [
    ["thinking.type", textOf(type), offering?.thinkingModes],
    ["output_config.effort", textOf(objectOf(body.output_config).effort), offering?.thinkingEfforts]
  ] as const
  for (const [path, value, supported] of choices) {
    // A model that cannot think has nothing against being told not to.
    if (value === "disabled" && offering?.supportsThinking === false) continue
    if (value !== undefined && supported?.includes(value) === false)
      yield refuse(path, `this model does not support that value. Supported: ${supported.join(", ") || "none"}.`)
  }
  if (type !== "enabled") return
  const budget = numberOf(budget_tokens) ?? 0
  if (budget < MIN_BUDGET) yield refuse("thinking.budget_tokens", `must be at least ${MIN_BUDGET}.`)
  if (budget >= Number(body.max_tokens) && !headers["anthropic-beta"]?.includes("interleaved-thinking"))
    yield refuse("max_tokens", "must be greater than thinking.budget_tokens.")
}

export function* checkSampling({ body, headers, rules: { offering } }: Received): Refusals {
  const [sent] = ["temperature", "top_p", "top_k"].filter((name) => isPresent(body[name]))
  if (sent === undefined) return
  if ((headers["anthropic-version"] ?? "") >= VERSION_WITHOUT_SAMPLING)
    yield refuse(sent, `is not a field of API version ${VERSION_WITHOUT_SAMPLING} or later.`)
  const [temperature, topP] = [numberOf(body.temperature) ?? 1, numberOf(body.top_p) ?? 1]
  if (temperature < 0 || temperature > 1) yield refuse("temperature", "must be from 0 to 1.")
  if (offering?.sampling === "oneOf" && isPresent(body.temperature) && isPresent(body.top_p))
    yield refuse("top_p", "cannot be set together with temperature on this model.")

  const isFixed = offering?.sampling === "none"
  const thinks = (objectOf(body.thinking).type ?? "disabled") !== "disabled"
  const changed = temperature !== 1 ? "temperature" : topP < (isFixed ? 0.99 : 0.95) ? "top_p" : undefined
  const refused = changed ?? (isPresent(body.top_k) ? "top_k" : undefined)
  if (refused !== undefined && (isFixed || thinks))
    yield refuse(refused, `cannot be changed ${isFixed ? "on this model" : "while thinking is on"}.`)
}

export function* checkLimits(received: Received): Refusals {
  const { body, headers, inputTokens, rules } = received
  const { contextWindow = Infinity, maxOutputTokens = Infinity } = rules.offering ?? {}
  const maxTokens = numberOf(body.max_tokens) ?? -1
  if (!Number.isInteger(maxTokens) || maxTokens < 0) yield refuse("max_tokens", "a whole number is required.")
  if (maxTokens > maxOutputTokens) yield refuse("max_tokens", `this model allows at most ${maxOutputTokens}.`)
  if (maxTokens === 0 && (body.stream || isForced(received) || objectOf(body.output_config).format))
    yield refuse("max_tokens", "cannot be 0 with streaming, a forced tool or an output format.")
  const window = headers["anthropic-beta"]?.includes("context-1m") ? 1_000_000 : contextWindow
  if (inputTokens > window) yield { message: `prompt is too long: ${inputTokens} tokens > ${window} maximum` }
}
