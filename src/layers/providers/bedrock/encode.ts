import type { JsonObject } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { ModelProfile } from "../../../schema/ModelProfile.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import { arrangeTurns } from "../shared/claude/messages.js"
import * as claude from "../shared/claude/thinking.js"
import { dropFromThinking, fitReasoning } from "../shared/openai/encode.js"
import type { Prompt, Protocol, Turn } from "../shared/protocol.js"
import { nonEmpty, unlessEmpty } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { cachePointBlocks, optionBlocks } from "./cache.js"
import { fitHistory, makeBlockEncoder } from "./messages.js"

type Family = ModelProfile["bedrockFamily"]

/** Where the id names no model, a caller who sets a mode or a budget is taken to mean Claude. */
const familyFor = ({ bedrockFamily }: ModelProfile, { thinking }: ModelSettings): Family =>
  bedrockFamily ?? ((thinking?.mode ?? thinking?.budgetTokens) === undefined ? undefined : "claude")

const UP_TO_HIGH = ["low", "medium", "high"]

/** Converse has few settings of its own. The rest go in `additionalModelRequestFields`, under each family's names. */
interface FamilyFields {
  /** The efforts that the family takes, where the profile does not say. */
  readonly efforts?: ReadonlyArray<string>
  /** Absent where the effort is Converse's own `outputConfig.effort`. */
  readonly effort?: (effort: string) => JsonObject | undefined
  readonly topK?: (topK: number) => JsonObject
}

const FAMILY_FIELDS = new Map<Family, FamilyFields>([
  ["claude", { topK: (top_k) => ({ top_k }) }],
  ["gpt", { effort: (effort) => ({ reasoning: { effort } }) }],
  ["gpt-oss", { efforts: UP_TO_HIGH, effort: (reasoning_effort) => ({ reasoning_effort }) }],
  [
    "nova",
    {
      efforts: ["none", ...UP_TO_HIGH],
      effort: (effort) =>
        effort === "none" ? undefined : { reasoningConfig: { type: "enabled", maxReasoningEffort: effort } },
      topK: (topK) => ({ inferenceConfig: { topK } })
    }
  ],
  [
    "qwen",
    {
      efforts: ["none", "low", "high"],
      effort: (effort) => (effort === "none" ? undefined : { reasoning_config: effort })
    }
  ]
])

export const fitThinking: Protocol["fitThinking"] = (requested, target, report) => {
  const { modelName, profile } = target
  const family = familyFor(profile, requested)
  if (family === "claude") return claude.fitThinking(requested, target, report)

  const fields = FAMILY_FIELDS.get(family)
  const known = profile.thinkingEfforts ?? fields?.efforts ?? (fields ? undefined : [...UP_TO_HIGH, "xhigh", "max"])
  // Converse's own field has no way to say "none".
  const thinkingEfforts = fields ? known : known?.filter((effort) => effort !== "none")
  let settings = fitReasoning(requested, { ...target, profile: { ...profile, thinkingEfforts } }, report)
  settings = dropFromThinking(settings, "mode", "Converse has no reasoning modes", report)
  settings = dropFromThinking(settings, "summary", "Converse has no reasoning summaries", report)
  if (family !== "nova" || settings.thinking?.effort !== "high" || settings.maxTokens === undefined) return settings
  report.settingDropped("maxTokens", `${modelName} refuses it at high effort`)
  return { ...settings, maxTokens: undefined }
}

/** The family's own fields, and the effort if it is not among them. */
const encodeModelFields = (
  { profile, settings, modelName }: Prompt,
  report: Report
): { readonly own: JsonObject; readonly effort: string | undefined } => {
  const { thinking, topK, anthropicBetas } = settings
  const family = familyFor(profile, settings)
  const fields = FAMILY_FIELDS.get(family) ?? {}
  if (topK !== undefined && fields.topK === undefined) report.settingDropped("topK", `${modelName} has no field for it`)
  const own = {
    ...(topK !== undefined && fields.topK?.(topK)),
    ...(thinking?.effort !== undefined && fields.effort?.(thinking.effort)),
    ...(family === "claude" && {
      thinking: claude.encodeThinking(thinking),
      anthropic_beta: nonEmpty(anthropicBetas)
    })
  }
  return { own, effort: fields.effort === undefined ? thinking?.effort : undefined }
}

