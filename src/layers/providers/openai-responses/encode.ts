import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { encodeCommonFields } from "../shared/openai/cache.js"
import { oneSystemTurn } from "../shared/openai/messages.js"
import type { Prompt } from "../shared/protocol.js"
import { systemText, unlessEmpty } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { encodeTurn, isStored } from "./input.js"

const MIN_OUTPUT_TOKENS = 16

const encodeMaxTokens = ({ settings: { maxTokens } }: Prompt, report: Report): number | undefined => {
  if (maxTokens === undefined || maxTokens >= MIN_OUTPUT_TOKENS) return maxTokens
  report.settingChanged("maxTokens", maxTokens, MIN_OUTPUT_TOKENS, "that is the least that Responses takes")
  return MIN_OUTPUT_TOKENS
}

const encodeTools = ({ tools, output }: Prompt): Json | undefined => {
  const all = [
    // Left unstated, `strict` would be true.
    ...tools.map(({ name, description, parameters, strict = false }) => ({
      type: "function",
      name,
      description,
      parameters,
      strict
    })),
    ...(output?.mode === "image" ? [{ type: "image_generation" }] : [])
  ]
  return all.length === 0 ? undefined : all
}

const encodeToolChoice = ({ toolChoice }: Prompt): Json | undefined => {
  if (typeof toolChoice !== "object") return toolChoice
  const tools = toolChoice.names.map((name) => ({ type: "function", name }))
  return tools.length === 1 ? tools[0] : { type: "allowed_tools", mode: "required", tools }
}

const encodeFormat = ({ output }: Prompt): JsonObject | undefined => {
  if (output?.mode === "nativeJsonObject") return { type: "json_object" }
  if (output?.mode !== "nativeJsonSchema") return undefined
  const { name, description, schema, strict } = output
  return { type: "json_schema", name, description, schema, strict }
}

const encodeInclude = (prompt: Prompt): Json | undefined => {
  const { include } = prompt.settings.openAiResponses ?? {}
  const needsReasoning = prompt.quirks.encryptedReasoningOnRequest === true && !isStored(prompt)
  return needsReasoning ? [...new Set([...(include ?? []), "reasoning.encrypted_content"])] : include
}

/** The `instructions` field cannot hold a cache point, and JSON mode looks for the word "JSON" in the input alone. */
const systemGoesInInput = ({ system, turns, profile, output, automaticPoints }: Prompt): boolean =>
  automaticPoints?.mayMarkInstructions === true ||
  profile.instructionsAsInput === true ||
  turns.length === 0 ||
  output?.mode === "nativeJsonObject" ||
  system.some(({ parts }) => parts.some(({ cachePoint }) => cachePoint))

export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { settings, system, turns } = prompt
  const { thinking = {}, openAiResponses = {} } = settings
  const inInput = systemGoesInInput(prompt)
  return {
    model: prompt.modelName,
    stream: prompt.stream || undefined,
    max_output_tokens: encodeMaxTokens(prompt, report),
    temperature: settings.temperature,
    top_p: settings.topP,
    service_tier: settings.serviceTier,
    reasoning: unlessEmpty({ effort: thinking.effort, summary: thinking.summary, mode: thinking.mode }),
    ...encodeCommonFields(openAiResponses),
    truncation: openAiResponses.truncation,
    include: encodeInclude(prompt),
    text: unlessEmpty({ format: encodeFormat(prompt), verbosity: openAiResponses.textVerbosity }),
    parallel_tool_calls: prompt.tools.length > 0 ? settings.parallelToolCalls : undefined,
    tool_choice: encodeToolChoice(prompt),
    tools: encodeTools(prompt),
    instructions: inInput ? undefined : systemText(system) || undefined,
    input: (inInput ? [...oneSystemTurn(prompt), ...turns] : turns).flatMap((turn) => encodeTurn(turn, prompt, report))
  }
}
