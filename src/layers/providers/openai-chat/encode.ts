import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { encodeCommonFields } from "../shared/openai/cache.js"
import type { Prompt } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"
import { encodeMessages } from "./messages.js"

const encodeToolChoice = ({ toolChoice }: Prompt): Json | undefined => {
  if (typeof toolChoice !== "object") return toolChoice
  const tools = toolChoice.names.map((name) => ({ type: "function", function: { name } }))
  return tools.length === 1 ? tools[0] : { type: "allowed_tools", allowed_tools: { mode: "required", tools } }
}

const encodeResponseFormat = ({ output }: Prompt): JsonObject | undefined => {
  if (output?.mode === "nativeJsonObject") return { type: "json_object" }
  if (output?.mode !== "nativeJsonSchema") return undefined
  const { name, description, schema, strict } = output
  return { type: "json_schema", json_schema: { name, description, schema, strict } }
}

export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { settings, quirks, tools, stream } = prompt
  const hasTools = tools.length > 0
  return {
    model: prompt.modelName,
    stream: stream || undefined,
    stream_options: stream && !quirks.noStreamOptions ? { include_usage: true } : undefined,
    [quirks.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"]: settings.maxTokens,
    temperature: settings.temperature,
    top_p: settings.topP,
    top_k: settings.topK,
    [quirks.seedField ?? "seed"]: settings.seed,
    presence_penalty: settings.presencePenalty,
    frequency_penalty: settings.frequencyPenalty,
    logit_bias: settings.logitBias,
    stop: settings.stopSequences?.length ? settings.stopSequences : undefined,
    service_tier: settings.serviceTier,
    reasoning_effort: settings.thinking?.effort,
    ...encodeCommonFields(settings.openAiChat),
    response_format: encodeResponseFormat(prompt),
    modalities: prompt.output?.mode === "image" ? ["image", "text"] : undefined,
    parallel_tool_calls: hasTools ? settings.parallelToolCalls : undefined,
    tool_choice: encodeToolChoice(prompt),
    tools: hasTools
      ? tools.map(({ name, description, parameters, strict }) => ({
          type: "function",
          function: { name, description, parameters, strict: strict ?? (quirks.statesStrict ? false : undefined) }
        }))
      : undefined,
    messages: encodeMessages(prompt, report)
  }
}
