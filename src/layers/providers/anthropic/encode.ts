import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf, textOf } from "../../../schema/internal/wire.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import type * as Part from "../../../schema/Part.js"
import { isProviderPart } from "../../../schema/request/providerParts.js"
import { resultText } from "../../../schema/request/toolText.js"
import { cacheControl, fitCacheLayout, isCacheable, originOf } from "../shared/claude/cache.js"
import { containerOf } from "../shared/claude/container.js"
import { arrangeTurns, type WireMessage } from "../shared/claude/messages.js"
import { DEFAULT_MAX_TOKENS, encodeThinking } from "../shared/claude/thinking.js"
import type { CacheRules, Point, Prompt, Protocol, SystemTurn, Turn } from "../shared/protocol.js"
import {
  argumentsObject,
  decodeText,
  encodeFile,
  type Media,
  nonEmpty,
  systemText,
  unlessEmpty
} from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { dropStrayCitations } from "./citations.js"
import { dropStrayCallers } from "./providerTools.js"

const holds = (part: Part.Part): boolean => part.type !== "thinking" && part.type !== "opaque" && !isProviderPart(part)

const topLevelPoint = ({ anthropicCache, extraBody }: ModelSettings): boolean | string | undefined => {
  const raw = extraBody?.cache_control
  return raw === undefined ? anthropicCache : raw !== null && (textOf(objectOf(raw).ttl) ?? true)
}

export const cacheRules: CacheRules = {
  holds,
  layout: ({ settings }) => ({
    marksTools: true,
    options: {
      tools: settings.anthropicCacheToolDefinitions,
      instructions: settings.anthropicCacheInstructions,
      conversation: topLevelPoint(settings) || settings.anthropicCacheMessages
    }
  }),
  check: ({ position }, previous, report) => {
    if (previous === undefined) {
      report.reject(
        "cachePointFirst",
        `The cache point at ${position} has nothing before it in its message. Put it after the content to cache; for instructions and tools, set anthropicCacheInstructions or anthropicCacheToolDefinitions.`
      )
    } else if (!holds(previous)) {
      report.reject(
        "cachePointTarget",
        `The cache point at ${position} follows a ${previous.type} part, which cannot hold one. Put it after text, a file, a tool call or a tool result.`
      )
    }
  }
}

const CACHE_OPTIONS = [
  "anthropicCache",
  "anthropicCacheInstructions",
  "anthropicCacheToolDefinitions",
  "anthropicCacheMessages"
] as const

const pointOf = (settings: ModelSettings, name: (typeof CACHE_OPTIONS)[number]): Point | undefined => {
  const option = settings[name]
  return option ? { ttl: option === true ? undefined : option, position: `settings.${name}` } : undefined
}

const markFor = (point: Point | undefined): JsonObject | undefined =>
  point && cacheControl({ ...point, ttl: point.ttl ?? "5m" })

/** Marks the block at `at`, unless it has a point of its own. */
const markBlock = (
  blocks: ReadonlyArray<JsonObject>,
  at: number,
  point: Point | undefined
): ReadonlyArray<JsonObject> => {
  const block = blocks[at]
  return point === undefined || block === undefined
    ? blocks
    : blocks.with(at, { ...block, cache_control: block.cache_control ?? markFor(point) })
}

export const checkCacheLayout: Protocol["finishBody"] = (body, { settings }, report) => {
  if (isPresent(body.cache_control) && settings.anthropicCacheMessages) {
    report.reject(
      "cacheModeConflict",
      `Automatic caching (${originOf(body.cache_control) ?? "extraBody.cache_control"}) and settings.anthropicCacheMessages both mark the end of the conversation. Switch one of them off; the Anthropic presets turn anthropicCacheMessages on.`
    )
  }
  return fitCacheLayout(body, report)
}

const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"]

const mediaBlock = ({ type, kind, url, base64 }: Media): JsonObject | undefined => {
  const source = base64 === undefined ? { type: "url", url } : { type: "base64", media_type: type, data: base64 }
  if (IMAGE_TYPES.includes(type) || (type === "image/*" && base64 === undefined)) return { type: "image", source }
  if (type === "application/pdf") return { type: "document", source }
  if (kind !== "text" || base64 === undefined) return undefined
  return { type: "document", source: { type: "text", media_type: "text/plain", data: decodeText(base64) } }
}

const resultContent = (result: Part.ToolResult, prompt: Prompt, report: Report): JsonObject[string] => {
  const text = resultText(result)
  if (!result.files?.length) return text
  const files = result.files.map((file) => bareBlock(file, prompt, report))
  return text.trim() === "" ? files : [{ type: "text", text }, ...files]
}

const bareBlock = (part: Turn["parts"][number], prompt: Prompt, report: Report): JsonObject => {
  const own = part.providerData?.anthropic
  switch (part.type) {
    case "text":
      return own?.citations === undefined
        ? { type: "text", text: part.text }
        : { type: "text", text: part.text, citations: own.citations }
    case "file": {
      const block = encodeFile(part, prompt, report, mediaBlock) ?? {}
      if (block.type !== "document") return block
      return {
        ...block,
        title: part.title || undefined,
        citations: prompt.citesDocuments ? { enabled: true } : undefined
      }
    }
    case "thinking":
      return { type: "thinking", thinking: part.text, signature: own?.signature }
    case "providerToolCall":
    case "providerToolResult":
    case "opaque":
      return own ?? {}
    case "toolCall":
      return { type: "tool_use", id: part.id, name: part.name, input: argumentsObject(part), ...own }
    case "toolResult":
      return {
        type: "tool_result",
        tool_use_id: part.toolCallId,
        content: resultContent(part, prompt, report),
        is_error: part.isError || undefined
      }
  }
}

