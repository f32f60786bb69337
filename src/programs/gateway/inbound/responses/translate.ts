// These functions throw a `GatewayError`, which keeps the request from routes that need it translated.
import { type JsonObject, overlayDefined } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import { system } from "../../../../schema/Message.js"
import type { ModelRequest, ToolDefinition } from "../../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import { badField, untranslatable } from "../../error.js"
import type { BoundedParse } from "../boundedJson.js"
import { checkSchemas, forcedTool, need, otherFields, reader } from "../decode.js"
import { refuseFields, type Translation } from "../native.js"
import type { Reasoning } from "../protocol.js"
import { readInput } from "./input.js"
import { flatName, type Tools } from "./tools.js"
import * as Wire from "./wire.js"

const readBody = reader(Wire.Body)

/** To pass over one of these would give a wrong answer, or break a promise that the caller counts on. */
const FEATURES = {
  previous_response_id: "a stored response",
  conversation: "a stored conversation",
  prompt: "a stored prompt",
  moderation: "moderation",
  storage_routing: "a place of storage",
  top_logprobs: "log probabilities"
}

const nameOf = ({ type, name, namespace }: Wire.Chosen, at: string): string => {
  if (type !== "function" && type !== "custom") throw untranslatable(`${at}.type`, "a tool of the type", type)
  return flatName(need(name, `${at}.name`), namespace)
}

type Offer = Pick<ModelRequest, "tools"> & Pick<ModelSettings, "toolChoice">

const readOffer = ({ tool_choice: choice }: Wire.Body, definitions: ReadonlyArray<ToolDefinition>): Offer => {
  const tools = definitions.length > 0 ? definitions : undefined
  if (!choice || choice === "auto" || choice === "none") return { tools, toolChoice: choice ?? undefined }
  if (choice === "required") return { tools, toolChoice: forcedTool(tools, undefined, "") }
  if (choice.type !== "allowed_tools")
    return { tools, toolChoice: forcedTool(tools, nameOf(choice, "tool_choice"), "tool_choice.name") }
  const names = new Set(choice.tools?.map((tool, at) => nameOf(tool, `tool_choice.tools[${at}]`)))
  const allowed = definitions.filter(({ name }) => names.has(name))
  if (names.size === 0 || allowed.length < names.size)
    throw badField("tool_choice.tools", "must name one or more tools of this request.")
  return choice.mode === "required" ? { tools, toolChoice: [...names] } : { tools: allowed, toolChoice: "auto" }
}

const readOutput = ({ text }: Wire.Body): ModelRequest["output"] => {
  const { type, name, description, schema, strict } = text?.format ?? {}
  if (type !== "json_schema") return type === "json_object" ? { mode: "nativeJsonObject" } : undefined
  return {
    mode: "nativeJsonSchema",
    name: name ?? undefined,
    description: description ?? undefined,
    schema: need(schema, "text.format.schema"),
    strict: strict ?? false
  }
}

const readReasoning = ({ reasoning }: Wire.Body): Reasoning | undefined => {
  const { effort, summary } = reasoning ?? {}
  if (effort === "none") return "off"
  return effort || summary
    ? { effort: effort ?? undefined, budgetTokens: undefined, wantsText: Boolean(summary) }
    : undefined
}

/** It adds the request's tools to `known`. */
export const translate = (json: JsonObject, known: Tools, parse: BoundedParse): Translation => {
  refuseFields(json, FEATURES)
  const body = readBody(json)
  if (body.include?.includes("message.output_text.logprobs")) throw untranslatable("include", FEATURES.top_logprobs)
  if (body.tools) known.addList(body, "")
  const messages = [...(body.instructions ? [system(body.instructions)] : []), ...readInput(body.input, known, parse)]
  const { tools, toolChoice } = readOffer(body, known.definitions)
  const request: ModelRequest = {
    messages,
    tools,
    output: readOutput(body),
    settings: overlayDefined<ModelSettings>(
      {},
      {
        maxTokens: body.max_output_tokens ?? undefined,
        temperature: body.temperature ?? undefined,
        topP: body.top_p ?? undefined,
        // Every provider allows parallel calls unasked, and some have no field for it.
        parallelToolCalls: body.parallel_tool_calls === false ? false : undefined,
        toolChoice
      }
    )
  }
  checkSchemas(request, "text.format")
  return {
    request,
    options: {
      reasoning: readReasoning(body),
      cacheAtEnd: undefined,
      cacheAfterTools: undefined,
      user: body.user || undefined,
      promptCacheKey: body.prompt_cache_key || undefined
    },
    unenforced: [
      ...otherFields(json, { ...Wire.Body.fields, ...FEATURES }),
      ...otherFields(objectOf(json.text), Wire.TextConfig.fields, "text."),
      ...otherFields(objectOf(json.reasoning), Wire.ReasoningConfig.fields, "reasoning.")
    ].sort()
  }
}
