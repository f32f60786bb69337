import type { JsonObject } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { ModelSettings, Thinking } from "../../../../schema/ModelSettings.js"
import { budgetForEffort } from "../../../../schema/request/effort.js"
import type { Target } from "../protocol.js"
import type { Report } from "../request/report.js"
import { fitEffort, isActive, isOff, withoutThinking } from "../request/settings.js"

export const DEFAULT_MAX_TOKENS = 4096
const MIN_BUDGET = 1024

const takes = ({ profile }: Target, mode: string): boolean => profile.thinkingModes?.includes(mode) ?? true

const switchOff = (target: Target, report: Report): Thinking => {
  if (takes(target, "disabled") && target.profile.thinkingAlwaysEnabled !== true) return { mode: "disabled" }
  const least = target.profile.thinkingModes?.includes("between_tools")
    ? { mode: "between_tools" }
    : { mode: "adaptive", effort: "low" }
  report.settingChanged("thinking", "off", least, `${target.modelName} cannot switch thinking off`)
  return least
}

/** This mode has no budget, and no effort above high. */
const betweenTools = ({ mode, effort, budgetTokens }: Thinking, target: Target, report: Report): Thinking => {
  if (budgetTokens !== undefined) report.settingDropped("thinking.budgetTokens", "this mode has no budget")
  const profile = { ...target.profile, thinkingEfforts: ["low", "medium", "high"] }
  return { mode, effort: isOff({ effort }) ? undefined : fitEffort(effort, { ...target, profile }, report) }
}

const withBudget = (
  settings: ModelSettings,
  wanted: number,
  effort: string | undefined,
  { profile }: Target,
  report: Report
): ModelSettings => {
  // Thinking counts towards the output limit, so a default limit makes room for it.
  const defaultLimit = wanted < DEFAULT_MAX_TOKENS ? DEFAULT_MAX_TOKENS : wanted + DEFAULT_MAX_TOKENS
  const maxTokens = settings.maxTokens ?? Math.min(defaultLimit, profile.maxOutputTokens ?? Infinity)
  if (maxTokens <= MIN_BUDGET) {
    report.settingDropped("thinking", `it needs a maxTokens above ${MIN_BUDGET}`)
    return { ...settings, thinking: undefined }
  }
  const budgetTokens = Math.max(MIN_BUDGET, wanted < maxTokens ? wanted : Math.floor(maxTokens / 2))
  if (budgetTokens !== wanted) {
    report.settingChanged(
      "thinking.budgetTokens",
      wanted,
      budgetTokens,
      `it must be at least ${MIN_BUDGET} and below maxTokens`
    )
  }
  return { ...settings, maxTokens, thinking: { mode: "enabled", budgetTokens, effort } }
}

/** Afterwards `thinking` is absent, or holds a mode that the model takes and only the fields that are to be sent. */
export const fitThinking = (settings: ModelSettings, target: Target, report: Report): ModelSettings => {
  const { thinking } = settings
  const { modelName, profile } = target
  if (profile.supportsThinking === false) return withoutThinking(settings, target, report)
  if (thinking?.mode === "between_tools" && takes(target, thinking.mode)) {
    return { ...settings, thinking: betweenTools(thinking, target, report) }
  }
  if (isOff(thinking)) {
    if (isActive({ effort: thinking?.effort })) report.settingDropped("thinking.effort", "thinking is switched off")
    return { ...settings, thinking: switchOff(target, report) }
  }
  if (!isActive(thinking)) return { ...settings, thinking: undefined }

  const asked = thinking.mode === "adaptive" ? "adaptive" : "enabled"
  const mode = takes(target, asked) ? asked : asked === "adaptive" ? "enabled" : "adaptive"
  if (mode !== (thinking.mode ?? "enabled")) {
    report.settingChanged("thinking.mode", thinking.mode ?? "enabled", mode, `${modelName} does not take that mode`)
  }
  if (mode === "adaptive") {
    if (thinking.budgetTokens !== undefined)
      report.settingDropped("thinking.budgetTokens", "adaptive thinking has no budget")
    return { ...settings, thinking: { mode, effort: fitEffort(thinking.effort, target, report) } }
  }
  if (asked === "enabled") {
    if (thinking.effort) report.settingDropped("thinking.effort", 'it needs the mode "adaptive"')
    return withBudget(settings, thinking.budgetTokens ?? MIN_BUDGET, undefined, target, report)
  }
  const half = Math.max(MIN_BUDGET, Math.floor((settings.maxTokens ?? DEFAULT_MAX_TOKENS) / 2))
  const defaultBudget = Math.min(budgetForEffort(thinking.effort ?? "medium"), half)
  const effort = profile.thinkingEfforts?.length ? fitEffort(thinking.effort, target, report) : undefined
  return withBudget(settings, thinking.budgetTokens ?? defaultBudget, effort, target, report)
}

export const encodeThinking = (thinking: Thinking | undefined): JsonObject | undefined =>
  thinking && {
    type: thinking.mode,
    display: thinking.mode === "adaptive" ? "summarized" : undefined,
    budget_tokens: thinking.budgetTokens
  }

export const canForceTool = ({ thinking }: ModelSettings): boolean => thinking?.mode !== "enabled"

/** A limit has to be above the budget, and a request with another budget reads another cache entry. */
export const hasBudget = ({ thinking }: JsonObject): boolean => objectOf(thinking).type === "enabled"