/** The Anthropic presets put this field of Claude's at the top of the body, where Converse does not look. */
export const nestClaudeFields = ({ context_management, ...body }: JsonObject, { profile }: Prompt): JsonObject =>
  context_management === undefined || profile.bedrockFamily !== "claude"
    ? body
    : { ...body, additionalModelRequestFields: { ...objectOf(body.additionalModelRequestFields), context_management } }

type Blocks = ReadonlyArray<JsonObject>

/** The option's point goes after the last block, unless there is none or that is a point already. */
const withPoint = (blocks: Blocks, point: () => Blocks): Blocks =>
  blocks.length === 0 || blocks.at(-1)?.cachePoint !== undefined ? blocks : [...blocks, ...point()]

/** A history with tool blocks is refused unless the request has tools. */
const placeholderTools = (turns: ReadonlyArray<Turn>, report: Report): Prompt["tools"] => {
  const names = new Set(turns.flatMap((turn) => (turn.role === "tool" ? turn.parts.map(({ name }) => name) : [])))
  if (names.size > 0) report.historyRepaired("toolsDeclared", "the tools of earlier calls were declared as unavailable")
  return [...names].map((name) => ({
    name,
    description: "No longer available. Do not call it.",
    parameters: { type: "object", properties: {} }
  }))
}

export const encodeToolChoice = ({ toolChoice }: Prompt): JsonObject | undefined => {
  if (typeof toolChoice === "object") return { tool: { name: toolChoice.names[0] } }
  return toolChoice && { [toolChoice === "required" ? "any" : "auto"]: {} }
}

const encodeToolConfig = (prompt: Prompt, report: Report): JsonObject | undefined => {
  const tools = prompt.tools.length > 0 ? prompt.tools : placeholderTools(prompt.turns, report)
  if (tools.length === 0 || prompt.toolChoice === "none") return undefined
  const specs = tools.map(({ name, description, parameters, strict }) => ({
    toolSpec: {
      name,
      description: description || undefined,
      inputSchema: { json: parameters },
      strict: strict || undefined
    }
  }))
  return {
    tools: [
      ...specs,
      ...optionBlocks("bedrockCacheToolDefinitions", prompt, report),
      ...cachePointBlocks(prompt.automaticPoints?.tools, prompt, report)
    ],
    toolChoice: encodeToolChoice(prompt)
  }
}

const encodeTextFormat = ({ output }: Prompt): JsonObject | undefined => {
  if (output?.mode !== "nativeJsonSchema") return undefined
  const { name, description, schema } = output
  return { type: "json_schema", structure: { jsonSchema: { name, description, schema: JSON.stringify(schema) } } }
}

/** Tools and system come before the messages, so that consecutive turns share the front of their bytes. */
export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { maxTokens, temperature, topP, stopSequences, serviceTier = "auto" } = prompt.settings
  const blocksOf = makeBlockEncoder(prompt, report)
  const { messages, hoisted } = arrangeTurns({ ...prompt, turns: fitHistory(prompt, report) }, blocksOf, report)
  const fixed = [...prompt.system.filter(({ dynamic }) => !dynamic), ...hoisted].flatMap(blocksOf)
  const system = [
    ...withPoint(fixed, () => optionBlocks("bedrockCacheInstructions", prompt, report)),
    ...prompt.system.filter(({ dynamic }) => dynamic).flatMap(blocksOf)
  ]
  const { own, effort } = encodeModelFields(prompt, report)
  return {
    inferenceConfig: unlessEmpty({ maxTokens, temperature, topP, stopSequences: nonEmpty(stopSequences) }),
    serviceTier: serviceTier === "auto" ? undefined : { type: serviceTier },
    outputConfig: unlessEmpty({ effort, textFormat: encodeTextFormat(prompt) }),
    additionalModelRequestFields: unlessEmpty(own),
    toolConfig: encodeToolConfig(prompt, report),
    system: nonEmpty(system),
    messages
  }
}
