// Converse has few settings of its own. The rest travel in `additionalModelRequestFields`, as each family spells them.
import type { JsonObject } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { ModelProfile } from "../../../schema/ModelProfile.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import * as claude from "../shared/claude/thinking.js"
import { dropFromThinking, fitReasoning } from "../shared/openai/thinking.js"
import type { Prompt, Protocol } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"

type Family = ModelProfile["bedrockFamily"]

/** Where the id names no model, a caller who sets a mode or a budget is taken to mean Claude. */
const familyFor = ({ bedrockFamily }: ModelProfile, { thinking }: ModelSettings): Family =>
  bedrockFamily ?? ((thinking?.mode ?? thinking?.budgetTokens) === undefined ? undefined : "claude")

const UP_TO_HIGH = ["low", "medium", "high"]

interface Spelling {
  /** Those that it takes, where the profile does not say. */
  readonly efforts?: ReadonlyArray<string>
  /** Absent where the effort is Converse's own `outputConfig.effort`. */
  readonly effort?: (effort: string) => JsonObject | undefined
  readonly topK?: (topK: number) => JsonObject
}

const SPELLINGS = new Map<Family, Spelling>([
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

  const spelling = SPELLINGS.get(family)
  const known = profile.thinkingEfforts ?? spelling?.efforts ?? (spelling ? undefined : [...UP_TO_HIGH, "xhigh", "max"])
  // Converse's own field has no way to say "none".
  const thinkingEfforts = spelling ? known : known?.filter((effort) => effort !== "none")
  let settings = fitReasoning(requested, { ...target, profile: { ...profile, thinkingEfforts } }, report)
  settings = dropFromThinking(settings, "mode", "Converse has no reasoning modes", report)
  settings = dropFromThinking(settings, "summary", "Converse has no reasoning summaries", report)
  if (family !== "nova" || settings.thinking?.effort !== "high" || settings.maxTokens === undefined) return settings
  report.settingDropped("maxTokens", `${modelName} refuses it at high effort`)
  return { ...settings, maxTokens: undefined }
}

/** The family's own fields, and the effort if it is not among them. */
export const encodeModelFields = (
  { profile, settings, modelName }: Prompt,
  report: Report
): { readonly own: JsonObject; readonly effort: string | undefined } => {
  const { thinking, topK, anthropicBetas = [] } = settings
  const family = familyFor(profile, settings)
  const spelling = SPELLINGS.get(family) ?? {}
  if (topK !== undefined && spelling.topK === undefined)
    report.settingDropped("topK", `${modelName} has no field for it`)
  const own = {
    ...(topK !== undefined && spelling.topK?.(topK)),
    ...(thinking?.effort !== undefined && spelling.effort?.(thinking.effort)),
    ...(family === "claude" && {
      thinking: claude.encodeThinking(thinking),
      anthropic_beta: anthropicBetas.length > 0 ? anthropicBetas : undefined
    })
  }
  return { own, effort: spelling.effort === undefined ? thinking?.effort : undefined }
}

/** The Anthropic presets put this field of Claude's at the top of the body, where Converse does not look. */
export const nestClaudeFields = ({ context_management, ...body }: JsonObject, { profile }: Prompt): JsonObject =>
  context_management === undefined || profile.bedrockFamily !== "claude"
    ? body
    : { ...body, additionalModelRequestFields: { ...objectOf(body.additionalModelRequestFields), context_management } }
