// These functions throw a `Refusal`, which `readChat` catches.
import * as Arr from "effect/Array"
import { overlayDefined } from "../../../schema/internal/json.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import { badField, unsupported } from "../refusal.js"
import type { Body } from "./wire.js"

export const readTools = ({ tools }: Body): ModelRequest["tools"] => {
  if (!tools?.length) return undefined
  const names = new Set<string>()
  return tools.map((tool, at) => {
    if ((tool.type ?? "function") !== "function") throw unsupported(`tools[${at}].type`, "tools other than functions")
    if (!tool.function) throw badField(`tools[${at}].function.name`, "is missing.")
    const { name, description, parameters, strict } = tool.function
    if (names.has(name)) throw badField(`tools[${at}].function.name`, "repeats that of an earlier tool.")
    names.add(name)
    return {
      name,
      description: description ?? undefined,
      parameters: parameters ?? { type: "object", properties: {} },
      strict: strict ?? undefined
    }
  })
}

/** Never as a tool, since the caller expects its JSON as the message's content. */
export const readOutput = ({ response_format: format, modalities }: Body): ModelRequest["output"] => {
  if (modalities?.some((it) => it !== "text" && it !== "image")) throw unsupported("modalities", "audio output")
  if (format?.type === "json_object") return { mode: "nativeJsonObject" }
  if (format?.type !== "json_schema") return modalities?.includes("image") ? { mode: "image" } : undefined
  if (!format.json_schema) throw badField("response_format.json_schema", "is missing. Give its name and its schema.")
  const { name, description, schema, strict } = format.json_schema
  return { mode: "nativeJsonSchema", name, description: description ?? undefined, schema, strict: strict ?? false }
}

const readToolChoice = ({ tool_choice: choice }: Body, tools: ModelRequest["tools"]): ModelSettings["toolChoice"] => {
  if (!choice || choice === "auto" || choice === "none") return choice ?? undefined
  if (tools === undefined) throw badField("tool_choice", "asks for a tool call, but there are no tools.")
  if (typeof choice === "string") return "required"
  if (tools.some(({ name }) => name === choice.function.name)) return [choice.function.name]
  throw badField("tool_choice.function.name", "names no tool of this request.")
}

export const readSettings = (body: Body, tools: ModelRequest["tools"]): ModelSettings => {
  if (body.max_tokens && body.max_completion_tokens)
    throw badField("max_completion_tokens", "and max_tokens are both given. Keep one.")
  return overlayDefined<ModelSettings>(
    {},
    {
      maxTokens: body.max_tokens ?? body.max_completion_tokens ?? undefined,
      temperature: body.temperature ?? undefined,
      topP: body.top_p ?? undefined,
      // To OpenRouter, 0 means no limit.
      topK: body.top_k || undefined,
      seed: body.seed ?? undefined,
      presencePenalty: body.presence_penalty ?? undefined,
      frequencyPenalty: body.frequency_penalty ?? undefined,
      logitBias: body.logit_bias ?? undefined,
      stopSequences: body.stop ? Arr.ensure(body.stop) : undefined,
      parallelToolCalls: body.parallel_tool_calls ?? undefined,
      toolChoice: readToolChoice(body, tools)
    }
  )
}
