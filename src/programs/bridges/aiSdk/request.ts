import type { LanguageModelV4CallOptions, LanguageModelV4FunctionTool } from "@ai-sdk/provider"
import type { ModelRequest, ToolDefinition } from "../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import type { CachePoint } from "../../../schema/Part.js"
import { withTargetOverride } from "../../../services/internal/targetOverride.js"
import type { Call } from "../reply/reader.js"
import { toMessages } from "../request/messages.js"
import { defined, Ignored, readOptions } from "../request/options.js"
import { withWholeOutput } from "../request/outputLimit.js"
import { toOutput, toProviderTool } from "../request/tools.js"
import { cachePoints } from "../request/vendorParts.js"
import { toTurn } from "./prompt.js"
import { configure } from "./settings.js"

interface MarkedTool {
  readonly tool: ToolDefinition
  readonly point?: CachePoint | undefined
}

const toFunction = (given: LanguageModelV4FunctionTool, ignored: Ignored): MarkedTool =>
  readOptions(given.providerOptions, ignored, (take) => {
    const { name, description, inputSchema: parameters, strict, inputExamples } = given
    if (inputExamples?.length) ignored.add("inputExamples", "put them in the tool's description")
    const deferred = take("anthropic.deferLoading", "openai.deferLoading") === true || undefined
    return { tool: { name, description, parameters, strict, deferred }, point: cachePoints(take)[0] }
  })

/** heddle marks the list of tools as a whole, so a point on any tool goes after the last. */
const toolCaching = (point: CachePoint | undefined): ModelSettings | undefined => {
  const lifetime = point?.ttl === "1h" ? "1h" : true
  return point && { anthropicCacheToolDefinitions: lifetime, bedrockCacheToolDefinitions: lifetime }
}

/** Translates a call of the AI SDK. It throws a `MappingError` for what heddle cannot send. */
export const toCall = (model: string, options: LanguageModelV4CallOptions): Call => {
  const { prompt, tools: given = [], toolChoice, responseFormat: format } = options
  const ignored = new Ignored()
  const marked = given.map((tool): MarkedTool =>
    tool.type === "function" ? toFunction(tool, ignored) : { tool: toProviderTool(tool.id, tool.args, ignored) }
  )
  const tools = marked.map(({ tool }) => tool)
  const forced = toolChoice?.type === "tool" ? toolChoice.toolName : undefined
  const forcedTool = tools[given.findIndex(({ name }) => name === forced)]
  const choice = forced === undefined ? toolChoice?.type : [forcedTool?.name ?? forced]
  const { settings, fit, fields, strict } = configure(model, options, ignored)
  if (options.includeRawChunks) ignored.add("includeRawChunks", "the provider's own events are not passed on")
  const request: ModelRequest = {
    ...defined(fields),
    messages: toMessages(
      prompt.map((message) => toTurn(message, ignored)),
      ignored
    ),
    ...(tools.length > 0 && { tools }),
    ...(format?.type === "json" && {
      output: toOutput({ schema: format.schema, name: format.name, description: format.description, strict }, tools)
    }),
    settings: {
      ...(tools.length > 0 && choice !== "auto" && { toolChoice: choice }),
      ...toolCaching(marked.findLast(({ point }) => point)?.point),
      ...settings
    }
  }
  const fitted = withTargetOverride(request, fit)
  return { request: withWholeOutput(fitted), diagnostics: ignored.diagnostics, showsProviderTools: true }
}