const encodeBlocks = (turn: Turn, prompt: Prompt, report: Report): Array<JsonObject> =>
  turn.parts.map((part) => {
    const block = bareBlock(part, prompt, report)
    return part.cachePoint === undefined ? block : { ...block, cache_control: markFor(part.cachePoint) }
  })

const markLastBlock = (messages: Array<WireMessage>, { settings }: Prompt): ReadonlyArray<WireMessage> => {
  const last = messages.findLast(({ content }) => content.some(isCacheable))
  const point = pointOf(settings, "anthropicCacheMessages")
  if (last) last.content = markBlock(last.content, last.content.findLastIndex(isCacheable), point)
  return messages
}

const encodeSystem = (prompt: Prompt, hoisted: ReadonlyArray<SystemTurn>, report: Report): Json | undefined => {
  const fixed = [...prompt.system.filter((turn) => !turn.dynamic), ...hoisted]
  const turns = [...fixed, ...prompt.system.filter((turn) => turn.dynamic)]
  const lastFixed = fixed.flatMap(({ parts }) => parts).length - 1
  const plain = turns.flatMap((turn) => encodeBlocks(turn, prompt, report))
  const blocks = markBlock(plain, lastFixed, pointOf(prompt.settings, "anthropicCacheInstructions"))
  if (blocks.length === 0) return undefined
  const holdsMark = prompt.automaticPoints?.mayMarkInstructions || blocks.some((block) => block.cache_control)
  return holdsMark ? blocks : systemText(turns)
}

const encodeTools = ({ tools, settings, automaticPoints }: Prompt): Json | undefined => {
  const plain = tools.map(({ name, description, parameters, strict, deferred }) => ({
    name,
    description,
    input_schema: parameters,
    strict: strict || undefined,
    defer_loading: deferred || undefined
  }))
  const point = pointOf(settings, "anthropicCacheToolDefinitions") ?? automaticPoints?.tools
  return tools.length === 0 ? undefined : markBlock(plain, tools.length - 1, point)
}

const encodeToolChoice = ({ tools, toolChoice, settings }: Prompt): JsonObject | undefined => {
  const serial = (tools.length > 0 && settings.parallelToolCalls === false) || undefined
  if (toolChoice === "none") return { type: "none" }
  if (typeof toolChoice === "object")
    return { type: "tool", name: toolChoice.names[0], disable_parallel_tool_use: serial }
  return (
    (toolChoice ?? serial) && { type: toolChoice === "required" ? "any" : "auto", disable_parallel_tool_use: serial }
  )
}

const encodeFormat = ({ output }: Prompt): JsonObject | undefined =>
  output?.mode === "nativeJsonSchema" ? { type: "json_schema", schema: output.schema } : undefined

const encodeServiceTier = ({ settings: { serviceTier } }: Prompt, report: Report): string | undefined => {
  if (serviceTier === undefined || serviceTier === "auto") return serviceTier
  // "auto" is how Anthropic is asked for priority capacity.
  if (serviceTier === "priority") return "auto"
  if (serviceTier === "flex") report.settingChanged("serviceTier", "flex", "default", "Anthropic has no flex tier")
  return "standard_only"
}

const checkCacheWarming = ({ settings, stream, output, toolChoice }: Prompt, report: Report): void => {
  if (settings.maxTokens !== 0) return
  const refuse = (rest: string): void =>
    report.reject("invalidRequest", `request.settings.maxTokens is 0, which warms the cache but cannot ${rest}.`)
  if (stream) refuse("stream. Use a plain call")
  if (output?.mode === "nativeJsonSchema") refuse("go with an output format. Leave request.output out, or ask for 1")
  if (toolChoice === "required" || typeof toolChoice === "object")
    refuse("force a tool. Leave it to the model, or ask for 1")
}

const withoutCacheOptions = (prompt: Prompt, report: Report): Prompt => {
  const set = CACHE_OPTIONS.filter((option) => prompt.settings[option])
  for (const option of set)
    report.cachePointDropped("unsupported", `settings.${option}`, `${prompt.modelName} takes none`)
  return { ...prompt, settings: { ...prompt.settings, ...Object.fromEntries(set.map((option) => [option, false])) } }
}

/** Tools and system come before the messages, so that consecutive turns share the front of their bytes. */
export const encode = (given: Prompt, report: Report): JsonObject => {
  const prompt = given.profile.promptCache === false ? withoutCacheOptions(given, report) : given
  const { settings } = prompt
  const { messages, hoisted } = arrangeTurns(prompt, (turn) => encodeBlocks(turn, prompt, report), report)
  if (messages.length === 0)
    report.reject("invalidRequest", "request.messages needs a user message beside the system prompt.")
  checkCacheWarming(prompt, report)
  dropStrayCitations(messages, report)
  dropStrayCallers(messages, report)
  return {
    model: prompt.modelName,
    max_tokens: settings.maxTokens ?? DEFAULT_MAX_TOKENS,
    stream: prompt.stream || undefined,
    temperature: settings.temperature,
    top_p: settings.topP,
    top_k: settings.topK,
    stop_sequences: nonEmpty(settings.stopSequences),
    service_tier: encodeServiceTier(prompt, report),
    thinking: encodeThinking(settings.thinking),
    output_config: unlessEmpty({ effort: settings.thinking?.effort, format: encodeFormat(prompt) }),
    cache_control: markFor(pointOf(settings, "anthropicCache")),
    container: containerOf(prompt),
    tool_choice: encodeToolChoice(prompt),
    tools: encodeTools(prompt),
    system: encodeSystem(prompt, hoisted, report),
    messages: markLastBlock(messages, prompt)
  }
}
