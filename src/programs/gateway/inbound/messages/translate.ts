// These functions throw a `GatewayError`, which keeps the request from routes that need it translated.
import { sha256 } from "../../../../schema/internal/digest.js"
import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import { type JsonObject, overlayDefined } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import { untranslatable } from "../../error.js"
import type { BoundedParse } from "../boundedJson.js"
import { readControl } from "../content.js"
import { checkSchemas, checkToolNames, forcedTool, need, NO_PARAMETERS, otherFields, reader } from "../decode.js"
import { refuseFields, type Translation } from "../native.js"
import type { Reasoning } from "../protocol.js"
import { readMessage, readSystem } from "./messages.js"
import * as Wire from "./wire.js"

const readBody = reader(Wire.Body)

/** To pass over one of these would give a wrong answer, or break a promise that the caller counts on. */
const FEATURES = {
  mcp_servers: "remote MCP servers",
  container: "a container",
  thread: "a stored thread",
  compaction: "compaction",
  inference_geo: "a region for inference"
}

const readTools = ({ tools }: Wire.Body): ModelRequest["tools"] => {
  if (!tools?.length) return undefined
  const read = tools.map(({ type, name, description, input_schema: schema, input_examples: examples, strict }, at) => {
    if (type && type !== "custom") throw untranslatable(`tools[${at}].type`, "a tool of the type", type)
    const shown = examples?.length ? `Examples of its input: ${stringifyExact(examples)}` : undefined
    return {
      name: need(name, `tools[${at}].name`),
      description: [description, shown].filter(Boolean).join("\n\n") || undefined,
      parameters: schema ?? NO_PARAMETERS,
      strict: strict ?? undefined
    }
  })
  checkToolNames(read, (at) => `tools[${at}].name`)
  return read
}

const readToolChoice = ({ tool_choice: choice }: Wire.Body, tools: ModelRequest["tools"]) => {
  if (!choice || choice.type === "auto" || choice.type === "none") return choice?.type
  return forcedTool(
    tools,
    choice.type === "any" ? undefined : need(choice.name, "tool_choice.name"),
    "tool_choice.name"
  )
}

const readReasoning = ({ thinking, output_config: config }: Wire.Body): Reasoning | undefined => {
  if (thinking?.type === "disabled") return "off"
  const [effort, budgetTokens] = [config?.effort ?? undefined, thinking?.budget_tokens ?? undefined]
  if (!thinking && effort === undefined) return undefined
  return { effort, budgetTokens, wantsText: Boolean(thinking) && thinking?.display !== "omitted" }
}

/** OpenAI takes no longer one, and Claude Code's is. */
const LONGEST_USER = 64

export const translate = (json: JsonObject, parse: BoundedParse): Translation => {
  refuseFields(json, FEATURES)
  const body = readBody(json)
  const tools = readTools(body)
  const format = body.output_config?.format ?? body.output_format
  const request: ModelRequest = {
    messages: [
      ...(body.system?.length ? [readSystem(body.system, "system")] : []),
      ...body.messages.flatMap((message, at) => readMessage(message, at, parse))
    ],
    tools,
    output: format ? { mode: "nativeJsonSchema", schema: format.schema } : undefined,
    settings: overlayDefined<ModelSettings>(
      {},
      {
        maxTokens: body.max_tokens ?? undefined,
        temperature: body.temperature ?? undefined,
        topP: body.top_p ?? undefined,
        topK: body.top_k ?? undefined,
        stopSequences: body.stop_sequences ?? undefined,
        parallelToolCalls: body.tool_choice?.disable_parallel_tool_use ? false : undefined,
        toolChoice: readToolChoice(body, tools)
      }
    )
  }
  checkSchemas(request, "output_config.format")
  const user = body.metadata?.user_id || undefined
  return {
    request,
    options: {
      reasoning: readReasoning(body),
      cacheAtEnd: readControl(body.cache_control),
      cacheAfterTools: readControl(body.tools?.findLast((tool) => tool.cache_control)?.cache_control),
      user: user && user.length > LONGEST_USER ? sha256(user) : user,
      promptCacheKey: undefined
    },
    unenforced: [
      ...otherFields(json, Wire.Body.fields),
      ...otherFields(objectOf(json.output_config), Wire.OutputConfig.fields, "output_config.")
    ].sort()
  }
}
