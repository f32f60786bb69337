import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import type { Prompt, Protocol, SystemTurn, Target } from "../protocol.js"
import { EXTENSIONS, type Media } from "../request/content.js"
import type { Report } from "../request/report.js"
import { isClaude } from "../request/schemas.js"
import { fitEffort, isOff, withoutThinking } from "../request/settings.js"

/**
 * The chat templates of Qwen, Gemma and other open models refuse any system message but the first. Each part keeps its
 * cache point, and static parts stay before dynamic ones.
 */
export const oneSystemTurn = ({ system }: Prompt): ReadonlyArray<SystemTurn> =>
  system.length <= 1 ? system : [{ role: "system", parts: system.flatMap(({ parts }) => parts) }]

/** A later system message that stays in place keeps the cache valid. Only GPT's profiles have the two cache flags. */
export const takesLaterSystem: NonNullable<Protocol["takesLaterSystem"]> = (target) => {
  const { supportsInlineSystem, derivesCacheKey, cacheBreakpoints } = target.profile
  const isGpt = derivesCacheKey === true || cacheBreakpoints === true
  return supportsInlineSystem ?? (isGpt || isClaude(target) || target.quirks.laterSystem === true)
}

/** OpenAI wants a name for an inline file, and tells the file's type by it. */
export const fileNameOf = ({ type }: Media): string =>
  `document.${EXTENSIONS.get(type) ?? type.slice(type.indexOf("/") + 1)}`

/** The typed fields that Chat Completions and Responses share. */
export const encodeCommonFields = (typed: ModelSettings["openAiChat"]): JsonObject => ({
  store: typed?.store,
  user: typed?.user,
  prompt_cache_key: typed?.promptCacheKey,
  prompt_cache_retention: typed?.promptCacheRetention,
  prompt_cache_options: typed?.promptCacheOptions
})

/** Makes an object of a `type`. Chat Completions nests the fields under that name, and Responses does not. */
type Tagged = (type: string, fields: JsonObject) => JsonObject

export const encodeToolChoice = ({ toolChoice }: Prompt, tagged: Tagged): Json | undefined => {
  if (typeof toolChoice !== "object") return toolChoice
  const tools = toolChoice.names.map((name) => tagged("function", { name }))
  return tools.length === 1 ? tools[0] : tagged("allowed_tools", { mode: "required", tools })
}

export const encodeFormat = ({ output }: Prompt, tagged: Tagged): JsonObject | undefined => {
  if (output?.mode === "nativeJsonObject") return { type: "json_object" }
  if (output?.mode !== "nativeJsonSchema") return undefined
  const { name, description, schema, strict } = output
  return tagged("json_schema", { name, description, schema, strict })
}

/** These only say that thinking is on or off, which the effort says here. */
const IMPLIED_MODES = ["adaptive", "enabled", "disabled", "between_tools"]

export const canSwitchOff = ({ profile }: Target): boolean =>
  profile.thinkingAlwaysEnabled !== true && (profile.thinkingEfforts?.includes("none") ?? true)

const leastEffort = (target: Target, report: Report): string | undefined => {
  if (canSwitchOff(target)) return "none"
  const thinkingEfforts = target.profile.thinkingEfforts?.filter((effort) => effort !== "none")
  if (thinkingEfforts) return fitEffort("none", { ...target, profile: { ...target.profile, thinkingEfforts } }, report)
  report.settingDropped("thinking", `${target.modelName} cannot switch thinking off`)
  return undefined
}

/** Afterwards `thinking` holds only an effort that the model takes, and a mode and a summary that mean something here. */
export const fitReasoning = (settings: ModelSettings, target: Target, report: Report): ModelSettings => {
  const { thinking } = settings
  if (thinking === undefined) return settings
  if (target.profile.supportsThinking === false) return withoutThinking(settings, target, report)
  if (isOff(thinking)) return { ...settings, thinking: { effort: leastEffort(target, report) } }
  if (thinking.budgetTokens !== undefined)
    report.settingDropped("thinking.budgetTokens", "this protocol takes an effort instead")
  const mode = IMPLIED_MODES.includes(thinking.mode ?? "") ? undefined : thinking.mode
  return {
    ...settings,
    thinking: { effort: fitEffort(thinking.effort, target, report), mode, summary: thinking.summary }
  }
}

export const dropFromThinking = (
  settings: ModelSettings,
  field: "mode" | "summary",
  why: string,
  report: Report
): ModelSettings => {
  if (settings.thinking?.[field] === undefined) return settings
  report.settingDropped(`thinking.${field}`, why)
  return { ...settings, thinking: { ...settings.thinking, [field]: undefined } }
}
