// Gemini 2.5 takes a budget and later models a level. Either is turned into the other where the model needs it.
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelSettings, Thinking } from "../../../schema/ModelSettings.js"
import { budgetForEffort, effortForBudget } from "../../../schema/request/effort.js"
import type { Target } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"
import { fitEffort, isOff, withoutThinking } from "../shared/request/settings.js"

const switchOff = ({ modelName, profile }: Target, report: Report): Thinking => {
  if (profile.thinkingAlwaysEnabled !== true) return { budgetTokens: 0 }
  const [effort] = profile.thinkingEfforts ?? []
  const least = effort === undefined ? { budgetTokens: profile.minThinkingBudget } : { effort }
  report.settingChanged("thinking", "off", least, `${modelName} cannot switch thinking off`)
  return least
}

const fitBudget = (wanted: number, { modelName, profile }: Target, report: Report): Thinking => {
  const budgetTokens = Math.min(Math.max(wanted, profile.minThinkingBudget ?? 0), profile.maxThinkingBudget ?? wanted)
  if (budgetTokens !== wanted) {
    report.settingChanged("thinking.budgetTokens", wanted, budgetTokens, `that is the nearest that ${modelName} takes`)
  }
  return { budgetTokens }
}

const fitDepth = ({ effort, budgetTokens }: Thinking, target: Target, report: Report): Thinking => {
  const { modelName, profile } = target
  const levels = profile.thinkingEfforts
  const takesBudget = levels === undefined ? !effort : levels.length === 0
  const [kept, other] = takesBudget ? (["budgetTokens", "effort"] as const) : (["effort", "budgetTokens"] as const)
  const convert = <A extends string | number>(from: string | number, to: A): A => {
    report.settingChanged("thinking", { [other]: from }, { [kept]: to }, `${modelName} takes no ${other}`)
    return to
  }
  if (effort && budgetTokens) report.settingDropped(`thinking.${other}`, `Gemini takes it or ${kept}, not both`)
  if (takesBudget) {
    const wanted = budgetTokens ?? (effort ? convert(effort, budgetForEffort(effort)) : undefined)
    return wanted === undefined ? {} : fitBudget(wanted, target, report)
  }
  const wanted = effort || (budgetTokens ? convert(budgetTokens, effortForBudget(budgetTokens)) : undefined)
  return { effort: fitEffort(wanted, target, report) }
}

/** Afterwards `thinking` holds a level or a budget that the model takes, or neither, and `includeThoughts`. */
export const fitThinking = (settings: ModelSettings, target: Target, report: Report): ModelSettings => {
  const { thinking } = settings
  if (thinking === undefined) return settings
  if (target.profile.supportsThinking === false) return withoutThinking(settings, target, report)
  if (isOff(thinking) || thinking.budgetTokens === 0) return { ...settings, thinking: switchOff(target, report) }
  if (thinking.mode === "pro") report.settingDropped("thinking.mode", "Gemini has no reasoning modes")
  const includeThoughts = thinking.includeThoughts ?? (thinking.summary === undefined ? undefined : true)
  return { ...settings, thinking: { ...fitDepth(thinking, target, report), includeThoughts } }
}

export const encodeThinking = (thinking: Thinking = {}): JsonObject => ({
  includeThoughts: thinking.includeThoughts,
  thinkingBudget: thinking.budgetTokens,
  thinkingLevel: thinking.effort?.toUpperCase()
})
